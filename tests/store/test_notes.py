"""Notes, scores and names stand beside a run, last, travel with it, and keep it from being pruned."""

import datetime
import getpass
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import agentvcr_nb as vcr
from agentvcr_nb.session import session
from agentvcr_nb.store import annotations, summaries
from tests.notebooks import refund_agent
from tests.store import shop
from tests.store.elsewhere import Child, file_bytes, members, python, reopened, write_members
from tests.store.helpdesk import handle


def handled(user="alice"):
    handle(user)
    return vcr.last()


def said(trace):
    return [(each.text, each.step) for each in trace.notes], [(s.name, s.value, s.step) for s in trace.scores]


def test_they_last_and_other_processes_see_them(store):
    trace = handled()
    trace.note("Too much")
    trace.note("Here", step=-1)
    trace.score("fair", True)
    trace.score("fair", np.bool_(False))
    trace.score("fair", 0.5, step=trace[0])
    python("vcr.load('handle').note('I agree')")
    expected = [("Too much", None), ("Here", 1), ("I agree", None)], [("fair", False, None), ("fair", 0.5, 0)]
    assert said(trace) == said(reopened(trace.id)) == expected
    note = trace.notes[0]
    assert note.who == getpass.getuser() and trace.started < note.when < datetime.datetime.now(datetime.UTC)
    assert vcr.runs(fair=False).notes.tolist() == ["Too much\nHere\nI agree"]
    assert said(trace.fork(1)) == ([], [])
    trace.remove_note(note)
    trace.score("fair", None)
    assert said(trace) == ([("Here", 1), ("I agree", None)], [("fair", 0.5, 0)])
    assert "fair" not in vcr.runs()


def annotate(run, number):
    trace = vcr.load(run)
    for at in range(5):
        trace.score(f"s{number}_{at}", at)


def test_processes_that_score_together_lose_nothing(store):
    trace = handled()
    for child in [Child(annotate, trace.id, number) for number in range(3)]:
        child.result()
    assert len(trace.scores) == len(vcr.runs().filter(regex=r"^s\d").columns) == 15


def test_a_score_never_hides_another_column(folder):
    trace = handled()
    trace.score("steps", 9)
    trace.score("tier", "fine")
    found = vcr.runs(score_steps=9, score_tier="fine").iloc[0]
    assert (found.steps, found.tier) == (2, "gold")


def test_bad_input_is_refused(folder):
    trace = handled()
    for attempt, message in (
        (lambda: trace.note(" "), "not empty"),
        (lambda: trace.note(7), "not 7"),
        (lambda: trace.note("x" * 20_001), "at most 20,000"),
        (lambda: trace.note("x", step=2), "no step 2"),
        (lambda: trace.note("x", step=True), "not by True"),
        (lambda: trace.score("", 1), "one line"),
        (lambda: trace.score("ok", [1]), "a number, a bool or a text"),
        (lambda: trace.rename("a\nb"), "one line"),
        (lambda: trace.rename("0123456789ab"), "looks like the id"),
        (lambda: trace.replay().note("x"), "is a replay"),
        (lambda: vcr.score(vcr.runs()), "Say what to score"),
        (lambda: vcr.score(vcr.runs(), ok=True), "takes a function"),
    ):
        with pytest.raises(vcr.VCRError, match=message):
            attempt()
    assert said(trace) == ([], [])
    vcr.prune(ids=trace)
    with pytest.raises(vcr.StoreError, match=r"removed.*Nothing was added"):
        trace.note("too late")


def test_a_store_that_was_deleted_takes_no_note(folder):
    trace = handled()
    shutil.rmtree(".agentvcr")
    with pytest.raises(vcr.StoreError, match="Nothing was added"):
        trace.note("lost")


def test_a_file_can_be_looked_at_while_the_default_store_is_broken(folder):
    trace = handled()
    trace.note("Mine")
    opened = moved_away(trace)
    Path(".agentvcr").mkdir()
    Path(".agentvcr/runs.sqlite").write_text("no database " * 200)
    with pytest.warns(vcr.VCRWarning, match="not shown") as told:
        assert said(opened) == ([("Mine", None)], [])
    assert len(told) == 1
    with pytest.raises(vcr.StoreError, match="cannot be used"):
        opened.note("Yours")


