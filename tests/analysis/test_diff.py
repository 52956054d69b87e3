from datetime import timedelta
from uuid import uuid4

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentvcr_nb.analysis.diff import diff
from agentvcr_nb.data.run import Edit
from agentvcr_nb.errors import VCRError
from tests.analysis.scripted import START, Run, refund

LATER = START + timedelta(days=3)


def returning(*outputs, **fields):
    run = Run(**fields)
    for output in outputs:
        run.tool("get", output)
    return run


def calling(names):
    run = Run()
    for name in names:
        run.tool(name)
    return run


def test_two_recordings_of_the_same_behaviour_do_not_differ():
    found = diff(refund(), refund(Run(LATER)))
    assert found.first is None
    assert set(found.df.change) == {"same"}


def test_a_fork_differs_from_its_edit_on_and_says_what_it_saved():
    run = refund()
    found = diff(run, refund(run.branch(2), limit=50, served=2))
    assert found.first == 2
    assert found.df.loc[3, ["path", "before", "after"]].tolist() == ["input['amount']", 120, 50]
    assert (found.saved.calls, found.saved.tool_calls, found.saved.tokens) == (1, 1, 110)
    assert found._repr_html_().count("<del>500</del>") == 1, "the old prompt is shown once, not at each call"


def test_an_inserted_step_does_not_shift_the_rest():
    found = diff(calling("abc"), calling("axbc"))
    assert [(r.a, r.b, r.change) for r in found.rows] == [
        (0, 0, "same"),
        (None, 1, "added"),
        (1, 2, "same"),
        (2, 3, "same"),
    ]
    assert found.first == diff(calling("axbc"), calling("abc")).first == 1


def test_an_inserted_turn_leaves_later_model_calls_paired():
    def chat(*turns):
        run, messages = Run(), []
        for turn in turns:
            messages.append({"role": "user", "content": turn})
            run.model(messages, turn.upper())
        return run

    found = diff(chat("a", "b", "c"), chat("a", "extra", "b", "c"))
    assert [(row.a, row.b) for row in found.rows] == [(0, 0), (None, 1), (1, 2), (2, 3)]
    assert "2 different only in earlier messages" in repr(found)


@given(st.text("abc", max_size=9), st.text("abc", max_size=9))
def test_every_step_is_in_one_row_and_first_is_where_the_runs_part(a, b):
    found = diff(calling(a), calling(b))
    assert [row.a for row in found.rows if row.a is not None] == list(range(len(a)))
    assert [row.b for row in found.rows if row.b is not None] == list(range(len(b)))
    assert found.first == next((at for at in range(10) if a[at : at + 1] != b[at : at + 1]), None)


@pytest.mark.parametrize(
    "make",
    [
        lambda now: {"id": str(uuid4()), "at": now.isoformat()},
        lambda now: [uuid4(), now, uuid4().hex],
        lambda now: f"Ticket re_{uuid4().hex[:20]}a1 opened {now:%Y-%m-%d %H:%M:%S}.",
        lambda now: {str(uuid4()): now.ctime()},
        lambda now: {
            "created": int(now.timestamp()),
            "ms": int(now.timestamp() * 1000),
            "t": now.timestamp() + 0.25,
        },
        lambda now: {"elapsed_ms": now.day, "date": f"{now:%a, %d %b %Y %H:%M:%S} GMT"},
        lambda now: f"<Job object at 0x7f00{now.day}0>",
    ],
)
def test_fresh_ids_and_times_are_no_difference(make):
    assert diff(returning(make(START)), returning(make(LATER), started=LATER)).first is None
    found = diff(returning([make(START), 1]), returning([make(LATER), 2], started=LATER))
    assert [change.path for change in found.changes(found.rows[0])] == ["output[1]"]


X, Y = [1], [2]


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("Meet at 2025-06-01T10:00", "Meet at 2025-06-02T10:00"),
        ({"id": 992}, {"id": 993}),
        (1500000000, 1500000001),
        ("order_992", "order_993"),
        ("call_agent_1", "call_agent_2"),
        ({"duration": 30}, {"duration": 60}),
        (1, True),
        ("1", 1),
        ([X, Y, X], [X, Y, Y]),
        ({1, 2}, {1, 3}),
        (pd.DataFrame({"x": range(99)}), pd.DataFrame({"x": [*range(98), 0]})),
    ],
)
def test_what_only_looks_fresh_or_alike_is_a_difference(a, b):
    assert diff(returning(a), returning(b)).first == 0
    assert diff(returning(a), returning(a)).first is None


def test_choosing_the_other_of_two_listed_ids_is_a_difference():
    one, other = str(uuid4()), str(uuid4())
    assert diff(returning([one, other], one), returning([one, other], other)).first == 1


def test_choosing_the_other_of_two_fresh_ids_is_a_difference():
    a, b = ([str(uuid4()), str(uuid4())] for _ in range(2))
    assert diff(returning(a, a[0]), returning(b, b[0])).first is None
    assert diff(returning(a, a[0]), returning(b, b[1])).first == 1


def test_an_edited_id_is_a_difference():
    old, new = str(uuid4()), str(uuid4())
    assert (
        diff(returning(old), returning(new, edits=[Edit(0, "output", "", old, new, "ann", START)])).first == 0
    )


def test_a_changed_setting_is_a_difference():
    a, b = Run(), Run()
    a.model("hi", "yes", params={"temperature": 0})
    b.model("hi", "yes", params={"temperature": 1})
    assert diff(a, b).df.path[0] == "input['temperature']"


def test_another_attached_document_is_a_difference():
    def reading(data):
        run = Run()
        request = {
            "messages": [{"role": "user", "content": [{"type": "document", "source": {"data": data}}]}]
        }
        run.add(
            "llm_call", "anthropic.messages", request, messages=[{"role": "user", "content": ""}], text="ok"
        )
        return run

    assert (diff(reading("QQ=="), reading("Qg==")).first, diff(reading("QQ=="), reading("QQ==")).first) == (
        0,
        None,
    )


def test_an_agents_other_answer_is_traced_to_the_step_inside_it():
    def agent(found):
        run = Run()
        run.add("agent", "clerk", "go", found, took=9)
        run.tool("same", parent=0, at=1)
        run.tool("get", found, parent=0, at=2)
        return run

    assert diff(agent(1), agent(2)).first == 2


def test_order_counts_only_for_calls_that_did_not_run_side_by_side():
    def side_by_side(names):
        run = Run()
        for name in names:
            run.tool(name, at=0)
        return run

    assert diff(side_by_side("abc"), side_by_side("cab")).first is None
    assert diff(calling("abc"), calling("cab")).first == 0


def test_how_two_threads_take_turns_is_no_difference_and_the_order_in_one_is():
    def threads(names):
        run = Run()
        for name in names:
            run.tool(name, lane="capitals" if name.isupper() else "others")
        return run

    assert diff(threads("aAbBcC"), threads("ABabCc")).first is None
    assert diff(threads("aAbBcC"), threads("ABbaCc")).first is not None


def test_the_display_is_small_and_keeps_recorded_text_as_text():
    found = diff(returning(*["<script>" * 900] * 300), returning(*["<img src=x>" * 900] * 300, name="<i>"))
    html = found._repr_html_()
    assert not any(tag in html for tag in ("<script", "<img", "<i>"))
    assert "260 more rows" in html
    assert len(html) < 150_000


def test_only_a_run_can_be_compared():
    with pytest.raises(VCRError, match="takes another Trace"):
        diff(refund(), "trace")
