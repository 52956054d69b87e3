"""The state of an imported run: for each name, the values that it took and from which step on."""

import copy
from bisect import bisect_right
from collections.abc import Iterator

from ...data.state import Change
from ...errors import EditError
from ...state import paths
from ...state.compare import differences, same
from ...state.values.contents import MISSING
from ..files import limits


class StateLog:
    """The variables of an imported run, built up from the changes that its steps report."""

    def __init__(self) -> None:
        self._names: dict[str, tuple[list[int], list[object]]] = {}
        self._order: list[tuple[int, str, object, object]] = []

    def put(self, at: int, path: str, value: object) -> None:
        """Sets a part of a value, as in `policy.limit`. With no such value, the whole path is a name."""
        keys = [] if path.isidentifier() else _keys(path)
        if len(keys) > 1 and isinstance(keys[0], str):
            whole = _with(self._value(keys[0], at), keys[1:], value)
            if whole is not MISSING:
                path, value = keys[0], whole
        self._set(at, path, value)

    def replace(self, at: int, values: dict[str, object]) -> None:
        for name in {**self._names, **values}:
            self._set(at, name, values.get(name, MISSING))

    def at(self, index: int) -> dict[str, object]:
        found = ((name, self._value(name, index)) for name in self._names)
        return copy.deepcopy({name: value for name, value in found if value is not MISSING})

    def changes(self) -> Iterator[tuple[int, Change]]:
        for at, name, *values in self._order:
            before, after = ({} if value is MISSING else {name: copy.deepcopy(value)} for value in values)
            yield from ((at, change) for change in differences(before, after))

    def history(self, path: str) -> list[tuple[int, object]]:
        keys: list[object] = [path] if path in self._names else [_plain(key) for key in paths.parse(path)]
        found: list[tuple[int, object]] = []
        last = MISSING
        if not keys or not isinstance(keys[0], str) or keys[0] not in self._names:
            return found
        for at, whole in zip(*self._names[keys[0]], strict=True):
            value = paths.follow(whole, tuple(map(paths.Item, keys[1:])))
            if not same(value, last):
                found.append((at, None if value is MISSING else copy.deepcopy(value)))
            last = value
        return found

    def _value(self, name: str, index: int) -> object:
        steps, values = self._names.get(name, ([], []))
        place = bisect_right(steps, index)
        return values[place - 1] if place else MISSING

    def _set(self, at: int, name: str, value: object) -> None:
        before = self._value(name, at)
        if same(before, value):
            return
        steps, values = self._names.setdefault(name, ([], []))
        if steps[-1:] == [at]:
            del steps[-1], values[-1]
        steps.append(at)
        values.append(value)
        self._order.append((at, name, before, value))


def _plain(key: paths.Key) -> object:
    return key.name if isinstance(key, paths.Attr) else key.key


def _keys(path: str) -> list[object]:
    try:
        keys = [_plain(key) for key in paths.parse(path)]
    except EditError:
        return []
    return keys if len(keys) <= limits.DEPTH // 4 else []


def _with(held: object, keys: list[object], value: object) -> object:
    """A copy of `held` with `value` at `keys`, or MISSING if there is no such place."""
    key, deeper = keys[0], keys[1:]
    if deeper:
        value = _with(paths.child(held, paths.Item(key)), deeper, value)
        if value is MISSING:
            return MISSING
    if isinstance(held, dict) and isinstance(key, str):
        entries = {**held, key: value}
        if value is MISSING:
            del entries[key]
        return entries
    if isinstance(held, list) and type(key) is int and -len(held) <= key <= len(held):
        at = key + len(held) if key < 0 else key
        put = [] if value is MISSING else [value]
        return [*held[:at], *put, *held[at + 1 :]]
    return MISSING
