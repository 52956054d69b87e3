"""Sleeps, the user's and the libraries'. Before the fork point they wait for their turn, not for the time."""

import asyncio
import time
from typing import Any

from ...engine.calls import drivers
from ...engine.hooks.patches import Patches
from ...engine.hooks.swap import swap
from ...engine.scope import Scope
from . import rebinding


def _scope(seconds: Any) -> Scope | None:
    scope = drivers.current()
    counts = isinstance(seconds, int | float) and seconds > 0
    return scope if scope and counts and not scope.in_call else None


def _sleep(original: Any) -> Any:
    def sleep(seconds: Any, /) -> None:
        __tracebackhide__ = True
        scope = _scope(seconds)
        if scope is None:
            return original(seconds)
        run = scope.run
        if not (run.player and run.monitor.drive(run.order.sleep(scope))):
            original(seconds)
            run.order.woke(scope)

    return sleep


async def _asleep(real: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    scope = _scope(args[0])
    if scope is None:
        return await real(*args, **kwargs)
    run = scope.run
    if run.player is not None and await run.monitor.adrive(run.order.sleep(scope)):
        return await real(0, *args[1:], **kwargs)
    result = await real(*args, **kwargs)
    run.order.woke(scope)
    return result


def install(patches: Patches) -> None:
    rebinding.wrap(patches, time, "sleep", _sleep)
    swap(asyncio.sleep, _asleep, patches)  # type: ignore[arg-type]
