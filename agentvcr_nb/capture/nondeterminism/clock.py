"""The wall clock. The monotonic one is never patched: event loops and timeouts run on it."""

import ctypes
import datetime as dt
import gc
import time
from collections.abc import Callable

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
    """Tapes a class method of a built-in class, by writing into the dict behind the class.

    Such a class refuses assignment, and rebinding the name `datetime` would break `isinstance`.
    """
    table = gc.get_referents(vars(cls))[0]
    original = table[name]

    def method(owner: type, /, *args: object, **kwargs: object) -> object:
        real = original.__get__(None, owner)
        return draw(f"{name} {args or kwargs or ''}", lambda: real(*args, **kwargs))

    def put(value: object) -> None:
        table[name] = value
        ctypes.pythonapi.PyType_Modified(ctypes.py_object(cls))

    method.__name__, method.__qualname__, method.__doc__ = name, f"{cls.__name__}.{name}", original.__doc__
    put(classmethod(method))
    patches.later(lambda: put(original))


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
