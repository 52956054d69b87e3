"""What a run runs: a cell, a tracked call or a script."""

from asyncio import AbstractEventLoop
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from types import CodeType
from typing import Any, TypedDict

from ..state.values.contents import Globals
from ..tape.bodies import AnySpec


class TrackedCall(TypedDict):
    """A call of a tracked function. It is a dict because it is stored as a part of the state."""

    function: Callable[..., Any]
    args: tuple[object, ...]
    kwargs: dict[str, object]


@dataclass
class Program:
    """The user's code, ready to run."""

    spec: AnySpec
    variables: Globals
    codes: list[CodeType] = field(default_factory=list)
    """Its top-level code, whose names are the roots of the state."""
    is_async: bool = False
    run: Callable[["Program", Callable[[], None]], Any] = lambda program, between: None
    """Gives its result, or an awaitable of it. Calls `between` after each top-level statement."""
    call: TrackedCall | None = None
    roots: list[str] = field(default_factory=list)
    """More of its variables that are state."""
    notebook_roots: list[str] = field(default_factory=list)
    """Those of the notebook, where the program's own variables are a module's."""
    surroundings: Callable[[], AbstractContextManager[None]] = nullcontext
    """Is entered from before the state is restored until after it is rolled back."""
    assigns_last: bool = False
    """Its last statement is an assignment, whose value is as good as a result."""
    idle_loop: Callable[[], AbstractEventLoop] | None = None
    """Gives the event loop to use when none is running."""

    @property
    def module(self) -> str:
        return self.variables.get("__name__", "__main__")
