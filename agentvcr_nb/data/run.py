"""What is known about a run as a whole."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

Status = Literal["running", "paused", "ok", "error", "interrupted", "blocked", "diverged"]


@dataclass(frozen=True)
class Edit:
    """Who changed what, when, and from what to what."""

    at: int
    kind: str
    """The argument that made it: `state`, `input`, `output`, `model`, `system`, `system_append`,
    `params`, `seed`, `stubs`, `files` or `code`."""
    path: str
    """For an edit of the model calls, the role that it is limited to, if any."""
    before: Any
    after: Any
    who: str
    when: datetime


@dataclass(frozen=True)
class Held:
    """The call at which a run is blocked or paused. It has not run."""

    step: int
    kind: str
    """A step's kind, or `effect` for something that no step recorded."""
    name: str
    input: Any
    reason: str
    message: str = field(repr=False)
    """The call, the reason, and the ways to go on."""
    why: str = field(default="", repr=False)
    """The reason alone, as a sentence. It is empty for a run that an earlier release recorded."""

    def __str__(self) -> str:
        return self.message


@dataclass(frozen=True)
class Divergence:
    """Where a replay left its recording."""

    step: int
    path: str
    recorded: str
    got: str
    hint: str

    def __str__(self) -> str:
        return (
            f"Diverged at step {self.step}: {self.path} differs.\n"
            f"  recorded: {self.recorded}\n  now:      {self.got}\n{self.hint}"
        )
