"""Tells of each Python call that starts on a thread, and of how some of them end.

It uses the profile function, which leaves the trace function to debuggers and coverage. Both slow Python
down, so they are on only while somebody listens.
"""

import dis
import inspect
import sys
import threading
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any

from ..call import Outcome

_RETURNS = {dis.opmap[name] for name in ("RETURN_VALUE", "RETURN_CONST") if name in dis.opmap}
_RESUME, _YIELD = dis.opmap["RESUME"], dis.opmap["YIELD_VALUE"]

listeners: set[Callable[[FrameType], None]] = set()
"""Each gets every frame that starts or goes on, on the threads where it listens."""
_followed: dict[FrameType, "Followed"] = {}


class _Thread(threading.local):
    """In a server some run is always listening, and that must not slow the threads of all the others."""

    def __init__(self) -> None:
        self.listeners: set[Callable[[FrameType], None]] = set()


_here = _Thread()


def _profile(frame: FrameType, event: str, argument: object) -> None:
    if event == "call":
        for listener in (wanted := listeners & _here.listeners):
            listener(frame)
        if not wanted:
            stop_here()
    elif event == "return" and frame in _followed:
        _followed[frame].left(argument)


def listen_here(listener: Callable[[FrameType], None] | None = None) -> None:
    """For one listener, or else for all. A profiler that is at work keeps the thread's profile function."""
    _here.listeners.update([listener] if listener else listeners.copy())
    if _here.listeners and sys.getprofile() is None:
        sys.setprofile(_profile)


def pause_here() -> None:
    """Until the next `listen_here`."""
    if not _followed and sys.getprofile() is _profile:
        sys.setprofile(None)


def stop_here() -> None:
    """Unless someone still listens on this thread."""
    _here.listeners &= listeners
    if not _here.listeners:
        pause_here()


def at_the_start_of(code: CodeType, then: Callable[[FrameType], None]) -> bool:
    """For code that this thread is about to run. It gives False if a profiler is in the way."""

    def listener(frame: FrameType) -> None:
        if threading.get_ident() == thread:
            listeners.discard(listener)
            if frame.f_code is code:  # else it has been refused
                then(frame)

    thread = threading.get_ident()
    if sys.getprofile() not in (None, _profile):
        return False
    listeners.add(listener)
    listen_here(listener)
    return True


def is_starting(frame: FrameType) -> bool:
    """False for a coroutine that goes on after a wait."""
    code, at = frame.f_code.co_code, frame.f_lasti
    return code[at] == _RESUME and not code[at + 1] & 3


def _trace_nothing(frame: FrameType, event: str, argument: object) -> None:
    if not _followed:
        sys.settrace(None)


class Followed:
    """A frame whose end is waited for."""

    def __init__(self, frame: FrameType, on_end: Callable[[Outcome | None], None]) -> None:
        """`on_end` gets None for an exception that could not be seen, as under a native tracer."""
        self._frame, self._on_end = frame, on_end
        self._error: BaseException | None = None
        self._raised_at = -1
        self._other_tracer: Any = frame.f_trace
        _followed[frame] = self
        # Only a trace function is told which exception passes through a frame.
        frame.f_trace, frame.f_trace_lines = self._trace, frame.f_trace is not None
        if sys.gettrace() is None:
            sys.settrace(_trace_nothing)

    def _trace(self, frame: FrameType, event: str, argument: Any) -> object:
        if event == "exception" and not isinstance(argument[1], StopIteration | StopAsyncIteration):
            self._error, self._raised_at = argument[1].with_traceback(argument[2]), frame.f_lasti
        if self._other_tracer:
            self._other_tracer = self._other_tracer(frame, event, argument)
        return self._trace

    def left(self, value: object) -> None:
        frame = self._frame
        instruction = frame.f_code.co_code[frame.f_lasti]
        is_thrown_out = value is None and frame.f_lasti == self._raised_at
        if (
            frame.f_code.co_flags & inspect.CO_COROUTINE
            and instruction in (_YIELD, _RESUME)
            and not is_thrown_out
        ):
            return
        error, self._error = self._error, None
        self.give_up()
        if instruction in _RETURNS:
            self._on_end(Outcome(value))
        else:
            self._on_end(Outcome(error=error) if error else None)

    def give_up(self) -> None:
        if _followed.pop(self._frame, None):
            self._frame.f_trace, self._frame.f_trace_lines = self._other_tracer, True
        if not _followed and sys.gettrace() is _trace_nothing:
            sys.settrace(None)
