"""Gemini CLI's sessions, which it keeps under `~/.gemini/tmp/<project>/chats`, as JSON or as JSONL."""

from ....data.chat import Message, Usage
from ....providers import shapes
from ...steps.draft import Draft, Facts, Reading
from ...steps.pieces import Piece, by_id
from ...values import chat
from ...values.doubts import doubt
from ...values.fields import Fields
from ...values.times import moment
from .talk import Talk, message_of, note_reasoning

NAME = "Gemini CLI"


def matches(record: Fields) -> bool:
    return _is_header(record) or _is_reply(record)


def read(records: list[Fields]) -> Reading:
    sessions: list[list[Fields]] = []
    for record in records:
        if not sessions or (_is_header(record) and _id(record) != _id(sessions[-1][0])):
            sessions.append([])
        sessions[-1].append(record)
    sessions.sort(key=lambda lines: lines[0].word("kind") == "subagent")
    drafts: list[Draft] = []
    callers: dict[str, Draft] = {}
    for number, lines in enumerate(sessions):
        talk = Talk([], f"{lines[0].word('kind') or 'session'} {number}" if number else None)
        caller = callers.pop(_id(lines[0]), None)
        if caller:
            caller.id = talk.parent_id = f"agent {_id(lines[0])}"
        _Session(talk, callers).read(lines)
        at = drafts.index(caller) + 1 if caller else len(drafts)
        drafts[at:at] = talk.drafts
    for agent in callers:
        doubt("subagents whose own files are missing, so that their calls and tokens are too", agent)
    return Reading(drafts, Facts(_id(sessions[0][0])), in_order=True)


def split(records: list[Fields]) -> list[Piece]:
    """A session is tied to the subagents that its tool calls name."""
    pieces = []
    for session in by_id(records, lambda line: _id(line) if _is_header(line) else ""):
        lines = [
            held for line in session.records for held in (line, *(line.sub("$set") or line).each("messages"))
        ]
        agents = [call.text("agent_id") for line in lines for call in line.each("tool_calls")]
        pieces.append(Piece(session.records, [*session.ties, *agents]))
    return pieces


def _id(header: Fields) -> str:
    return header.text("session_id")


def _is_header(record: Fields) -> bool:
    if not record.has("session_id"):
        return False
    is_named = record.has("project_hash") and record.has("start_time", "last_updated", "messages")
    return is_named or any(map(_is_reply, record.each("messages")[:20]))


def _is_reply(record: Fields) -> bool:
    return record.word("type") == "gemini" and record.has("content", "tool_calls")


