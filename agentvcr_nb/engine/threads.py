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
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from ..state.values.usercode import is_user_class, is_user_function
from ..tape.events import BackEvent
from . import context as contexts
from . import exceptions
from .concurrency.workers import finished
from .context import Context, within
from .hooks import call_events
from .hooks.patches import Patches
from .run import run_of
from .stop import Stop

T = TypeVar("T")
_TO_UNWIND_S = 0.5
"""How long the program still waits for another thread, at least, once the run has stopped."""


def carry_into_threads(patches: Patches) -> None:
    patches.wrap(threading.Thread, "start", _start)
    patches.wrap(ThreadPoolExecutor, "submit", _submit)
    patches.wrap(asyncio.BaseEventLoop, "create_task", _create_task)
    patches.wrap(asyncio.BaseEventLoop, "run_in_executor", _run_in_executor)
    patches.wrap(Future, "result", _waiting)
    patches.wrap(threading.Thread, "join", _waiting)
    patches.wrap(threading.Condition, "wait", _until_stopped)
    _carry_over_queues(patches)


def _until_stopped(original: Callable[..., bool]) -> Callable[..., bool]:
    """The program may wait, at a queue, an event or a future, for a thread that the run has stopped."""

    def wait(condition: Any, timeout: float | None = None) -> bool:
        __tracebackhide__ = True
        context = contexts.current()
        run = context and run_of(context)
        is_the_program = run and run.plan.tape and run.context.thread == threading.get_ident()
        if timeout is not None or not (run and is_the_program and condition._is_owned()):
            return original(condition, timeout)
        # Many short waits of the condition's own would miss a notice that comes between two of them.
        woken = threading.Lock()
        woken.acquire()
        condition._waiters.append(woken)
        held = condition._release_save()
        try:
            has_stopped = False
            while not woken.acquire(timeout=_TO_UNWIND_S):
                if has_stopped:
                    raise Stop
                has_stopped = bool(run.control.latch) and not run.control.effects_open
            return True
        finally:
            condition._acquire_restore(held)
            with contextlib.suppress(ValueError):
                condition._waiters.remove(woken)

    return wait


def _tell_of_a_stopped_worker(
    borrowed: threading.local, original: Callable[..., object]
) -> Callable[..., object]:
    """A thread from before the run is unwound like any other, and nothing can start it again."""

    def excepthook(failure: threading.ExceptHookArgs) -> object:
        context = getattr(borrowed, "context", None)  # On newer Pythons its context variables are gone.
        if context is None or not isinstance(failure.exc_value, Stop):
            return original(failure)
        name = threading.current_thread().name
        with within(None):
            run_of(context).recorder.note(f"Your thread {name} was stopped with this run. Start a new one.")
        return None

    return excepthook


def _waiting(original: Callable[..., T]) -> Callable[..., T]:
    """A reply may have come on the other thread, and its tools be called on this one."""

    def wait(*args: object, **kwargs: object) -> T:
        try:
            return original(*args, **kwargs)
        except BaseException as error:
            exceptions.tidy(error)
            raise
        finally:
            call_events.listen_here()

    return wait


def _start(original: Callable[[threading.Thread], None]) -> Callable[[threading.Thread], None]:
    def start(thread: threading.Thread) -> None:
        context = contexts.current()
        if context is None or thread.ident is not None:
            return original(thread)
        target = getattr(thread, "_target", None) or getattr(thread, "function", None)
        while isinstance(target, functools.partial):
            target = target.func
        own = is_user_class(type(thread)) or is_user_function(getattr(target, "__func__", target))
        workers, body = run_of(context).workers, thread.run
        child = workers.spawn(context, working=own or not thread.daemon)

        def run() -> None:
            vars(thread).pop("run", None)
            try:
                with contextlib.suppress(Stop):
                    workers.work(child, body, [])
            finally:
                workers.ended(child)

        thread.run = run  # type: ignore[method-assign]
        with within(None):
            return original(thread)

    return start


