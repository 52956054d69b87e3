"""A model call as the messages that the model saw."""

import json
from itertools import islice
from typing import NamedTuple

from ..analysis.conversations import new_positions, shared_start
from ..data.chat import Message, ToolCall
from ..data.step import Step
from ..data.step_kinds import MODEL
from ..errors import StepError
from ..secrets.vault import vault
from ..state.previews import brief, clip
from .answers.steps import ShownConversation, ShownMessage
from .run_view import RunView
from .values import LONGEST
from .wire import cut

_LAST_MESSAGES = 12
_SHOWN = 1500
_MOST_CALLS = 8
_KEPT, _TRIED = 8, 3
_NEAR = 200
"""How many steps back a call is sought that the same task has made."""


class SentMessages(NamedTuple):
    """The messages of a model call, compared with those of the call before it in its conversation."""

    messages: list[Message]
    shared: int
    """How many of the first messages the previous call had too."""
    fresh: list[int]
    """The positions of the messages that the previous call did not have anywhere."""
    base: Step | None
    """The previous call."""


def sent_messages(view: RunView, step: Step) -> SentMessages:
    if step.kind != MODEL:
        return SentMessages([], 0, [], None)
    candidates = {call.index: _messages(view, call) for call in _previous_calls(view, step)}
    messages = _messages(view, step)
    if not candidates:
        return SentMessages(messages, 0, list(range(len(messages))), None)
    shared, base = max((shared_start(old, messages), index) for index, old in candidates.items())
    return SentMessages(messages, shared, new_positions(candidates[base], messages, shared), view.steps[base])


def _messages(view: RunView, step: Step) -> list[Message]:
    kept = view.memo.messages
    if step.index not in kept:
        if len(kept) == _KEPT:
            del kept[next(iter(kept))]
        kept[step.index] = step._shared("messages")
    return kept[step.index]


def _previous_calls(view: RunView, step: Step) -> list[Step]:
    """The last call of the same agent in the same role, and of those, the last that the same task made.

    They differ where two copies of an agent work side by side. With no roles, the last few are tried.
    """
    before = (view.steps[index] for index in range(step.index - 1, -1, -1))
    role = step.role
    alike = (s for s in before if s.kind == MODEL and s.agent == step.agent and s.role == role)
    found: list[Step] = []
    for call in alike:
        is_same_task = (call.parent, call.lane) == (step.parent, step.lane)
        is_wanted = len(found) < (1 if role else _TRIED)
        if is_same_task or is_wanted:
            found.append(call)
        if (is_same_task and (role or len(found) >= _TRIED)) or step.index - call.index > _NEAR:
            break
    return found


def conversation(view: RunView, step: Step) -> ShownConversation | None:
    messages, shared, fresh, base = sent_messages(view, step)
    if not messages:
        return None
    start = max(len(messages) - _LAST_MESSAGES, 0)
    if view.whole:
        start = shared  # a page finds the shared messages in the earlier calls
    return ShownConversation(
        total=len(messages),
        base=base.index if base else None,
        shared=shared,
        fresh=fresh[-500:] if base else [],
        first=shown_at(messages, 0, whole=view.whole),
        last=[shown_at(messages, at, whole=view.whole) for at in range(start, len(messages))],
        reply=shown(reply_of(step), whole=view.whole, width=8000),
    )


def earlier(view: RunView, index: int, start: int, stop: int) -> list[ShownMessage]:
    messages = _messages(view, view.step(index))
    return [shown_at(messages, at, whole=False) for at in range(start, min(stop, len(messages)))]


def whole_message(view: RunView, index: int, at: int) -> ShownMessage:
    step = view.step(index)
    messages = [*_messages(view, step), reply_of(step)]
    if at >= len(messages):
        raise StepError(f"Step {index} has no message {at}.")
    return shown_at(messages, at, whole=True)


def reply_of(step: Step) -> Message:
    return {"role": "assistant", "content": step.text or "", "tool_calls": step.tool_calls}


def shown_at(messages: list[Message], at: int, *, whole: bool) -> ShownMessage:
    found = shown(messages[at], whole=whole)
    if messages[at]["role"] == "tool":
        name = _tool_of(messages, at)
        found.tool = name and clip(name)
    return found


def _tool_of(messages: list[Message], at: int) -> str | None:
    """A result names its call by an id. Where a provider has none, results come in the order of the calls."""
    wanted, results_between = messages[at].get("tool_call_id"), 0
    for before in islice(range(at - 1, -1, -1), _NEAR):
        calls = messages[before].get("tool_calls", [])
        named = [call["name"] for call in calls if wanted and call["id"] == wanted]
        if len(named) == 1:
            return named[0]
        if calls and (named or not wanted or not any(call["id"] for call in calls)):
            return calls[results_between]["name"] if results_between < len(calls) else None
        results_between += messages[before]["role"] == "tool"
    return None


def shown(message: Message, *, whole: bool, width: int = _SHOWN) -> ShownMessage:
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
