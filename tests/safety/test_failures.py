"""When the process or the store fails, the agent goes on and nothing is paid twice."""

import os
import resource
import signal
import sqlite3
import tempfile
import warnings
from pathlib import Path

import pytest

import agentvcr_nb as vcr
from agentvcr_nb.store import locate, sqlite
from tests.store import shop
from tests.store.elsewhere import Child, python, reopened

PAID = ["0 10", "1 10", "2 10"]


def test_a_kill_at_any_point_loses_no_step_and_repeats_no_payment(folder):
    outcomes = python(
        "from benchmarks import crashes; print(*crashes.run(points=8, seed=1).elements(), sep='|')"
    )
    assert len(outcomes.split("|")) == 8 and "in the run" in outcomes


def test_a_killed_run_says_that_it_is_incomplete_and_is_still_trusted(folder, ledger):
    shop.meanwhile[2] = lambda: os.kill(os.getpid(), signal.SIGKILL)
    Child(shop.eventful).process.join()
    shop.meanwhile.clear()
    for killed in (vcr.load("eventful"), vcr.load(vcr.load("eventful").save("killed"))):
        assert (killed.status, len(killed), "incomplete" in killed.warnings[0]) == ("interrupted", 5, True)
        assert (killed.resume(allow=["pay"]).status, ledger.lines) == ("ok", PAID)


def _warned(function):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        return function(), " ".join(str(warning.message) for warning in caught)


def test_on_a_full_disk_the_agent_goes_on_and_the_other_runs_still_open(folder, ledger):
    def fill_the_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    shop.browse()
    shop.meanwhile[1] = fill_the_disk
    result, told, notes = Child(lambda: (*_warned(shop.eventful), vcr.last().warnings)).result()
    assert (result, ledger.lines) == ("done", PAID)
    assert "cannot be used" in told and "incomplete" in notes[0]
    cut = vcr.load("eventful")
    assert (cut.status, len(cut), "incomplete" in cut.warnings[0]) == ("interrupted", 3, True)
    assert reopened("browse").replay().status == "ok"


def test_steps_that_a_locked_store_refused_arrive_later(folder, ledger, monkeypatch):
    monkeypatch.setattr(sqlite, "_BUSY_S", 0.05)
    shop.browse()
    other = sqlite3.connect(folder / ".agentvcr/runs.sqlite", isolation_level=None)
    shop.meanwhile[1] = lambda: other.execute("BEGIN IMMEDIATE")
    with pytest.warns(vcr.VCRWarning, match="locked. Another process holds it"):
        assert shop.eventful() == "done"
    trace = vcr.last()
    assert "incomplete" in trace.warnings[0]
    with pytest.warns(vcr.VCRWarning):
        assert trace.fork(5, rerun=["pay"]).status == "blocked"
    other.close()
    assert (reopened(trace.id).fork(0, allow=["pay"]).status, ledger.lines) == ("ok", PAID)


def test_with_a_store_that_is_no_database_the_run_is_kept_in_memory(folder):
    file = folder / ".agentvcr/runs.sqlite"
    file.parent.mkdir()
    file.write_bytes(b"not a database" * 100)
    with pytest.warns(vcr.VCRWarning, match="not a database"):
        assert shop.checkout() == 2
        assert vcr.load("checkout").fork(1, output="x")[1].output == "x"
    assert vcr.load(vcr.load("checkout").save("rescued")).replay().status == "ok"
    with pytest.raises(vcr.VCRError, match="Move it away"):
        vcr.runs()
    assert file.read_bytes() == b"not a database" * 100


def test_someone_elses_sqlite_file_is_left_alone(folder):
    with sqlite3.connect("shop.db") as theirs:
        theirs.execute("CREATE TABLE orders (id)")
    theirs.close()
    before = Path("shop.db").read_bytes()
    with pytest.raises(vcr.VCRError, match="not a store of runs"):
        vcr.load("shop.db")
    assert Path("shop.db").read_bytes() == before


def test_in_a_read_only_folder_old_runs_open_and_new_ones_go_on(folder):
    def as_a_plain_user():
        if os.geteuid() == 0:
            os.setuid(65534)
        old = reopened("browse")[0].input
        return old, *_warned(lambda: shop.browse("b")), vcr.last().warnings

    with tempfile.TemporaryDirectory() as store:
        vcr.configure(store=store)
        shop.browse()
        reopened("browse")[0].input  # noqa: B018 - imports what the other user may not be able to read
        locate.open_store().database.close()
        Path(store, "runs.sqlite").chmod(0o444)
        Path(store).chmod(0o555)
        old, result, told, notes = Child(as_a_plain_user).result()
    assert (old["page"], result) == ("a", 225)
    assert "readonly" in told and "incomplete" in notes[0]


def test_a_process_that_the_agent_forks_does_not_write_into_the_run(folder):
    shop.meanwhile[1] = lambda: Child(shop.read, "in the child", 10).result()
    shop.eventful()
    trace = reopened("eventful")
    assert ([step.name for step in trace], trace.replay().status) == (["wait", "pay"] * 3, "ok")


def test_a_file_that_cannot_be_written_leaves_nothing_behind(folder):
    shop.browse()
    (folder / "taken.avcr").mkdir()
    for target in ("taken.avcr", "no/such/folder.avcr"):
        with pytest.raises(vcr.VCRError, match="cannot be written"):
            vcr.last().save(target)
    assert sorted(path.name for path in folder.iterdir()) == [".agentvcr", "taken.avcr"]
