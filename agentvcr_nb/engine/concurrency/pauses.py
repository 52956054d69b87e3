"""Breakpoints: holds a live run before a call, and leaves the kernel free.

A plain cell runs in a greenlet, which can be left in mid-stack and entered again on the same thread. A
cell with `await` is a task, and simply waits. Where neither can let go of the kernel's thread, the run
is unwound, and `resume` replays it to that point.
"""

import asyncio
import threading
from collections.abc import Callable
from types import FrameType

from ..call import KeyedCall
from ..context import Context
from ..control import Control
from ..plan import Plan
from ..stop import Latch
from ..waiting import Release, Waits


class Pause(Release):
    """One wait at a breakpoint."""

    def __init__(self, park: Callable[[], object] | None, paused: Callable[[], None]) -> None:
        """`park` leaves the greenlet, if the cell runs in one. `paused` tells whoever started the run."""
        self._park, self._paused = park, paused
        self.over = threading.Event()

    def wait(self) -> None:
        self._paused()
        if self._park:
            self._park()
        else:
            self.over.wait()

    async def await_(self) -> None:
        self._paused()
        while not self.over.is_set():
            await asyncio.sleep(0.02)


class Pauses:
    """Checks a run's breakpoints before each live call."""

    def __init__(self, plan: Plan, control: Control, way: Callable[[], Pause | None]) -> None:
        """`way` gives the means to hold the calling code, if there is one."""
        self._breaks, self._control, self._way = plan.breaks, control, way
        self.current: Pause | None = None
        held = plan.tape.held if plan.tape and not plan.forks_where_it_differs else None
        self._passing = held.name if held else None
        """A run that goes on from a pause does not pause at the same call again."""

    def before(self, keyed: KeyedCall, context: Context, frames: list[FrameType]) -> Waits[None]:
        breaks, control = self._breaks, self._control
        if breaks is None:
            return
        while self.current and not control.monitor.blocks_a_loop:
            yield
            control.check()
        why = breaks.check(keyed.call, frames) or ("Stepped." if breaks.stepping else None)
        passing, self._passing = self._passing, None
        if why is None or passing == keyed.call.name:
            return
        breaks.stepping = False
        latch = Latch("paused", keyed.call, "break", why)
        pause = None if self.current else self._way()
        if pause is None:
            control.hold(latch, keyed, context)
        recorder = control.recorder
        recorder.look(frames)
        recorder.hold(keyed, context, latch)
        self.current, recorder.log.row.status = pause, "paused"
        recorder.writer.commit()
        try:
            yield pause
        finally:
            self.current, recorder.log.row.status = None, "running"
        control.check()
