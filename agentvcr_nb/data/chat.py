"""What a model saw and said, in one shape for all providers."""

from dataclasses import dataclass, field
from typing import Any, NotRequired, TypedDict


class ToolCall(TypedDict):
    """A model's request to call a tool."""

    id: str | None
    name: str
    arguments: Any
    """A dict, or the raw text where the model wrote invalid JSON."""


class Message(TypedDict):
    """One message of a conversation, in the same shape for every provider."""

    role: str
    """`system`, `user`, `assistant` or `tool`."""
    content: str
    tool_calls: NotRequired[list[ToolCall]]
    tool_call_id: NotRequired[str]
    images: NotRequired[list[str]]
    """URLs; `data:` URLs for images that were sent inline."""


@dataclass(frozen=True, slots=True)
class Usage:
    """Token counts. None means that the provider did not say."""

    input_tokens: int | None = None
    """Includes the tokens read from and written to the cache."""
    output_tokens: int | None = None
    """Includes the reasoning tokens."""
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None


@dataclass(frozen=True, slots=True)
class Reply:
    """What a model answered, in the same shape for every provider."""

    text: str = ""
    tool_calls: list[ToolCall] = field(default_factory=list)
    usage: Usage = Usage()
    model: str | None = None


def after_the_last_reply(messages: list[Message]) -> list[Message]:
    """What the agent has added to a conversation. Some add an observation to the model's own message."""
    replies = [at for at, message in enumerate(messages) if message["role"] == "assistant"]
    return messages[replies[-1] + 1 if replies else 0 :] or messages[-1:]
