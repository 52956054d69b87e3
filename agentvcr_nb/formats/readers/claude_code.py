"""Claude Code transcripts, and what it prints with `--output-format stream-json`."""

from typing import NamedTuple

from ...data.chat import Message
from ..steps.conversation import Conversation
from ..steps.draft import Draft, Facts, Reading
from ..values import chat
from ..values.fields import Fields
from ..values.times import moment
from ..values.tokens import first_known, usage_of
from .messages import mark_failure

NAME = "Claude Code"


class _Place(NamedTuple):
    """Where a line stands: its conversation, and how long the history was just after it."""

    talk: Conversation
    history: list[Message]
    length: int


def matches(record: Fields) -> bool:
    return (
        record.word("type") in ("user", "assistant")
        and record.has("session_id")
        and _said(record).has("role")
    )


def read(records: list[Fields]) -> Reading:
    lines = _in_order(records)
    facts = Facts(next((line.text("session_id") for line in lines if matches(line)), ""))
    drafts: list[Draft] = []
    talks: dict[str, Conversation] = {}
    places: dict[str, _Place] = {}
    replies: dict[str, tuple[Draft, Message]] = {}
    for line in lines:
        above = places.get(line.text("parent_uuid"))
        talk = above.talk if above else _conversation(line, talks, drafts)
        said, at = _said(line), moment(line.get("timestamp"))
        if line.word("subtype") == "compact_boundary":
            talk.history = []
        elif line.word("type") == "result":
            facts.result = line.get("result")
            facts.error = (line.text("result", "subtype") or "Error") if line.flag("is_error") else None
        for message in chat.read_message(said):
            if message["role"] == "assistant":
                _reply(talk, line, message, replies)
                continue
            # After a rewind, a prompt follows an earlier line than the last.
            is_a_prompt = message["role"] == "user" and not _has_results(said)
            if is_a_prompt and above and _asks_later(above):
                talk.history = above.history[: above.length]
            draft = talk.add(message, at)
            if draft.kind == "tool_call":
                mark_failure(draft, said)
                draft.data = {"details": line.get("tool_use_result")} if line.has("tool_use_result") else {}
        if uuid := line.text("uuid"):
            places[uuid] = _Place(talk, talk.history, len(talk.history))
    _place_side_chains(drafts)
    return Reading(drafts, facts, in_order=True)


def _said(line: Fields) -> Fields:
    return line.sub("message")


def _has_results(said: Fields) -> bool:
    return any(block.word("type") == "tool_result" for block in said.each("content"))


def _asks_later(place: _Place) -> bool:
    return any(message["role"] == "user" for message in place.history[place.length :])


def _in_order(records: list[Fields]) -> list[Fields]:
    """By time, and within one millisecond along the chain of parents. A resumed session repeats lines."""
    lines = {line.text("uuid") or f"#{number}": line for number, line in enumerate(records)}
    keys: dict[str, tuple[int, int]] = {}
    last = 0
    for uuid in lines:
        chain: dict[str, None] = {}
        while uuid in lines and uuid not in keys and uuid not in chain:
            chain[uuid] = None
            uuid = lines[uuid].text("parent_uuid")
        at, depth = keys.get(uuid, (0, 0))
        for link in reversed(chain):
            last = moment(lines[link].get("timestamp")) or last
            at, depth = keys[link] = max(at, last), depth + 1
    return [lines[uuid] for uuid in sorted(lines, key=keys.__getitem__)]


def _conversation(line: Fields, talks: dict[str, Conversation], drafts: list[Draft]) -> Conversation:
    side = line.text("parent_tool_use_id")
    if line.flag("is_sidechain"):
        side = line.text("agent_id") or (line.text("uuid") if not line.has("parent_uuid") else "side")
    key = f"{line.text('session_id')}/{side}"
    if key not in talks:
        number = sum(talk.agent is not None for talk in talks.values()) + 1
        talks[key] = Conversation(
            drafts, f"subagent {number}" if side else None, line.text("parent_tool_use_id")
        )
    return talks[key]


def _reply(
    talk: Conversation, line: Fields, part: Message, replies: dict[str, tuple[Draft, Message]]
) -> None:
    """One reply spans a line for each block, and each repeats the usage so far."""
    said, at = _said(line), moment(line.get("timestamp"))
    key = said.text("id") or line.text("request_id")
    if key in replies:
        draft, whole = replies[key]
        draft.text = whole["content"] = whole["content"] + part["content"]
        if "tool_calls" in part:
            whole.setdefault("tool_calls", []).extend(part["tool_calls"])
            talk.ask(draft, part, at)
    else:
        draft = talk.add(part, at, said.text("model") or None)
        draft.data = line.without("message", "type", "timestamp")
        if key:
            replies[key] = draft, part
    draft.usage = first_known(usage_of(said.sub("usage")), draft.usage)
    draft.cost_usd = line.number("costUSD")
    if line.flag("is_api_error_message"):
        draft.error = part["content"] or "Error"
    elif draft.model == "<synthetic>":  # Claude Code's own words: no model was called
        draft.kind, draft.name, draft.model = "message", "assistant", None


def _place_side_chains(drafts: list[Draft]) -> None:
    """A subagent runs inside the tool call whose `prompt` is its first message."""
    tasks: dict[str, str] = {}
    parents: dict[str | None, str] = {None: ""}
    for draft in drafts:
        if draft.agent not in parents:
            parents[draft.agent] = draft.parent_id or tasks.get(chat.text_of(draft.input), "")
        draft.parent_id = parents[draft.agent]
        if draft.kind == "tool_call":
            draft.id = draft.call_id
            if prompt := Fields(draft.input).text("prompt"):
                tasks[prompt] = draft.id
