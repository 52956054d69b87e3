"""Rules 3 and 4: finds each call its place on the tape, or says that there is none."""

from collections import defaultdict
from typing import TYPE_CHECKING, Any, NoReturn

from ...data.run import Divergence, Status
from ...tape.log import Entry, Log, Moment
from ..call import Call
from ..recording.recorder import KeyedCall
from ..scope import Scope
from ..stop import Latch
from ..waiting import Waits
from . import divergence
from .prefix import Prefix

if TYPE_CHECKING:
    from ..run import Run

_TARGET_S = 0.5
"""How long calls after the fork point wait for the call at it, which another lane makes."""


class Player:
    def __init__(self, run: "Run", log: Log) -> None:
        self._run = run
        self.prefix = Prefix(log, run.plan.at, loose=run.plan.loose)
        self.prefix.copy = lambda moment: self._copy(log, moment, "replayed")
        self.forks = run.plan.at is not None
        """False in a replay, where nothing comes after the tape."""
        self.reached = False
        self._target = self.prefix.target
        self._copies: dict[tuple[str, int], Entry] = {}
        self._draws: dict[str, dict[int, list[Any]]] = {}

    @property
    def _root(self) -> dict[str, Any]:
        return self._run.recorder.snapshots.tracker.root

    def place(self, described: KeyedCall, scope: Scope) -> Waits[Entry | None]:
        """Waits for the call's turn. Gives its step in the prefix, or the step at the fork point, or None."""
        prefix, call = self.prefix, described.call
        prefix.arrived(scope.lane)
        expected, due = prefix.expected(scope), prefix.next()
        entry = prefix.claim(scope, call.kind, call.name, described.key)
        if due and not prefix.concurrent and not (entry and entry.started == due.position):
            self.diverge(divergence.of_call(prefix.log, expected or due.entry, call, self._root))
        elif entry:
            yield from self.turn(entry.started, scope, may_jump=expected in (entry, None))
            return entry
        elif expected and not prefix.later(scope, described.key):
            self.diverge(divergence.of_call(prefix.log, expected, call, self._root))
        yield from self.finish_prefix(call)
        if not self.forks:
            yield from self.past_the_end(described, scope)
        return (yield from self._at_fork_point(described, scope))

    def turn(self, position: int, scope: Scope, *, may_jump: bool = True) -> Waits[None]:
        prefix, run = self.prefix, self._run
        while not prefix.is_due(position, scope.lane):
            if may_jump and self._is_stuck():
                break
            self._check_stall(None)
            yield
            run.check()

    def _is_stuck(self) -> bool:
        """Whether a plain call blocks the event loop that has the task which it would wait for."""
        run, due = self._run, self.prefix.next()
        return (
            run.monitor.blocks_a_loop
            and bool(run.lanes.tasks)
            and not (due and run.lanes.is_thread(due.lane))
        )

    def finish_prefix(self, call: Call | None) -> Waits[None]:
        while self.prefix.next() is not None and not self._is_stuck():
            self._check_stall(call)
            yield
            self._run.check()

    def _check_stall(self, call: Call | None) -> None:
        prefix = self.prefix
        if prefix.is_stalled() and (due := prefix.next()) is not None:
            what = f"it did not {'come' if due.what == 'start' else 'end'} within {prefix.waited():.0f} s"
            waiting = f"; {call.name}({call.preview()}) came instead" if call else ""
            self.diverge(divergence.of_silence(prefix.log, due.entry, what + waiting, self._root))

    def past_the_end(self, described: KeyedCall, scope: Scope) -> Waits[None]:
        """A replay has met a call that the recording never finished, or never made."""
        log, run = self.prefix.log, self._run
        held = log.held
        if (
            held
            and (held.name, held.head["key"]) == (described.call.name, described.key)
            and not run.plan.lenient
        ):
            status: Status = "blocked" if log.row.status == "blocked" else "interrupted"
            why = "The recording was held here too."
            run.hold(Latch(status, described.call, held.head["reason"], why), described, scope)
        if log.row.status not in ("ok", "error") and not scope.lane and not run.plan.lenient:
            self._end_as_recorded()
        # A lane that was cancelled before it came this far will be cancelled again.
        while scope.lane and not (self.prefix.is_stalled() or self._is_stuck() or self.forks):
            yield
            run.check()
        if not self.forks:
            self.diverge(divergence.of_call(log, None, described.call, self._root))

    def _end_as_recorded(self) -> NoReturn:
        log = self.prefix.log
        if log.row.status == "diverged":
            self._run.stop(
                Latch("diverged", divergence=Divergence(**log.body(log.positions["finish"][-1])["diverged"]))
            )
        self._run.stop(Latch("interrupted", error=log.finish.get("error")))

    def after_moment(self) -> None:
        """An interrupt came from outside, so no replay of the code would end where the recording did."""
        prefix = self.prefix
        if not self.forks and prefix.log.row.status in ("interrupted", "running") and prefix.next() is None:
            self._end_as_recorded()

    def _at_fork_point(self, described: KeyedCall, scope: Scope) -> Waits[Entry | None]:
        prefix, run = self.prefix, self._run
        while (target := self._target) is not None and not self._is(target, described, scope):
            if self.reached or prefix.is_stalled(_TARGET_S) or self._is_stuck():
                target = None
                break
            yield
            run.check()
        if run.plan.lenient and not self.reached and not run.log.notes:
            run.note(
                f"From step {len(run.log.entries)} on this is a new run: the recording has no more to serve."
            )
        self.reached = True
        if target is not None:
            self._target = None
            if edit := run.editor.misses(target.index, described):
                self.diverge(
                    divergence.of_call(prefix.log, target, described.call, self._root), insist=bool(edit)
                )
        return target

    def _is(self, target: Entry, described: KeyedCall, scope: Scope) -> bool:
        if not self.prefix.concurrent or (scope.lane, scope.recorded) == (target.lane, target.parent):
            twins = self.prefix.later(scope, described.key)
            return not self.prefix.concurrent or target in twins or not twins or scope.lane == ""
        twins = self.prefix.later(scope, described.key)
        return target in twins and all(twin.lane != scope.lane for twin in twins)

    def diverge(self, found: Divergence, *, insist: bool = False) -> None:
        if insist or not self._run.plan.lenient:
            self._run.stop(Latch("diverged", divergence=found))
        self._run.note(
            f"From step {found.step} on this is a new run: {found.path} differs ({found.recorded} is now "
            f"{found.got}). Model calls are live, and a new unsafe call is blocked."
        )
        self.forks, self._target = True, None
        self._run.log.row.forked_at = found.step
        self.prefix.abandon()
        self._run.monitor.changed()

    def served(self, log: Log, recorded: Entry, entry: Entry) -> None:
        """`entry` is the branch's step for a recorded one whose code does not run."""
        self._copies[log.id, recorded.index] = entry
        if log.id not in self._draws:
            self._draws[log.id] = defaultdict(list)
            for parent, *draw in log.draws():
                self._draws[log.id][parent].append(draw)
        self._run.recorder.draws += (
            [entry.index, *draw] for draw in self._draws[log.id].get(recorded.index, ())
        )
        assert self._run.boundary
        self._run.boundary.used.add(log.identity(recorded))

    def copy_children(self, log: Log, recorded: Entry) -> None:
        inside = {recorded.index}
        for entry in log.entries[recorded.index + 1 :]:
            if entry.started > (recorded.ended or 0):
                break
            if entry.parent in inside:
                inside.add(entry.index)
        for moment in log.moments if len(inside) > 1 else ():
            if moment.entry and moment.parent in inside and moment.entry.index in inside:
                self._copy(log, moment, "reused")

    def _copy(self, log: Log, moment: Moment, origin: str) -> None:
        recorded, recorder = moment.entry, self._run.recorder
        if recorded is None or recorded.parent is None or (log.id, recorded.parent) not in self._copies:
            return
        if moment.what == "start":
            self.served(
                log, recorded, recorder.start_as(log, recorded, self._copies[log.id, recorded.parent], origin)
            )
        elif moment.what == "open":
            recorder.opened(self._copies[log.id, recorded.index])
        else:
            recorder.end_as(self._copies[log.id, recorded.index], recorded, log.body(recorded.ended))
