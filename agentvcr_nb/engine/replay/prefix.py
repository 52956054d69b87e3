"""The part of a recording that is served, and the order in which it is.

The tape is the recording's moments up to the fork point. Each call claims a recorded step, and waits
until that step's moment is next. So a race comes out as it did.
"""

import time
from collections import defaultdict
from collections.abc import Callable

from ...settings import settings
from ...tape.log import Entry, Log, Moment
from ..scope import Scope

_GRACE_S = 0.05
"""How long a lane that was just served may run on alone, unless it comes back sooner."""
_SOFT_S = 0.5
"""How long a sleep or an exit that does not come is waited for. Libraries vary in these."""


class Prefix:
    def __init__(self, log: Log, at: int | None, *, loose: bool) -> None:
        """With no `at`, all of it. A `loose` tape serves a step to any call of its kind and name."""
        self.log, self.at, self.loose = log, at, loose
        inside = at is not None and at < len(log.entries)
        self.target = log.entries[at] if at is not None and inside else log.held
        """The step at the fork point, or the call that was held."""
        self._limit = self.target.started if self.target and inside else len(log.events.heads)
        self.moments = [moment for moment in log.moments if moment.position < self._limit]
        self.concurrent = any(moment.lane for moment in log.moments) or bool(self.target and self.target.lane)
        self.ancestors = {entry.index for entry in log.ancestors(self.target)} if self.target else set()
        self.copy: Callable[[Moment], None] = lambda moment: None
        """Called for each moment inside a served step, as it passes."""
        self._cursor = 0
        self._done: set[int] = set()
        self._cover: dict[int, str] = {}
        self._by_key: dict[tuple[int | None, str, str, str], list[Entry]] = defaultdict(list)
        self._by_lane: dict[tuple[int | None, str], dict[int, Entry]] = defaultdict(dict)
        self._soft: dict[tuple[str, int | None, str], list[Moment]] = defaultdict(list)
        self._running: tuple[str, float] | None = None
        self.moved = time.monotonic()
        for moment in self.moments:
            self._index(moment)

    def _index(self, moment: Moment) -> None:
        entry = moment.entry
        covered = None if moment.parent is None else self._cover.get(moment.parent)
        if entry is None:
            self._soft[moment.what, moment.parent, moment.lane].append(moment)
        elif moment.what == "start":
            if covered or not self.enters(entry):
                self._cover[entry.index] = covered or ("served" if self.serves(entry) else "dropped")
            if not covered:
                self._by_key[entry.parent, entry.kind, entry.name, entry.asked].append(entry)
                self._by_lane[entry.parent, entry.lane][entry.index] = entry

    def enters(self, entry: Entry) -> bool:
        return entry.index in self.ancestors or bool(
            entry.head.get("entered") and not entry.head.get("given")
        )

    def serves(self, entry: Entry) -> bool:
        """A stream counts from its first chunk: the agent may have acted on that before the fork point."""
        first = entry.ended if entry.opened is None else entry.opened
        return (
            entry.ended is not None and first is not None and first < self._limit and not self.enters(entry)
        )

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

    def claim(self, scope: Scope, kind: str, name: str, key: str) -> Entry | None:
        twins = self._by_key.get((scope.recorded, kind, name, key), [])
        entry = next((twin for twin in twins if twin.lane == scope.lane), None)
        expected = self.expected(scope)
        if (
            self.loose
            and expected
            and (expected.kind, expected.name) == (kind, name)
            and not (twins and self.concurrent)
        ):
            entry = expected
        elif entry is None and twins and not self._is_own_later(scope, key):
            entry = twins[0]
        if entry:
            self._by_key[entry.parent, entry.kind, entry.name, entry.asked].remove(entry)
            del self._by_lane[entry.parent, entry.lane][entry.index]
        return entry

    def _is_own_later(self, scope: Scope, key: str) -> bool:
        """Whether this lane made such a call after the fork point, so that another lane's is not its own."""
        return not self.expected(scope) and any(e.lane == scope.lane for e in self.later(scope, key))

    def later(self, scope: Scope, key: str) -> list[Entry]:
        rest = [*self.log.entries[self.at if self.at is not None else len(self.log.entries) :], self.log.held]
        return [entry for entry in rest if entry and entry.asked == key and entry.parent == scope.recorded]

    def expected(self, scope: Scope) -> Entry | None:
        """The next step that this lane made when recorded."""
        return next(iter(self._by_lane.get((scope.recorded, scope.lane), {}).values()), None)

    def has_soft(self, what: str, scope: Scope) -> bool:
        return bool(self._soft.get((what, scope.recorded, scope.lane)))

    def claim_soft(self, what: str, scope: Scope) -> Moment | None:
        waiting = self._soft.get((what, scope.recorded, scope.lane))
        return waiting.pop(0) if waiting else None

    def next(self) -> Moment | None:
        """The moment that is due. Passes over those that nobody has to come for."""
        while self._cursor < len(self.moments):
            moment = self.moments[self._cursor]
            covered = None if moment.parent is None else self._cover.get(moment.parent)
            if covered == "served":
                self.copy(moment)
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
        return moment.what != "start" and (
            not self.serves(moment.entry) or (moment.what == "end" and bool(moment.entry.end.get("left")))
        )

    def is_due(self, position: int, lane: str) -> bool:
        moment = self.next()
        if moment is not None and moment.position < position < self._limit:
            return False
        return not (self._running and self._running[0] != lane and time.monotonic() < self._running[1])

    def take(self, position: int, lane: str | None = None) -> None:
        """With a lane, that lane runs on alone for a moment."""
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
        at = self._cursor
        if at >= len(self.moments):
            end = (
                self.target.head["t"]
                if self.target
                else self.log.row.started + (self.log.row.duration_s or 0)
            )
        else:
            end = self.moments[at].time
        return max(0.0, end - (self.moments[at - 1].time if at else self.log.row.started))

    def is_stalled(self, extra: float | None = None) -> bool:
        return self.waited() > (settings.patience_s if extra is None else extra) + self._gap()
