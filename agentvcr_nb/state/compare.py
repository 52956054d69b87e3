"""Finds where two values differ, without trusting their `__eq__` or `__repr__`."""

import itertools
import pickle
from collections.abc import Callable, Iterator
from typing import Any

from ..data.state import Change, Handle, Inert
from .paths import Item, Key, children, join
from .values import kinds
from .values.addresses import common_start
from .values.contents import MISSING

_LEAVES = (kinds.ATOM, kinds.SCALAR, kinds.ENUM, kinds.OPAQUE, kinds.SET, kinds.FROZENSET)


def differences(
    before: object, after: object, path: str = "", *, into: Callable[[object], bool] = lambda value: True
) -> Iterator[Change]:
    """The smallest parts that differ, in order. The order of keys is no difference."""
    return _differences(before, after, path, into, aligns=True)


def same(a: object, b: object) -> bool:
    """It aligns no lists. In a tree whose nodes know their parents, that would lead back here for ever."""
    return next(_differences(a, b, "", lambda value: True, aligns=False), None) is None


def _differences(
    before: object, after: object, path: str, into: Callable[[object], bool], *, aligns: bool
) -> Iterator[Change]:
    seen: dict[tuple[int, int], Any] = {}
    todo = [(path, before, after)]
    while todo:
        path, a, b = todo.pop()
        if a is b or (id(a), id(b)) in seen:
            continue
        if a is MISSING:
            yield Change(path, "added", None, b)
        elif b is MISSING:
            yield Change(path, "removed", a, None)
        elif _label(a) != _label(b) or (not aligns and _are_of_other_lengths(a, b)):
            yield Change(path, "changed", a, b)
        elif kinds.kind_of(type(a)) in _LEAVES:
            if not _equal_leaves(a, b):
                yield Change(path, "changed", a, b)
        elif into(a):
            seen[id(a), id(b)] = (a, b)  # held, so that the ids stay theirs
            todo += reversed([(join(path, key), x, y) for key, x, y in _paired(a, b) if x is not y])


def _are_of_other_lengths(a: object, b: object) -> bool:
    return type(a) is list and type(b) is list and len(a) != len(b)


def _label(value: Any) -> str:
    """The value's type by name, because a class that a cell defines is a new class on each run."""
    cls = type(value)
    if cls is Handle:
        return value.type
    return f"{value._type} {value._shown}" if cls is Inert else kinds.type_name(cls)


def _equal_leaves(a: Any, b: Any) -> bool:
    kind = kinds.kind_of(type(a))
    try:
        if kind == kinds.ENUM:
            return a._name_ == b._name_
        if type(a) is itertools.count:  # Python 3.14 no longer pickles it.
            return repr(a) == repr(b)
        if kind == kinds.OPAQUE:
            return pickle.dumps(a) == pickle.dumps(b) or bool(a.equals(b) if hasattr(a, "equals") else a == b)
        if kind in (kinds.SET, kinds.FROZENSET) and a != b:
            return len(a) == len(b) and all(any(same(x, y) for y in b) for x in a - b)
        return bool(a == b) or (a != a and b != b)
    except Exception:
        return False


def _paired(a: object, b: object) -> Iterator[tuple[Key, object, object]]:
    if type(a) is list and type(b) is list:
        yield from _aligned(a, b)
        return
    if type(a) is dict and type(b) is dict and _have_the_same_names(a, b):
        # Most of a conversation is small dicts of equal texts.
        for name, value in a.items():
            if not (type(value) is type(b[name]) is str and value == b[name]):
                yield Item(name), value, b[name]
        return
    old, new = dict(children(a)), dict(children(b))
    unmatched = [key for key in new if key not in old]
    for key, value in old.items():
        # Keys that hash by identity are other objects in each copy.
        match = key if key in new else next((k for k in unmatched if _same_key(key, k)), key)
        yield key, value, new.pop(match, MISSING)
    for key, value in new.items():
        yield key, MISSING, value


def _have_the_same_names(a: dict[object, object], b: dict[object, object]) -> bool:
    return {*map(type, a), *map(type, b)} <= {str} and a.keys() == b.keys()


def _same_key(a: Key, b: Key) -> bool:
    return isinstance(a, Item) and isinstance(b, Item) and type(a.key) is not str and same(a.key, b.key)


def _aligned(a: list[object], b: list[object]) -> Iterator[tuple[Key, object, object]]:
    """By index, except that a common end is set aside: one removal is not a change of all that follows."""
    start, end_a, end_b = common_start(a, b), len(a), len(b)
    last_shared = min(end_a, end_b) - 1
    if end_a != end_b and start <= last_shared and not same(a[last_shared], b[last_shared]):
        while min(end_a, end_b) > start and same(a[end_a - 1], b[end_b - 1]):
            end_a, end_b = end_a - 1, end_b - 1
    for index in range(start, max(end_a, end_b)):
        yield Item(index), a[index] if index < end_a else MISSING, b[index] if index < end_b else MISSING
