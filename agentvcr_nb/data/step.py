"""One call that an agent made."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, ClassVar, Literal

from .chat import Message, Reply, ToolCall, Usage
from .footprint import Footprint
from .step_kinds import MODEL

Origin = Literal["live", "replayed", "reused", "edited", "imported"]


Part = Literal["input", "output", "data", "preview", "messages", "text", "tool_calls"]
"""The properties of a `Step` that are loaded on demand."""


class Payloads:
    """Loads the large parts of a run's steps when they are asked for."""

    def payload(self, index: int, part: Part) -> Any:
        """A fresh copy of the `Step` property that is named `part`."""
        raise NotImplementedError

    def shared(self, index: int, part: Literal["input", "messages"]) -> Any:
        """The same, but it may share its parts with other steps, so nobody may change it."""
        return self.payload(index, part)

    def touched(self, index: int) -> Footprint:
        """Only our own recordings have footprints."""
        return Footprint()

    def role(self, index: int) -> str | None:
        """For a model step."""
        return None

    def is_exact(self, index: int) -> bool:
        """Whether the input and output are the call's own values, and not a tracer's text for them."""
        return False


@dataclass(frozen=True, slots=True, repr=False)
class Step:
    """One call that an agent made. Payloads are fresh copies: changing one changes no trace."""

    index: int
    """From 0, in order of start."""
    kind: str
    """`llm_call`, `tool_call`, `memory_call`, `http_call`, `agent` or `message`."""
    name: str
    timestamp: datetime | None
    """When the call started, in UTC."""
    duration_s: float | None
    """None while the call is in flight, and if it never ended."""
    origin: Origin
    _payloads: Payloads = field(compare=False)
    parent: int | None = None
    """The index of the step that this one ran inside."""
    agent: str | None = None
    turn: int | None = None
    """The model call of its agent that this step is, or follows, from 0."""
    lane: str = "main"
    """The thread or task that made the call."""
    error: str | None = None
    """`Type: message`, if the call failed."""
    model: str | None = None
    usage: Usage = field(default=Usage())
    first_token_s: float | None = None
    """For a stream, the time from the start to its first chunk."""
    effect: bool = False
    """Whether this is an unsafe call that really ran in this run."""

    _only_read: bool = field(default=False, compare=False)
    """Its footprint has reads and nothing else, so a view does not call it a side effect."""
    _bill: str = field(default="", compare=False)
    """What its price depends on: see `bill.py`."""

    _retry: ClassVar[Callable[["Step", object, dict[str, Any]], "Retry"]]
    """What sends a step again. `trace.py` sets it, because this room may not import the providers."""

    @property
    def input(self) -> Any:
        """A tool's arguments by name, or the body of a model's request."""
        return self._payloads.payload(self.index, "input")

    @property
    def output(self) -> Any:
        """A tool's return value, or the body of a model's reply, with a stream assembled."""
        return self._payloads.payload(self.index, "output")

    @property
    def data(self) -> dict[str, Any]:
        """Whatever else is known, such as `url`, `status` and `traceback`."""
        return self._payloads.payload(self.index, "data")

    @property
    def role(self) -> str | None:
        """Which prompt a model call belongs to, such as `agent`, `user` or `judge`. None for other steps."""
        return self._payloads.role(self.index) if self.kind == MODEL else None

    @property
    def touched(self) -> Footprint:
        """The files, commands, hosts and statements that the call was seen to use when it really ran."""
        return self._payloads.touched(self.index)

    @property
    def preview(self) -> tuple[str, str]:
        """One short line each for the input and the output. Loads neither."""
        return self._payloads.payload(self.index, "preview")

    @property
    def messages(self) -> list[Message]:
        """What the model saw. Empty for other steps."""
        return self._payloads.payload(self.index, "messages")

    def _shared(self, part: Literal["input", "messages"]) -> Any:
        """For reading all of a run without a copy for each step. Nobody may change the value."""
        return self._payloads.shared(self.index, part)

    @property
    def text(self) -> str | None:
        """What the model said. None for other steps."""
        return self._payloads.payload(self.index, "text")

    @property
    def tool_calls(self) -> list[ToolCall]:
        """The calls that the model asked for. Empty for other steps."""
        return self._payloads.payload(self.index, "tool_calls")

    def retry(
        self,
        *,
        model: str | None = None,
        system: str | None = None,
        params: Mapping[str, Any] | None = None,
        input: Mapping[str, Any] | None = None,
        client: object = None,
        force: bool = False,
    ) -> "Retry":
        """Sends this model step again, edited, and shows the two replies side by side. No tool runs.

        >>> again = trace[2].retry(system="Never refund more than 50.")
        >>> again.same, again.before.text, again.after.tool_calls

        model, system, params, input, force: as in `Trace.fork`
        client: an OpenAI or Anthropic client. With none, the environment's default for the model.
        """
        edits = {"model": model, "system": system, "params": params, "input": input, "force": force}
        return Step._retry(self, client, edits)

    def __repr__(self) -> str:
        asked, answered = self.preview
        outcome = f"raised {self.error}" if self.error else f"-> {answered}"
        return f"<Step {self.index} {self.kind} {self.name}({asked}) {outcome} [{self.origin}]>"


@dataclass(frozen=True, repr=False)
class Retry:
    """A model step's reply beside a new one. Each has `text`, `tool_calls`, `usage` and `model`."""

    step: Step
    before: Reply
    after: Reply
    request: dict[str, Any]
    """The body that was sent, with its secrets masked."""
    output: dict[str, Any]
    """The body of the new reply."""
    warnings: list[str]
    same: bool
    """Whether the text and the tool calls are the same. The calls' ids do not count."""
