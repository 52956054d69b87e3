"""The whole run as one conversation, in which each message stands once."""

from collections.abc import Iterator
from itertools import islice

from ..data.chat import Message
from ..data.step import Step
from ..data.step_kinds import AGENT, MESSAGE, MODEL
from .answers.steps import Said
from .conversation import reply_of, sent_messages, shown, shown_at
from .run_view import RunView
from .speakers import speakers
from .values import as_text
from .wire import cut

PAGE = 40
"""A page has what was said in this many steps."""
_RECENT = 8
"""A message is compared with the replies of this many calls before it."""

_Gist = tuple[str | None, ...]
"""What tells one message from another."""


def transcript(view: RunView, page: int) -> list[Said]:
    start = page * PAGE
    earlier = (step for step in reversed(view.steps[:start]) if step.kind == MODEL)
    replies = [(step.text or "").strip() for step in islice(earlier, _RECENT)][::-1]
    last_call = {step.agent: step.index for step in view.steps if step.kind == MODEL}
    found: list[Said] = []
    first_with: dict[_Gist, str] = {}
    for step in view.steps[start : start + PAGE]:
        if step.kind == MODEL:
            found += _model_call(view, step, replies[-_RECENT:], first_with)
            replies.append((step.text or "").strip())
        elif step.kind != AGENT and step.index > last_call.get(step.agent, -1) and not step.error:
            # The other results stand where a model was given them.
            found.append(_unread_result(view, step))
        if step.error:
            failure = shown({"role": "error", "content": step.error[:20_000]}, whole=True)
            failure.tool = cut(step.name, 80)
            found.append(Said(step.index, speakers(view)[step.index], failure))
    return found


def _model_call(
    view: RunView, step: Step, replies: list[str], first_with: dict[_Gist, str]
) -> Iterator[Said]:
    """`first_with` has the agent or role with which each message of the page first stood."""
    speaker = speakers(view)[step.index]
    messages, _, fresh, base = sent_messages(view, step)
    if not messages:
        asked: Message = {"role": "user", "content": as_text(step.input)}
        yield Said(step.index, speaker, shown(asked, whole=view.whole), root="input")
    for at in fresh:
        message = messages[at]
        if base is not None and message["role"] == "assistant" and _repeats(message, base):
            continue
        is_echo = bool(message["content"]) and message["content"].strip() in replies
        # A hand-over gives the next agent the whole history at once.
        if first_with.setdefault(_gist(message), speaker) != speaker and len(fresh) > 2:
            is_echo = True
        yield Said(step.index, speaker, shown_at(messages, at, whole=view.whole), at, echo=is_echo)
    reply = reply_of(step)
    first_with.setdefault(_gist(reply), speaker)
    if reply["content"] or reply["tool_calls"]:
        yield Said(step.index, speaker, shown(reply, whole=view.whole, width=8000), len(messages), reply=True)


def _gist(message: Message) -> _Gist:
    calls = (part for call in message.get("tool_calls", []) for part in (call["id"], call["name"]))
    return message["role"], message["content"].strip(), message.get("tool_call_id"), *calls


def _repeats(message: Message, base: Step) -> bool:
    """Whether it is the reply of that call, which the agent has added to the conversation."""
    names = [[call["name"] for call in calls] for calls in (message.get("tool_calls", []), base.tool_calls)]
    return names[0] == names[1] and message["content"].strip() == (base.text or "").strip()


def _unread_result(view: RunView, step: Step) -> Said:
    root = "input" if step.kind == MESSAGE and step.output is None else "output"
    message = shown({"role": "tool", "content": as_text(getattr(step, root))}, whole=view.whole)
    if step.kind == MESSAGE:
        message.role = cut(step.name, 20)
    else:
        message.tool = cut(step.name, 80)
    return Said(step.index, speakers(view)[step.index], message, root=root)
