"""Waits for another thread or task that ran out of time. A served step would end long before that."""

import asyncio
import concurrent.futures
import queue
import threading
from collections.abc import Awaitable, Callable
from typing import Any

from ...engine import Hook, Patches, atimed_out, timed_out


def _has_a_timeout(args: tuple[object, ...], kwargs: dict[str, object]) -> bool:
    return bool(kwargs.get("timeout") or any(type(each) in (int, float) and each for each in args))


def _raising(error: type[Exception], is_over: Callable[[Any], bool]) -> Hook:
    def hook(original: Callable[..., object]) -> Callable[..., object]:
        def wait(self: object, /, *args: object, **kwargs: object) -> object:
            __tracebackhide__ = True
            try:
                return original(self, *args, **kwargs)
            except error:
                if _has_a_timeout(args, kwargs) and not is_over(self):
                    timed_out()
                raise

        return wait

    return hook


def _returning(has_run_out: Callable[[Any, Any], object]) -> Hook:
    """`has_run_out` gets the first argument and the result."""

    def hook(original: Callable[..., object]) -> Callable[..., object]:
        def wait(*args: object, **kwargs: object) -> object:
            __tracebackhide__ = True
            result = original(*args, **kwargs)
            if _has_a_timeout(args[1:], kwargs) and has_run_out(args[0] if args else None, result):
                timed_out()
            return result

        return wait

    return hook


def _for_tasks(original: Callable[..., Awaitable[Any]]) -> Callable[..., Awaitable[object]]:
    async def wait(*args: object, **kwargs: object) -> object:
        __tracebackhide__ = True
        done, pending = await original(*args, **kwargs)
        wants_all = kwargs.get("return_when", asyncio.ALL_COMPLETED) == asyncio.ALL_COMPLETED
        if kwargs.get("timeout") and pending and (wants_all or not done):
            await atimed_out()
        return done, pending

    return wait


def install(patches: Patches) -> None:
    future = concurrent.futures.Future
    patches.wrap(future, "result", _raising(TimeoutError, future.done))
    patches.wrap(queue.Queue, "get", _raising(queue.Empty, lambda jobs: False))
    patches.wrap(threading.Thread, "join", _returning(lambda thread, _: thread.is_alive()))
    patches.wrap(threading.Event, "wait", _returning(lambda _, is_set: not is_set))
    patches.wrap(concurrent.futures, "wait", _returning(lambda _, found: found.not_done))
    patches.wrap(asyncio, "wait", _for_tasks)
