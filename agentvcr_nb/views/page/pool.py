"""A page's data as one list, in which each value stands once however many steps hold it."""

import json
import math
from collections.abc import Hashable, Iterable, Mapping

from ...api.wire import as_builtins
from ...state.previews import brief


class Pool:
    """Each method adds an entry, unless that is there, and gives its number.

    A container holds the numbers of its parts. widgets/src/page/pool.ts reads them.
    """

    def __init__(self) -> None:
        self._numbers: dict[Hashable, int] = {}
        self._entries: list[object] = []

    def to_json(self) -> str:
        """The entry that was added last is the whole."""
        text = json.dumps(self._entries, ensure_ascii=False, separators=(",", ":"))
        return text.encode(errors="replace").decode()

    def message(self, message: object) -> int:
        """One of the types that travel to a view."""
        return self._data(as_builtins(message))

    def recorded(self, value: object) -> int:
        """A recorded value, in a form in which JavaScript keeps the order of keys, and all digits."""
        if type(value) is str:
            return self._leaf(value)
        if type(value) is list:
            return self.array(map(self.recorded, value))
        if type(value) is dict:
            keys, values = self.array(map(self._leaf, value)), self.array(map(self.recorded, value.values()))
            return self.record({"keys": keys, "values": values})
        if value is None or isinstance(value, int | float):
            return self.record({"json": self._leaf(json.dumps(value))})
        return self._leaf(brief(value))

    def array(self, parts: Iterable[int]) -> int:
        found = list(parts)
        return self._entry((list, *found), found)

    def record(self, parts: Mapping[str, int]) -> int:
        return self._entry((dict, *parts, *parts.values()), parts)

    def _data(self, value: object) -> int:
        if isinstance(value, list | tuple):
            return self.array(map(self._data, value))
        if isinstance(value, dict):
            return self.record({name: self._data(part) for name, part in value.items()})
        return self._leaf(None if isinstance(value, float) and not math.isfinite(value) else value)

    def _leaf(self, value: object) -> int:
        return self._entry(value if type(value) is str else (type(value), value), value)

    def _entry(self, key: Hashable, entry: object) -> int:
        number = self._numbers.setdefault(key, len(self._entries))
        if number == len(self._entries):
            self._entries.append(entry)
        return number
