"""Carries a run into the threads and tasks that work for it, and keeps count of them.

Context variables reach tasks, but not threads or pools.
"""

import asyncio
import contextlib
import contextvars
import dataclasses
import functools
import itertools
import queue
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

from ..state.usercode import is_user_class, is_user_function
from . import raised
from . import scope as scopes
from .patches import Patches
from .scope import Scope, within
from .snapshots import user_frames
from .stop import Stop
from .waiting import Waits

if TYPE_CHECKING:
    from .run import Run

_finished: "weakref.WeakKeyDictionary[Any, list[int]]" = weakref.WeakKeyDictionary()
_order = itertools.count(1)


def finished_at(future: Any) -> list[int]:
    """Sorts the futures and tasks of runs by when they finished."""
    try:
        return _finished.get(future, [])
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
        return any(f"{scope.lane}/".startswith(f"{lane}/") for lane in lanes if lane)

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
        _finished[task] = [next(_order)]
        self.ended(self.tasks.pop(task))

    def ended(self, scope: Scope) -> None:
        run = self._run
        with within(None), run.monitor.lock:
            self.working.discard(scope.lane)
            self._leaving = None if self._leaving == scope.lane else self._leaving
            if run.player:
                run.player.tape.arrived(scope.lane)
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
                run.editor.landing.trace_here()
                return function()
        except BaseException as error:
            raised.tidy(error)
            raise
        finally:
            scopes.carried.scope = None
            run.editor.landing.untrace_here()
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


def install(patches: Patches) -> None:
    patches.wrap(threading.Thread, "start", _start)
    patches.wrap(ThreadPoolExecutor, "submit", _submit)
    patches.wrap(asyncio.BaseEventLoop, "create_task", _create_task)
    patches.wrap(asyncio.BaseEventLoop, "run_in_executor", _run_in_executor)
    _carry_over_queues(patches)


def _start(original: Any) -> Any:
    def start(thread: threading.Thread) -> None:
        scope = scopes.current()
        if scope is None or thread.ident is not None:
            return original(thread)
        target = getattr(thread, "_target", None) or getattr(thread, "function", None)
        while isinstance(target, functools.partial):
            target = target.func
        own = is_user_class(type(thread)) or is_user_function(getattr(target, "__func__", target))
        lanes, body = scope.run.lanes, thread.run
        child = lanes.spawn(scope, working=own or not thread.daemon)

        def run() -> None:
            vars(thread).pop("run", None)
            try:
                with contextlib.suppress(Stop):
                    lanes.work(child, body, [])
            finally:
                lanes.ended(child)

        thread.run = run  # type: ignore[method-assign]
        with within(None):
            return original(thread)

    return start


def _submit(original: Any) -> Any:
    def submit(pool: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        scope = scopes.current()
        if scope is None:
            return original(pool, function, *args, **kwargs)
        lanes, stamp = scope.run.lanes, list[int]()
        child = lanes.spawn(scope, working=True)
        try:
            # The pool's own threads outlive the job, and are not the run's.
            with within(None):
                future = original(
                    pool, lanes.work, child, functools.partial(function, *args, **kwargs), stamp
                )
        except BaseException:
            lanes.ended(child)
            raise
        _finished[future] = stamp
        future.add_done_callback(lambda _: lanes.ended(child))
        return future

    return submit


def _run_in_executor(original: Any) -> Any:
    """A thread's result takes a while to reach the loop. When it arrives is part of the race."""

    def run_in_executor(loop: Any, *args: Any) -> Any:
        scope, inner = scopes.current(), original(loop, *args)
        if scope is None or scope.in_call:
            return inner
        run, job = scope.run, dataclasses.replace(scope, lane=scope.last_spawned)
        if run.player and run.player.tape.has_soft("back", job):

            async def in_turn() -> None:
                try:
                    await asyncio.wait([inner])
                    await run.monitor.adrive(run.order.in_turn("back", job, goes_on=scope.lane))
                finally:
                    inner.cancel()
                return inner.result()

            with within(None):
                return loop.create_task(in_turn())
        inner.add_done_callback(lambda _: job.lane in run.lanes.used and run.order.write("back", job))
        return inner

    return run_in_executor


def _create_task(original: Any) -> Any:
    def create_task(loop: Any, coroutine: Any, **options: Any) -> Any:
        context = options.get("context")
        try:
            scope = scopes.current() if context is None else context.run(scopes.current)
        except RuntimeError:  # it is the context that is running
            scope = None
        if scope is None:
            return original(loop, coroutine, **options)
        child = scope.run.lanes.spawn(scope, working=False)
        context = context or contextvars.copy_context()
        context.run(scopes.enter, child)
        task = original(loop, coroutine, **{**options, "context": context})
        scope.run.lanes.adopt(task, child)
        return task

    return create_task


def _carry_over_queues(patches: Patches) -> None:
    """A worker thread from before the run works for it while it has a job that the run queued."""
    senders: dict[tuple[int, int], Scope] = {}
    borrowed = threading.local()

    def put(original: Any) -> Any:
        def _put(self: Any, item: Any) -> None:
            if scope := scopes.current():
                senders[id(self), id(item)] = scope
            original(self, item)

        return _put

    def get(original: Any) -> Any:
        def _get(self: Any) -> Any:
            item = original(self)
            sender = senders.pop((id(self), id(item)), None)
            scope = scopes.current()
            if (scope is None and sender) or (
                scope is not None and scope is getattr(borrowed, "scope", None)
            ):
                lent = sender and dataclasses.replace(
                    sender, lane=f"{sender.lane}/~", thread=threading.get_ident()
                )
                borrowed.scope = lent
                scopes.enter(lent)
            return item

        return _get

    for cls in (queue.Queue, queue.PriorityQueue, queue.LifoQueue):
        patches.wrap(cls, "_put", put)
        patches.wrap(cls, "_get", get)
