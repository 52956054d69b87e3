"""What a reader finds in a file, before the steps are put in order."""

from dataclasses import dataclass, field, replace

from ...data.chat import Message, Reply, ToolCall, Usage
from ...data.run import Status
from ..values import chat
from ..values.tokens import first_known


@dataclass(slots=True, eq=False)
class Draft:
    """A step under construction. None means that the file does not say."""

    kind: str
    name: str
    start: int | None = None
    """Microseconds since 1970."""
    duration_s: float | None = None
    id: str = ""
    parent_id: str = ""
    parent: int | None = None
    position: int | None = None
    """Its place among the steps, where the file states it."""
    agent: str | None = None
    turn: int | None = None
    lane: str = "main"
    error: str | None = None
    input: object = None
    output: object = None
    data: dict[str, object] = field(default_factory=dict)
    model: str | None = None
    usage: Usage = field(default_factory=Usage)
    cost_usd: float | None = None
    first_token_s: float | None = None
    messages: list[Message] = field(default_factory=list)
    seen: int | None = None
    """How many of `messages` the model saw, where the steps of a conversation share one list."""
    text: str | None = None
    tool_calls: list[ToolCall] = field(default_factory=list)
    call_id: str = ""
    """For a tool, the id under which the model asked for it."""
    phase: str = ""
    """Such as `start` or `success`, where each phase of a call has a span of its own."""
    textless: bool = False
    """Whether it is a model call whose reply is no text, such as vectors, a count or a packed history."""
    exact: bool = False
    """Whether we recorded it, so that its payloads are the call's own values and not a tracer's text."""
    state_before: dict[str, object] | None = None
    state_after: dict[str, object] | None = None

    def read_bodies(self) -> None:
        """Fills in what is still unknown of a model call from its input and output."""
        self.messages = self.messages or chat.messages_of(self.input)
        if self.output is not None:
            self.take(chat.reply_of(self.output))

    def take(self, reply: Reply) -> None:
        if self.text is None:
            self.text, self.tool_calls = reply.text, reply.tool_calls
        self.usage = first_known(self.usage, reply.usage)
        self.model = self.model or reply.model


@dataclass
class Facts:
    """What a file says of the run as a whole."""

    id: str = ""
    name: str | None = None
    status: Status | None = None
    result: object = None
    error: str | None = None
    parent: str | None = None
    forked_at: int | None = None
    about: dict[str, object] = field(default_factory=dict)
    """Whatever else it says, such as a task's id or a user's. The scalars in it become the run's fields."""

    def overruled_by(self, other: "Facts") -> "Facts":
        known = {name: value for name, value in vars(other).items() if value is not None and value != ""}
        return replace(self, **known)


@dataclass
class Reading:
    """All that a reader has found: the drafts, the facts of the run, and what to warn of."""

    drafts: list[Draft]
    facts: Facts = field(default_factory=Facts)
    in_order: bool = False
    """Whether the drafts are already in order of start."""
    exact: bool = False
    """Whether they are our own steps, which need no mending."""
    notes: list[str] = field(default_factory=list)
    guesses_kinds: bool = False
    """Whether a call that the reader does not know becomes another step, so that finding none is suspect."""
