"""A run that agentvcr_nb recorded, as views and analyses read it."""

import operator
from bisect import bisect_right
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from itertools import pairwise
from typing import Any

from ..data.run import Divergence, Edit, Held, RunLike, Status
from ..data.state import Change, State
from ..data.step import Step
from ..errors import StepError
from ..state import paths
from ..state.compare import differences, same
from ..state.values.contents import MISSING
from ..tape.edits import edits_of
from ..tape.log import Log
from . import catalog, states
from .payloads import RecordedPayloads


class RecordedRun:
    def __init__(self, log: Log) -> None:
        self.log = log
        self._payloads = RecordedPayloads(log)

    @property
    def id(self) -> str:
        return self.log.id

    @property
    def name(self) -> str | None:
        return self.log.row.name

    @property
    def status(self) -> Status:
        catalog.refresh(self.log)
        return self.log.row.status

    def _finish(self) -> dict[str, Any]:
        return self.log.body(self.log.positions["finish"][-1]) if self.log.finish else {}

    @property
    def result(self) -> Any:
        nodes = self._finish().get("result", [None])
        return self.log.look(nodes, nodes[0])

    @property
    def error(self) -> str | None:
        return self.log.finish.get("error")

    @property
    def parent(self) -> str | None:
        return self.log.row.parent

    @property
    def forked_at(self) -> int | None:
        return self.log.row.forked_at

    @property
    def edits(self) -> list[Edit]:
        return [
            Edit(
                e.at,
                e.kind,
                e.path,
                None if e.before is MISSING else e.before,
                e.after,
                e.who,
                datetime.fromtimestamp(e.when, UTC),
            )
            for e in edits_of(self.log)
            if not e.where.get("flag")
        ]

    @property
    def blocked(self) -> Held | None:
        held = self.log.held
        if held is None or self.status not in ("blocked", "paused"):
            return None
        message = self.log.body(held.started)["message"]
        return Held(held.index, held.kind, held.name, self.log.input(held), held.head["reason"], message)

    @property
    def divergence(self) -> Divergence | None:
        found = self._finish().get("diverged")
        return found and Divergence(**found)

    @property
    def warnings(self) -> list[str]:
        return [*self.log.notes, *self.log.unsaved_note]

    @property
    def started(self) -> datetime:
        return datetime.fromtimestamp(self.log.row.started, UTC)

    @property
    def duration_s(self) -> float | None:
        return self.log.row.duration_s

    @property
    def _version(self) -> int:
        return len(self.log.events)

    def __len__(self) -> int:
        catalog.refresh(self.log)
        return self.log.count()

    def __getitem__(self, index: int) -> Step:
        return self._payloads.step(self.log.entry(self.index(index, end=False)))

    def __iter__(self) -> Iterator[Step]:
        return map(self._payloads.step, self.log.entries[: len(self)])

    def index(self, at: Any, *, end: bool = True) -> int:
        """The step that an index, a `Step` or a time stands for. With `end`, `len` is one too."""
        count = self.log.count() if type(at) is int and 0 <= at < self.log.count() else len(self)
        if isinstance(at, datetime):
            # A pandas Timestamp with no zone would take itself for UTC, a datetime for local time.
            moment, entries = datetime.timestamp(at), self.log.entries
            if self.duration_s is not None and moment >= self.log.row.started + self.duration_s:
                return count
            return max(0, bisect_right(entries, moment + 1e-6, key=lambda entry: entry.head["t"]) - 1)
        try:
            index = at.index if isinstance(at, Step) else operator.index(at)
        except TypeError:
            raise StepError(f"A step is given by its index, a Step or a datetime, not by {at!r}.") from None
        if not -count <= index < count + end:
            last = f"0 to {count - 1}" if count else "none"
            raise StepError(f"There is no step {index}. Run {self.id} has steps {last}.")
        return index + count if index < 0 else index

    def state_at(self, at: int | datetime) -> State:
        return states.state_at(self.log, self.index(at))

    def _changes(self, start: int, stop: int) -> list[Change]:
        start, stop = self.index(start), self.index(stop)
        first, second = states.walk(self.log, sorted((start, stop)))
        return list(differences(first, second) if start <= stop else differences(second, first))

    def _all_changes(self) -> Iterator[tuple[int, Change]]:
        for index, (before, after) in enumerate(pairwise(states.walk(self.log, range(len(self) + 1))), 1):
            yield from ((index, change) for change in differences(before, after))

    def _history(self, path: str) -> list[tuple[int, Any]]:
        keys = paths.in_mapping(paths.parse(path))
        found: list[tuple[int, Any]] = []
        last = MISSING
        for index, values in enumerate(states.walk(self.log, range(len(self) + 1), keys[0].key)):  # type: ignore[union-attr]
            value = paths.follow(values, keys)
            if value is not MISSING and (last is MISSING or not same(last, value)):
                found.append((index, value))
                last = value
        return found

    def _tree(self) -> list[RunLike]:
        logs = catalog.related(self.log, lambda row: True)
        return [
            self if log is self.log else RecordedRun(log)
            for log in (logs if self.log in logs else [*logs, self.log])
        ]

    def _watch(self, callback: Callable[[], None]) -> Callable[[], None]:
        watchers = self.log.watchers
        watchers.append(callback)
        return lambda: watchers.remove(callback) if callback in watchers else None
