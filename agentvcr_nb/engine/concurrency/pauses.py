"""Breakpoints: holds a live run before a call, and leaves the kernel free.

A plain cell runs in a greenlet, which can be left in mid-stack and entered again on the same thread. A
cell with `await` is a task, and simply waits. Where neither can let go of the kernel's thread, the run
is unwound, and `resume` replays it to that point.
"""

import asyncio
import threading
from collections.abc import Callable
from types import FrameType
from typing import TYPE_CHECKING, Any

from ..recording.recorder import KeyedCall
from ..scope import Scope
from ..stop import Latch, explain
from ..waiting import Release, Waits

if TYPE_CHECKING:
    from ..run import Run


class Pause(Release):
    def __init__(self, park: Callable[[], Any] | None, paused: Callable[[], None]) -> None:
        self._park, self._paused = park, paused
        self.over = threading.Event()

    def wait(self) -> None:
        self._paused()
        self._park() if self._park else self.over.wait()

    async def await_(self) -> None:
        self._paused()
        while not self.over.is_set():
            await asyncio.sleep(0.02)


class Pauses:
    def __init__(self, run: "Run") -> None:
        self._run = run
        self.current: Pause | None = None
        self.stepping = run.plan.stepping
        self.way: Callable[[], Pause | None] = lambda: None
        """Gives the means to hold the calling code, if there is one."""

    def before(self, described: KeyedCall, scope: Scope, frames: list[FrameType]) -> Waits[None]:
        run = self._run
        if run.plan.breaks is None:
            return
        while self.current and not run.monitor.blocks_a_loop:
            yield
            run.check()
        why = run.plan.breaks(described.call, frames) or ("Stepped." if self.stepping else None)
        if run.passes_once(described) or why is None:
            return
        self.stepping = False
        latch = Latch("paused", described.call, "break", why)
        pause = None if self.current else self.way()
        if pause is None:
            run.hold(latch, described, scope)
        run.recorder.look(frames)
        run.recorder.hold(described, scope, {"reason": "break"}, explain(latch, len(run.log.entries)))
        self.current, run.log.row.status = pause, "paused"
        run.commit()
        try:
            yield pause
        finally:
            self.current, run.log.row.status = None, "running"
        run.check()
