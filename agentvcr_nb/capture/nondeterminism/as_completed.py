"""`as_completed` hands out futures that are already done in the order of a set, which no replay repeats.

In a run it hands them out in the order in which they finished, which is one of the orders that it may have.
"""

import asyncio
import inspect
from collections.abc import Generator
from concurrent.futures import _base as futures
from typing import Any

from ...engine.calls import drivers
from ...engine.concurrency.lanes import finished_at
from ...engine.hooks.patches import Patches
from ...engine.hooks.swap import swap


def _of_a_pool(original: Any) -> Any:
    def finished(found: list[Any], *args: Any, **kwargs: Any) -> Any:
        if drivers.current():
            found.sort(key=finished_at, reverse=True)
        return original(found, *args, **kwargs)

    return finished


def _of_a_loop(real: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    loop: Any = asyncio._get_running_loop()
    given = args[0]
    if not drivers.current() or not hasattr(loop, "_ready") or inspect.isawaitable(given):
        return real(*args, **kwargs)
    tasks = [asyncio.ensure_future(awaitable) for awaitable in dict.fromkeys(given)]
    before = len(loop._ready)
    found = real(tasks, *args[1:], **kwargs)
    # Before Python 3.13 it is a generator, which sets to work at its first item.
    first = [next(found)] if inspect.isgenerator(found) and tasks else []
    done = [loop._ready.pop() for _ in range(len(loop._ready) - before)][::-1]
    loop._ready.extend(sorted(done, key=lambda handle: finished_at((*handle._args, None)[0])))
    return _chained(first, found) if first else found


def _chained(first: list[Any], rest: Generator[Any, None, None]) -> Generator[Any, None, None]:
    yield first.pop()
    yield from rest


def install(patches: Patches) -> None:
    patches.wrap(futures, "_yield_finished_futures", _of_a_pool)
    swap(asyncio.as_completed, _of_a_loop, patches)  # type: ignore[arg-type]
