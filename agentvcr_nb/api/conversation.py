"""A model call as the messages that the model saw."""

import json
from typing import Any, NamedTuple

from ..analysis.conversations import shared_start
from ..data.chat import Message, ToolCall
from ..data.step import Step
from ..secrets.vault import vault
from ..state.previews import brief, clip
from .run_view import RunView
from .values import LONGEST, cut

PAGE = 12
_SHOWN = 1500
_MOST_CALLS = 8


def previous(reader: RunView, step: Step) -> Step | None:
    """The last model call of the same agent."""
    before = (reader.steps[index] for index in range(step.index - 1, -1, -1))
    return next((s for s in before if s.kind == "llm_call" and s.agent == step.agent), None)


class News(NamedTuple):
    messages: list[Message]
    shared: int
    """How many of the first messages the agent's last model call had too."""
    fresh: list[int]
    """The positions of those that it had nowhere. A rewritten system prompt does not make the rest new."""


def news(reader: RunView, step: Step) -> News:
    if step.kind != "llm_call":
        return News([], 0, [])
    messages = step._shared("messages")
    last = previous(reader, step)
    kept_for, kept = reader.memo.get("messages", (None, None))
    old = [] if last is None else kept if kept_for == last.index else last._shared("messages")
    reader.memo["messages"] = step.index, messages
    shared = shared_start(old, messages)
    rest: dict[str, list[Message]] = {}
    for message in old[shared:]:
        rest.setdefault(message["content"], []).append(message)
    fresh = []
    for at, message in enumerate(messages[shared:], shared):
        alike = rest.get(message["content"], [])
        alike.remove(message) if message in alike else fresh.append(at)
    return News(messages, shared, fresh)


def conversation(reader: RunView, step: Step) -> dict[str, Any] | None:
    messages, shared, fresh = news(reader, step)
    if not messages:
        return None
    base = previous(reader, step)
    start = shared if reader.whole else max(len(messages) - PAGE, 0)
    reply: Message = {"role": "assistant", "content": step.text or "", "tool_calls": step.tool_calls}
    return {
        "total": len(messages),
        "shared": shared,
        "fresh": fresh[-500:] if base else [],
        "base": base and base.index,
        "first": shown(messages[0], reader.whole),
        "last": [shown(message, reader.whole) for message in messages[start:]],
        "reply": shown(reply, reader.whole, width=8000),
    }


def earlier(reader: RunView, index: int, start: int, stop: int) -> list[dict[str, Any]]:
    return [shown(message, False) for message in reader.step(index).messages[start:stop]]


def message(reader: RunView, index: int, at: int) -> dict[str, Any]:
    """One message in full. The one after the last is the reply."""
    step = reader.step(index)
    reply: Message = {"role": "assistant", "content": step.text or "", "tool_calls": step.tool_calls}
    return shown([*step.messages, reply][at], True)


def shown(message: Message, whole: bool, width: int = _SHOWN) -> dict[str, Any]:
    content, images = message["content"], message.get("images", [])
    calls = [(clip(call["name"]), _arguments(call)) for call in message.get("tool_calls", [])]
    width, most = (LONGEST, len(calls)) if whole else (width, _MOST_CALLS)
    each = width if whole else width // max(min(len(calls), most), 1)
    return {
        "role": clip(message["role"], 20),
        "content": cut(content, width),
        "calls": [[name, cut(arguments, each)] for name, arguments in calls[:most]],
        "images": images if whole else [""] * len(images),
        "more": len(content) > width or len(calls) > most or any(len(text) > each for _, text in calls),
    }


def _arguments(call: ToolCall) -> str:
    arguments = call["arguments"]
    if type(arguments) is str:
        return arguments
    return json.dumps(vault.learn_json(arguments), ensure_ascii=False, default=brief)
