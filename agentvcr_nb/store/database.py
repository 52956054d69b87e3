"""What the store needs from a database."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

FORMAT = 1
"""The version of the tables, the events and the `.avcr` file. docs/storage.md describes it."""

TABLES = (
    "CREATE TABLE IF NOT EXISTS meta (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
    """CREATE TABLE IF NOT EXISTS runs (
        id TEXT PRIMARY KEY, name TEXT, status TEXT NOT NULL, parent TEXT, tree TEXT NOT NULL,
        forked_at INTEGER, started DOUBLE PRECISION NOT NULL, duration_s DOUBLE PRECISION,
        steps INTEGER NOT NULL, effects INTEGER NOT NULL, made_by TEXT NOT NULL, owner TEXT NOT NULL,
        pinned INTEGER NOT NULL
    )""",
    "CREATE INDEX IF NOT EXISTS runs_by_tree ON runs (tree)",
    "CREATE INDEX IF NOT EXISTS runs_by_name ON runs (name, started)",
    "CREATE TABLE IF NOT EXISTS events (run TEXT, seq INTEGER, data {bytes} NOT NULL, PRIMARY KEY (run, seq))",
    "CREATE TABLE IF NOT EXISTS blobs (hash {bytes} PRIMARY KEY, data {bytes} NOT NULL)",
)


class Database(Protocol):
    """Safe to share between threads. Statements use `?`. Every failure is a `StoreError`."""

    location: str
    """For messages: it holds no password."""

    def query(self, statement: str, values: Sequence[Any] = ()) -> list[tuple[Any, ...]]: ...
    def many(self, statement: str, rows: Sequence[Sequence[Any]]) -> None: ...
    def transaction(self) -> AbstractContextManager[None]: ...
    def tidy(self) -> None:
        """Gives free space back."""
