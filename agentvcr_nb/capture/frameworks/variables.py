"""Shows what a framework holds, such as a graph's state, as variables that can be seen and edited.

State is read from frames, and edits land in them. While a framework owns the loop, no frame of the user's
has these values. So they get a frame of their own: that of a generator which never runs.
"""

import dataclasses
from collections.abc import Iterator
from types import FunctionType
from typing import Any

from ...engine.edits.state_edits import land
from ...engine.frames import user_frames
from ...engine.scope import Scope, current, leads_to, within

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
        others = (frame for frame in scope.frames if frame is not self._frame)
        return dataclasses.replace(scope, frames=[self._frame, *others])


def land_edits() -> None:
    """Lands the state edits of the next step, before a framework builds its request from the state."""
    scope = current()
    if scope is None or not scope.run.editor.state_edits.armed:
        return
    run = scope.run
    with within(None), run.monitor.lock, run.shield("land an edit"):
        for edit in run.editor.state_edits.armed:
            if leads_to(scope.lane, edit.where.get("lane", scope.lane)) and _is_next(scope, edit.at):
                land(edit, user_frames() + scope.frames)


def _is_next(scope: Scope, at: int) -> bool:
    """Frameworks give each call a task of its own, so an edit is armed before the calls that precede it."""
    player = scope.run.player
    recorded = player.prefix.log.entries[:at] if player else []
    made = sum(entry.parent == scope.parent for entry in scope.run.log.entries)
    return made >= sum(entry.parent == scope.recorded for entry in recorded)
