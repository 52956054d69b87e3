"""Lands state edits in the running agent.

A local can only be rebound from a trace function, and an edit must be in before the next call's
arguments are built, where no hook of ours runs. So lines are traced, from the end of the step before
until the edited step starts, and at no other time.
"""

import ctypes
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

from ...state import paths
from ...state.codec.content_keys import is_data
from ...state.codec.decode import copy_of
from ...state.values.contents import MISSING, Globals
from ...state.values.usercode import is_user_frame
from ...tape.edits import ScheduledEdit
from .. import context as contexts
from ..context import leads_to
from ..frames import user_frames


def _variables(edit: ScheduledEdit, frames: list[FrameType], name: str) -> tuple[Globals, FrameType | None]:
    """The table that has the edit's variable, and the frame if that is a function's."""
    where = edit.where
    if where.function is None:
        spaces = [frame.f_globals for frame in frames] + [vars(sys.modules.get(where.module or "", sys))]
        return next((space for space in spaces if space.get("__name__") == where.module), {}), None
    for frame in frames:
        if frame.f_code.co_qualname == where.function and name in frame.f_locals:
            return frame.f_locals, frame
    return {}, None


def holders_on_its_path(edit: ScheduledEdit, frames: list[FrameType]) -> list[object]:
    """The edit's variable, and each object between that and the value which it replaces."""
    name, *rest = paths.parse(edit.path)
    assert isinstance(name, paths.Attr)
    top = _variables(edit, frames, name.name)[0].get(name.name, MISSING)
    return [paths.follow(top, tuple(rest[:depth])) for depth in range(len(rest))]


def land(edit: ScheduledEdit, frames: list[FrameType]) -> bool:
    """Makes the edit if its path has the value that it replaces."""
    name, *rest = path = paths.parse(edit.path)
    assert isinstance(name, paths.Attr)
    variables, frame = _variables(edit, frames, name.name)
    top = variables.get(name.name, MISSING)
    now = paths.follow(top, tuple(rest))
    if edit.before is MISSING:
        due = now is MISSING and (not rest or paths.follow(top, path[1:-1]) is not MISSING)
    else:
        due = now is not MISSING and is_data(now, paths.label_at(path), edit.where.was)
    if not due:
        return False
    changed = paths.assign(top, tuple(rest), copy_of(edit.after), in_place=True)
    if changed is not top:
        variables[name.name] = changed
        if frame and sys.version_info < (3, 13):
            ctypes.pythonapi.PyFrame_LocalsToFast(ctypes.py_object(frame), ctypes.c_int(0))
    edit.landed, edit.holders = True, holders_on_its_path(edit, frames)
    return True


class StateEdits:
    """The state edits that are armed.

    Each is tried at every line of the user's code until its step starts.
    """

    def __init__(self, fault: Callable[[str, Exception], None]) -> None:
        self.armed: list[ScheduledEdit] = []
        self.only_in_own_lane: set[int] = set()
        """The ids of the armed edits that only their own lane may land for now.

        Otherwise the lane that started it may land one too. But other lanes still have recorded calls to
        make, and they may share the value with that starting lane.
        """
        self.pending = False
        """Lines are traced before any edit is armed, since only a thread itself can start its tracing."""
        self._fault = fault

    @property
    def wanted(self) -> bool:
        return self.pending or bool(self.armed)

    def trace_here(self) -> None:
        """Starts to trace the lines of this thread, if edits are armed."""
        if self.wanted and getattr(sys.gettrace(), "state_edits", None) is not self:
            tracer = _Tracer(self)
            for frame in user_frames():
                frame.f_trace = tracer.line
            sys.settrace(tracer)

    def try_now(self, frames: list[FrameType], lane: str) -> None:
        # The agent may compute the old value once more before the step, so an edit stays armed.
        for edit in list(self.armed):
            try:
                own = lane if edit.where.lane is None else edit.where.lane
                if lane == own or (leads_to(lane, own) and id(edit) not in self.only_in_own_lane):
                    land(edit, frames)
            except Exception as error:
                self.armed = [other for other in self.armed if other is not edit]
                self._fault(f"The edit of {edit.path} failed", error)

    def disarm(self) -> None:
        self.armed, self.pending = [], False
        self.untrace_here()

    def untrace_here(self) -> None:
        tracer = sys.gettrace()
        if isinstance(tracer, _Tracer):
            tracer.remove()


class _Tracer:
    """A function for `sys.settrace`."""

    def __init__(self, state_edits: StateEdits) -> None:
        self.state_edits = state_edits
        self._previous: Any = sys.gettrace()

    def remove(self) -> None:
        current: object = sys.gettrace()
        if current is self:
            sys.settrace(self._previous)

    def __call__(self, frame: FrameType, event: str, argument: object) -> Any:
        if not self.state_edits.wanted:
            return self.remove()
        return self.line if is_user_frame(frame) else None

    def line(self, frame: FrameType, event: str, argument: object) -> Any:
        if not self.state_edits.wanted:
            frame.f_trace = None
            return self.remove()
        if self.state_edits.armed and (context := contexts.current()):
            with contexts.within(None):
                self.state_edits.try_now(user_frames(frame) + context.frames, context.lane)
        return self.line
