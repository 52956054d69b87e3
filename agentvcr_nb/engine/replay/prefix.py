"""The part of a recording that is served, and the order in which it is.

The prefix is the recording's moments up to the fork point. Each call claims a recorded step, and waits
until that step's moment is next. So a race comes out as it did.
"""

import time
from collections import defaultdict
from collections.abc import Callable
from typing import Literal

from ...settings import settings
from ...tape.events import EndEvent, Event, StartEvent
from ...tape.log import Entry, Log, Moment
from ..context import Context

_GRACE_S = 0.05
"""How long a lane that was just served may run on alone, unless it comes back sooner."""
_SOFT_S = 0.5
"""How long a sleep or an exit that does not come is waited for. Libraries vary in these."""


class Prefix:
    """A cursor over the moments of a tape, and the steps that no call has claimed yet."""

    def __init__(self, log: Log, at: int | None, copy: Callable[[Moment], None], *, by_name: bool) -> None:
        """With no `at`, it is all of the tape.

        With `by_name`, a step is served to any call of its kind and name.

        `copy` is called for each moment inside a served step, as it passes.
        """
        self.log, self.at, self._copy, self._by_name = log, at, copy, by_name
        inside = at is not None and at < len(log.entries)
        self.target = log.entries[at] if at is not None and inside else log.held
        """The step at the fork point, or the call that was held."""
        self._limit = self.target.started if self.target and inside else len(log.events.heads)
        self.moments = [moment for moment in log.moments if moment.position < self._limit]
        self.concurrent = any(moment.lane for moment in log.moments) or bool(self.target and self.target.lane)
        self.ancestors = {entry.index for entry in log.ancestors(self.target)} if self.target else set()
        self._cursor = 0
        self._done: set[int] = set()
        self._cover: dict[int, Literal["served", "dropped"]] = {}
        """The steps whose code does not run, with what becomes of the moments inside them."""
        self._by_key: dict[tuple[int | None, str, str, str], list[Entry]] = defaultdict(list)
        self._by_lane: dict[tuple[int | None, str], dict[int, Entry]] = defaultdict(dict)
        self._soft: dict[tuple[type[Event], int | None, str], list[Moment]] = defaultdict(list)
        """The moments that are no step's. They are passed over if nobody comes for them."""
        self._running: tuple[str, float] | None = None
        """The lane that was just served, and until when it may run on alone."""
        self.moved = time.monotonic()
        for moment in self.moments:
            self._index(moment)

    def _index(self, moment: Moment) -> None:
        entry = moment.entry
        covered = None if moment.parent is None else self._cover.get(moment.parent)
        if entry is None:
            self._soft[moment.what, moment.parent, moment.lane].append(moment)
        elif moment.what is StartEvent:
            if covered or not self.enters(entry):
                self._cover[entry.index] = covered or ("served" if self.serves(entry) else "dropped")
            if not covered:
                self._by_key[entry.parent, entry.kind, entry.name, entry.asked].append(entry)
                self._by_lane[entry.parent, entry.lane][entry.index] = entry

    def enters(self, entry: Entry) -> bool:
        """Whether the step's code runs, and only the calls inside it are served."""
        return entry.index in self.ancestors or (entry.head.entered and not entry.head.given)

    def serves(self, entry: Entry) -> bool:
        """Whether the step is served.

        A stream counts from its first chunk, since the agent may have acted on that before the fork point.
        """
        first = entry.ended if entry.opened is None else entry.opened
        return (
            entry.ended is not None and first is not None and first < self._limit and not self.enters(entry)
        )

    def enter(self, entry: Entry) -> None:
        """The code of a step that was to be served runs after all, and the calls inside it are served."""
        self.ancestors.add(entry.index)
        inside = [other for other in self.log.entries[entry.index :] if entry in self.log.ancestors(other)]
        for other in (entry, *inside):
            self._cover.pop(other.index, None)
        for moment in self.moments:
            if moment.what is StartEvent and moment.entry in inside:
                self._index(moment)

    def forgo(self, entry: Entry) -> None:
        """The step runs after all, so nothing inside it or at its end is waited for."""
        for other in self.log.entries[entry.index :]:
            if other is entry or entry in self.log.ancestors(other):
                self._cover[other.index] = "dropped"
        self._done.update(p for p in (entry.opened, entry.ended) if p is not None)

    def abandon(self) -> None:
        self._cursor, self._running = len(self.moments), None
        for unclaimed in (self._by_key, self._by_lane, self._soft):
            unclaimed.clear()

    def claim(self, context: Context, kind: str, name: str, key: str) -> Entry | None:
        twins = self._by_key.get((context.recorded, kind, name, key), [])
        entry = next((twin for twin in twins if twin.lane == context.lane), None)
        expected = self.expected(context)
        if (
            self._by_name
            and expected
            and (expected.kind, expected.name) == (kind, name)
            and not (twins and self.concurrent)
        ):
            entry = expected
        elif entry is None and twins and not self._is_own_later(context, kind, name, key):
            entry = twins[0]
        if entry:
            self._by_key[entry.parent, entry.kind, entry.name, entry.asked].remove(entry)
            del self._by_lane[entry.parent, entry.lane][entry.index]
        return entry

    def _is_own_later(self, context: Context, kind: str, name: str, key: str) -> bool:
        """Whether this lane made such a call after the fork point, so that another lane's is not its own."""
        if self.expected(context):
            return False
        return any(twin.lane == context.lane for twin in self.later(context, kind, name, key))

    def later(self, context: Context, kind: str, name: str, key: str) -> list[Entry]:
        """The recorded twins of a call from the fork point on."""
        rest = [*self.log.entries[self.at if self.at is not None else len(self.log.entries) :], self.log.held]
        wanted = (context.recorded, kind, name, key)
        return [e for e in rest if e and (e.parent, e.kind, e.name, e.asked) == wanted]

    def expected(self, context: Context) -> Entry | None:
        """The next step that this lane made when recorded."""
        return next(iter(self._by_lane.get((context.recorded, context.lane), {}).values()), None)

    def coming(self, context: Context) -> list[Entry]:
        """The steps that may be this lane's next. A library may number its lanes otherwise in each run."""
        if expected := self.expected(context):
            return [expected]
        lanes = [
            steps for (parent, _), steps in self._by_lane.items() if parent == context.recorded and steps
        ]
        return [next(iter(steps.values())) for steps in lanes] + ([self.target] if self.target else [])

    def has_soft(self, what: type[Event], context: Context) -> bool:
        return bool(self._soft.get((what, context.recorded, context.lane)))

    def claim_soft(self, what: type[Event], context: Context) -> Moment | None:
        waiting = self._soft.get((what, context.recorded, context.lane))
        return waiting.pop(0) if waiting else None

    def next(self) -> Moment | None:
        """The moment that is due. Passes over those that nobody has to come for."""
        while self._cursor < len(self.moments):
            moment = self.moments[self._cursor]
            covered = None if moment.parent is None else self._cover.get(moment.parent)
            if covered == "served":
                self._copy(moment)
            elif not (covered or moment.position in self._done or self._passes(moment)):
                return moment
            self._done.discard(moment.position)
            self._cursor += 1
            self.moved = time.monotonic()
        return None

    def remaining(self) -> list[Moment]:
        rest = self.moments[self._cursor :]
        return [m for m in rest if m.position not in self._done and not self._cover.get(m.parent)]  # type: ignore[arg-type]

    def _passes(self, moment: Moment) -> bool:
        if moment.entry is None:
            return self.waited() > _SOFT_S + self._gap()
        return moment.what is not StartEvent and (
            not self.serves(moment.entry) or (moment.what is EndEvent and moment.entry.end.left)
        )

    def is_due(self, position: int, lane: str) -> bool:
        moment = self.next()
        if moment is not None and moment.position < position < self._limit:
            return False
        return not (self._running and self._running[0] != lane and time.monotonic() < self._running[1])

    def take(self, position: int, lane: str | None = None) -> None:
        """Marks a moment as done. With a lane, that lane runs on alone for a short while."""
        self._done.add(position)
        self.moved = time.monotonic()
        if lane is not None and self.concurrent:
            self._running = (lane, self.moved + _GRACE_S)

    def arrived(self, lane: str) -> None:
        if self._running and self._running[0] == lane:
            self._running = None

    def waited(self) -> float:
        return time.monotonic() - self.moved

    def _gap(self) -> float:
        """How long the recording took from the last moment to the one that is due."""
        at = self._cursor
        if at < len(self.moments):
            end = self.moments[at].time
        elif self.target:
            end = self.target.head.time
        else:
            end = self.log.row.started + (self.log.row.duration_s or 0)
        return max(0.0, end - (self.moments[at - 1].time if at else self.log.row.started))

    def is_stalled(self, extra: float | None = None) -> bool:
        return self.waited() > (settings.patience_s if extra is None else extra) + self._gap()
