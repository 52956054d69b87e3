"""What an adapter tells the engine about one call."""

import dataclasses
import inspect
from dataclasses import dataclass, field
from typing import Any, Self

from ..data.chat import Message, Reply, Usage
from ..data.json_values import JsonObject
from ..data.roles import Voice
from ..data.step_kinds import AGENT
from ..state import paths
from ..state.codec.nodes import Document
from ..state.previews import brief, brief_arguments
from ..tape.bodies import Found
from ..tape.requests import KeyedRequest

Arguments = dict[str, Any]
"""A call's input: each argument by its name."""
RECEIVER = "self"
"""Where an edit of the input changes a method's own object, that is among the arguments under this name."""


@dataclass
class Outcome:
    """How a call came out: with a value, or with an exception."""

    value: Any = None
    error: BaseException | None = None
    data: JsonObject = field(default_factory=dict)
    """JSON for `step.data`. A key that starts with `_` is only for serving the call again."""
    left: bool = False
    """The agent stopped reading a stream before its end."""


@dataclass
class OutcomeSummary:
    """What a listing of the steps shows of an outcome."""

    preview: str
    error: str | None = None
    """A failure that was no exception, such as an HTTP status."""
    model: str | None = None
    usage: Usage | None = None
    first_token_s: float | None = None


@dataclass
class Call:
    """One call that the agent is about to make.

    >>> Call("tool_call", "issue_refund", {"order_id": "992", "amount": 120})
    """

    kind: str
    """`llm_call`, `tool_call`, `memory_call`, `http_call`, `agent` or `message`."""
    name: str
    input: Arguments
    """Leave out whatever differs from one run to the next, such as an id that the library drew."""
    safe: bool = False
    """It may run freely in a fork."""
    entered: bool = False
    """It only holds other calls, so it is never served or blocked. True of every `agent` step."""
    function: Any = None
    """The user's Python function behind it.

    What that changes in the agent's state is changed again when served.
    """
    receiver: object = None
    """The `self` of a method."""
    signature: inspect.Signature | None = None
    """What an edited input must fit."""
    target: str = ""
    """What else tells it from a call with the same name and input, such as a URL's path."""
    compared: Arguments | None = None
    """What is matched in place of the input, where some of that varies and does not matter."""
    json: bool = False
    """The input is parsed JSON that mostly repeats earlier calls, and is stored as a difference.
    Nobody may change it in place: a part that is the same object as before is taken to be the same."""
    opaque: bool = False
    """Calls inside it are its own plumbing, and no steps."""
    agent: str | None = None
    """The agent that it belongs to, where that is not the nearest `agent` step."""
    model: str | None = None
    data: JsonObject = field(default_factory=dict)
    """For `step.data`."""
    defaulted: frozenset[str] = field(default=frozenset(), kw_only=True)
    """The arguments in `input` that the caller did not pass."""
    aliases: tuple[str, ...] = field(default=(), kw_only=True)
    """The other names by which `allow=`, `rerun=` and `reuse=` may mean it."""
    found: Found | None = field(default=None, init=False, repr=False)
    """For a tool that was found by what it does."""
    acts: bool = field(default=False, init=False, repr=False)
    """Such a tool is known to touch the world in this call."""
    call_id: str = field(default="", init=False, repr=False)
    besides: dict[str, object] = field(default_factory=dict, init=False, repr=False)
    """These two are as in `CallBody`."""

    def __post_init__(self) -> None:
        self.entered = self.entered or self.kind == AGENT

    @property
    def names(self) -> tuple[str, ...]:
        return self.name, *self.aliases

    @property
    def arguments(self) -> Arguments:
        """What the function is given. That is the input, unless a subclass shows another."""
        return self.input

    def arguments_for(self, edited: Arguments) -> Arguments:
        """The same, for an edited input."""
        return edited

    def edited(self, path: str, value: object) -> Self:
        """The call with one value of its input replaced. The agent's own objects are left as they are."""
        keys = paths.in_mapping(paths.parse(path))
        given = paths.assign(self.input, keys, value, in_place=False)
        defaulted = frozenset(name for name in self.defaulted if given[name] is self.input[name])
        return dataclasses.replace(self, input=given, defaulted=defaulted)

    def passed(self) -> Arguments:
        """The input without the function's own defaults."""
        return {name: value for name, value in self.input.items() if name not in self.defaulted}

    def overridden(self, kind: str, value: object) -> Self:
        """The model call with its `model`, `system`, `system_append`, `params` or `seed` set."""
        return self

    def answered(self, output: object) -> Outcome:
        """The outcome that `output=` or a stub stands for."""
        return output if isinstance(output, Outcome) else Outcome(output)

    def preview(self) -> str:
        return brief_arguments(self.input)

    def summary(self, outcome: Outcome) -> OutcomeSummary:
        return OutcomeSummary("" if outcome.error else brief(outcome.value))


class ModelTurn(Call):
    """A model call whose request and reply can be read, so that the tools which it asks for are found."""

    def is_a_turn(self) -> bool:
        """False for one that only embeds or counts."""
        return True

    def tools_offered(self) -> list[str]:
        return []

    def forces(self, tool: str) -> bool:
        """Whether the model has no choice but to call this tool."""
        return False

    def first_messages(self) -> list[Message]:
        """Enough of the request to have its system prompt, and the message after that."""
        return []

    def last_messages(self) -> list[Message]:
        """Those of the request that come after the model's last one."""
        raise NotImplementedError

    def reply(self, outcome: Outcome) -> Reply:
        raise NotImplementedError


@dataclass
class KeyedCall:
    """A call that is ready to be compared with recorded ones, and to be stored."""

    call: Call
    key: str
    code: str | None
    """A hash of its function's bytecode."""
    stored: KeyedRequest | Document
    effect_keys: tuple[str, ...] = ()
    depends_on: dict[str, str] = field(default_factory=dict)
    """These two are as in `StartEvent` and `CallBody`."""
    in_state: dict[int, int] = field(default_factory=dict)
    """As in `CallBody`."""
    has_objects: bool = False
    """Whether its arguments may hold an object that is no container."""
    not_state: dict[str, list[object]] = field(default_factory=dict)
    """For each argument with a live object that carries data: those in it that the tracker cannot follow."""
    unreadable: str = ""
    """A clause about an argument with a live object that may carry data, and cannot be read."""
    voice: Voice | None = None
    """Of a model's turn, as the agent asked for it."""
