"""Which run, lane and step the running code works for. Code with no scope is nobody's business."""

import os
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from threading import get_ident, local
from types import FrameType
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from .run import Run


@dataclass(slots=True, eq=False)
class Scope:
    run: "Run"
    lane: str = ""
    """The thread or task, named by who started it and in what order. That is the same in a replay."""
    parent: int | None = None
    recorded: int | None = None
    """The parent's index in the recording, which is mostly the same."""
    agent: str | None = None
    inside: tuple[str, str] | None = None
    """The kind and name of the innermost step, so that two hooks on one tool make one step."""
    permission: Literal["now", "later", "never"] = "now"
    """When code here may touch the world. `later` is from the fork point on."""
    in_call: bool = False
    """Inside a call that really runs, or a stub."""
    opaque: bool = False
    frames: list[FrameType] = field(default_factory=list)
    """The user's frames that started this lane."""
    spawned: int = 0
    thread: int = field(default_factory=get_ident)
    origin: "Scope | None" = None
    """The scope that started this lane."""

    @property
    def guarded(self) -> bool:
        return self.permission == "never" or (self.permission == "later" and not self.run.is_past_prefix())

    @property
    def last_spawned(self) -> str:
        step = "" if self.recorded is None else f"{self.recorded}."
        return f"{self.lane}/{step}{self.spawned}"

    def in_step(self, index: int, recorded: int, agent: str | None, inside: tuple[str, str]) -> "Scope":
        """Written out, since `replace` is slow and every call makes one."""
        return Scope(
            self.run,
            self.lane,
            index,
            recorded,
            agent,
            inside,
            self.permission,
            self.in_call,
            self.opaque,
            self.frames,
            0,
            self.thread,
            self.origin,
        )

    def spawn(self, frames: list[FrameType]) -> "Scope":
        self.spawned += 1
        return replace(self, lane=self.last_spawned, frames=frames + self.frames, spawned=0, origin=self)


_current: ContextVar[Scope | None] = ContextVar("agentvcr_scope", default=None)
_pid = os.getpid()
enter = _current.set
carried = local()


def leads_to(lane: str, other: str) -> bool:
    """Whether `lane` is `other`, or started it."""
    return f"{other}/".startswith(f"{lane}/")


def current() -> Scope | None:
    scope = _current.get()
    if scope is None or scope.opaque:
        return None
    if scope.thread != get_ident():
        scope = _on_this_thread(scope)
    if scope.run.ended and not scope.run.lanes.lingers(scope):
        return None
    # A forked process has a copy of the run, which must not write to the run's log.
    return scope if scope.run.pid == _pid else None


def opaque() -> Scope | None:
    """The scope of the step whose plumbing this code is."""
    return _current.get() if is_inside_a_call() else None


def is_inside_a_call() -> bool:
    """Whether this code is the plumbing of a step, where `current` gives None."""
    scope = _current.get()
    return scope is not None and scope.opaque and not scope.run.ended


def _on_this_thread(scope: Scope) -> Scope:
    """A library has brought a copy of another thread's context. This thread is a lane of its own."""
    own = getattr(carried, "scope", None)
    if own is None or own.origin is not scope:
        own = carried.scope = replace(scope, lane=f"{scope.lane}/~", thread=get_ident(), origin=scope)
    return own


def _after_fork() -> None:
    global _pid
    _pid = os.getpid()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


class within:
    """`with within(None)` is for the recorder's own work, which is neither recorded nor guarded."""

    __slots__ = ("_scope", "_token")

    def __init__(self, scope: Scope | None) -> None:
        self._scope = scope

    def __enter__(self) -> None:
        self._token = _current.set(self._scope)

    def __exit__(self, *exception: Any) -> None:
        try:
            _current.reset(self._token)
        except ValueError:  # a coroutine that is closed by the collector, in another context
            return
