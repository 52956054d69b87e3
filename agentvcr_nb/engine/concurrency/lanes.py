"""The threads and tasks that work for a run: which are still at it, and in what order they end."""

import asyncio
import contextlib
import contextvars
import dataclasses
import itertools
import threading
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from .. import exceptions
from .. import scope as scopes
from ..frames import user_frames
from ..scope import Scope, leads_to, within
from ..stop import Stop
from ..waiting import Waits

if TYPE_CHECKING:
    from ..run import Run

finished: "weakref.WeakKeyDictionary[Any, list[int]]" = weakref.WeakKeyDictionary()
_order = itertools.count(1)


def finished_at(future: Any) -> list[int]:
    """Sorts the futures and tasks of runs by when they finished."""
    try:
        return finished.get(future, [])
    except TypeError:
        return []


class Lanes:
    def __init__(self, run: "Run") -> None:
        self._run = run
        self.tasks: dict[asyncio.Future[Any], Scope] = {}
        self.working: set[str] = set()
        """Threads and pool jobs that run the agent's work and have not ended."""
        self.used: set[str] = set()
        """The lanes that have made a step."""
        self.any = False
        self._leaving: str | None = None
        self.on_idle: Callable[[], None] | None = None

    def lingers(self, scope: Scope) -> bool:
        """Whether a fork's lane is still at work after the fork's end. Its calls are stopped."""
        if self._run.player is None:
            return False
        lanes = self.working | {held.lane for held in list(self.tasks.values())}
        return any(leads_to(lane, scope.lane) for lane in lanes if lane)

    def is_thread(self, lane: str) -> bool:
        """Whether a lane can go on while an event loop is blocked."""
        return lane in self.working or lane.endswith("~")

    def spawn(self, scope: Scope, *, working: bool) -> Scope:
        frames = user_frames()
        with self._run.monitor.lock:
            child = scope.spawn(frames)
            self.any = self.any or not scope.in_call
            if working:
                self.working.add(child.lane)
            return child

    def adopt(self, task: "asyncio.Future[Any]", scope: Scope) -> None:
        self.tasks[task] = scope
        task.add_done_callback(self._task_done, context=contextvars.Context())
        if self._run.latch:
            task.cancel()

    def _task_done(self, task: "asyncio.Future[Any]") -> None:
        if self._run.latch and not task.cancelled():
            task.exception()  # so that asyncio does not log the stop
        finished[task] = [next(_order)]
        self.ended(self.tasks.pop(task))

    def ended(self, scope: Scope) -> None:
        run = self._run
        with within(None), run.monitor.lock:
            self.working.discard(scope.lane)
            self._leaving = None if self._leaving == scope.lane else self._leaving
            if run.player:
                run.player.prefix.arrived(scope.lane)
            run.monitor.changed()
            idle = self.on_idle if not self.busy else None
            self.on_idle = None if idle else self.on_idle
        if idle:
            idle()

    @property
    def busy(self) -> bool:
        return bool(self.working or any(not task.get_loop().is_closed() for task in list(self.tasks)))

    def cancel(self) -> None:
        for task in list(self.tasks):
            with contextlib.suppress(RuntimeError):  # its loop is closed
                task.get_loop().call_soon_threadsafe(task.cancel, context=contextvars.Context())

    def work(self, scope: Scope, function: Callable[[], Any], stamp: list[int]) -> Any:
        """Runs a thread's or a pool job's function in its lane."""
        run = self._run
        scope = scopes.carried.scope = dataclasses.replace(scope, thread=threading.get_ident())
        try:
            with within(scope):
                run.editor.state_edits.trace_here()
                return function()
        except BaseException as error:
            exceptions.tidy(error)
            raise
        finally:
            scopes.carried.scope = None
            run.editor.state_edits.untrace_here()
            if not run.ended:
                with contextlib.suppress(Stop):
                    run.monitor.drive(self._exit(scope))
            stamp.append(next(_order))

    def _exit(self, scope: Scope) -> Waits[None]:
        """No other lane may end between this one's exit and its future's result."""
        if not (yield from self._run.order.in_turn("exit", scope)) and scope.lane in self.used:
            for _ in range(3):
                if self._leaving is not None:
                    yield
            self._leaving = scope.lane
            self._run.order.write("exit", scope)
