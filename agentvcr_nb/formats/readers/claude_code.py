"""Claude Code transcripts, and what it prints with `--output-format stream-json`."""

from collections import Counter
from typing import NamedTuple

from ...data.chat import Message, ToolCall
from ...providers import shapes
from ..steps.draft import Draft, Facts, Reading
from ..steps.pieces import Piece, by_id
from ..values import chat
from ..values.doubts import doubt
from ..values.fields import Fields
from ..values.times import moment
from ..values.tokens import first_known, usage_of
from .agents.talk import Talk, add_the_rest, note_reasoning, summed
from .messages import mark_failure

NAME = "Claude Code"
_BOOKKEEPING = {"summary": "leaf_uuid", "file-history-snapshot": "snapshot", "queue-operation": "operation"}
"""Lines that are all that some sessions have, each with a field that marks it."""


class _Place(NamedTuple):
    """Where a line stands: its conversation, and how long the history was just after it."""

    talk: Talk
    history: list[Message]
    length: int


def matches(record: Fields) -> bool:
    kind = record.word("type")
    if kind in _BOOKKEEPING:
        return record.has(_BOOKKEEPING[kind])
    return kind in ("user", "assistant") and record.has("session_id") and _said(record).has("role")


def read(records: list[Fields]) -> Reading:
    lines = _in_order(records)
    facts = Facts(next((line.text("session_id") for line in lines if line.has("session_id")), ""))
    drafts: list[Draft] = []
    talks: dict[str, Talk] = {}
    places: dict[str, _Place] = {}
    replies: dict[str, Draft] = {}
    results = Counter(block.text("tool_use_id") for line in lines for block in _said(line).each("content"))
    for line in lines:
        above = places.get(line.text("parent_uuid"))
        talk = _conversation(line, above, talks, drafts)
        said, at = _said(line), moment(line.get("timestamp"))
        if line.word("subtype") == "compact_boundary":
            talk.history = []
        elif line.word("type") == "result" and line.has("session_id"):
            facts.result = line.get("result")
            facts.error = (line.text("result", "subtype") or "Error") if line.flag("is_error") else None
        elif line.sub("attachment").word("type") == "queued_command":  # typed while the agent was at work
            talk.say("user", line.sub("attachment").get("prompt"), at)
        elif not said and line.sub("message").has("role") and line.word("type") != "api-request-blob":
            doubt("messages on lines of an unknown type, which were left out", line.get("type"))
        for message in chat.read_message(said):
            if message["role"] == "assistant":
                _reply(talk, line, _without_old_calls(talk, message, results), replies)
                continue
            if talk.is_answered(message.get("tool_call_id", "")):
                continue
            # After a rewind, a prompt follows an earlier line than the last.
            is_a_prompt = message["role"] == "user" and not _has_results(said)
            if is_a_prompt and above and _asks_later(above):
                talk.history = above.history[: above.length]
            draft = talk.add(message, at)
            if draft.kind == "tool_call":
                if not draft.name:
                    doubt("results of tool calls that it does not hold", draft.call_id)
                mark_failure(draft, said)
                draft.data = {"details": line.get("tool_use_result")} if line.has("tool_use_result") else {}
        if uuid := line.text("uuid"):
            places[uuid] = _Place(talk, talk.history, len(talk.history))
    _add_streamed_tokens(lines, drafts)
    _place_side_chains(drafts, talks)
    # A subagent that Claude Code starts by itself, such as to suggest a prompt, may have the last word.
    own = [draft for draft in drafts if draft.agent is None]
    if facts.result is None and own and own[-1].kind == "llm_call":
        facts.result = own[-1].text
    return Reading(drafts, facts, in_order=True)


