"""A run that agentvcr_nb recorded, as views and analyses read it."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from itertools import pairwise
from typing import Any

from ..data.check import Check, Problem, ProblemKind
from ..data.run import Divergence, Edit, Held, Status
from ..data.state import Change, State
from ..data.step import Step
from ..state import paths
from ..state.compare import differences, same
from ..state.values.contents import MISSING
from ..tape.edits import edits_of
from ..tape.events import HeldEvent
from ..tape.log import Log, reports_damage
from . import catalog, keeping, states
from .base import At, ReadableRun
from .payloads import RecordedPayloads


class RecordedRun(ReadableRun):
    """Reads a run that this package recorded from its log."""

    naive_times = "local time"

    def __init__(self, log: Log) -> None:
        self.log = log
        self._payloads = RecordedPayloads(log)

    @property
    def id(self) -> str:
        return self.log.id

    @property
    def name(self) -> str | None:
        return keeping.given_name(self.log) or self.log.row.name

    @property
    def annotated(self) -> keeping.Annotated:
        return keeping.of_a_log(self.log)

    @property
    def status(self) -> Status:
        catalog.refresh(self.log)
        return self.log.row.status

    @property
    @reports_damage
    def result(self) -> Any:
        return self.log.look(self.log.finish_body().result)

    @property
    def error(self) -> str | None:
        return self.log.error

    @property
    def parent(self) -> str | None:
        return self.log.row.parent

    @property
    def forked_at(self) -> int | None:
        return self.log.row.forked_at

    @property
    @reports_damage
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
            if not e.where.flag
        ]

    @property
    @reports_damage
    def blocked(self) -> Held | None:
        held = self.log.held
        if held is None or self.status not in ("blocked", "paused"):
            return None
        body, asked = self.log.call_body(held), self.log.input(held)
        assert isinstance(held.head, HeldEvent)
        return Held(held.index, held.kind, held.name, asked, held.head.reason, body.message, body.why)

    @property
    @reports_damage
    def divergence(self) -> Divergence | None:
        return self.log.finish_body().diverged

    @property
    def warnings(self) -> list[str]:
        return [*self.log.notes, *self.log.unsaved_note]

    @reports_damage
    def check(self) -> Check:
        steps: dict[tuple[ProblemKind, str, str], list[int]] = {}
        for found in (each for each in self.log.problems if not each.is_a_hint):
            known = steps.setdefault((found.kind, found.message, found.fix), [])
            if found.step is not None and found.step not in known:
                known.append(found.step)
        problems = [Problem(kind, tuple(at), message, fix) for (kind, message, fix), at in steps.items()]
        fix = "Record it again, or resume() it."
        problems += (Problem("incomplete", (), note, fix) for note in self.log.unsaved_note)
        hints = (each for each in self.log.problems if each.is_a_hint)
        return Check(problems, [Problem(each.kind, (), each.message, each.fix) for each in hints])

    @property
    def started(self) -> datetime:
        return datetime.fromtimestamp(self.log.row.started, UTC)

    @property
    def duration_s(self) -> float | None:
        return self.log.row.duration_s

    @property
    def version(self) -> int:
        return len(self.log.events)

    def __len__(self) -> int:
        catalog.refresh(self.log)
        return self.log.count()

    def _known_steps(self) -> int:
        return self.log.count()

    @reports_damage
    def _step(self, index: int) -> Step:
        return self._payloads.step(self.log.entry(index))

    @reports_damage
    def _state(self, index: int) -> State:
        return states.state_at(self.log, index)

    @reports_damage
    def changes(self, start: At, stop: At) -> list[Change]:
        start, stop = self.index(start), self.index(stop)
        first, second = states.walk(self.log, sorted((start, stop)))
        return list(differences(first, second) if start <= stop else differences(second, first))

    def all_changes(self) -> Iterator[tuple[int, Change]]:
        with self.log.reporting_damage():
            every_state = states.walk(self.log, range(len(self) + 1))
            for index, (before, after) in enumerate(pairwise(every_state), 1):
                yield from ((index, change) for change in differences(before, after))

    @reports_damage
    def history(self, path: str) -> list[tuple[int, Any]]:
        keys = paths.in_mapping(paths.parse(path))
        found: list[tuple[int, Any]] = []
        last = MISSING
        for index, values in enumerate(states.walk(self.log, range(len(self) + 1), keys[0].key)):  # type: ignore[union-attr]
            value = paths.follow(values, keys)
            if value is not MISSING and (last is MISSING or not same(last, value)):
                found.append((index, value))
                last = value
        return found

    def tree(self) -> list["RecordedRun"]:
        logs = catalog.related(self.log, lambda row: True)
        if self.log not in logs:
            logs = [*logs, self.log]
        return [self if log is self.log else RecordedRun(log) for log in logs]

    def watch(self, callback: Callable[[], None]) -> Callable[[], None]:
        watchers = self.log.watchers
        watchers.append(callback)
        return lambda: watchers.remove(callback) if callback in watchers else None