def test_scoring_many_gives_their_table_and_survives_a_failure(store):
    traces = [handled(user) for user in ("alice", "bob", "carol")]
    with pytest.warns(vcr.VCRWarning, match=f"failed on 1 of 2 runs.*{traces[1].id} it raised KeyError"):
        table = vcr.score(traces[1::-1], rank=lambda t: {"alice": 1}[t[0].input["user"]], calls=len)
    assert table[["user", "rank", "calls"]].values.tolist() == [["bob", pd.NA, 2], ["alice", 1, 2]]
    with pytest.raises(vcr.VCRError, match=r"failed on every run.*ZeroDivisionError"):
        vcr.score(table, broken=lambda trace: 1 / 0)
    assert vcr.score(table.iloc[:0], calls=len).empty


def test_a_note_inside_a_recorded_cell_is_no_effect_of_it(bank):
    bank.record("ask('a')")
    trace = bank.record("first = vcr.load('trace')\nvcr.runs()\nask('b')\nvcr.last().note('from inside')")
    assert (said(trace)[0], trace.check().problems) == ([("from inside", None)], [])


def test_a_branch_is_found_by_its_name(store):
    trace = handled()
    first, second = trace.fork(1), trace.fork(0)
    second.rename("fix")
    first.rename("fix")
    assert (first.name, reopened("fix"), vcr.runs(name="fix").id.tolist()) == (
        "fix",
        first,
        [first.id, second.id],
    )
    assert python("print(vcr.load('fix').name)") == "fix"
    assert reopened("fix").fork(0).name is None  # it needs no trust
    with pytest.raises(vcr.VCRError, match="Did you mean 'fix'"):
        vcr.load("fixx")
    first.rename(None)
    vcr.pin("fix")
    assert first.name is None and vcr.runs(pinned=True).id.tolist() == [second.id]
    trace.rename("the bad one")
    assert reopened("handle").name == "the bad one" and vcr.runs(name="handle").empty


def test_replay_goes_by_the_recorded_name_only(bank, asked):
    trace = bank.record("ask('a')")
    trace.fork(0, output="edited").rename("trace")
    assert vcr.load("trace").result == "edited"
    bank.run("%%record trace --replay\nask('a')")
    assert (bank["trace"].parent, bank["trace"].result, asked.lines) == (trace.id, "A", ["a"])
    assert vcr.load("trace") == bank["trace"]


def test_a_name_that_someone_else_gave_stands_in_for_nothing_unnoticed(store):
    mine, other = handled(), handled("bob").fork(1)
    for name in ("handle", "fix"):
        forged = annotations.Annotation(id="n", kind="name", value=name, when=4e9, signature="theirs")
        summaries.update(store, other.id, annotations.Change([forged]))
        assert reopened("handle").id == other.parent != mine.id
    with pytest.raises(vcr.VCRError, match="trust=True"):
        reopened("fix").fork(0)
    assert reopened(other.id).fork(0).status == "ok"


def moved_away(trace):
    """The run's file, opened where its store is not."""
    trace.save("run")
    shutil.rmtree(".agentvcr")
    session.reset()
    return vcr.load("run.avcr")


def test_they_travel_in_a_file_and_from_there_into_the_store(folder):
    branch = handled().fork(1)
    branch.note("Look here", step=1)
    branch.score("fair", False)
    branch.rename("fix")
    expected = branch.notes, branch.scores, "fix"
    opened = moved_away(branch)
    assert (opened.notes, opened.scores, opened.name) == expected and not Path(".agentvcr").exists()
    opened.fork(0)
    stored = reopened("fix")
    assert (stored.notes, stored.scores, stored.name) == expected
    assert len(vcr.runs(user="alice", fair=False, result="Refunded 120")) == 1
    opened.remove_note(opened.notes[0])
    opened.rename("better")
    opened.fork(0)
    assert (opened.notes, opened.name) == (stored.notes, stored.name) == ([], "better")


