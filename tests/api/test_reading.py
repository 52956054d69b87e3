"""The answers behind the list, the inspector, the conversation and the charts."""

import json
from itertools import pairwise

import pytest

from agentvcr_nb.analysis import flame_layout
from agentvcr_nb.views.timeline import Timeline
from tests.analysis.scripted import Run, refund
from tests.api.asking import View

KEY = "sk-proj-" + "a1B2" * 10


def view_of(run):
    return View(Timeline(run))


def listed(view, filter=None):
    return [row["index"] for row in view.ask("rows", filter, 0)["rows"]]


def steady_loop(turns=500):
    run = Run()
    for _ in range(turns):
        run.tool("look", took=0.027, agent="one")
        run.model("Go on", took=2.5, agent="one")
    run.tool("end", agent="two")
    return run


def team():
    """Two agents whose steps take turns."""
    run = Run()
    left, right = run.add("agent", "left", agent="left"), run.add("agent", "right", agent="right")
    for agent, parent in [("left", left), ("right", right)] * 2:
        run.model(f"Task of {agent}", agent=agent, parent=parent)
    run.tool("save", agent="left", parent=left, error="OSError: full")
    return run


@pytest.mark.parametrize("axis", ["steps", "time"])
def test_a_merged_bar_has_the_kind_of_its_steps_and_a_steady_loop_has_no_phases(axis):
    run = steady_loop()
    marks = view_of(run).ask("marks", None, axis, None)["marks"]
    assert len(marks) <= 400 and all(run[mark[0]].kind == mark[4] for mark in marks)
    for kind in ("llm_call", "tool_call"):
        bars = [mark for mark in marks if mark[4] == kind and mark[1] == 0]
        assert sum(mark[8] for mark in bars) == 500
        assert len({(mark[8], mark[9]) for mark in bars[:-1]}) == 1
        assert len({round(b[2] - a[2], 3) for a, b in pairwise(bars)}) == 1
        if axis == "time":
            assert bars[0][9] > 0.9 if kind == "llm_call" else bars[0][9] < 0.1


def test_a_long_step_among_many_keeps_its_own_bar_and_its_click():
    run = Run()
    for n in range(2000):
        run.tool("work", took=2.5 if n == 1001 else 0.027)
    marks = view_of(run).ask("marks", None, "time", None)["marks"]
    assert [(mark[0], round(mark[3] - mark[2], 3)) for mark in marks if mark[3] - mark[2] > 2] == [
        (1001, 2.5)
    ]


def test_a_merged_bar_of_the_flame_leads_to_a_step_of_its_colour():
    run = steady_loop()
    marks = view_of(run).ask("flame", "time", None)["marks"]
    assert len(marks) < len(run) and all(run[mark[0]].kind == mark[4] for mark in marks)
    assert any(run[bar.step].kind != bar.kind for bar in flame_layout.layout(run, max_bars=600).bars)


@pytest.mark.parametrize("seconds", [-30, 3.5, 1e6])
def test_a_time_outside_the_run_is_refused(seconds):
    assert "was not going" in view_of(refund()).reply("at_time", seconds)["error"]


def test_each_step_is_listed_under_the_one_it_ran_inside_and_folds_with_it():
    view = view_of(team())
    assert listed(view) == [0, 2, 4, 6, 1, 3, 5] and view.ask("about")["reordered"]
    assert listed(view, {"toggled": [0]}) == [0, 1, 3, 5]
    assert listed(view, {"foldAll": True, "toggled": [0]}) == [0, 2, 4, 6, 1]
    assert [view.ask("position", {"foldAll": True}, index) for index in (4, 5)] == [0, 1]
    assert [view.ask("seek", None, at, by) for at, by in [(6, 1), (1, -1), (5, 1), (-1, 1)]] == [
        1,
        6,
        None,
        0,
    ]
    inside = view.ask("step", 0)["inside"]
    assert (inside["steps"], inside["tokens"], inside["errors"]) == (3, 220, 1)
    assert inside["cost"] == pytest.approx(2 * view.ask("step", 2)["cost"])


def test_picks_of_one_field_add_up_and_those_of_different_fields_narrow():
    view = view_of(team())
    assert listed(view, {"picks": ["agent:left", "kind:llm_call"]}) == [2, 4]
    assert listed(view, {"picks": ["kind:agent", "kind:tool_call"]}) == [0, 1, 6]
    assert listed(view, {"picks": ["kind:agent", "kind:tool_call", "errors"]}) == [6]
    assert listed(view, {"picks": ["model:gpt-4o"], "text": "OF RIGHT", "upto": 7}) == [3]


def test_a_preview_leads_with_what_differs_between_calls():
    run = Run()
    for n in range(30):
        given = {"index": "reports-of-the-industry", "url": f"https://example.org/all/the/reports/page-{n}"}
        given["language"] = "de" if n == 5 else "en"
        preview = "", "read(index='reports-of-the-industry', …"
        run.model("Go", calls=[{"id": "1", "name": "read", "arguments": given}])
        run.payloads[-1]["preview"] = preview
        run.tool("read", "text", given)
    rows = view_of(run).ask("rows", None, 0)["rows"]
    assert rows[7]["asked"].startswith("url=…reports/page-3', index=")
    assert rows[6]["answered"].startswith("read(url=…reports/page-3', index=")
    assert rows[11]["asked"].startswith("url=…reports/page-5', language='de', index=")


