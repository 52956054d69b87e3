"""Trajectories of SWE-agent and mini-swe-agent."""

from itertools import chain

from ...data.chat import Message, Usage
from ...providers import shapes
from ...providers.openai_responses import OpenAIResponses
from ..steps.conversation import Conversation
from ..steps.draft import Draft, Facts, Reading
from ..steps.pieces import Piece, each_apart
from ..values import chat
from ..values.doubts import doubt
from ..values.fields import Fields
from . import messages

NAME = "SWE-agent"


def matches(record: Fields) -> bool:
    acts = any(entry.has("action") and entry.has("observation") for entry in record.each("trajectory")[:5])
    return acts or record.word("trajectory_format").startswith("mini-swe-agent")


def read(records: list[Fields]) -> Reading:
    drafts: list[Draft] = []
    # An agent that tries several times has all its attempts, and the best one once more at the top.
    attempts = (attempt for record in records for attempt in record.each("attempts") or [record])
    for number, record in enumerate(attempts):
        info = record.sub("info")
        stats, ending = info.sub("model_stats"), info.text("exit_status")
        # Tokens are known only for the run as a whole, and zero means that they were not counted.
        whole = Draft("agent", record.text("instance_id") or "swe-agent", id=f"run {number}")
        whole.usage = Usage(stats.count("tokens_sent") or None, stats.count("tokens_received") or None)
        whole.cost_usd = stats.number("instance_cost") or None
        whole.output, whole.data = info.get("submission"), info.without("submission")
        whole.error = ending if ending and not ending.lower().startswith("submitted") else None
        drafts.append(whole)
        talk = Conversation(drafts, parent_id=whole.id)
        config = record.sub("replay_config").sub("agent") or info.sub("config")
        model = config.sub("model").text("name", "model_name") or None
        if record.has("trajectory"):
            _trajectory(talk, record, model)
        else:
            _mini(talk, record, model)
    return Reading(drafts, Facts(), in_order=True)


def split(records: list[Fields]) -> list[Piece]:
    return each_apart(records)


def facts_of(records: list[Fields]) -> Facts:
    record = records[0]
    about = record.without("trajectory", "history", "messages", "info", "replay_config", "trajectory_format")
    about["exit_status"] = record.sub("info").get("exit_status")
    return Facts(name=record.text("instance_id") or None, about=about)


def _mini(talk: Conversation, record: Fields, model: str | None) -> None:
    unnamed = 0
    for item in record.each("messages"):
        extra, said = item.sub("extra"), item.raw
        if item.word("object") == "response":  # With the Responses API, a reply is kept as it came.
            reply = OpenAIResponses().read(item.raw)
            said = {**shapes.message("assistant", reply.text, reply.tool_calls)}
            said["extra"] = {**extra.raw, "response": item.raw}
        # A model with no tool calls writes its command in its text, and gets the result as the user's.
        if commands := [action for action in extra.each("actions") if not action.has("tool_call_id")]:
            if not said.get("tool_calls") and said.get("role") == "assistant":
                said = {**said, "tool_calls": [{"name": "bash", "arguments": c.raw} for c in commands]}
                unnamed = len(commands)
        elif unnamed and item.word("role") == "user" and "raw_output" in extra.raw:
            said, unnamed = {**said, "role": "tool"}, unnamed - 1
        if item.word("role") == "user" and extra.has("response"):
            _rejected(talk, extra, model)
        messages.add_all(talk, [said], model)


def _rejected(talk: Conversation, extra: Fields, model: str | None) -> None:
    """A reply in the wrong form was paid for and dropped. Only the complaint about it has it."""
    reply = talk.step("llm_call", model or "assistant", None, output=extra.get("response"))
    reply.take(chat.reply_of(reply.output))
    reply.messages, reply.seen = talk.history, len(talk.history)
    reply.name, reply.model = reply.model or reply.name, reply.model or model
    reply.cost_usd, reply.error = extra.number("cost"), extra.text("interrupt_type") or None


def _place(entry: Fields, history: list[Message], replies: list[int], actions: dict[int, str]) -> int | None:
    """Where a reply stands in the history, in which its text may be shortened or spaced otherwise."""
    said = [entry.text(name).split() for name in ("response", "thought")]
    same = (at for at in replies if history[at]["content"].split() in said)
    acts = (at for at in replies[:1] if entry.text("action").strip() == actions[at].strip() != "")
    return next(chain(acts, same), None)


def _trajectory(talk: Conversation, record: Fields, model: str | None) -> None:
    """`history` repeats the trajectory, with the prompts and perhaps a demonstration."""
    history: list[Message] = []
    actions: dict[int, str] = {}
    for item in record.each("history"):
        for message in chat.read_message(item):
            if message["role"] == "assistant" and not item.flag("is_demo"):
                actions[len(history)] = item.text("action")
            history.append(message)
    replies, entries = list(actions), record.each("trajectory")
    is_in_step = len(replies) == len(entries)
    for entry in entries:
        text = entry.text("response", "thought")
        at = replies[0] if is_in_step else _place(entry, history, replies, actions)
        reply = talk.step("llm_call", model or "assistant", None, model=model, text=text, output=text)
        if text.startswith("Exit due to"):  # SWE-agent's own words: no model was called
            reply.kind, reply.name, reply.model = "message", "assistant", None
        if at is not None:
            replies = replies[replies.index(at) + 1 :]
            reply.messages, reply.seen, reply.tool_calls = history, at, history[at].get("tool_calls", [])
        if asked := chat.messages_of(entry.items("query")):
            reply.messages, reply.seen = asked, None
        if history and not reply.messages and entry.text("action") not in ("", "submit"):
            doubt("replies that are not in its history, so their prompts are unknown", text)
        command = entry.text("action")
        if not command.strip() and not entry.get("observation"):
            continue
        call = next(iter(reply.tool_calls), None)
        call = call or shapes.tool_call(None, next(iter(command.split()), ""), {"command": command})
        tool = talk.step("tool_call", call["name"], None, input=call["arguments"], call_id=call["id"] or "")
        tool.output, tool.duration_s = entry.get("observation"), entry.number("execution_time")
        tool.data = entry.without("response", "observation", "query", "messages", "state")
        tool.state_after = entry.sub("state").raw or None
