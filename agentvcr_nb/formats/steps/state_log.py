"""The state of an imported run: for each name, the values that it took and from which step on."""

import copy
from bisect import bisect_right
from collections.abc import Iterator
from typing import Any

from ...data.state import Change
from ...errors import EditError
from ...state import paths
from ...state.compare import differences, same
from ...state.values.contents import MISSING
from ..files import limits


class StateLog:
    def __init__(self) -> None:
        self._names: dict[str, tuple[list[int], list[Any]]] = {}
        self._order: list[tuple[int, str, Any, Any]] = []

    def put(self, at: int, path: str, value: Any) -> None:
        """`path` leads into a value if that value is there. Otherwise it is a name, dots and all."""
        keys = [] if path.isidentifier() else _keys(path)
        if len(keys) > 1 and isinstance(keys[0], str):
            whole = _with(self._value(keys[0], at), keys[1:], value)
            if whole is not MISSING:
                path, value = keys[0], whole
        self._set(at, path, value)

    def replace(self, at: int, values: dict[str, Any]) -> None:
        for name in {**self._names, **values}:
            self._set(at, name, values.get(name, MISSING))

    def at(self, index: int) -> dict[str, Any]:
        found = ((name, self._value(name, index)) for name in self._names)
        return copy.deepcopy({name: value for name, value in found if value is not MISSING})

    def changes(self) -> Iterator[tuple[int, Change]]:
        for at, name, *values in self._order:
            before, after = ({} if value is MISSING else {name: copy.deepcopy(value)} for value in values)
            yield from ((at, change) for change in differences(before, after))

    def history(self, path: str) -> list[tuple[int, Any]]:
        keys = [path] if path in self._names else [_plain(key) for key in paths.parse(path)]
        found: list[tuple[int, Any]] = []
        last = MISSING
        for at, whole in zip(*self._names.get(keys[0] if keys else "", ([], [])), strict=True):
            value = paths.follow(whole, tuple(map(paths.Item, keys[1:])))
            if not same(value, last):
                found.append((at, None if value is MISSING else copy.deepcopy(value)))
            last = value
        return found

    def _value(self, name: str, index: int) -> Any:
        steps, values = self._names.get(name, ([], []))
        place = bisect_right(steps, index)
        return values[place - 1] if place else MISSING

    def _set(self, at: int, name: str, value: Any) -> None:
        before = self._value(name, at)
        if same(before, value):
            return
        steps, values = self._names.setdefault(name, ([], []))
        if steps[-1:] == [at]:
            del steps[-1], values[-1]
        steps.append(at)
        values.append(value)
        self._order.append((at, name, before, value))


def _plain(key: paths.Key) -> Any:
    return key.name if isinstance(key, paths.Attr) else key.key


def _keys(path: str) -> list[Any]:
    try:
        keys = [_plain(key) for key in paths.parse(path)]
    except EditError:
        return []
    return keys if len(keys) <= limits.DEPTH // 4 else []


def _with(held: Any, keys: list[Any], value: Any) -> Any:
    """A copy of `held` with `value` at `keys`, or MISSING if there is no such place."""
    key = keys[0]
    fits = isinstance(held, list) and type(key) is int and -len(held) <= key <= len(held)
    if not fits and not (isinstance(held, dict) and isinstance(key, str)):
        return MISSING
    old = paths.child(held, paths.Item(key))
    if keys[1:] and (value := _with(old, keys[1:], value)) is MISSING:
        return MISSING
    held = copy.copy(held)
    if value is MISSING:
        if old is not MISSING:
            del held[key]
    elif fits and old is MISSING:
        held.append(value)
    else:
        held[key] = value
    return held
