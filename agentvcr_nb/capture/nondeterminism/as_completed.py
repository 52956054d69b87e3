"""`as_completed` hands out futures that are already done in the order of a set, which no replay repeats.

In a run it hands them out in the order in which they finished, which is one of the orders that it may have.
"""

import asyncio
import inspect
import itertools
from collections.abc import Awaitable, Callable
from concurrent.futures import _base as futures
from typing import Any, Self

from ...engine import Patches, current, finished_at, swap


def _of_a_pool(original: Callable[..., object]) -> Callable[..., object]:
    def finished(found: list[futures.Future[object]], *args: object, **kwargs: object) -> object:
        if current():
            found.sort(key=finished_at, reverse=True)
        return original(found, *args, **kwargs)

    return finished


class _FinishedFirst:
    """The tasks that are done, in their order, and then what `asyncio.as_completed` makes of the others."""

    def __init__(self, done: list[asyncio.Future[object]], others: Any) -> None:
        self._done, self._others = done, others

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Awaitable[object]:
        if self._done:
            return _result(self._done.pop(0))
        return next(self._others)

    def __aiter__(self) -> Self:
        aiter(self._others)  # Before Python 3.13 this raises, as it does without a run.
        return self

    async def __anext__(self) -> asyncio.Future[object]:
        if self._done:
            return self._done.pop(0)
        return await anext(self._others)


async def _result(task: asyncio.Future[object]) -> object:
    return task.result()


def _of_a_loop(real: Callable[..., object], args: tuple[Any, ...], kwargs: dict[str, object]) -> object:
    if not current() or asyncio._get_running_loop() is None or inspect.isawaitable(args[0]):
        return real(*args, **kwargs)
    # The tasks start in the order given, so that each coroutine gets the same lane in every run.
    tasks = [asyncio.ensure_future(awaitable) for awaitable in dict.fromkeys(args[0])]
    done = sorted((task for task in tasks if task.done()), key=finished_at)
    others = real([task for task in tasks if not task.done()], *args[1:], **kwargs)
    if inspect.isgenerator(others) and len(done) < len(tasks):
        # Before Python 3.13 it begins to listen at its first item, by when more of them may be done.
        others = itertools.chain([next(others)], others)
    return _FinishedFirst(done, others)


def install(patches: Patches) -> None:
    patches.wrap(futures, "_yield_finished_futures", _of_a_pool)
    swap(asyncio.as_completed, _of_a_loop, patches)
