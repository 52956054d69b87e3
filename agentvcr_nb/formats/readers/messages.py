"""Plain lists of messages: OpenAI's, Anthropic's, LangChain's and the like, bare or under a key."""

from ...providers import shapes
from ..steps.conversation import Conversation
from ..steps.draft import Draft, Facts, Reading
from ..steps.pieces import Piece, by_id, each_apart
from ..values import chat
from ..values.doubts import doubt
from ..values.fields import Fields, error_text, fold, label
from ..values.spellings import is_failure
from ..values.times import moment
from ..values.tokens import first_known, usage_of

NAME = "a list of chat messages"
_EXPECTED = (*chat.ROLES, "exit")
"""mini-swe-agent closes a run with a message of the role `exit`."""
_SPEAKER = ("name", "speaker", "sender", "agent", "agent_name")
_PREFERRED = ("messages", "traj", "conversations", "conversation", "history", "contents", "input")
_CONVERSATION = ("conversation_id", "session_id", "thread_id", "chat_id", "trace_id")
_RESULT = ("result", "final_answer", "final_output")
_OF_A_MESSAGE = ("role", "content", "type", "timestamp", "created_at", "text", "message")
_OF_A_REQUEST = ("system", "instructions", "system_instruction", "response", "completion", "output", "usage")


def matches(record: Fields) -> bool:
    return bool(_listed(record)) or is_one(record)


def is_one(record: Fields) -> bool:
    """Whether this is a message, and not an event that has a role among its fields."""
    kind = record.word("kind", "event", "event_type", "type")
    typed = kind in ("", "message", "constructor", *chat.ROLES) or record.has("call_id")
    return typed and chat.is_message(record.raw)


def is_a_saved_conversation(record: Fields) -> bool:
    """Whether a record with a type and a time holds a whole conversation, and is not the event of a call."""
    roles = [chat.role_of(chat.unwrapped(item)) for item in record.items(*_PREFERRED[:5])]
    return "assistant" in roles and record.word("type", "kind") in (
        "conversation",
        "session",
        "thread",
        "transcript",
    )


def read(records: list[Fields]) -> Reading:
    drafts: list[Draft] = []
    if all(map(_is_unstarted, records)):
        return Reading(drafts)
    holders = [record for record in records if _listed(record)]
    for number, holder in enumerate(holders or [Fields({"messages": [r.raw for r in records]})], 1):
        talk = Conversation(drafts, f"conversation {number}" if len(holders) > 1 else None)
        if system := chat.text_of(holder.get("system", "instructions", "system_instruction")):
            talk.add(shapes.message("system", system))
        add_all(talk, _listed(holder), holder.text("model") or None)
        _add_reply(talk, holder)
    return Reading(drafts, in_order=True)


def conversations_in(records: list[Fields]) -> list[Fields]:
    """The conversations that a document of results lists under a key, or keeps under their ids."""
    found: list[Fields] = []
    for record in records:
        for held in (record.raw, *record.raw.values()):
            if isinstance(held, dict):
                held = [{"key": key, **value} for key, value in held.items() if isinstance(value, dict)]
            if isinstance(held, list) and any(_listed(Fields(item)) for item in held[:20]):
                found += [Fields(item) for item in held if isinstance(item, dict)]
                break
    return found


def split(records: list[Fields]) -> list[Piece]:
    holds = [bool(_listed(record)) for record in records]
    if not any(holds):
        return by_id(records, lambda message: message.text(*_CONVERSATION))
    return each_apart(r for r, held in zip(records, holds, strict=True) if held or _is_unstarted(r))


def facts_of(records: list[Fields]) -> Facts:
    holder = records[0]
    if is_one(holder) and not _listed(holder):
        shared = {
            k: v for k, v in holder.without(*_OF_A_MESSAGE).items() if all(r.raw.get(k) == v for r in records)
        }
        result = _last_words([record.raw for record in records])
        return Facts(holder.text(*_CONVERSATION), result=result, about=shared)
    # A number counts the conversations of one file, and so is no id among those of others.
    own = holder.text(*_CONVERSATION, "id")
    facts = Facts("" if own.isdigit() else own, holder.text("name", "title", "instance_id") or None)
    facts.error = error_text(holder.get("error", "exception") or holder.sub("info").get("error"))
    if not facts.error and is_failure(holder.text("status")):
        facts.error = holder.text("status")
    facts.result = holder.get(*_RESULT) if holder.has(*_RESULT) else _last_words(_listed(holder))
    if not holder.has(*_RESULT) and holder.has("choices", "response", "completion", "output"):
        facts.result = None  # The reply beside the messages is the last step, which gives the result.
    facts.about = holder.without(*_PREFERRED, *_RESULT, *_OF_A_REQUEST, "name", "error", "exception")
    return facts


def _is_unstarted(record: Fields) -> bool:
    """A run that failed at once has a record too, with no messages."""
    has_none = any(record.get(key) == [] for key in _PREFERRED) or record.has("error", "exception")
    return has_none and not is_one(record) and not _listed(record)


def _last_words(items: list[object]) -> str | None:
    said = (message for item in reversed(items) for message in chat.read_message(chat.unwrapped(item)))
    return next((m["content"] for m in said if m["role"] == "assistant" and m["content"]), None)


def add_all(talk: Conversation, items: list[object], model: str | None) -> None:
    reply: Draft | None = None
    conversation = talk.agent
    for given in items:
        item = chat.unwrapped(given)
        at = moment(item.get("timestamp", "created_at") or item.sub("extra").get("timestamp"))
        spoken = item.has("role", "content") and item.word("type") != "reasoning"
        if spoken and chat.role_of(item) not in _EXPECTED:
            doubt("messages of no known role", item.get("role", "type") or item.raw)
        _doubt_parts(item)
        for message in chat.read_message(item):
            speaker = "" if message["role"] == "tool" or item.has("call_id") else item.text(*_SPEAKER)
            if speaker or not item.has("call_id"):
                talk.agent = ": ".join(filter(None, (conversation, speaker))) or None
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
    talk.agent = conversation


def _add_reply(talk: Conversation, holder: Fields) -> None:
    """A logged request has its reply beside the messages."""
    given = holder.raw if holder.has("choices") else holder.get("response", "completion", "output")
    if given is None or not talk.history or talk.history[-1]["role"] == "assistant":
        return
    said = chat.reply_of(given)
    if said.text or said.tool_calls:
        message = shapes.message("assistant", said.text, said.tool_calls)
        reply = talk.add(message, None, said.model or holder.text("model") or None)
        reply.usage = first_known(said.usage, usage_of(holder.sub("usage")))


def _doubt_parts(item: Fields) -> None:
    for part in item.each("content", "parts"):
        kind = fold(part.word("type"))
        if "tool" in kind and kind not in (*chat.CALL_PARTS, *chat.RESULT_PARTS):
            doubt("tool calls in a form that is not known, which were left out", part.text("type"))


def mark_failure(tool: Draft, item: Fields) -> None:
    results = [block for block in item.each("content") if block.text("tool_use_id") == tool.call_id]
    if any(held.flag("is_error") or held.word("status") == "error" for held in (item, *results)):
        tool.error = label(tool.output) or "Error"


def _listed(record: Fields) -> list[object]:
    # A message may hold others, as AutoGen's does the results of its tools.
    anywhere = () if is_one(record) else record.raw.values()
    for held in (*map(record.items, _PREFERRED), *anywhere):
        if isinstance(held, list) and held and 2 * sum(map(chat.is_message, held[:20])) >= len(held[:20]):
            return held
    return []
