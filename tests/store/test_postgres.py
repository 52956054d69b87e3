"""What only a server can do to a store."""

import os
import signal
import sys

import pytest

import agentvcr_nb as vcr
from agentvcr_nb.store import spool
from tests.store import shop
from tests.store.elsewhere import Child, python, reopened
from tests.store.postgres_server import PASSWORD

PAID = ["0 10", "1 10", "2 10"]


def test_steps_made_while_the_server_is_away_are_delivered_by_a_later_process(remote, postgres, ledger):
    shop.meanwhile[1] = postgres.stop
    with pytest.warns(vcr.VCRWarning, match="delivered when the store is back"):
        assert shop.eventful() == "done"
    assert vcr.load("eventful").status == "ok"
    assert vcr.load(vcr.last().save("rescued"))[1].output["paid"] == 10
    postgres.start()
    assert (
        python("t = vcr.load('eventful'); print(t.status, len(t), t.fork(0, allow=['pay']).status)")
        == "ok 6 ok"
    )
    assert (ledger.lines, spool.spool_of(remote).rows()) == (PAID, [])


def test_a_run_catches_up_when_the_server_comes_back(remote, postgres):
    shop.meanwhile.update({1: postgres.stop, 2: postgres.start})
    with pytest.warns(vcr.VCRWarning, match="The run goes on"):
        shop.eventful()
    assert (vcr.last().warnings, spool.spool_of(remote).rows()) == ([], [])
    assert reopened("eventful").replay().status == "ok"


@pytest.mark.filterwarnings("ignore::agentvcr_nb.VCRWarning")
def test_a_payment_made_while_the_server_was_away_survives_a_kill(remote, postgres, ledger):
    postgres.stop()
    shop.meanwhile[2] = lambda: os.kill(os.getpid(), signal.SIGKILL)
    Child(shop.eventful).process.join()
    shop.meanwhile.clear()
    postgres.start()
    killed = vcr.load("eventful")
    assert (killed.status, ledger.lines) == ("interrupted", PAID[:2])
    assert (killed.resume(allow=["pay"]).status, ledger.lines) == ("ok", PAID)


def test_the_spool_is_encrypted_like_the_store(remote, postgres):
    vcr.configure(key="a long key for the spool")
    shop.meanwhile[0] = postgres.stop
    with pytest.warns(vcr.VCRWarning):
        shop.eventful()
    kept = spool.spool_of(remote).database.query("SELECT data FROM {events}")
    assert kept and not any(b"ledger" in data or b"amount" in data for (data,) in kept)
    postgres.start()
    assert reopened("eventful")[5].output["paid"] == 10


@pytest.mark.filterwarnings("ignore::agentvcr_nb.VCRWarning")
def test_a_fork_does_not_pay_while_the_server_is_away(remote, postgres, ledger):
    shop.eventful(1)
    shop.meanwhile[0] = postgres.stop
    branch = vcr.last().fork(0, rerun=["wait", "pay"])
    assert not postgres.running
    assert (branch.status, ledger.lines) == ("blocked", ["0 10"])
    assert "without a record" in str(branch.blocked)


def test_a_restart_between_runs_goes_unnoticed(remote, postgres):
    shop.browse()
    postgres.stop()
    postgres.start()
    shop.browse()
    assert (vcr.last().warnings, len(vcr.runs())) == ([], 2)


def test_the_users_own_tables_are_left_alone(remote):
    import psycopg

    with psycopg.connect(os.environ["AGENTVCR_STORE"], autocommit=True) as connection:
        connection.execute("CREATE TABLE runs (miles INTEGER); INSERT INTO runs VALUES (26)")
        shop.browse()
        assert len(vcr.prune(keep=0).removed) == 1
        assert connection.execute("SELECT * FROM runs").fetchall() == [(26,)]


def test_the_flag_names_a_server_and_its_password_is_kept_nowhere(postgres, shell, folder):
    url = postgres.empty_store()
    trace = shell.record("1 + 1", f"--store {url}")
    assert (reopened(trace.id, store=url).replay().result, vcr.load(url).id) == (2, trace.id)
    assert PASSWORD not in str(reopened(url)._run.log.begin_body())
    assert not (folder / ".agentvcr").exists()


def test_a_refused_password_is_not_repeated(postgres, folder):
    with pytest.raises(vcr.VCRError, match="password authentication failed") as refusal:
        vcr.runs(postgres.empty_store().replace(PASSWORD, "wrong-7d2b9c41"))
    assert "wrong-7d2b9c41" not in str(refusal.value)


def test_a_missing_driver_gives_the_install_command(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(vcr.VCRError, match=r"agentvcr-nb\[postgres\]"):
        vcr.configure(store="postgresql:///never-opened")
