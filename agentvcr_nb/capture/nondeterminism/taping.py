"""Tapes one value that the user's own code draws.

Libraries draw a different number of ids and times on each run, so theirs are left alone.
"""

import random
import sys
from collections.abc import Callable
from typing import Any, TypeVar

from ...engine.calls import drivers
from ...engine.replay import draws
from ...engine.scope import Scope, within
from ...state.values.contents import MISSING
from ...state.values.usercode import PACKAGE, is_hook, is_user_frame

T = TypeVar("T")
_PASSED_THROUGH = {PACKAGE, "random", "uuid", "pydantic"}
"""These draw on behalf of their caller. Pydantic calls the user's default factories."""
_also: set[str] = set()


def tape_also(*modules: str) -> None:
    """For a framework that puts what it draws into its prompts."""
    _also.update(modules)


def drawer() -> tuple[Scope, str] | None:
    """The scope and the function that draws, if that is taped."""
    scope = drivers.current()
    frame: Any = sys._getframe(1) if scope else None
    while frame is not None:
        module = str(frame.f_globals.get("__name__"))
        if module.partition(".")[0] not in _PASSED_THROUGH and not is_hook(frame.f_code):
            taped = scope and not scope.run.ended and (is_user_frame(frame) or module in _also)
            return (scope, frame.f_code.co_qualname) if scope and taped else None
        frame = frame.f_back
    return None


def from_tape(scope: Scope, key: str) -> Any:
    """`MISSING` where there is none. A call that really runs gets the real time, and ids of its own."""
    with within(None), scope.run.monitor.lock:
        return MISSING if scope.in_call else scope.run.draws.take(scope.recorded, f"{scope.lane} {key}")


def keep(scope: Scope, key: str, value: Any) -> None:
    run = scope.run
    with within(None), run.monitor.lock, run.shield("record a value that was drawn"):
        run.recorder.draws.append(draws.stored(scope.parent, f"{scope.lane} {key}", value))


def draw(what: str, real: Callable[[], T], seeded: Callable[[random.Random], T] | None = None) -> T:
    found = drawer()
    if found is None:
        return real()
    scope, key = found[0], f"{found[1]} {what}"
    # Drawn in any case, so that the generator is where it would be when the tape runs out.
    with within(None):
        value = real()
        generator = seeded and scope.run.draws.generator(scope)
        value = seeded(generator) if seeded and generator else value
    taped = from_tape(scope, key)
    if taped is not MISSING and not (generator and scope.run.draws.is_reseeded(scope)):
        value = taped
    keep(scope, key, value)
    return value
