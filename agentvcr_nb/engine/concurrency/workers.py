"""Starts and ends the lanes of a run, and keeps the order in which they end."""

import asyncio
import contextlib
import contextvars
import dataclasses
import itertools
import threading
import weakref
from collections.abc import Callable
from typing import TypeVar

from ...tape.events import ExitEvent
from .. import exceptions
from ..context import Context, of_this_thread, within
from ..control import Control
from ..edits.state_edits import StateEdits
from ..frames import user_frames
from ..replay.player import Player
from ..stop import Stop
from ..waiting import Waits
from .order import Order

T = TypeVar("T")

finished: "weakref.WeakKeyDictionary[object, list[int]]" = weakref.WeakKeyDictionary()
"""For each future and task of a run, a list that gets a rising number when it ends."""
_order = itertools.count(1)


def finished_at(future: object) -> list[int]:
    """Sorts the futures and tasks of runs by when they finished."""
    try:
        return finished.get(future, [])
    except TypeError:
        return []


class Workers:
    """The hooks on threads, pools and tasks report here."""

    def __init__(self, control: Control, player: Player | None, order: Order, edits: StateEdits) -> None:
        self._control, self._player, self._order, self._edits = control, player, order, edits
        self._lanes, self._monitor = control.lanes, control.monitor
        self._leaving: str | None = None
        """The lane that has exited, and whose future does not have its result yet."""
        self.on_idle: Callable[[], None] | None = None
        """It is called once, when the last lane has ended."""
        self.on_thread: Callable[[], None] = lambda: None
        """It is called on each thread that starts to work for the run, outside any call."""

    def spawn(self, context: Context, *, working: bool) -> Context:
        """The context of a new lane.

        A fork waits for a `working` one, and stops its calls even after its end.
        """
        frames = user_frames()
        with self._monitor.lock:
            child = context.spawn(frames)
            self._lanes.any |= not context.in_call
            if working:
                self._lanes.working.add(child.lane)
            return child

    def adopt(self, task: "asyncio.Future[T]", context: Context) -> None:
        self._lanes.tasks[task] = context
        task.add_done_callback(self._task_done, context=contextvars.Context())
        if self._control.latch:
            task.cancel()

    def _task_done(self, task: "asyncio.Future[T]") -> None:
        if self._control.latch and not task.cancelled():
            task.exception()  # so that asyncio does not log the stop
        finished[task] = [next(_order)]
        self.ended(self._lanes.tasks.pop(task))

    def ended(self, context: Context) -> None:
        idle = None
        with within(None), self._monitor.lock:
            self._lanes.working.discard(context.lane)
            if self._leaving == context.lane:
                self._leaving = None
            if self._player:
                self._player.prefix.arrived(context.lane)
            self._monitor.changed()
            if not self._lanes.busy:
                idle, self.on_idle = self.on_idle, None
        if idle:
            idle()

    def work(self, context: Context, function: Callable[[], T], stamp: list[int]) -> T:
        """Runs a thread's or a pool job's function in its lane. `stamp` is the job's entry in `finished`."""
        context = of_this_thread.context = dataclasses.replace(context, thread=threading.get_ident())
        try:
            with within(context):
                self._edits.trace_here()
                if not context.in_call:
                    self.on_thread()
                return function()
        except BaseException as error:
            exceptions.tidy(error)
            raise
        finally:
            of_this_thread.context = None
            self._edits.untrace_here()
            if not self._control.recorder.ended:
                with contextlib.suppress(Stop):
                    self._monitor.drive(self._exit(context))
            stamp.append(next(_order))

    def _exit(self, context: Context) -> Waits[None]:
        """No other lane may end between this one's exit and its future's result."""
        replayed = yield from self._order.in_turn(ExitEvent, context)
        if not replayed and context.lane in self._lanes.used:
            for _ in range(3):
                if self._leaving is not None:
                    yield
            self._leaving = context.lane
            self._order.write(ExitEvent, context)
