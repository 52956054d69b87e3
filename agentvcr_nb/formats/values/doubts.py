"""Values that a reader could not make sense of. They end up in one warning, so that no misread is silent."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from ...state.previews import brief

_found: ContextVar[dict[str, object] | None] = ContextVar("doubts", default=None)


def doubt(problem: str, value: object) -> None:
    if (found := _found.get()) is not None:
        found.setdefault(problem, value)


@contextmanager
def noted(name: str) -> Iterator[list[str]]:
    """Gives a list that holds the warning, if there is one, once the block has ended."""
    found: dict[str, object] = {}
    notes: list[str] = []
    token = _found.set(found)
    try:
        yield notes
    finally:
        _found.reset(token)
    if found:
        listed = (f"{problem}, such as {brief(value, 60)}" for problem, value in found.items())
        notes.append(f"{name} has {'; and '.join(listed)}.")
