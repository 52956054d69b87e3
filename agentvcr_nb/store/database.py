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
        pinned INTEGER NOT NULL, pruned INTEGER NOT NULL, cause_trace TEXT, cause_span TEXT
    )""",
    "CREATE INDEX IF NOT EXISTS by_tree ON runs (tree)",
    "CREATE INDEX IF NOT EXISTS by_name ON runs (name, started)",
    "CREATE INDEX IF NOT EXISTS by_cause ON runs (cause_trace) WHERE cause_trace IS NOT NULL",
    """CREATE TABLE IF NOT EXISTS events (
        run TEXT, seq INTEGER, data {bytes} NOT NULL, PRIMARY KEY (run, seq)
    )""",
    "CREATE TABLE IF NOT EXISTS blobs (hash {bytes} PRIMARY KEY, data {bytes} NOT NULL)",
    f"INSERT INTO meta VALUES ('format', '{FORMAT}') ON CONFLICT DO NOTHING",
)

Batch = Sequence[tuple[str, Sequence[Sequence[Any]]]]
"""Statements, each with the rows of values that it is run for."""


class Database(Protocol):
    """Safe to share between threads. Statements use `?`. Every failure is a `StoreError`."""

    location: str
    """For messages: it holds no password."""
    remote: bool

    def query(self, statement: str, values: Sequence[Any] = ()) -> list[tuple[Any, ...]]: ...

    def change(self, batch: Batch) -> None:
        """All or nothing. Running a batch twice must do no harm."""

    def alone(self) -> AbstractContextManager[None]:
        """A transaction during which nobody else adds a blob."""

    def tidy(self, *, thorough: bool = False) -> None:
        """Gives free space back."""
