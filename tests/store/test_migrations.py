"""A store of an older format is read as it is, and upgraded whole by its first change."""

import itertools
import os
import signal

import pytest

import agentvcr_nb as vcr
from agentvcr_nb.session import session
from agentvcr_nb.store import locate, schema
from tests.store import shop
from tests.store.elsewhere import Child, copied_store
from tests.store.postgres_server import PASSWORD
from tests.store.samples import make


@pytest.fixture(params=["plain.sqlite", "encrypted.sqlite", "plain.sql", "encrypted.sql"])
def old(request, folder, monkeypatch):
    """A store of format 1, as the default one."""
    if "encrypted" in request.param:
        monkeypatch.setenv("AGENTVCR_KEY", make.KEY)
    monkeypatch.setenv("AGENTVCR_STORE", copied_store(f"1/{request.param}", request))


def query(statement):
    return locate.open_store().database.query(statement)


def version():
    return int(query("SELECT value FROM {meta} WHERE name = 'format'")[0][0])


def contents():
    return [sorted(query(f"SELECT * FROM {{{table}}}"), key=repr) for table in ("runs", "events", "blobs")]


def test_reading_changes_nothing(old):
    before = contents()
    trace = vcr.load("trace")
    assert (len(vcr.runs()), len(trace.to_df("effects")), trace.state_at(2)["policy"].limit) == (2, 3, 500)
    assert len(vcr.prune(keep=0, dry_run=True).removed) == 2
    trace.save("copy")
    assert (version(), contents()) == (1, before)


@pytest.mark.parametrize("change", [shop.checkout, lambda: vcr.pin("trace"), lambda: vcr.prune(keep=2)])
def test_the_first_change_upgrades_it_and_rewrites_nothing(old, change):
    _, events, blobs = contents()
    change()
    assert version() == schema.FORMAT
    assert set(events) <= set(contents()[1]) and set(blobs) <= set(contents()[2])
    assert all(
        query(f"SELECT count(*) FROM {{{table}}} WHERE run = 'none'") == [(0,)] for table in schema.OF_A_RUN
    )


def upgrade_and_die_after(statements):
    database = locate.open_store().database
    real, count = database.query, itertools.count(1)

    def dying(statement, *values):
        found = real(statement, *values)
        if statement.lstrip().startswith(("CREATE", "INSERT")) and next(count) == statements:
            os.kill(os.getpid(), signal.SIGKILL)
        return found

    database.query = dying
    vcr.pin("trace")


def test_an_upgrade_that_is_killed_at_any_statement_loses_nothing(old):
    before = contents()
    for statements in range(1, len(schema.upgrade_from(1)) + 1):
        child = Child(upgrade_and_die_after, statements)
        child.process.join()
        assert child.process.exitcode == -signal.SIGKILL
        session.reset()
        assert (version(), contents()) == (1, before)
        with pytest.raises(vcr.StoreError, match="claims"):
            query("SELECT * FROM {claims}")
    shop.checkout()
    assert (version(), len(vcr.runs()), vcr.load("trace").result) == (schema.FORMAT, 3, "Refunded 120")


def test_processes_that_upgrade_together_all_keep_their_runs(old, ledger):
    for child in [Child(shop.checkout) for _ in range(4)]:
        child.result()
    assert (version(), list(vcr.runs().status), len(ledger.lines)) == (schema.FORMAT, ["ok"] * 6, 4)


def test_a_role_that_may_not_create_tables_is_told_and_pays_nothing(
    their_identity, shell, server, ledger, request
):
    import psycopg

    url = copied_store("1/plain.sql", request)
    role = url.rpartition("%3D")[2]
    with psycopg.connect(url) as connection:
        connection.execute(f"CREATE ROLE {role} LOGIN PASSWORD '{PASSWORD}'")
        connection.execute(f"GRANT USAGE ON SCHEMA {role} TO {role}")
        connection.execute(f"GRANT ALL ON ALL TABLES IN SCHEMA {role} TO {role}")
    shell.run(f"URL = {server.url!r}\n{make.SETUP}")
    trace = vcr.load("trace", store=url.replace("//vcr:", f"//{role}:"))
    with pytest.warns(vcr.VCRWarning, match="has format 1.*right to create tables"):
        branch = trace.fork(2, state={"policy.limit": 30}, allow=["issue_refund"])
    assert (branch.status, ledger.lines) == ("blocked", [])


def test_deleting_a_run_takes_its_rows_in_every_table(store):
    shop.browse()
    run = vcr.last().id
    store.database.change([("INSERT INTO {steps} VALUES (?, 0, 1, 2)", [[run], ["another"]])])
    vcr.prune(ids=[run])
    assert store.database.query("SELECT run FROM {steps}") == [("another",)]
