"""The embedded database: one file in a folder that only its owner can read."""

import contextlib
import os
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ..model.errors import StoreError
from .database import TABLES

FILE = "runs.sqlite"
_BUSY_S = 5.0
_inherited: list[sqlite3.Connection] = []
"""A forked process must not close its parent's connection: that would drop the parent's locks."""


class SQLite:
    def __init__(self, file: Path) -> None:
        self.file, self.location = file, str(file)
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None
        self._opened: tuple[int, int] | None = None
        self._pid = os.getpid()

    def replaced(self) -> bool:
        """Whether the file that is open has been deleted, so that what is written to it would be lost."""
        try:
            return self._opened is not None and self._opened != self._identity()
        except OSError:
            return True

    def _identity(self) -> tuple[int, int]:
        found = self.file.stat()
        return found.st_dev, found.st_ino

    def _connect(self) -> sqlite3.Connection:
        if not self.file.parent.exists():
            self.file.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            (self.file.parent / ".gitignore").write_text("*\n")
        if not self.file.exists():
            self.file.touch(mode=0o600)
        connection = sqlite3.connect(
            self.file, timeout=_BUSY_S, isolation_level=None, check_same_thread=False
        )
        tables = {
            name for (name,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
        }
        if tables and "meta" not in tables:
            raise StoreError(f"{self.file} is a SQLite file, but not a store of runs. Choose another path.")
        if not tables:
            _create(connection)
        connection.execute("PRAGMA synchronous = NORMAL")
        connection.execute("PRAGMA secure_delete = ON")
        self._opened = self._identity()
        return connection

    @contextlib.contextmanager
    def _using(self) -> Iterator[sqlite3.Connection]:
        if self._pid != os.getpid():
            _inherited.extend(filter(None, [self._connection]))
            self._pid, self._connection, self._lock = os.getpid(), None, threading.RLock()
        with self._lock:
            try:
                self._connection = self._connection or self._connect()
                yield self._connection
            except (sqlite3.Error, OSError) as error:
                raise StoreError(f"The store at {self.file} cannot be used: {error}.") from error

    def query(self, statement: str, values: Sequence[Any] = ()) -> list[tuple[Any, ...]]:
        with self._using() as connection:
            return connection.execute(statement, values).fetchall()

    def many(self, statement: str, rows: Sequence[Sequence[Any]]) -> None:
        with self._using() as connection:
            connection.executemany(statement, rows)

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        with self._using() as connection:
            try:
                connection.execute("BEGIN IMMEDIATE")
                yield
                connection.execute("COMMIT")
            finally:
                if connection.in_transaction:
                    connection.execute("ROLLBACK")

    def tidy(self) -> None:
        with self._using() as connection:
            connection.executescript("PRAGMA incremental_vacuum")
            # Another kernel may be reading. Then the journal is emptied when a later run ends.
            connection.execute("PRAGMA busy_timeout = 0")
            try:
                connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            finally:
                connection.execute(f"PRAGMA busy_timeout = {int(_BUSY_S * 1000)}")


def _create(connection: sqlite3.Connection) -> None:
    tables = "; ".join(table.format(bytes="BLOB") for table in TABLES)
    give_up = time.monotonic() + _BUSY_S
    while True:
        try:
            connection.execute("PRAGMA auto_vacuum = INCREMENTAL")
            connection.execute("PRAGMA journal_mode = WAL")
            connection.executescript(f"BEGIN IMMEDIATE; {tables}; COMMIT")
            return
        except sqlite3.OperationalError as error:
            # A change of journal mode does not wait for a lock, and two kernels may start together.
            if "locked" not in str(error) or time.monotonic() > give_up:
                raise
            time.sleep(0.01)
