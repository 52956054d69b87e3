"""Waits for a task from plain code, also inside a running event loop.

A fork of an async cell must run on the kernel's own loop: clients with pooled connections fail on any
other. asyncio refuses to enter a loop twice, and the libraries that lift this patch it for the whole
process. So the loop is stepped here, with the caller's task set aside meanwhile.
"""

import asyncio
import contextlib
from collections.abc import Callable, Coroutine, Iterator
from typing import Any, TypeVar

from ...errors import VCRError

T = TypeVar("T")


@contextlib.contextmanager
def without_the_current_task(loop: asyncio.AbstractEventLoop) -> Iterator[None]:
    """asyncio lets a loop run a task only while no other one is its current task."""
    task = asyncio.current_task(loop)
    if task:
        asyncio.tasks._leave_task(loop, task)
    try:
        yield
    finally:
        if task:
            asyncio.tasks._enter_task(loop, task)


def complete(
    coroutine: Coroutine[object, None, T], idle_loop: Callable[[], asyncio.AbstractEventLoop] | None = None
) -> T:
    """`idle_loop` gives the loop to use when none is running."""
    loop: Any = asyncio._get_running_loop()
    if loop is None:
        if idle_loop is None:
            return asyncio.run(coroutine)
        return idle_loop().run_until_complete(coroutine)
    if not hasattr(loop, "_run_once"):
        coroutine.close()
        raise VCRError(
            f"A {type(loop).__name__} cannot be entered twice. Use `await` with afork, areplay or aresume."
        )
    # The turn of the loop that called us has counted its callbacks, and will take that many when we return.
    # They run here, since the task may wait for one of them, and blanks take their places.
    blanks = [asyncio.Handle(lambda: None, (), loop)] * len(loop._ready)
    try:
        with without_the_current_task(loop):
            return _step_until_done(loop.create_task(coroutine), loop._run_once)
    finally:
        loop._ready.extendleft(blanks)


def _step_until_done(task: "asyncio.Task[T]", run_once: Callable[[], None]) -> T:
    """A first interrupt cancels the task and waits for it. A second one does not wait."""
    interrupt = None
    while not task.done():
        try:
            run_once()
        except KeyboardInterrupt as error:
            if interrupt:
                raise
            interrupt = error
            task.cancel()
    if interrupt:
        if not task.cancelled():
            task.exception()  # so that asyncio does not log it
        raise interrupt
    return task.result()
