"""What an adapter tells the engine about one call."""

import dataclasses
import inspect
from dataclasses import dataclass, field
from typing import Any, Self

from ..data.chat import Usage
from ..data.step_kinds import AGENT
from ..state import paths
from ..state.previews import brief, brief_arguments


@dataclass
class Outcome:
    value: Any = None
    error: BaseException | None = None
    data: dict[str, Any] = field(default_factory=dict)
    """JSON for `step.data`. A key that starts with `_` is only for serving the call again."""
    left: bool = False
    """The agent stopped reading a stream before its end."""


@dataclass
class OutcomeSummary:
    preview: str
    error: str | None = None
    """A failure that was no exception, such as an HTTP status."""
    model: str | None = None
    usage: Usage | None = None
    first_token_s: float | None = None


@dataclass
class Call:
    kind: str
    name: str
    input: dict[str, Any]
    safe: bool = False
    """It may run freely in a fork."""
    entered: bool = False
    """It only holds other calls, so it is never served or blocked. True of every `agent` step."""
    function: Any = None
    """The user's code behind it. What that changes in the agent's state is changed again when served."""
    receiver: Any = None
    """The `self` of a method."""
    signature: inspect.Signature | None = None
    """What an edited input must fit."""
    target: str = ""
    """What else tells it from a call with the same name and input, such as a URL's path."""
    compared: dict[str, Any] | None = None
    """What is matched in place of the input, where some of that varies and does not matter."""
    json: bool = False
    """The input is parsed JSON that mostly repeats earlier calls, and is stored as a difference.
    Nobody may change it in place: a part that is the same object as before is taken to be the same."""
    opaque: bool = False
    """Calls inside it are its own plumbing, and no steps."""
    agent: str | None = None
    """The agent that it belongs to, where that is not the nearest `agent` step."""
    model: str | None = None
    data: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.entered = self.entered or self.kind == AGENT

    def edited(self, path: str, value: Any) -> Self:
        """The agent's own objects are left as they are."""
        keys = paths.in_mapping(paths.parse(path))
        return dataclasses.replace(self, input=paths.assign(self.input, keys, value, in_place=False))

    def overridden(self, kind: str, value: Any) -> Self:
        """The model call with its `model`, `system`, `params` or `seed` set."""
        return self

    def answered(self, output: Any) -> Outcome:
        """The outcome that `output=` or a stub stands for."""
        return output if isinstance(output, Outcome) else Outcome(output)

    def preview(self) -> str:
        return brief_arguments(self.input)

    def summary(self, outcome: Outcome) -> OutcomeSummary:
        return OutcomeSummary("" if outcome.error else brief(outcome.value))
