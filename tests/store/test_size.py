"""What is stored and read follows what is new, and what is asked for."""

import os
import shutil
from collections import OrderedDict

import pytest

import agentvcr_nb as vcr
from agentvcr_nb.store import locate, sqlite
from agentvcr_nb.tape import blobs
from agentvcr_nb.tape.bodies import OutcomeBody
from agentvcr_nb.tape.encoder import EventEncoder
from agentvcr_nb.tape.event_lines import EventLines
from agentvcr_nb.tape.events import EndEvent
from agentvcr_nb.tape.skimmed import SkimmedLog
from tests.store import shop
from tests.store.elsewhere import reopened


def segments(store, run):
    """The references of each segment's heads, bodies and deltas."""
    return [row.decode().split("\n")[1:] for _, row in store.events(run.id)]


def test_a_branch_shares_the_bodies_and_states_before_its_fork_point(store):
    shop.checkout(150)
    trace = vcr.last()
    branch = trace.fork(299, output={"paid": 0})
    ours, theirs = ([refs[1:] for refs in segments(store, run)] for run in (branch, trace))
    assert len(ours) == 6 and ours[1:-1] == theirs[1:-1]


def test_an_ended_run_leaves_no_journal(folder):
    shop.browse()
    assert sorted(os.listdir(".agentvcr")) == [".gitignore", "runs.sqlite"]


@pytest.mark.parametrize("most_moved", [4096, 8], ids=["page by page", "rewritten"])
def test_the_room_of_the_unpacked_events_is_given_back(folder, monkeypatch, most_moved):
    monkeypatch.setattr(sqlite, "_MOST_MOVED", most_moved)
    shop.checkout(100, size=2)
    assert locate.open_store().database.query("PRAGMA freelist_count") == [(0,)]
    assert reopened("checkout").replay().status == "ok"


def test_a_trace_in_hand_outlives_its_folder(folder, ledger):
    shop.checkout()
    trace = vcr.last()
    trace.fork(1, input={"amount": 7}, allow=["pay"])
    shop.browse()
    shutil.rmtree(".agentvcr")
    assert trace.replay().status == "ok"
    for amount in (7, 8, 8):
        assert trace.fork(1, input={"amount": amount}, allow=["pay"]).status == "ok"
    assert ledger.lines == ["0 10", "0 7", "0 8"] and not os.path.exists(".agentvcr")


def test_one_step_is_read_without_the_descriptions_of_all(store, monkeypatch):
    shop.checkout(1000, size=2)
    heads, read, blob = {refs[0] for refs in segments(store, vcr.last())}, set(), store.blob
    monkeypatch.setattr(store, "blob", lambda ref: read.add(ref) or blob(ref))
    trace = reopened("checkout")
    assert (len(trace), trace.status, trace[1001].input["order"]) == (2000, "ok", 500)
    assert len(trace.state_at(1001)["pages"]) == 1001
    assert len(heads) == 33 and len(read & heads) < 11


def test_a_skimmed_run_has_the_same_steps(bank):
    made = bank.record("""
@vcr.track
def helper(turn):
    return [pay(turn), list(words(turn))]

@vcr.tool
def words(turn):
    yield from "ab"

for turn in range(50):
    helper(turn)
ask("last")
""")
    for index, expected in enumerate(made._run.log.entries):
        log = reopened(made.id)._run.log
        entry = log.entry(index)
        assert (entry.started, entry.opened, entry.ended) == (
            expected.started,
            expected.opened,
            expected.ended,
        )
        assert (log.count(), log.state_position(index)) == (151, expected.started)
        assert isinstance(log, SkimmedLog) and log._read_so_far is None
    assert reopened(made.id).state_at(151)["turn"] == 49


def test_damage_in_the_middle_shows_when_it_is_read_and_stops_a_fork(store, ledger):
    shop.checkout(150)
    damaged = blobs.hash_of(segments(store, vcr.last())[1][0])
    store.database.query("UPDATE {blobs} SET data = ? WHERE hash = ?", [b"\0nonsense", damaged])
    trace = reopened("checkout")
    for read in (lambda: trace[3], lambda: trace.df, lambda: trace.fork(299, allow=["pay"])) * 2:
        with pytest.raises(vcr.VCRError, match="damaged"):
            read()
    assert (trace[299].name, len(ledger.lines)) == ("pay", 150)


@pytest.mark.parametrize(
    "value", [float("nan"), float("-inf"), -0.0, 1e16, 2**64 + 1, -(2**4000), "\ud800", "\0\u2028\n", {1: 2}]
)
def test_an_unusual_value_reads_back_exactly(folder, value):
    vcr.track(lambda: vcr.tool(lambda given: given)([value]), name="echo")()
    step = reopened("echo")[0]
    assert repr((step.input["given"], step.output)) == repr(([value], [value]))


def test_a_secret_inside_a_subclass_is_masked(folder):
    class Text(str):
        pass

    key = "sk-" + "a1" * 20
    body = OutcomeBody(data={"values": [OrderedDict(a=key), Text(key)]})
    lines = EventEncoder(EventLines("run", None)).lines(EndEvent(index=0, elapsed=0), body, None)
    assert lines[1].count("[secret:") == 2 and key not in lines[1]
