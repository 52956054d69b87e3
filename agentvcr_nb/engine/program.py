"""What a run runs: a cell, a tracked call or a script."""

from collections.abc import Callable
from dataclasses import dataclass, field
from types import CodeType
from typing import Any


@dataclass
class Program:
    spec: dict[str, Any]
    """JSON from which it can be made again."""
    variables: dict[str, Any]
    codes: list[CodeType] = field(default_factory=list)
    """Its top-level code, whose names are the roots of the state."""
    is_async: bool = False
    run: Callable[["Program", Callable[[], None]], Any] = lambda program, between: None
    """Gives its result, or an awaitable of it. Calls `between` after each top-level statement."""
    call: dict[str, Any] | None = None
    """The `function`, `args` and `kwargs` of a tracked call."""
    roots: list[str] = field(default_factory=list)
    """More of its variables that are state."""
    assigns_last: bool = False
    """Its last statement is an assignment, whose value is as good as a result."""
    idle_loop: Callable[[], Any] | None = None
