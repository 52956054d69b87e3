import os

import pytest

from agentvcr_nb.store import locate
from tests.store import shop
from tests.store.postgres_server import Server, find_programs


@pytest.fixture(scope="session")
def postgres():
    programs = find_programs()
    if programs is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL is not installed")
    server = Server(programs)
    yield server
    server.remove()


@pytest.fixture
def remote(postgres, folder, monkeypatch):
    """An empty database as the default store."""
    monkeypatch.setenv("AGENTVCR_STORE", postgres.empty_store())
    store = locate.open_store()
    yield store
    if store.database._connection:
        store.database._connection.close()


@pytest.fixture(params=["sqlite", "postgresql"])
def store(request, folder):
    """The default store, on each database."""
    return locate.open_store() if request.param == "sqlite" else request.getfixturevalue("remote")


@pytest.fixture(autouse=True)
def _nothing_left_to_happen():
    yield
    shop.meanwhile.clear()
