"""What holds on every database."""

import multiprocessing
import os
import signal

import pytest

import agentvcr_nb as vcr
from agentvcr_nb.store.store import Store
from agentvcr_nb.tape.segments import SEGMENT
from tests.store import shop
from tests.store.elsewhere import Child, python, reopened


def test_a_run_reads_back_as_it_was_recorded(store):
    shop.checkout(2, shelf="§ \0 \udc80 ' ? %s")
    made = vcr.last()
    read = reopened("checkout")
    assert read._run.log is not made._run.log
    assert (read.id, read.status, read.result, read.warnings) == (made.id, "ok", 4, [])
    assert [(s.name, s.input, s.output) for s in read] == [(s.name, s.input, s.output) for s in made]
    assert read.state_at(3)["pages"] == made.state_at(3)["pages"] != []
    assert read.replay().status == "ok"


def test_a_run_of_many_segments_is_read_and_trusted(store):
    shop.checkout(SEGMENT // 3)
    assert len(store.events(vcr.last().id)) > 2
    assert reopened("checkout").replay().status == "ok"


def test_a_run_can_be_followed_while_it_is_written(store):
    there, here = multiprocessing.Pipe()
    shop.meanwhile[1] = lambda: (there.send("paid once"), there.recv())
    child = Child(shop.eventful)
    here.recv()
    followed = vcr.load("eventful")
    assert (followed.status, [s.name for s in followed]) == ("running", ["wait", "pay", "wait"])
    with pytest.raises(vcr.VCRError, match="still running"):
        followed.fork(0)
    here.send("go on")
    child.result()
    assert (followed.status, len(followed), followed._run.log.trusted()) == ("ok", 6, True)


def test_sixteen_processes_record_at_once_and_lose_nothing(store, ledger):
    def record(number):
        together.wait()
        for _ in range(2):
            shop.checkout(3, amount=number)
        return vcr.last().warnings

    together = multiprocessing.get_context("fork").Barrier(16)
    assert [child.result() for child in [Child(record, n) for n in range(16)]] == [[]] * 16
    runs = vcr.runs()
    assert (len(runs), set(runs.status), set(runs.steps)) == (32, {"ok"}, {6})
    paid = [f"{s.input['order']} {s.output['paid']}" for run in runs.id for s in vcr.load(run) if s.effect]
    assert sorted(paid) == sorted(ledger.lines)


def test_a_forked_child_goes_on_recording_after_its_parent_has_gone(store):
    def parent():
        shop.browse("parent")
        Child(child)
        store.database._connection and store.database._connection.close()
        there.send("closed")

    def child():
        shop.browse("early")
        go.recv()
        shop.browse("late")
        go.send("recorded")

    (there, here), (go, going) = multiprocessing.Pipe(), multiprocessing.Pipe()
    first = Child(parent)
    here.recv()
    going.send("go")
    going.recv()
    first.result()
    assert sorted(vcr.load(run)[0].input["page"] for run in vcr.runs().id) == ["early", "late", "parent"]


def test_one_process_forks_what_another_recorded_and_no_fork_pays_twice(store, ledger):
    shop.checkout()
    fork = "vcr.load('checkout').fork(1, input={'amount': 7}, allow=['pay'])"
    assert python(f"print({fork}[1].origin)") == "edited"
    assert eval(fork).status == "ok"
    assert ledger.lines == ["0 10", "0 7"]


def test_a_text_is_stored_once_however_many_runs_hold_it(store):
    for _ in range(3):
        shop.browse(size=50_000)
    assert store.database.query("SELECT count(*) FROM {blobs} WHERE length(data) > 20000") == [(1,)]


def test_a_newer_store_is_refused_and_left_untouched(store):
    shop.browse()
    store.database.query("UPDATE {meta} SET value = '99' WHERE name = 'format'")
    before = [
        store.database.query(f"SELECT * FROM {{{table}}}") for table in ("meta", "runs", "events", "blobs")
    ]
    with pytest.warns(vcr.VCRWarning, match="format version 99.*Upgrade"):
        assert shop.browse("b")
    with pytest.raises(vcr.VCRError, match=r"format version 99.*untouched"):
        Store(store.database).rows()
    with pytest.raises(vcr.VCRError, match="format version 99"):
        vcr.prune(keep=0)
    assert before == [
        store.database.query(f"SELECT * FROM {{{t}}}") for t in ("meta", "runs", "events", "blobs")
    ]


def test_a_damaged_run_is_named_and_the_others_still_open(store):
    shop.browse("a")
    good = vcr.last().id
    shop.browse("b")
    bad = vcr.last().id
    store.database.query("UPDATE {events} SET data = ? WHERE run = ?", [b"\xff nonsense", bad])
    with pytest.raises(vcr.VCRError, match=f"Run {bad} .* is damaged"):
        reopened(bad)
    assert reopened(good).replay().status == "ok"
    assert vcr.prune(ids=bad).removed == [bad]


def test_a_fork_does_not_go_on_without_the_effects_of_a_damaged_sibling(store, ledger):
    shop.checkout()
    trace = vcr.last()
    paid = trace.fork(1, input={"amount": 7}, allow=["pay"])
    store.database.query("UPDATE {events} SET data = ? WHERE run = ?", [b"nonsense", paid.id])
    trace = reopened(trace.id)
    assert [run.id for run in trace._run.tree()] == [trace.id]
    with pytest.raises(vcr.VCRError, match=f"Run {paid.id} .* is damaged"):
        trace.fork(1, input={"amount": 7}, allow=["pay"])
    assert ledger.lines == ["0 10", "0 7"]


def test_a_run_that_died_on_another_machine_goes_on_from_a_file_and_is_pruned_by_id(store, ledger):
    shop.meanwhile[2] = lambda: os.kill(os.getpid(), signal.SIGKILL)
    Child(shop.eventful).process.join()
    shop.meanwhile.clear()
    store.database.query("UPDATE {runs} SET owner = '1 1 another-machine', status = 'paused'")
    with pytest.raises(vcr.VCRError, match="paused in another process"):
        vcr.load("eventful").resume()
    store.database.query("UPDATE {runs} SET status = 'running'")
    stuck = vcr.load("eventful")
    assert (stuck.status, vcr.prune(keep=0).removed) == ("running", [])
    assert vcr.load(stuck.save("stuck")).resume(allow=["pay"]).status == "ok"
    assert (ledger.lines, vcr.prune(ids=stuck).removed) == (["0 10", "1 10", "2 10"], [stuck.id])