def split(records: list[Fields]) -> list[Piece]:
    """A session that was resumed starts with the lines of the earlier one, which keep their id."""
    sessions = {line.text("uuid"): line.text("session_id") for line in records if line.has("uuid")}
    resumed_as = {}
    for line in records:
        earlier, own = sessions.get(line.text("parent_uuid")), line.text("session_id")
        if earlier and own and earlier != own:
            resumed_as[earlier] = own

    def session_of(line: Fields) -> str:
        session = line.text("session_id")
        for _ in resumed_as:
            session = resumed_as.get(session, session)
        return session

    pieces = by_id(records, session_of)
    return [Piece(piece.records, piece.ties, leads=any(map(_said, piece.records))) for piece in pieces]


def facts_of(records: list[Fields]) -> Facts:
    last = Fields({key: value for line in records for key, value in line.without().items()})
    about = {name: last.get(name) for name in ("cwd", "git_branch", "version")}
    return Facts(last.text("session_id"), last.text("custom_title", "ai_title") or None, about=about)


def _said(line: Fields) -> Fields:
    """Lines of other types repeat messages, such as those that keep each request as it was sent."""
    kind, said = line.word("type"), line.sub("message")
    if kind not in ("user", "assistant", "tool_result"):
        return Fields(None)
    if said.has("content") and not said.has("role"):
        return Fields({**said.raw, "role": kind})
    return said


def _has_results(said: Fields) -> bool:
    return any(block.word("type") == "tool_result" for block in said.each("content"))


def _asks_later(place: _Place) -> bool:
    return any(message["role"] == "user" for message in place.history[place.length :])


def _in_order(records: list[Fields]) -> list[Fields]:
    """By time, and within one millisecond along the chain of parents. A resumed session repeats lines."""
    lines: dict[str, Fields] = {}
    for number, line in enumerate(records):
        # A forked subagent repeats its parent's lines too, and they stay the parent's.
        if not (line.flag("is_sidechain") and line.text("uuid") in lines):
            lines[line.text("uuid") or f"#{number}"] = line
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


def _conversation(line: Fields, above: _Place | None, talks: dict[str, Talk], drafts: list[Draft]) -> Talk:
    side = line.text("parent_tool_use_id")
    is_named = line.flag("is_sidechain") and line.has("agent_id")
    if above and not is_named:
        return above.talk
    if line.flag("is_sidechain"):
        side = line.text("agent_id") or (line.text("uuid") if not line.has("parent_uuid") else "side")
    key = f"{line.text('session_id')}/{side}"
    if key not in talks:
        number = sum(talk.agent is not None for talk in talks.values()) + 1
        talks[key] = Talk(drafts, f"subagent {number}" if side else None, line.text("parent_tool_use_id"))
        if above:
            talks[key].restart(above.history[: above.length])
    return talks[key]


def _reply(talk: Talk, line: Fields, part: Message, replies: dict[str, Draft]) -> None:
    """One reply spans a line for each block, and each repeats the usage so far. Some repeat the text too."""
    said, at = _said(line), moment(line.get("timestamp"))
    key, text = said.text("id") or line.text("request_id"), part["content"]
    if draft := replies.get(key) or _still_asking(talk, part):
        talk.extend(draft, text.removeprefix(draft.text or ""), part.get("tool_calls", ()), at)
    else:
        draft = talk.add(part, at, said.text("model") or line.text("model") or None)
        draft.data = line.without("message", "type", "timestamp")
        talk.reply = draft
    if key:
        replies[key] = draft
    draft.usage = first_known(usage_of(said.sub("usage") or line.sub("usage_metadata")), draft.usage)
    draft.cost_usd = line.number("costUSD")
    for block in said.each("content"):
        _other_block(talk, draft, block, at)
    if line.flag("is_api_error_message"):
        draft.error = text or "Error"
    elif draft.model == "<synthetic>":  # Claude Code's own words: no model was called
        draft.kind, draft.name, draft.model = "message", "assistant", None


def _still_asking(talk: Talk, part: Message) -> Draft | None:
    """iFlow gives each line of a reply an id of its own. A line starts with the call that ended the last."""
    for call in part.get("tool_calls", ()):
        if talk.reply and call in talk.reply.tool_calls and _was_made(talk, call):
            return None if talk.is_answered(call["id"] or "") else talk.reply
    return None


