"""A finished run that is opened without reading every step's head."""

from bisect import bisect_left
from functools import cached_property

from .event_lines import EventLines
from .events import EndEvent, FinishEvent, OpenEvent, StartEvent
from .log import Entry, Log
from .row import RunRow

_FEW = 16
"""Whoever asks for more steps than this is about to ask for all."""


class SkimmedLog(Log):
    """Finds a step or a state by bisection. Whatever needs more than that reads all events, once."""

    def __init__(self, row: RunRow, events: EventLines, finish: FinishEvent) -> None:
        super().__init__(row, events)
        self._finish = finish
        self._found: dict[int, Entry] = {}

    @property
    def finish(self) -> FinishEvent:
        return self._finish

    def _next_start(self, position: int, step: int = 1) -> Entry | None:
        """The first step that starts at `position` or after it. With a step of -1, before it."""
        for at in range(position, len(self.events) if step > 0 else -1, step):
            if type(head := self.events.head(at)) is StartEvent:
                if head.index > at:
                    raise self.events.damaged(f"event {at} makes no sense")
                return Entry(head, at)
        return None

    @cached_property
    def _count(self) -> int:
        last = self._next_start(len(self.events) - 1, -1)
        return last.index + 1 if last else 0

    def count(self) -> int:
        return len(self.entries) if self._read_so_far else self._count

    def _start_of(self, index: int) -> Entry:
        def is_at_or_past(position: int) -> bool:
            return (found := self._next_start(position)) is None or found.index >= index

        found = self._next_start(bisect_left(range(len(self.events)), True, key=is_at_or_past))
        if found is None or found.index != index:
            raise self.events.damaged(f"step {index} is missing")
        return found

    def entry(self, index: int) -> Entry:
        if self._read_so_far or len(self._found) >= _FEW:
            return self.entries[index]
        if index not in self._found:
            entry = self._start_of(index)
            for at in range(entry.started + 1, len(self.events)):
                head = self.events.head(at)
                if type(head) is OpenEvent and head.index == index:
                    entry.opened = at
                elif type(head) is EndEvent and head.index == index:
                    entry.ended, entry.end = at, head
                    break
            self._found[index] = entry
        return self._found[index]

    def state_position(self, index: int) -> int:
        if self._read_so_far or index >= self._count:
            return super().state_position(index)
        return self._start_of(index).started
