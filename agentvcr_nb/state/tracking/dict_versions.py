"""Finds the number that CPython changes whenever a dict is changed (PEP 509; gone in 3.14).

Python does not expose it, and the only other way to know that a dict is as it was is to read all of it.
"""

import functools
import sys
from collections.abc import Callable
from typing import Any

from ..values.addresses import WORDS, word_at

_VERSION_AT = object.__basicsize__ + 8
_VALUES_AT = _VERSION_AT + 16
_CHANGES: tuple[Callable[[dict[str, int]], Any], ...] = (
    lambda table: table.update({"a": 1, "b": 2}),
    lambda table: table.__setitem__("a", 3),
    lambda table: table.setdefault("c", 4),
    lambda table: table.pop("c"),
    lambda table: table.__delitem__("b"),
    lambda table: table.__ior__({"d": 5}),
    lambda table: table.popitem(),
    lambda table: table.clear(),
)


@functools.cache
def _is_kept() -> bool:
    if not WORDS or sys.version_info >= (3, 14) or dict.__basicsize__ != _VALUES_AT + 8:
        return False
    table: dict[str, int] = {}
    place = word_at(id(table) + _VERSION_AT)
    seen = {WORDS[place]}
    for change in _CHANGES:
        change(table)
        seen.add(WORDS[place])
    return len(seen) == len(_CHANGES) + 1


def version_of(value: object) -> int | None:
    """Where in `WORDS` its version is, if it has one. That holds for as long as the value lives."""
    if type(value) is not dict or not _is_kept():
        return None
    place = word_at(id(value) + _VERSION_AT)
    # A dict whose values are kept apart is an object's, and those may be set behind its back.
    return None if WORDS[place + 2] else place
