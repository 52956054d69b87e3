"""The wall clock. The monotonic one is never patched: event loops and timeouts run on it."""

import ctypes
import datetime as dt
import gc
import time
from typing import Any

from ...engine import (
    Patches,
    draw,
)
from . import rebinding

_now = time.time


def _reading(name: str) -> Any:
    return lambda original: lambda: draw(name, original)


def _formatted(given: int, convert: Any) -> Any:
    """For functions that read the clock when they get no time after their `given` other arguments."""

    def make(original: Any) -> Any:
        def function(*args: Any) -> Any:
            if len(args) == given or (len(args) == 1 and not given and args[0] is None):
                return original(*args[:given], convert(draw("time", _now)))
            return original(*args)

        return function

    return make


def _class_method(patches: Patches, cls: type, name: str) -> None:
    """A built-in class refuses assignment, and rebinding the name `datetime` would break `isinstance`."""
    table = gc.get_referents(vars(cls))[0]
    original = table[name]

    def method(owner: Any, *args: Any, **kwargs: Any) -> Any:
        real = original.__get__(None, owner)
        return draw(f"{name} {args or kwargs or ''}", lambda: real(*args, **kwargs))

    def put(value: Any) -> None:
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
