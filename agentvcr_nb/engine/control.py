"""Stops a run, and keeps it stopped."""

from collections.abc import Callable
from typing import NoReturn

from .call import KeyedCall
from .context import Context
from .frames import user_frames
from .lanes import Lanes
from .recorder import Recorder
from .stop import Latch, Stop, with_causes
from .waiting import Monitor


class Control:
    """Holds a run's latch. Every part of the engine that can stop the run does it through this."""

    def __init__(
        self, recorder: Recorder, monitor: Monitor, is_early: Callable[[], bool], *, has_tape: bool
    ) -> None:
        """`is_early` says whether the run has yet to reach its fork point."""
        self.recorder, self.monitor, self.lanes = recorder, monitor, Lanes()
        self.latch: Latch | None = None
        self.effects_open = 0
        """How many unsafe calls are in flight."""
        self.on_finish: dict[object, Callable[[], None]] = {}
        """These are called before the run ends, unless they are taken out. One ends a stream left open."""
        self.causes: dict[str, None] = {}
        """What the run has seen that would explain a divergence."""
        self._is_early, self._has_tape = is_early, has_tape
        self._cancelled = False

    def check(self) -> None:
        """Raises `Stop` in a run that has stopped, and in what still works for a fork that has ended."""
        if self.latch or (self.recorder.ended and self._has_tape):
            raise Stop

    def hold(
        self, latch: Latch, keyed: KeyedCall, context: Context, asked: KeyedCall | None = None
    ) -> NoReturn:
        """Stops before a call, which the trace then shows as `blocked`.

        `asked` is the call before any edit.
        """
        recorder = self.recorder
        if not self.latch and not recorder.ended:
            with recorder.shield("record the held call"):
                recorder.look(user_frames() + context.frames)
                recorder.hold(keyed, context, latch, asked)
        self.stop(latch)

    def stop(self, latch: Latch) -> NoReturn:
        self.latch_on(latch)
        raise Stop

    def latch_on(self, latch: Latch) -> None:
        with self.monitor.lock:
            if not self.latch and not self.recorder.ended:
                latch.early = self._is_early()
                if latch.divergence and self.causes:
                    latch.divergence = with_causes(latch.divergence, list(self.causes))
                self.latch = latch
                self.moved_on()

    def moved_on(self) -> None:
        """Wakes whoever waits for their turn. In a stopped run it cancels the tasks."""
        # A payment that is cancelled halfway has an outcome that nobody knows, so those finish first.
        if self.latch and not self._cancelled and not self.effects_open:
            self._cancelled = True
            self.lanes.cancel()
        self.monitor.changed()
