"""Answers about rewriting a model call, and about trying it."""

from typing import Annotated, Literal

from msgspec import Meta

from ..wire import Wire
from .steps import ShownChange

TrialKind = Annotated[Literal["try", "sweep", "blame"], Meta(title="TrialKind")]


class EditableMessage(Wire):
    """A whole message, to edit."""

    parts: list[str]
    """Its text, and then the arguments of each of its tool calls as JSON."""
    calls: list[str]
    """The names of those calls."""
    is_reply: bool
    reach: str = ""
    """What an edit from here on would change."""
    refusal: str = ""
    """Why it can be edited only for this call."""


class CallSettings(Wire):
    """How a model was asked."""

    model: str
    params: list[tuple[str, str]]
    """Each parameter's name and value. One that the call did not set has no value."""
    role: str | None
    url: str
    """Where the request went. Empty if that is not known."""


class Estimate(Wire):
    """What a trial would cost, if its model calls were like the recorded ones."""

    calls: int
    cost: float | None
    max_calls: int
    max_cost: float | None
    """With `max_calls`, the caps at which it stops."""
    code: str
    """Python that does the same."""
    unsafe: list[str]
    """The tools at which a fork would be held, if it called them with other arguments."""


class TriedReply(Wire):
    """What a model answered to one try."""

    text: str
    calls: list[tuple[str, str]]
    """The name and the arguments of each tool call."""
    same: bool
    """Whether it is what the recorded reply was."""
    tokens: int | None
    cost: float | None
    duration: float


class PassRate(Wire):
    """How the forks of one variant of a sweep, or from one step of a blame, came out."""

    label: str
    passed: int
    failed: int
    blocked: int
    low: float | None
    high: float | None
    """The interval of the rate."""
    example: str | None
    """The id of one of those forks."""


class Trial(Wire):
    """Some tries of a model call, a sweep or a blame, with what has come of it so far."""

    number: int
    kind: TrialKind
    changes: list[ShownChange]
    code: str
    planned: int
    """The most tries or forks that it makes."""
    replies: list[TriedReply]
    rates: list[PassRate]
    notes: list[str]
    done: int = 0
    running: bool = False
    calls: int = 0
    cost: float | None = None
    """With `calls`, what it has spent."""
    verdict: str = ""
    blamed: int | None = None
    problem: str = ""
    """Why it ended early."""
