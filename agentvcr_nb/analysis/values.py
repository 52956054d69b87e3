"""Walks the parts of a recorded value, running none of its code."""

import json
from collections.abc import Iterator

from ..state.paths import Item, Path, children
from ..state.values import kinds


def parts(value: object) -> Iterator[tuple[Path, object]]:
    """The value and everything inside it, outermost first. A part that occurs twice is entered once."""
    seen: dict[int, object] = {}
    todo: list[tuple[Path, object]] = [((), value)]
    while todo:
        path, value = todo.pop()
        yield path, value
        if type(value) is set or type(value) is frozenset:
            todo += [(path, member) for member in value]
        elif type(value) not in (str, int, float) and id(value) not in seen:
            inside = children(value)
            if inside:
                seen[id(value)] = value
                todo += [((*path, key), held) for key, held in reversed(inside)]


def leaves(value: object, *, keys: bool = False) -> Iterator[tuple[Path, object]]:
    """The texts, numbers, dates and such. With `keys`, the keys that are text too."""
    for path, part in parts(value):
        if keys and path:
            last = path[-1]
            if isinstance(last, Item) and type(last.key) is str:
                yield path, last.key
        if part is not None and kinds.kind_of(type(part)) in (kinds.ATOM, kinds.SCALAR):
            yield path, part


def parsed(text: str) -> object:
    """The object or array that a text spells in JSON, or else the text."""
    if text.lstrip()[:1] not in ("{", "["):
        return text
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
