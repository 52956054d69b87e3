"""Sleeps, the user's and the libraries'."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Any

from ...engine import Patches, asleep, sleep, swap
from . import rebinding


def _sleep(original: Callable[[float], None]) -> Callable[[float], None]:
    def slept(seconds: float, /) -> None:
        __tracebackhide__ = True
        sleep(seconds, original)

    return slept


def _asleep(
    real: Callable[..., Awaitable[object]], args: tuple[Any, ...], kwargs: dict[str, object]
) -> object:
    return asleep(args[0], lambda seconds: real(seconds, *args[1:], **kwargs))


def install(patches: Patches) -> None:
    rebinding.wrap(patches, time, "sleep", _sleep)
    swap(asyncio.sleep, _asleep, patches)
