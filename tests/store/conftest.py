import os

import pytest

from agentvcr_nb.secrets import key
from agentvcr_nb.session import session
from agentvcr_nb.store import locate
from tests.store import shop
from tests.store.postgres_server import Server, find_programs
from tests.store.samples import make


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


@pytest.fixture
def their_identity(folder, monkeypatch):
    """This process is the user who made the samples."""
    make.install_identity(folder)
    monkeypatch.setenv("XDG_DATA_HOME", str(folder))
    session.reset()
    key.user_key.cache_clear()
    yield
    key.user_key.cache_clear()