def test_a_search_shows_the_line_and_the_way_to_a_match_deep_in_a_result():
    run = Run()
    pages = [{"text": "steady\n" * 900} for _ in range(120)]
    pages[110]["text"] += "Then a Thermal Runaway began.\nmore"
    run.tool("read", {"pages": pages})
    view = view_of(run)
    [row] = view.ask("rows", {"text": "thermal run", "upto": 1}, 0)["rows"]
    assert row["match"] == "Then a Thermal Runaway began."
    assert view.ask("hits", 0, "thermal run") == {"messages": [], "input": [], "output": [[0, 110, 0]]}
    assert view_of(refund()).ask("hits", 4, "REFUNDED")["messages"] == [5, 6]


@pytest.mark.parametrize("ids", [("a", "b"), (None, None), ("same", "same")])
def test_a_tool_message_names_its_tool(ids):
    run = Run()
    calls = [{"id": id, "name": name, "arguments": {}} for id, name in zip(ids, ("find", "pay"), strict=True)]
    results = [{"role": "tool", "content": "done"} | ({"tool_call_id": id} if id else {}) for id in ids]
    run.model([{"role": "assistant", "content": "", "tool_calls": calls}, *results])
    last = view_of(run).ask("step", 0)["conversation"]["last"]
    assert [message.get("tool") for message in last] == [None, "find", "pay"]


def test_two_models_that_talk_to_each_other_read_as_one_conversation():
    run, agent, user = (
        Run(),
        [{"role": "system", "content": "Help."}],
        [{"role": "system", "content": "Ask."}],
    )
    for own, other, text in [(user, agent, "Hi"), (agent, user, "Hello"), (user, agent, "Bye")]:
        run.model(list(own), text)
        own.append({"role": "assistant", "content": text})
        other.append({"role": "user", "content": text})
    run.tool("close", {"closed": True})
    view = view_of(run)
    said = [each["message"]["content"] for each in view.ask("transcript", 0) if not each.get("echo")]
    assert said == ["Ask.", "Hi", "Help.", "Hello", "Bye", '{\n  "closed": true\n}']
    assert view.ask("step", 2)["conversation"]["fresh"] == [1, 2]


def test_the_conversation_of_a_run_has_each_message_once():
    said = [each["message"] for each in view_of(refund()).ask("transcript", 0)]
    assert [message.get("tool") or message["role"] for message in said] == [
        *("system", "user", "assistant", "lookup_order", "assistant", "issue_refund", "assistant")
    ]


def test_a_history_that_is_handed_over_is_not_said_again():
    run, call = Run(), {"id": "1", "name": "transfer", "arguments": {}}
    history = [{"role": "user", "content": "Add it up"}]
    run.model(history, calls=[call], agent="desk")
    history += [{"role": "assistant", "content": "", "tool_calls": [call]}]
    run.model([*history, {"role": "tool", "content": "yours", "tool_call_id": "1"}], "42", agent="clerk")
    said = view_of(run).ask("transcript", 0)
    assert [each["message"]["content"] for each in said if not each.get("echo")] == [
        "Add it up",
        "",
        "yours",
        "42",
    ]


def test_totals_add_up_by_agent_and_by_name_however_many_there_are():
    run = Run()
    for n in range(50):
        run.model("Go", agent=f"agent {n}")
        run.tool(f"tool {n}", agent=f"agent {n}")
    usage = view_of(run).ask("usage")
    assert (usage["total"]["tokens"], usage["total"]["outputTokens"], usage["total"]["time"]) == (
        5500,
        500,
        100,
    )
    for totals in (
        usage["names"],
        usage["agents"],
        [part for each in usage["agents"] for part in each["parts"]],
    ):
        for field in ("calls", "time", "tokens", "cost"):
            assert sum(each[field] or 0 for each in totals) == pytest.approx(usage["total"][field])


def test_every_change_of_state_can_be_had():
    run = Run()
    run.tool("before")
    run.variables.update({f"name{n}": n for n in range(250)})
    run.tool("after")
    view = view_of(run)
    assert [len(view.ask("state", 1, 0, *most)["changes"]) for most in ([], [1000])] == [100, 250]


def test_a_whole_value_is_json_whatever_it_holds_and_has_no_secret():
    loop = [float("nan"), {7: "a", "7": "b"}, {"password": "hunter2-hunter2", "note": f"use {KEY}"}, 2**70]
    loop.append(loop)
    run = Run(result="long " * 5000)
    run.tool("odd", loop)
    view = view_of(run)
    text = view.ask("whole", 0, "output")
    assert json.loads(text)[:2] == ["nan", {"[7]": "a", "['7']": "b"}] and json.loads(text)[3] == 2**70
    sent = json.dumps([text, view.ask("transcript", 0), view.ask("rows", {"text": "use", "upto": 1}, 0)])
    assert "sk-proj" not in sent and "hunter2" not in sent
    assert view.ask("whole", 0, "result") == run.result


def test_only_a_part_of_the_front_end_can_be_asked_for():
    view = view_of(refund())
    assert view.ask("part", "charts").startswith("export default")
    assert "no part" in view.reply("part", "nothing")["error"]
    assert "malformed" in view.reply("part", "../widget")["error"]
