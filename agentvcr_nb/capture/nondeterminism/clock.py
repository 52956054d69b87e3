"""The wall clock. The monotonic one is never patched: event loops and timeouts run on it."""

import datetime as dt
import time
from collections.abc import Callable
from functools import partial

from ...engine import Hook, Patches, draw
from . import rebinding

_now = time.time


def _reading(name: str) -> Hook:
    def hook(original: Callable[[], float]) -> Callable[[], float]:
        return lambda: draw(name, original)

    return hook


def _formatted(leading: int, convert: Callable[[float], object]) -> Hook:
    """Hooks a function that reads the clock when it is given no time, such as `time.strftime`.

    `leading` is the number of its arguments before the time. `convert` makes that time from seconds.
    """

    def hook(original: Callable[..., object]) -> Callable[..., object]:
        def function(*args: object) -> object:
            time_is_none = leading == 0 and len(args) == 1 and args[0] is None
            if len(args) == leading or time_is_none:
                return original(*args[:leading], convert(draw("time", _now)))
            return original(*args)

        return function

    return hook


def _class_method(patches: Patches, cls: type, name: str) -> None:
    """Tapes a class method of a built-in class. Rebinding the name `datetime` would break `isinstance`."""
    original = vars(cls)[name]

    def method(owner: type, /, *args: object, **kwargs: object) -> object:
        real = original.__get__(None, owner)
        return draw(f"{name} {args or kwargs or ''}", lambda: real(*args, **kwargs))

    method.__name__, method.__qualname__, method.__doc__ = name, f"{cls.__name__}.{name}", original.__doc__
    for owner in {cls, dt.datetime}:
        rebinding.also(getattr(owner, name), partial(method, owner), f"datetime:{owner.__name__}.{name}")
    patches.set(cls, name, classmethod(method))


def install(patches: Patches) -> None:
    local = time.localtime
    for name in ("time", "time_ns"):
        rebinding.wrap(patches, time, name, _reading(name))
    for name in ("localtime", "gmtime", "ctime"):
        rebinding.wrap(patches, time, name, _formatted(0, float))
    rebinding.wrap(patches, time, "asctime", _formatted(0, local))
    rebinding.wrap(patches, time, "strftime", _formatted(1, local))
    for cls, name in ((dt.datetime, "now"), (dt.datetime, "utcnow"), (dt.date, "today")):
        _class_method(patches, cls, name)
