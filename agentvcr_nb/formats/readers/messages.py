"""Plain lists of messages: OpenAI's, Anthropic's, LangChain's and the like, bare or under a key."""

from ...providers import shapes
from ..steps.conversation import Conversation
from ..steps.draft import Draft, Reading
from ..values import chat
from ..values.doubts import doubt
from ..values.fields import Fields, label
from ..values.times import moment

NAME = "a list of chat messages"
_EXPECTED = (*chat.ROLES, "exit")
"""mini-swe-agent closes a run with a message of the role `exit`."""
_PREFERRED = ("messages", "traj", "conversations", "conversation", "history", "contents", "input")


def matches(record: Fields) -> bool:
    return bool(_listed(record)) or is_one(record)


def is_one(record: Fields) -> bool:
    """Whether this is a message, and not an event that has a role among its fields."""
    kind = record.word("kind", "event", "event_type", "type")
    typed = kind in ("", "message", "constructor", *chat.ROLES) or record.has("call_id")
    return typed and chat.is_message(record.raw)


def read(records: list[Fields]) -> Reading:
    drafts: list[Draft] = []
    holders = [record for record in records if _listed(record)]
    for number, holder in enumerate(holders or [Fields({"messages": [r.raw for r in records]})], 1):
        talk = Conversation(drafts, f"conversation {number}" if len(holders) > 1 else None)
        if system := chat.text_of(holder.get("system", "instructions", "system_instruction")):
            talk.add(shapes.message("system", system))
        add_all(talk, _listed(holder), holder.text("model") or None)
    return Reading(drafts, in_order=True)


def add_all(talk: Conversation, items: list[object], model: str | None) -> None:
    reply: Draft | None = None
    for given in items:
        item = chat.unwrapped(given)
        at = moment(item.get("timestamp", "created_at") or item.sub("extra").get("timestamp"))
        spoken = item.has("role", "content") and item.word("type") != "reasoning"
        if spoken and chat.role_of(item) not in _EXPECTED:
            doubt("messages of no known role", item.get("role", "type") or item.raw)
        for message in chat.read_message(item):
            # In the Responses API, one reply is its text and then an item for each call.
            if reply and item.has("call_id") and "tool_calls" in message:
                talk.history[-1].setdefault("tool_calls", []).extend(message["tool_calls"])
                talk.ask(reply, message, at)
                continue
            said = chat.reply_of(item.sub("extra").sub("response").raw or item.raw)
            draft = talk.add(message, at, said.model or model)
            reply = draft if draft.kind == "llm_call" else None
            if reply:
                reply.usage, reply.cost_usd = said.usage, item.sub("extra").number("cost")
            elif draft.kind == "tool_call":
                draft.name = draft.name or item.text("name")
                mark_failure(draft, item)


def mark_failure(tool: Draft, item: Fields) -> None:
    results = [block for block in item.each("content") if block.text("tool_use_id") == tool.call_id]
    if any(held.flag("is_error") or held.word("status") == "error" for held in (item, *results)):
        tool.error = label(tool.output) or "Error"


def _listed(record: Fields) -> list[object]:
    for held in (*map(record.items, _PREFERRED), *record.raw.values()):
        if isinstance(held, list) and held and 2 * sum(map(chat.is_message, held[:20])) >= len(held[:20]):
            return held
    return []
