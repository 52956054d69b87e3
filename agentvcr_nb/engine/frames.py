"""Finds the user's frames on the stack."""

import asyncio
import os
import sys
from types import FrameType
from typing import Any

from ..state.values.usercode import is_user_frame

_OURS = os.path.dirname(os.path.dirname(__file__)) + os.sep
_bottoms = {id(asyncio.Handle._run.__code__)}


def bottom(function: Any) -> Any:
    """Marks a function that calls a program: the frames under it are not the run's."""
    _bottoms.add(id(function.__code__))
    return function


def is_bottom(frame: FrameType) -> bool:
    return id(frame.f_code) in _bottoms


def user_frames(frame: FrameType | None = None) -> list[FrameType]:
    """Innermost first, as far as the start of this lane."""
    found = []
    frame = frame or sys._getframe(1)
    while frame is not None and id(code := frame.f_code) not in _bottoms:
        # Most of the stack is ours, and that is the quickest to tell.
        if not code.co_filename.startswith(_OURS) and is_user_frame(frame):
            found.append(frame)
        frame = frame.f_back
    return found


def site_of(frames: list[FrameType]) -> str:
    """Where the user's code makes a call. The caller's line counts too, since calls often share a helper."""
    inner = [*frames[:1], *(frame for frame in frames[1:2] if not is_module_level(frame))]
    return " ".join(
        f"{each.f_code.co_qualname}+{each.f_lineno - each.f_code.co_firstlineno}" for each in inner
    )


def is_module_level(frame: FrameType) -> bool:
    """IPython 7.34 changes the `co_name` of a cell's code, and leaves its qualified name."""
    return frame.f_code.co_qualname == "<module>" and frame.f_locals is frame.f_globals