def _without_old_calls(talk: Talk, part: Message, results: Counter[str]) -> Message:
    """A call may be written again after its result. Only a second result shows that it was made again."""
    calls = [
        call
        for call in part.get("tool_calls", ())
        if not (_was_made(talk, call) and talk.is_answered(key := call["id"] or "") and results[key] == 1)
    ]
    if len(calls) == len(part.get("tool_calls", ())):
        return part
    return shapes.message("assistant", part["content"], calls)


def _was_made(talk: Talk, call: ToolCall) -> bool:
    tool = talk.tools.get(call["id"] or "")
    return tool is not None and (tool.name, tool.input) == (call["name"], call["arguments"])


def _other_block(talk: Talk, reply: Draft, block: Fields, at: int | None) -> None:
    """What a reply has beside its text and its calls: thinking, and the tools that the provider ran."""
    kind = block.word("type")
    if kind == "thinking":
        note_reasoning(reply, block.text("thinking"))
    elif kind.endswith("_tool_use") and block.text("id") not in talk.tools:
        call = shapes.tool_call(block.text("id"), block.text("name"), block.get("input"))
        talk.tools[block.text("id")] = talk.served(call, None, at)
    elif kind.endswith("_tool_result") and (tool := talk.tools.get(block.text("tool_use_id"))):
        tool.output = block.get("content")


def _add_streamed_tokens(lines: list[Fields], drafts: list[Draft]) -> None:
    """A streamed line has the tokens of its reply's start. Only the `result` line has the output's."""
    results = [line for line in lines if line.word("type") == "result"]
    if not results:
        return
    models = {draft.model for draft in drafts if draft.model}
    model = next((draft.model for draft in drafts if draft.model), None)
    # `usage` is the main agent's in one turn. `modelUsage` has the subagents too, and perhaps earlier runs.
    by_model = results[-1].sub("model_usage").raw
    whole = summed(usage_of(Fields(used)) for name, used in by_model.items() if name.split("[")[0] in models)
    if whole.input_tokens == summed(draft.usage for draft in drafts).input_tokens:
        add_the_rest(drafts, whole, model)
        return
    own = [draft for draft in drafts if draft.agent is None]
    if rest := add_the_rest(own, summed(usage_of(line.sub("usage")) for line in results), model):
        drafts.insert(0, rest)


def _place_side_chains(drafts: list[Draft], talks: dict[str, Talk]) -> None:
    """A subagent runs inside the tool call whose result names it, or whose `prompt` is its first message."""
    agents = {key.partition("/")[2]: talk.agent for key, talk in talks.items()}
    tools = {draft.call_id: draft for draft in drafts if draft.kind == "tool_call"}
    streamed = {draft.parent_id for draft in drafts}
    callers: dict[str | None, Draft] = {}
    for tool in tools.values():
        agent = Fields(tool.data.get("details")).text("agent_id")
        if agent and agent in agents:
            callers.setdefault(agents[agent], tool)
        elif agent and tool.call_id not in streamed:
            doubt("subagents whose own files are missing, so that their calls and tokens are too", agent)
    tasks: dict[str, list[Draft]] = {}
    named = set(callers.values())
    found: dict[str | None, Draft | None] = {None: None}
    for draft in drafts:
        if draft.agent not in found:
            waiting = tasks.get(chat.text_of(draft.input))
            found[draft.agent] = callers.get(draft.agent) or tools.get(draft.parent_id or "none")
            found[draft.agent] = found[draft.agent] or (waiting.pop(0) if waiting else None)
        if (caller := found[draft.agent]) and draft.agent:
            caller.id = draft.parent_id = f"caller/{id(caller)}"
            draft.agent = draft.agent.replace(
                "subagent", Fields(caller.input).text("subagent_type") or "subagent"
            )
        if (
            draft.kind == "tool_call"
            and draft not in named
            and (prompt := Fields(draft.input).text("prompt"))
        ):
            tasks.setdefault(prompt, []).append(draft)
