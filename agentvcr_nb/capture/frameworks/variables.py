"""Shows what a framework holds, such as a graph's state, as variables that can be seen and edited.

State is read from frames, and edits land in them. While a framework owns the loop, no frame of the user's
has these values. So they get a frame of their own: that of a generator which never runs.
"""

import dataclasses
from collections.abc import Iterator
from types import FunctionType
from typing import Any

from ...engine.scope import Scope, current, within
from ...engine.snapshots import user_frames

_GLOBALS = {"__name__": __name__}


def _never_run() -> Iterator[None]:
    yield


class Variables:
    def __init__(self, framework: str, holder: str, **values: Any) -> None:
        code = _never_run.__code__.replace(co_name=holder, co_qualname=holder, co_filename=f"<{framework}>")
        self._generator = FunctionType(code, _GLOBALS)()
        self._frame = self._generator.gi_frame
        for name, value in values.items():
            self._frame.f_locals[name] = value

    def __getitem__(self, name: str) -> Any:
        return self._frame.f_locals[name]

    def added_to(self, scope: Scope) -> Scope:
        return dataclasses.replace(scope, frames=[self._frame, *scope.frames])


def land_edits() -> None:
    """Lands the state edits that are due, before a framework builds the next request from the state."""
    scope = current()
    if scope and scope.run.editor.landing.armed:
        with within(None), scope.run.monitor.lock:
            scope.run.editor.landing.try_now(user_frames() + scope.frames, scope.lane)
