"""Carries a run into the threads, pools, queues and tasks that work for it.

Context variables reach tasks, but not threads or pools.
"""

import asyncio
import contextlib
import contextvars
import dataclasses
import functools
import queue
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ..state.values.usercode import is_user_class, is_user_function
from . import scope as scopes
from .concurrency.lanes import finished
from .hooks.patches import Patches
from .scope import Scope, within
from .stop import Stop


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
        finished[future] = stamp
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
        if run.player and run.player.prefix.has_soft("back", job):

            async def in_turn() -> None:
                try:
                    await asyncio.wait([inner])
                    await run.monitor.adrive(run.order.in_turn("back", job, goes_on=scope.lane))
                finally:
                    inner.cancel()
                return inner.result()

            with within(None):
                return loop.create_task(in_turn())

        def back(_: Any) -> None:
            if job.lane in run.lanes.used:
                run.order.write("back", job)

        inner.add_done_callback(back)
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
