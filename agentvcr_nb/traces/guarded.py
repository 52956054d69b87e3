"""A recording from a file, whose payloads and states are only read, and found wrong, when asked for."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from ..data.state import Change, State
from ..data.step import Step
from ..tape.log import Entry, Log
from ..tape.untrusted import as_damage
from .payloads import RecordedPayloads
from .recorded import RecordedRun


class _Payloads(RecordedPayloads):
    def step(self, entry: Entry) -> Step:
        with as_damage(self._log.events):
            return super().step(entry)

    def payload(self, index: int, part: str) -> Any:
        with as_damage(self._log.events):
            return super().payload(index, part)

    def shared(self, index: int, part: str) -> Any:
        with as_damage(self._log.events):
            return super().shared(index, part)


def _guarded(name: str) -> Any:
    def read(self: RecordedRun) -> Any:
        with as_damage(self.log.events):
            return getattr(RecordedRun, name).fget(self)

    return property(read)


class Guarded(RecordedRun):
    result, edits, blocked, divergence = map(_guarded, ("result", "edits", "blocked", "divergence"))

    def __init__(self, log: Log) -> None:
        super().__init__(log)
        self._payloads = _Payloads(log)

    def state_at(self, at: int | datetime) -> State:
        with as_damage(self.log.events):
            return super().state_at(at)

    def _changes(self, start: int, stop: int) -> list[Change]:
        with as_damage(self.log.events):
            return super()._changes(start, stop)

    def _all_changes(self) -> Iterator[tuple[int, Change]]:
        with as_damage(self.log.events):
            yield from super()._all_changes()

    def _history(self, path: str) -> list[tuple[int, Any]]:
        with as_damage(self.log.events):
            return super()._history(path)
