"""What the store needs from a database."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

Batch = Sequence[tuple[str, Sequence[Sequence[object]]]]
"""Statements, each with the rows of values that it is run for."""


class Database(Protocol):
    """Safe to share between threads.

    Statements are written as in `schema.py`, with `?` for values. Every failure is a `StoreError`.
    """

    location: str
    """For messages: it holds no password."""
    remote: bool

    def query(self, statement: str, values: Sequence[object] = ()) -> list[tuple[Any, ...]]: ...

    def change(self, batch: Batch) -> None:
        """Runs the statements in one transaction. Running them twice must do no harm."""

    def alone(self, tree: str | None = None) -> AbstractContextManager[None]:
        """A transaction that others wait for: all who add a blob, or else all who name the same `tree`."""

    def tidy(self, *, thorough: bool = False) -> None:
        """Gives free space back."""
