"""One admitted call, from its start to its end."""

import asyncio
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ...data.chat import Usage
from ...data.json_values import map_text
from ...data.step_kinds import HTTP, MODEL
from ...state.codec.decode import copy_of
from ...state.values.contents import MISSING
from ...tape.log import Entry
from .. import exceptions, live_objects
from ..call import Call, Outcome
from ..recording.outcomes import RecordedOutcome
from ..replay import divergence
from ..scope import Scope, within
from ..stop import Stop
from ..waiting import Waits

if TYPE_CHECKING:
    from ..run import Run


class Ticket:
    """It is one of three.

    - `served`: wait for `opening` and `ending`, and hand `served.outcome` to the agent.
    - `given`: the user stands in for the call. Report what `answer` gives to `finish`.
    - Neither: make the call within `inner`, with `call.input`, and report to `finish`.
    """

    def __init__(self, run: "Run", entry: Entry, call: Call, scope: Scope, pinned: Call) -> None:
        self.run, self.entry, self.call, self.scope = run, entry, call, scope
        self.inner = scope
        self.served: RecordedOutcome | None = None
        self.given = False
        self._pinned = pinned
        self._answer: Callable[[], Any] = lambda: None
        self._in_prefix = self._closed = False

    def serve(self, served: RecordedOutcome, *, in_prefix: bool) -> None:
        self.served, self._in_prefix = served, in_prefix

    def stand_in(self, output: Any, stub: Any) -> None:
        self.given = True
        if output is not MISSING:
            self._answer = lambda: output
        elif callable(stub):
            self._answer = lambda: _call_stub(stub, self.call)
        else:
            self._answer = lambda: copy_of(stub)

    def answer(self) -> Any:
        """An awaitable, if the stub is async."""
        with within(self.inner):
            return self._answer()

    # A call that runs.

    def opened(self, so_far: Callable[[], Any] | None = None) -> None:
        """A stream has begun."""
        with within(None), self.run.monitor.lock, self.run.shield("record a stream"):
            if not self.run.ended:
                self.run.recorder.opened(self.entry)
                if so_far:
                    self.run.log.arriving[self.entry.index] = so_far
                self.run.editor.arm()

    def finish(self, outcome: Outcome) -> None:
        run, error = self.run, outcome.error
        with within(None), run.monitor.lock:
            if self._closed:
                return
            self._closed = True
            run.effects_open -= (
                bool(self.entry.head.get("effect")) and self.inner.in_call and run.effects_open > 0
            )
            run.log.arriving.pop(self.entry.index, None)
            with run.shield("record the end of a call"):
                stopped = run.latch is not None and error is not None and _is_ours(error)
                if run.ended or stopped:
                    run.recorder.close(self.entry, self._pinned)
                else:
                    self._record(outcome)
            run.moved_on()
        run.notify()
        if run.latch and error is None and not outcome.left:
            run.check()

    def _record(self, outcome: Outcome) -> None:
        run, error = self.run, outcome.error
        cancelled = isinstance(error, asyncio.CancelledError)
        cut = cancelled or isinstance(error, KeyboardInterrupt)
        handles = run.recorder.end(self.entry, self.call, outcome, cancelled=cancelled, cut=cut)
        run.recorder.unpin(self._pinned)
        results = live_objects.of(run.log.id).results
        for nid, held in handles.items():
            results[self.entry.index, nid] = held
        if error:
            run.failures.append((id(error), exceptions.describe(error), self.entry.index))
        run.commit()
        if self.call.kind == MODEL and run.boundary and run.plan.max_cost is not None and not self.given:
            self._count_cost()

    def _count_cost(self) -> None:
        boundary, end = self.run.boundary, self.entry.end
        assert boundary
        model = end.get("model") or self.call.model
        cost = self.run.plan.price(model, Usage(*end.get("usage", ())), self.call.name)
        boundary.cost += cost or 0
        if cost is None and not end.get("error"):
            boundary.unpriced = model or self.call.name

    # A call that is served.

    def opening(self) -> Waits[None]:
        assert self.served
        position = self.served.entry.opened
        if position is not None:
            yield from self._turn(position)
            self.run.recorder.opened(self.entry)
            self.run.moved_on()

    def ending(self, *, left: bool = False) -> Waits[None]:
        """With `left`, the agent has stopped reading the stream, and is not kept waiting."""
        run, served, player = self.run, self.served, self.run.player
        assert served and player
        recorded = served.entry
        assert recorded.ended is not None
        if self._closed or run.ended:
            return
        try:
            if recorded.end.get("cancelled") and not left:
                yield from self._until_cancelled()
            elif not left and not recorded.end.get("left"):
                yield from self._turn(recorded.ended)
        except asyncio.CancelledError:
            if not run.ended and not run.latch:
                self._end(land=False)
            raise
        self._end(land=True)
        if not left:
            player.after_moment()

    def _end(self, *, land: bool) -> None:
        run, served, player = self.run, self.served, self.run.player
        assert served and player and served.entry.ended is not None
        self._closed = True
        if self._in_prefix:
            player.prefix.take(served.entry.ended, self.scope.lane)
            player.prefix.next()
        else:
            player.copy_children(served.log, served.entry)
        for path in (
            served.land(reused=not self._in_prefix) if land or served.entry.end.get("cancelled") else ()
        ):
            run.note(f"{self.call.name} was served, and changed {path} as when recorded, from another value.")
        run.recorder.close(self.entry, self._pinned)
        run.recorder.end_as(self.entry, served.entry, served.body)
        if error := served.outcome.error:
            run.failures.append((id(error), exceptions.describe(error), self.entry.index))
        run.commit()
        run.moved_on()

    def _turn(self, position: int) -> Waits[None]:
        player = self.run.player
        assert player
        if self._in_prefix:
            player.prefix.arrived(self.scope.lane)
            yield from player.turn(position, self.scope)
            if position == self.served.entry.opened:  # type: ignore[union-attr]
                player.prefix.take(position, self.scope.lane)

    def _until_cancelled(self) -> Waits[None]:
        run, player = self.run, self.run.player
        assert player and self.served
        while not player.prefix.is_stalled():
            yield
            run.check()
        root = run.recorder.snapshots.tracker.root
        found = divergence.of_silence(
            self.served.log, self.served.entry, "it was not cancelled, as it was then", root
        )
        player.diverge(found, insist=True)


def _is_ours(error: BaseException) -> bool:
    return any(isinstance(link, Stop | asyncio.CancelledError) for link in exceptions.chain(error))


def _call_stub(stub: Callable[..., Any], call: Call) -> Any:
    """By name where the stub's parameters have the tool's names, and else in order."""
    # Requests share their older parts, which the stub must not change.
    given = map_text(call.input, str) if call.json or call.kind == HTTP else call.input
    try:
        inspect.signature(stub).bind(**given)
    except TypeError:
        return stub(*given.values())
    except ValueError:
        pass
    return stub(**given)