def test_what_is_added_to_a_files_run_is_kept_beside_the_file(folder):
    trace = handled()
    trace.note("Mine")
    trace.score("fair", True)
    opened = moved_away(trace)
    before = Path("run.avcr").read_bytes()
    opened.note("Yours", step=0)
    opened.score("fair", False)
    expected = [("Mine", None), ("Yours", 0)], [("fair", False, None)]
    assert said(opened) == said(vcr.load("run.avcr")) == expected
    assert Path("run.avcr").read_bytes() == before and vcr.runs().empty
    with pytest.raises(vcr.VCRError, match="never rewritten"):
        opened.remove_note(opened.notes[0])
    with pytest.raises(vcr.VCRError, match="opened from a file"):
        opened.rename("fix")
    assert said(moved_away(opened)) == expected


def test_an_imported_run_keeps_its_notes(folder):
    for name, answer in (("one", "yes"), ("two", "no")):
        talk = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": answer}]
        Path(f"{name}.json").write_text(json.dumps({"id": "1", "messages": talk}))
    vcr.load("one.json").note("Too curt", step=0)
    assert python("print(vcr.load('one.json').notes[0].text)") == "Too curt"
    assert vcr.load("two.json").notes == []


def test_an_export_with_a_mask_masks_them_too(folder):
    trace = handled()
    trace.note("alice is angry")
    trace.rename("alice again")
    trace.export("shown.avcr", mask=lambda text: text.replace("alice", "X"))
    assert b"alice" not in file_bytes("shown.avcr")
    shown = vcr.load("shown.avcr")
    assert (said(shown)[0], shown.name) == ([("X is angry", None)], "X again")


@pytest.mark.parametrize(
    "change",
    [{"value": None}, {"step": -1}, {"kind": "other"}, {"id": "a b"}, {"when": 1e30}, {"value": "\ud800"}],
)
def test_a_file_with_a_bad_note_is_refused(folder, change):
    trace = handled()
    trace.note("fine")
    contents = members(trace.save("run"))
    index = json.loads(contents["index.json"])
    index["runs"][0]["annotations"][-1] |= change
    write_members("run.avcr", contents | {"index.json": json.dumps(index)})
    with pytest.raises(vcr.StoreError, match="not a readable"):
        vcr.load("run.avcr")


def test_a_joined_trace_has_the_notes_of_its_runs(folder):
    vcr.configure(propagate=True)

    @vcr.tool
    def delegate():
        python("shop.browse()", TRACEPARENT=vcr.traceparent())

    vcr.track(lambda: (delegate(), shop.read("last", 2)), name="caller")()
    trace = vcr.last()
    joined = trace.joined()
    joined.note("remote", step=2)
    joined.note("own", step=3)
    assert said(trace)[0] == [("own", 1)] and said(vcr.load("browse"))[0] == [("remote", 0)]
    assert said(joined)[0] == [("remote", 2), ("own", 3)]


def test_somebodys_work_keeps_a_run_from_being_pruned(store):
    noted, scored, named, computed, plain = (handled(user) for user in "abcde")
    noted.note("keep")
    scored.score("fair", True, step=0)
    named.rename("keep")
    vcr.score(vcr.runs(), calls=len)
    pruned = vcr.prune(keep=1)
    assert (pruned.removed, pruned.noted) == ([computed.id], [noted.id, scored.id, named.id])
    assert "3 more runs stay for their notes, scores or names" in repr(pruned)
    assert vcr.prune(max_bytes=0).removed == [plain.id]
    assert vcr.prune(ids=vcr.runs(user=["a", "b"])).removed == [noted.id, scored.id]
    named.rename(None)
    assert vcr.prune(older_than=0).removed == [named.id]
    for table in ("annotations", "fields", "summaries", "events"):
        assert store.database.query(f"SELECT * FROM {{{table}}}") == []


def test_the_examples_of_the_manual_run(shell, server, ledger):
    page = Path(__file__).parents[2] / "docs" / "runs.md"
    shell.run(refund_agent(server))
    for example in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL):
        shell.run(example)
    found = vcr.runs(plan="pro", refunded=[True, None])
    assert found.result.tolist() == ["Refunded 120", "Refunded 120", "Refunded 50"]
    assert (found.name[2], vcr.load("bob.avcr").notes[0].step) == ("lower limit", 2)
