"""Waits for a task from plain code, also inside a running event loop.

A fork of an async cell must run on the kernel's own loop: clients with pooled connections fail on any
other. asyncio refuses to enter a loop twice, and the libraries that lift this patch it for the whole
process. So the loop is stepped here, with the caller's task set aside meanwhile.
"""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from ...errors import VCRError

T = TypeVar("T")


def complete(coroutine: Coroutine[Any, Any, T], idle_loop: Callable[[], Any] | None = None) -> T:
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
    caller = asyncio.current_task()
    # The loop's turn that called us has counted these, and will take them when we return.
    due = list(loop._ready)
    loop._ready.clear()
    if caller:
        asyncio.tasks._leave_task(loop, caller)
    try:
        task = loop.create_task(coroutine)
        interrupt = None
        while not task.done():
            try:
                loop._run_once()
            except KeyboardInterrupt as error:
                if interrupt:
                    raise
                interrupt = error
                task.cancel()
        if interrupt:
            task.cancelled() or task.exception()
            raise interrupt
        return task.result()
    finally:
        if caller:
            asyncio.tasks._enter_task(loop, caller)
        loop._ready.extendleft(reversed(due))
