"""Walks the parts of a recorded value, running none of its code."""

import json
from collections.abc import Iterator
from typing import Any

from ..state.paths import Item, Key, Path, children
from ..state.values import kinds


def parts(value: Any) -> Iterator[tuple[Path, Any]]:
    """The value and everything inside it, outermost first. A part that occurs twice is entered once."""
    seen: dict[int, Any] = {}
    todo: list[tuple[Path, Any]] = [((), value)]
    while todo:
        path, value = todo.pop()
        yield path, value
        if type(value) in (set, frozenset):
            todo += [(path, member) for member in value]
        elif id(value) not in seen and (inside := _children(value)):
            seen[id(value)] = value
            todo += [((*path, key), held) for key, held in reversed(inside)]


def _children(value: Any) -> list[tuple[Key, Any]]:
    return [] if type(value) in (str, int, float) else children(value)


def leaves(value: Any, *, keys: bool = False) -> Iterator[tuple[Path, Any]]:
    """The texts, numbers, dates and such. With `keys`, the keys that are text too."""
    for path, part in parts(value):
        if keys and path and isinstance(last := path[-1], Item) and type(last.key) is str:
            yield path, last.key
        if part is not None and kinds.kind_of(type(part)) in (kinds.ATOM, kinds.SCALAR):
            yield path, part


def parsed(text: str) -> Any:
    """The object or array that a text spells in JSON, or else the text."""
    if text.lstrip()[:1] not in ("{", "["):
        return text
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