class _Session:
    """A line is a message, a later version of one, a rewind, or the whole history as it now is."""

    def __init__(self, talk: Talk, callers: dict[str, Draft]) -> None:
        self._talk, self._callers = talk, callers
        self._places: dict[str, int] = {}

    def read(self, lines: list[Fields]) -> None:
        latest = {line.text("id"): line for line in lines if line.has("id")}
        for line in lines:
            if line.has("$rewindTo"):
                self._talk.restart(self._talk.history[: self._places.get(line.text("$rewindTo"), 0)])
            elif listed := (line.sub("$set") or line).each("messages"):
                for message in listed:
                    self._message(latest.get(message.text("id"), message))
                if line.has("$set"):
                    self._replace(listed)
            elif line.has("type"):
                self._message(latest.get(line.text("id"), line))

    def _replace(self, listed: list[Fields]) -> None:
        """A result may stand with its call, in the user's next message, or in both."""
        history: list[Message] = []
        answered: set[str] = set()
        for message in listed:
            self._places[message.text("id")] = len(history)
            for said in _as_sent(message):
                if said.get("tool_call_id") not in answered:
                    history.append(said)
                if "tool_call_id" in said:
                    answered.add(said["tool_call_id"])
        self._talk.restart(history)

    def _message(self, message: Fields) -> None:
        talk, kind, at = self._talk, message.word("type"), moment(message.get("timestamp"))
        if message.has("id") and message.text("id") in self._places:
            return
        self._places[message.text("id")] = len(talk.history)
        parts = _parts(message.get("content"))
        said = [part for part in parts if not Fields(part).has("function_response")]
        if kind == "gemini":
            self._reply(message, at)
        elif kind == "user":
            self._results(parts, at)
            if said:
                talk.say("user", said, at)
        elif kind == "error":
            talk.step("error", kind, at, error=chat.text_of(said) or "Error")
        elif kind in ("info", "warning"):  # These are shown to the user, and not sent.
            talk.step("message", kind, at, input=chat.text_of(said))
        else:
            doubt("messages of an unknown type, which were left out", kind)

    def _reply(self, message: Fields, at: int | None) -> None:
        talk, records = self._talk, message.each("tool_calls")
        said = _as_sent(message)[0]
        talk.end_reply()
        if isinstance(message.get("content"), list) and not message.has("model", "tokens", "tool_calls"):
            # The CLI wrote this itself, as it does when it sets the history anew.
            talk.history.append(said)
            return
        reply = talk.speak(said["content"], said.get("tool_calls", ()), at, message.text("model") or None)
        reply.usage = _usage(message.sub("tokens"))
        for thought in message.each("thoughts"):
            note_reasoning(reply, ": ".join(filter(None, map(thought.text, ("subject", "description")))))
        for call in records:
            failed = call.word("status") in ("error", "cancelled")
            if call.has("result", "result_display") or failed:
                output, ended = _output(call), moment(call.get("timestamp"))
                tool = talk.result(call.text("id"), output, ended, name=call.text("name"), failed=failed)
                if agent := call.text("agent_id"):
                    self._callers[agent] = tool

    def _results(self, parts: list[object], at: int | None) -> None:
        """Recent versions write the results once more, as the user's next message."""
        for part in map(Fields, parts):
            if result := part.sub("function_response"):
                body = result.sub("response")
                if self._talk.is_open(result.text("id"), result.text("name")):
                    output, name = _response(body), result.text("name")
                    self._talk.result(result.text("id"), output, at, name=name, failed=body.has("error"))


def _as_sent(message: Fields) -> list[Message]:
    parts = [Fields(part) for part in _parts(message.get("content"))]
    if message.word("type") == "gemini":
        said = chat.read_message(Fields({"role": "assistant", "content": [part.raw for part in parts]}))[-1]
        if calls := message.each("tool_calls"):
            said["tool_calls"] = [chat.call_of(call) for call in calls]
        return [said, *(message_of("tool", _output(c), c.text("id")) for c in calls if c.has("result"))]
    if message.word("type") != "user":
        return []
    results = filter(None, (part.sub("function_response") for part in parts))
    found = [message_of("tool", _response(result.sub("response")), result.text("id")) for result in results]
    if rest := [part.raw for part in parts if not part.has("function_response")]:
        found.append(message_of("user", rest))
    return found


def _parts(content: object) -> list[object]:
    parts = content if isinstance(content, list) else [content]
    return [{"text": part} if isinstance(part, str) else part for part in parts if part]


def _output(call: Fields) -> object:
    """A result may also hold those of the calls that were made with it."""
    parts = [Fields(part) for part in _parts(call.get("result"))]
    results = [part.sub("function_response") for part in parts if part.has("function_response")]
    own = [result for result in results if result.text("id") == call.text("id")] or results
    beside = [part.raw for part in parts if not part.has("function_response")]
    texts = [message_of("tool", _response(result.sub("response")))["content"] for result in own[:1]]
    return [{"text": text} for text in texts] + beside or call.get("result_display")


def _response(body: Fields) -> object:
    return body.get("output", "error") if body.has("output", "error") else body.raw


def _usage(tokens: Fields) -> Usage:
    sent = shapes.total(tokens.count("input"), tokens.count("tool") or None)
    received = shapes.total(tokens.count("output"), tokens.count("thoughts"))
    return Usage(sent, received, tokens.count("cached"), None, tokens.count("thoughts"))