def _submit(original: Callable[..., Future[T]]) -> Callable[..., Future[T]]:
    def submit(
        pool: ThreadPoolExecutor, function: Callable[..., T], /, *args: object, **kwargs: object
    ) -> Future[T]:
        context = contexts.current()
        if context is None:
            return original(pool, function, *args, **kwargs)
        workers, stamp = run_of(context).workers, list[int]()
        child = workers.spawn(context, working=True)
        try:
            # The pool's own threads outlive the job, and are not the run's.
            with within(None):
                future = original(
                    pool, workers.work, child, functools.partial(function, *args, **kwargs), stamp
                )
        except BaseException:
            workers.ended(child)
            raise
        finished[future] = stamp
        future.add_done_callback(lambda _: workers.ended(child))
        return future

    return submit


def _run_in_executor(original: Callable[..., asyncio.Future[T]]) -> Callable[..., asyncio.Future[T]]:
    """A thread's result takes a while to reach the loop. When it arrives is part of the race."""

    def run_in_executor(loop: asyncio.AbstractEventLoop, *args: object) -> asyncio.Future[T]:
        context, inner = contexts.current(), original(loop, *args)
        if context is None or context.in_call:
            return inner
        inner.add_done_callback(lambda _: call_events.listen_here())  # as in `_waiting`
        run, job = run_of(context), dataclasses.replace(context, lane=context.last_spawned)
        if run.player and run.player.prefix.has_soft(BackEvent, job):

            async def in_turn() -> T:
                try:
                    await asyncio.wait([inner])
                    await run.monitor.adrive(run.order.in_turn(BackEvent, job, goes_on=context.lane))
                finally:
                    inner.cancel()
                return inner.result()

            with within(None):
                return loop.create_task(in_turn())

        def back(_: object) -> None:
            if job.lane in run.control.lanes.used:
                run.order.write(BackEvent, job)

        inner.add_done_callback(back)
        return inner

    return run_in_executor


def _create_task(original: Callable[..., "asyncio.Task[T]"]) -> Callable[..., "asyncio.Task[T]"]:
    def create_task(loop: asyncio.AbstractEventLoop, coroutine: object, **options: Any) -> "asyncio.Task[T]":
        variables: contextvars.Context | None = options.get("context")
        try:
            context = contexts.current() if variables is None else variables.run(contexts.current)
        except RuntimeError:  # those variables are the ones in force
            context = None
        if context is None:
            return original(loop, coroutine, **options)
        workers = run_of(context).workers
        child = workers.spawn(context, working=False)
        variables = variables or contextvars.copy_context()
        variables.run(contexts.enter, child)
        task = original(loop, coroutine, **{**options, "context": variables})
        workers.adopt(task, child)
        return task

    return create_task


def _carry_over_queues(patches: Patches) -> None:
    """A worker thread from before the run works for it while it has a job that the run queued."""
    senders: dict[tuple[int, int], Context] = {}
    borrowed = threading.local()

    def put(original: Callable[[object, object], None]) -> Callable[[object, object], None]:
        def _put(self: object, item: object) -> None:
            if context := contexts.current():
                senders[id(self), id(item)] = context
            original(self, item)

        return _put

    def get(original: Callable[[object], T]) -> Callable[[object], T]:
        def _get(self: object) -> T:
            item = original(self)
            sender = senders.pop((id(self), id(item)), None)
            context = contexts.current()
            # The thread takes on the sender's context, or gives up the one that it took on for its last job.
            is_borrowed = context is not None and context is getattr(borrowed, "context", None)
            if is_borrowed or (context is None and sender):
                lent = borrowed.context = sender.lent_to_this_thread() if sender else None
                contexts.enter(lent)
                if lent and not lent.in_call:
                    call_events.listen_here()
            return item

        return _get

    for cls in (queue.Queue, queue.PriorityQueue, queue.LifoQueue):
        patches.wrap(cls, "_put", put)
        patches.wrap(cls, "_get", get)
    patches.wrap(threading, "excepthook", functools.partial(_tell_of_a_stopped_worker, borrowed))
