"""Reads a run whose events anyone may have written: nonsense in them is a `StoreError`."""

import contextlib
from collections.abc import Iterator
from typing import Any

from ..errors import VCRError
from .event_lines import EventLines
from .row import LATEST

_STATUSES = ("running", "paused", "ok", "error", "interrupted", "blocked", "diverged")
_TEXTS = ("e", "kind", "name", "error", "text", "agent", "model", "lane", "origin", "key", "reason", "module")
_COUNTS = ("i", "at", "turn", "slot")
_TIMES = ("t", "d", "first")
_REQUIRED = {
    "begin": ("id", "t"),
    "start": ("i", "t", "kind", "name", "key"),
    "held": ("i", "kind", "name", "key", "reason"),
    "finish": ("status", "d"),
}


@contextlib.contextmanager
def as_damage(events: EventLines) -> Iterator[None]:
    try:
        yield
    except VCRError:
        raise
    except Exception as error:
        raise events.damaged(f"a value makes no sense ({type(error).__name__}: {error})") from error


def _is_count(value: Any) -> bool:
    return type(value) is int and 0 <= value < 2**48


def _fits(head: dict[str, Any]) -> bool:
    names, usage, source = head.get("names", {}), head.get("usage", []), head.get("source", ["", 0])
    return (
        all(type(head.get(field, "")) is str for field in _TEXTS)
        and all(_is_count(head.get(field, 0)) for field in _COUNTS)
        and all(type(time := head.get(field, 0)) in (int, float) and 0 <= time < LATEST for field in _TIMES)
        and all(field in head for field in _REQUIRED.get(head["e"], ()))
        and (head["e"] == "begin" or _is_count(head.get("parent", 0)))
        and head.get("status", "ok") in _STATUSES
        and all(type(name) is str for name in names.values())
        and type(usage) is list
        and all(count is None or _is_count(count) for count in usage)
        and [type(part) for part in source] == [str, int]
    )


def check_heads(events: EventLines) -> None:
    """Heads go into tables and figures as they are."""
    with as_damage(events):
        for position, head in enumerate(events.heads):
            if not _fits(head) or (position == 0) != (head["e"] == "begin"):
                raise events.damaged(f"event {position} makes no sense")
