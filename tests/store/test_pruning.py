from datetime import timedelta

import pytest

import agentvcr_nb as vcr
from agentvcr_nb.store.schema import OF_A_RUN
from tests.store import shop
from tests.store.elsewhere import reopened


def browsed(count, size=200):
    ids = []
    for shelf in range(count):
        shop.browse(shelf, size)
        ids.append(vcr.last().id)
    return ids


def listed():
    return list(vcr.runs().id)


def on_disk(store):
    if store.database.remote:
        return store.database.query("SELECT pg_total_relation_size('agentvcr_blobs')")[0][0]
    return sum(file.stat().st_size for file in store.database.file.parent.iterdir())


def test_the_newest_and_the_pinned_stay(store):
    ids = browsed(5)
    vcr.pin(ids[0])
    assert vcr.prune(keep=2).removed == ids[1:3]
    assert (listed(), list(vcr.runs().pinned)) == ([ids[0], *ids[3:]], [True, False, False])
    assert [reopened(run).replay().status for run in listed()] == ["ok"] * 3
    with pytest.raises(vcr.VCRError, match="pinned"):
        vcr.prune(ids=[ids[0]])
    vcr.unpin(ids[0])
    assert vcr.prune(ids=[ids[0]]).removed == ids[:1]


@pytest.mark.parametrize("age", ["1d", timedelta(hours=24), 86400])
def test_old_runs_go(folder, age):
    from agentvcr_nb.store.locate import open_store

    old, new = browsed(2)
    open_store().database.query("UPDATE {runs} SET started = started - 90000 WHERE id = ?", [old])
    assert vcr.prune(older_than=age).removed == [old]
    assert listed() == [new]


def test_pruning_by_size_gives_the_space_back_as_the_dry_run_said(store):
    ids = browsed(6, size=1_000_000)
    before = on_disk(store)
    planned = vcr.prune(max_bytes="1.3MB", dry_run=True)
    assert (listed(), on_disk(store) >= before) == (ids, True)
    assert str(planned).startswith("Would remove 4 runs and free 2.")
    done = vcr.prune(max_bytes="1.3MB")
    assert (done.removed, done.freed_bytes, listed()) == (planned.removed, planned.freed_bytes, ids[4:])
    assert before - on_disk(store) > 0.95 * done.freed_bytes


def test_nothing_is_left_of_the_last_run(store):
    shop.checkout()
    vcr.last().fork(1, input={"amount": 7}, allow=["pay"])
    vcr.prune(keep=1)
    vcr.prune(keep=0)
    tables = ("runs", "blobs", *OF_A_RUN)
    assert [store.database.query(f"SELECT * FROM {{{t}}}") for t in tables] == [[]] * len(tables)


def test_a_branch_outlives_its_parent(store):
    (parent,) = browsed(1, size=5000)
    branch = vcr.last().fork(1)
    pruned = vcr.prune(keep=1)
    assert (pruned.removed, pruned.retained) == ([parent], [])
    assert reopened(branch.id).fork(1).result == branch.result


def test_a_payment_of_a_pruned_run_is_not_made_again(store, ledger):
    shop.checkout()
    trace = vcr.last()
    paid = trace.fork(1, input={"amount": 7}, allow=["pay"])
    assert vcr.prune(ids=[paid]).retained == [paid.id]
    assert listed() == [trace.id]
    with pytest.raises(vcr.VCRError, match="no run"):
        vcr.load(paid.id)
    again = reopened(trace.id).fork(1, input={"amount": 7}, allow=["pay"])
    assert (again.status, ledger.lines) == ("ok", ["0 10", "0 7"])


def test_a_pruned_run_that_is_still_open_is_not_forked(store, ledger):
    shop.checkout()
    trace = vcr.last()
    replayed = trace.replay()
    trace.fork(1, input={"amount": 7}, allow=["pay"])
    vcr.prune(keep=0)
    for run in (trace, replayed):
        with pytest.raises(vcr.VCRError, match="was pruned"):
            run.fork(1, input={"amount": 7}, allow=["pay"])
    assert ledger.lines == ["0 10", "0 7"]


def test_a_branch_that_stopped_before_its_fork_point_keeps_its_parent(store, shell):
    shell.run("from tests.store.shop import read")
    trace = shell.record("read('a', 9)\nopen('note.txt', 'w').close()\nread('b', 9)\nread('c', 9)[:6]")
    stopped = trace.fork(2)
    assert (stopped.status, len(stopped)) == ("blocked", 1)
    assert vcr.prune(keep=1).retained == [trace.id]
    assert reopened(stopped.id).resume(allow=["note.txt"]).result == "Page c"


def test_a_running_run_stays(store):
    done = []
    shop.meanwhile[1] = lambda: done.append(vcr.prune(keep=0))
    shop.eventful()
    assert done[0].removed == []
    assert reopened("eventful")[1].output["paid"] == 10


def test_a_policy_prunes_after_each_recording_and_not_after_a_fork(store):
    vcr.configure(prune={"keep": 2})
    ids = browsed(4)
    assert listed() == ids[2:]
    trace = vcr.last()
    assert [trace.fork(0).status for _ in range(3)] == ["ok"] * 3
    assert len(listed()) == 5


@pytest.mark.parametrize(
    "given",
    [
        {},
        {"keep": -1},
        {"keep": True},
        {"older_than": "soon"},
        {"older_than": "30"},
        {"max_bytes": "5 parsecs"},
        {"older_than": float("nan")},
        {"ids": ["nobody"]},
        {"ids": [3]},
    ],
)
def test_a_limit_that_makes_no_sense_removes_nothing(folder, given):
    ids = browsed(1)
    with pytest.raises(vcr.VCRError):
        vcr.prune(**given)
    assert listed() == ids


def test_pruning_leaves_no_store_where_there_was_none(folder):
    assert (vcr.prune(keep=1).removed, list(folder.iterdir())) == ([], [])
