"""Hooks the functions behind tools. Recordings that overlap share one hook on each."""

import functools
import inspect
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from types import FunctionType, MethodType
from typing import Any

from ..context import Context, current
from ..hooks.patches import Patches
from ..hooks.swap import swap
from ..run import Run, run_of

Drive = Callable[[Context, FunctionType, tuple[object, ...], dict[str, object]], object]
"""Makes one call of a hooked function. It gets the real function and the arguments."""

_swapped: dict[FunctionType, Patches] = {}
_users: Counter[FunctionType] = Counter()
_lock = threading.Lock()


class _Hooked(dict[FunctionType, Drive]):
    """The functions that one run has hooked."""


def layers(value: Any) -> Iterator[object]:
    """A callable, and what it wraps, outermost first."""
    for _ in range(16):
        yield value
        if type(value) in (MethodType, staticmethod, classmethod):
            value = value.__func__
        elif type(value) is functools.partial:
            value = value.func
        elif (value := inspect.getattr_static(value, "__wrapped__", None)) is None:
            return


def is_hooked(run: Run, function: FunctionType) -> bool:
    return function in run.local(_Hooked)


def hook(run: Run, function: FunctionType, drive: Drive, patches: Patches) -> None:
    """Has the run's calls of a function go to `drive`, in place of any earlier one."""

    def handle(real: FunctionType, args: tuple[object, ...], kwargs: dict[str, object]) -> object:
        context = current()
        drive = context and run_of(context).local(_Hooked).get(function)
        return drive(context, real, args, kwargs) if context and drive else real(*args, **kwargs)

    def release() -> None:
        with _lock:
            _users[function] -= 1
            if not _users[function]:
                del _users[function]
                _swapped.pop(function).roll_back()

    if not is_hooked(run, function):
        with _lock:
            if function not in _swapped:
                own = Patches()
                swap(function, handle, own)
                _swapped[function] = own
            _users[function] += 1
        patches.later(release)
    run.local(_Hooked)[function] = drive
