"""A model call as the messages that the model saw."""

import json
from typing import NamedTuple

from ..analysis.conversations import new_positions, shared_start
from ..data.chat import Message, ToolCall
from ..data.step import Step
from ..secrets.vault import vault
from ..state.previews import brief, clip
from .answers import ShownConversation, ShownMessage
from .run_view import RunView
from .values import LONGEST
from .wire import cut

_LAST_MESSAGES = 12
_SHOWN = 1500
_MOST_CALLS = 8


class SentMessages(NamedTuple):
    """The messages of a model call, compared with those of the same agent's previous one."""

    messages: list[Message]
    shared: int
    """How many of the first messages the previous call had too."""
    fresh: list[int]
    """The positions of the messages that the previous call did not have anywhere."""


def sent_messages(view: RunView, step: Step) -> SentMessages:
    if step.kind != "llm_call":
        return SentMessages([], 0, [])
    messages = step._shared("messages")
    previous = _previous_call(view, step)
    if previous is None:
        old = []
    elif view.memo.messages and view.memo.messages[0] == previous.index:
        old = view.memo.messages[1]
    else:
        old = previous._shared("messages")
    view.memo.messages = step.index, messages
    shared = shared_start(old, messages)
    return SentMessages(messages, shared, new_positions(old, messages, shared))


def _previous_call(view: RunView, step: Step) -> Step | None:
    """The last model call that the same agent made before this step."""
    before = (view.steps[index] for index in range(step.index - 1, -1, -1))
    return next((s for s in before if s.kind == "llm_call" and s.agent == step.agent), None)


def conversation(view: RunView, step: Step) -> ShownConversation | None:
    messages, shared, fresh = sent_messages(view, step)
    if not messages:
        return None
    base = _previous_call(view, step)
    start = max(len(messages) - _LAST_MESSAGES, 0)
    if view.whole:
        start = shared  # a page finds the shared messages in the earlier calls
    return ShownConversation(
        total=len(messages),
        base=base.index if base else None,
        shared=shared,
        fresh=fresh[-500:] if base else [],
        first=_shown(messages[0], whole=view.whole),
        last=[_shown(message, whole=view.whole) for message in messages[start:]],
        reply=_shown(_reply(step), whole=view.whole, width=8000),
    )


def earlier(view: RunView, index: int, start: int, stop: int) -> list[ShownMessage]:
    return [_shown(message, whole=False) for message in view.step(index).messages[start:stop]]


def whole_message(view: RunView, index: int, at: int) -> ShownMessage:
    step = view.step(index)
    return _shown([*step.messages, _reply(step)][at], whole=True)


def _reply(step: Step) -> Message:
    return {"role": "assistant", "content": step.text or "", "tool_calls": step.tool_calls}


def _shown(message: Message, *, whole: bool, width: int = _SHOWN) -> ShownMessage:
    content, images = message["content"], message.get("images", [])
    calls = [(clip(call["name"]), _arguments(call)) for call in message.get("tool_calls", [])]
    if whole:
        kept = calls
        width = call_width = LONGEST
    else:
        kept = calls[:_MOST_CALLS]
        call_width = width // max(len(kept), 1)
        images = [""] * len(images)
    calls_are_cut = len(kept) < len(calls) or any(len(arguments) > call_width for _, arguments in calls)
    return ShownMessage(
        role=clip(message["role"], 20),
        content=cut(content, width),
        calls=[(name, cut(arguments, call_width)) for name, arguments in kept],
        images=images,
        more=len(content) > width or calls_are_cut,
    )


def _arguments(call: ToolCall) -> str:
    arguments = call["arguments"]
    if type(arguments) is str:
        return arguments
    return json.dumps(vault.learn_json(arguments), ensure_ascii=False, default=brief)
