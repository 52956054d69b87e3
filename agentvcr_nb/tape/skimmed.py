"""A finished run that is opened without reading every step's description.

A step or a state is found by halving. Whatever needs more reads all of them, once.
"""

from bisect import bisect_left
from functools import cached_property
from typing import Any

from .event_lines import EventLines, Head
from .log import Entry, Log
from .row import RunRow

_FROM_ALL_EVENTS = ("entries", "held", "notes", "secrets", "positions")
_FEW = 16


class Skimmed(Log):
    def __init__(self, row: RunRow, events: EventLines, finish: Head) -> None:
        super().__init__(row, events)
        self.finish = finish
        self._found: dict[int, Entry] = {}
        for name in _FROM_ALL_EVENTS:
            delattr(self, name)

    def __getattr__(self, name: str) -> Any:
        if name not in _FROM_ALL_EVENTS:
            raise AttributeError(name)
        self.catch_up()
        return vars(self)[name]

    def catch_up(self) -> None:
        with self.lock:
            if not self._read:
                # Apart, so that neither damage nor another thread meets a half of it.
                whole = Log(self.row, self.events)
                whole.catch_up()
                vars(self).update({name: vars(whole)[name] for name in (*_FROM_ALL_EVENTS, "_read")})

    def _next_start(self, position: int, step: int = 1) -> tuple[int, int] | None:
        """Its step's index, and its position."""
        for at in range(position, len(self.events) if step > 0 else -1, step):
            if (head := self.events.head(at)).get("e") == "start":
                if type(index := head.get("i")) is not int or not 0 <= index <= at:
                    raise self.events.damaged(f"event {at} makes no sense")
                return index, at
        return None

    @cached_property
    def _count(self) -> int:
        last = self._next_start(len(self.events) - 1, -1)
        return last[0] + 1 if last else 0

    def count(self) -> int:
        return len(self.entries) if self._read else self._count

    def _start_of(self, index: int) -> int:
        def is_at_or_past(position: int) -> bool:
            return (found := self._next_start(position)) is None or found[0] >= index

        found = self._next_start(bisect_left(range(len(self.events)), True, key=is_at_or_past))
        if found is None or found[0] != index:
            raise self.events.damaged(f"step {index} is missing")
        return found[1]

    def entry(self, index: int) -> Entry:
        # Whoever asks for more than a few is about to ask for all.
        if self._read or len(self._found) >= _FEW:
            return self.entries[index]
        if index not in self._found:
            started = self._start_of(index)
            entry = Entry(self.events.head(started), started)
            for at in range(started + 1, len(self.events)):
                head = self.events.head(at)
                if head.get("i") == index and head.get("e") == "open":
                    entry.opened = at
                elif head.get("i") == index and head.get("e") == "end":
                    entry.ended, entry.end = at, head
                    break
            self._found[index] = entry
        return self._found[index]

    def state_position(self, index: int) -> int:
        if self._read or index >= self._count:
            self.catch_up()
            return super().state_position(index)
        return self._start_of(index)
