"""Trajectories of SWE-agent and mini-swe-agent."""

from ...data.chat import Message, Usage
from ...providers import shapes
from ..steps.conversation import Conversation
from ..steps.draft import Draft, Facts, Reading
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
    for number, record in enumerate(records):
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
            messages.add_all(talk, record.items("messages"), model)
    return Reading(drafts, Facts(), in_order=True)


def _trajectory(talk: Conversation, record: Fields, model: str | None) -> None:
    """`history` repeats the trajectory, with the prompts and perhaps a demonstration."""
    history: list[Message] = []
    replies: list[int] = []
    for item in record.each("history"):
        for message in chat.read_message(item):
            if message["role"] == "assistant" and not item.flag("is_demo"):
                replies.append(len(history))
            history.append(message)
    for entry in record.each("trajectory"):
        text = entry.text("response", "thought")
        said = (entry.text("response"), entry.text("thought"))
        at = next((at for at in replies if history[at]["content"] in said), None)
        reply = talk.step("llm_call", model or "assistant", None, model=model, text=text, output=text)
        if at is not None:
            replies.remove(at)
            reply.messages, reply.seen, reply.tool_calls = history, at, history[at].get("tool_calls", [])
        if asked := chat.messages_of(entry.items("query")):
            reply.messages, reply.seen = asked, None
        if history and not reply.messages and entry.text("action") not in ("", "submit"):
            doubt("replies that are not in its history, so their prompts are unknown", text)
        command = entry.text("action")
        if not command.strip() and not entry.has("observation"):
            continue
        call = next(iter(reply.tool_calls), None)
        call = call or shapes.tool_call(None, next(iter(command.split()), ""), {"command": command})
        tool = talk.step("tool_call", call["name"], None, input=call["arguments"], call_id=call["id"] or "")
        tool.output, tool.duration_s = entry.get("observation"), entry.number("execution_time")
        tool.data = entry.without("response", "observation", "query", "messages", "state")
        tool.state_after = entry.sub("state").raw or None
