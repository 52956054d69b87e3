"""A PostgreSQL server as the database, through psycopg 3."""

import contextlib
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import urlencode

from ..errors import StoreError
from ..secrets.vault import vault
from .database import Batch
from .schema import Dialect, spelled, upgrade_from

if TYPE_CHECKING:
    from psycopg import Connection

T = TypeVar("T")
_DIALECT = Dialect("agentvcr_", "%s", "BYTEA", "")
"""The tables have a prefix, since the database may hold the user's own."""
_CREATION_LOCK = 0x61766372
_PATIENCE = {
    "connect_timeout": "5",
    "keepalives_idle": "10",
    "keepalives_interval": "2",
    "tcp_user_timeout": "10000",
    "application_name": "agentvcr",
}
"""With these, a server that vanishes without a word holds the agent up for seconds, and not for minutes."""


def _driver() -> ModuleType:
    try:
        import psycopg
    except ImportError:
        raise StoreError('A PostgreSQL store needs psycopg: pip install "agentvcr-nb[postgres]".') from None
    return psycopg


def _is_empty(connection: "Connection") -> bool:
    return connection.execute(spelled("SELECT to_regclass('{meta}')", _DIALECT)).fetchall() == [(None,)]


class Postgres:
    """One connection to the server. It is made again after the server's restart, and in a forked process."""

    remote = True

    def __init__(self, url: str) -> None:
        self._psycopg = _driver()
        vault.mask(url)
        try:
            given = self._psycopg.conninfo.conninfo_to_dict(url)
        except (self._psycopg.Error, UnicodeError):
            # The driver's own message may quote the password.
            raise StoreError(
                "The store's URL cannot be read. Write postgresql://USER@HOST:PORT/DATABASE."
            ) from None
        if given.get("password"):
            vault.add("password of the store", given["password"])
        self._parameters = {**_PATIENCE, **given}
        user, port = given.get("user"), given.get("port")
        host = f"{user + '@' if user else ''}{given.get('host', '')}{':' + port if port else ''}"
        self.location = f"postgresql://{host}/{given.get('dbname', '')}"
        # The spool goes by the location, and these choose another server or schema.
        if more := {name: given[name] for name in ("service", "hostaddr", "options") if name in given}:
            self.location += f"?{urlencode(more)}"
        self._lock, self._pid = threading.RLock(), os.getpid()
        self._connection: Connection | None = None
        self._in_transaction = False

    def _connect(self) -> "Connection":
        connection = self._psycopg.connect(**self._parameters, autocommit=True)
        try:
            connection.execute("SET lock_timeout = '5s'")
            if _is_empty(connection):
                with connection.transaction():
                    # IF NOT EXISTS alone fails when two processes start together.
                    connection.execute("SELECT pg_advisory_xact_lock(%s)", [_CREATION_LOCK])
                    if _is_empty(connection):
                        for statement in upgrade_from(0):
                            connection.execute(spelled(statement, _DIALECT))
        except BaseException:
            connection.close()
            raise
        return connection

    def _own_lock(self) -> "threading.RLock":
        if self._pid != os.getpid():
            # The socket is the parent's. psycopg says no goodbye on it from another process.
            self._pid, self._lock = os.getpid(), threading.RLock()
            self._connection, self._in_transaction = None, False
        return self._lock

    def _with_connection(self, act: Callable[["Connection"], T]) -> T:
        with self._own_lock():
            try:
                if self._connection is not None:
                    try:
                        return act(self._connection)
                    except self._psycopg.OperationalError:
                        # The server may have restarted while the connection was idle.
                        if self._in_transaction or not self._connection.closed:
                            raise
                self._connection = None
                self._connection = self._connect()
                return act(self._connection)
            except (self._psycopg.Error, UnicodeError) as error:
                raise self._failed(error) from None

    def _failed(self, error: Exception) -> StoreError:
        cause = vault.mask(str(error).partition("\n")[0]).rstrip(".")
        return StoreError(f"The store at {self.location} cannot be used: {cause}.")

    def query(self, statement: str, values: Sequence[object] = ()) -> list[tuple[Any, ...]]:
        def ask(connection: "Connection") -> list[tuple[Any, ...]]:
            cursor = connection.execute(spelled(statement, _DIALECT), values, binary=True)
            return cursor.fetchall() if cursor.description else []

        return self._with_connection(ask)

    def change(self, batch: Batch) -> None:
        def send(connection: "Connection") -> None:
            with connection.transaction(), connection.cursor() as cursor:
                for statement, rows in batch:
                    if len(rows) == 1:
                        cursor.execute(spelled(statement, _DIALECT), rows[0])
                    elif rows:
                        cursor.executemany(spelled(statement, _DIALECT), rows)

        self._with_connection(send)

    @contextlib.contextmanager
    def alone(self, tree: str | None = None) -> Iterator[None]:
        with self._own_lock():
            if self._in_transaction:
                yield
                return
            self.query("SELECT 1")
            try:
                self._in_transaction = True
                assert self._connection
                with self._connection.transaction():
                    # What is read after the lock must have all that its last holder wrote.
                    self.query("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
                    if tree is None:
                        self.query("LOCK TABLE {blobs} IN EXCLUSIVE MODE")
                    else:
                        self.query(
                            "SELECT pg_advisory_xact_lock(hashtextextended(?, 0))", [f"agentvcr {tree}"]
                        )
                    yield
            except self._psycopg.Error as error:
                raise self._failed(error) from None
            finally:
                self._in_transaction = False

    def tidy(self, *, thorough: bool = False) -> None:
        """Autovacuum makes the room of a few rows usable again. Only a rewrite gives it back."""
        if thorough:
            self.query("VACUUM (FULL, SKIP_LOCKED) {blobs}, {events}")
