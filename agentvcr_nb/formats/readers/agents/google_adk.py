"""Sessions of Google's Agent Development Kit, and lists of their events, as its server's `/run` answers."""

from typing import NamedTuple

from ....data.chat import Message
from ....providers import shapes
from ...steps.draft import Draft, Facts, Reading
from ...steps.pieces import Piece, by_id, each_apart
from ...values import chat
from ...values.doubts import doubt
from ...values.fields import Fields
from ...values.times import moment
from ...values.tokens import usage_of
from .talk import Talk, note_reasoning

NAME = "Google ADK"


class _Said(NamedTuple):
    """A message, and where it stands in its session."""

    branch: str
    invocation: str
    message: Message
    at: int
    since: int | None = None
    """For a summary: it takes the place of what was said from then until `at`."""

    def replaces(self, other: "_Said") -> bool:
        began = other.at if other.since is None else other.since
        return self.since is not None and self.since <= began and other.at <= self.at


def matches(record: Fields) -> bool:
    return _is_event(record) or _is_session(record)


def read(records: list[Fields]) -> Reading:
    sessions = [record for record in records if _is_session(record)]
    if bare := [record.raw for record in records if not _is_session(record)]:
        sessions.append(Fields({"events": bare}))
    drafts: list[Draft] = []
    for number, session in enumerate(sessions):
        talk = Talk(drafts)
        if len(sessions) > 1:
            whole = talk.step("agent", session.text("id") or "session", None)
            whole.id = talk.parent_id = f"session {number}"
        _session(talk, session)
    return Reading(drafts, Facts(sessions[0].text("id"), sessions[0].text("app_name") or None), in_order=True)


def split(records: list[Fields]) -> list[Piece]:
    bare = [record for record in records if not _is_session(record)]
    return each_apart(filter(_is_session, records)) + by_id(bare, lambda event: event.text("session_id"))


def facts_of(records: list[Fields]) -> Facts:
    session = records[0]
    about = {"user_id": session.get("user_id"), "state": session.get("state")}
    return Facts(session.text("session_id"), about=about)


def _is_event(record: Fields) -> bool:
    return record.has("author") and record.has("invocation_id") and record.has("content", "actions")


def _is_session(record: Fields) -> bool:
    is_named = record.has("app_name") and record.has("user_id") and record.has("last_update_time")
    return (is_named and record.has("events")) or any(map(_is_event, record.each("events")[:5]))


def _session(talk: Talk, session: Fields) -> None:
    listed = session.each("events")
    # The pieces of a streamed reply are followed by the whole of it.
    events = [event for event in listed if not event.flag("partial")]
    if listed and listed[-1].flag("partial"):
        doubt("a streamed reply that never ended, which was left out", listed[-1].get("content"))
    counted = {event.text("author") for event in events if event.has("usage_metadata", "model_version")}
    changed = {key for event in events for key in _delta(event)}
    # A session has its last state. What no event changed was there from the start.
    state = {key: value for key, value in session.sub("state").raw.items() if key not in changed}
    first, initial, branch = len(talk.drafts), state, ""
    log: list[_Said] = []
    for event in events:
        actions = event.sub("actions")
        if rewound := actions.text("rewind_before_invocation_id"):
            log = log[: next((at for at, held in enumerate(log) if held.invocation == rewound), None)]
        if summary := _summary(event):
            log.append(summary)
        if rewound or summary or event.text("branch") != branch:
            branch = event.text("branch")
            talk.restart(_seen(log, branch))
        talk.agent = None if event.word("author") == "user" else event.text("author")
        length, steps = len(talk.history), len(talk.drafts)
        _event(talk, event, has_a_model=not counted or event.text("author") in counted)
        at = moment(event.get("timestamp")) or 0
        log += [_Said(branch, event.text("invocation_id"), message, at) for message in talk.history[length:]]
        if delta := _delta(event):
            if len(talk.history) == length and len(talk.drafts) == steps:
                talk.step("state", "state", moment(event.get("timestamp")), input=delta)
            state = talk.drafts[-1].state_after = {**state, **delta}
    if initial and len(talk.drafts) > first:
        talk.drafts[first].state_before = initial


def _summary(event: Fields) -> _Said | None:
    compaction = event.sub("actions").sub("compaction")
    since, until = moment(compaction.get("start_timestamp")), moment(compaction.get("end_timestamp"))
    if since is None or until is None or not compaction.has("compacted_content"):
        return None
    message = shapes.message("assistant", chat.text_of(compaction.sub("compacted_content").raw))
    return _Said(event.text("branch"), event.text("invocation_id"), message, until, since)


def _seen(log: list[_Said], branch: str) -> list[Message]:
    """An agent sees what was said on its own branch and above it, and not its parallel siblings."""
    kept: list[_Said] = []
    for said in log:
        if said.branch and branch and not f"{branch}.".startswith(f"{said.branch}."):
            continue
        if said.since is None:
            kept.append(said)
        else:
            kept = [*(earlier for earlier in kept if not said.replaces(earlier)), said]
            kept.sort(key=lambda held: held.at)
    return [said.message for said in kept]


def _delta(event: Fields) -> dict[str, object]:
    return event.sub("actions").sub("state_delta").raw


def _event(talk: Talk, event: Fields, has_a_model: bool) -> None:
    at, content = moment(event.get("timestamp")), event.sub("content")
    parts = content.each("parts")
    talk.end_reply()
    for part in parts:
        if result := part.sub("function_response"):
            body = result.sub("response")
            failed = body.word("status") == "error" or body.flag("is_error") or list(body.raw) == ["error"]
            # A long-running tool answers twice: when it has started, and when it has ended.
            if talk.is_answered(result.text("id")):
                talk.tools[result.text("id")].output = shapes.as_text(body.raw)
                talk.history.append(
                    shapes.message("tool", shapes.as_text(body.raw), answers=result.text("id"))
                )
            else:
                talk.result(result.text("id"), body.raw, at, name=result.text("name"), failed=failed)
    said = [part for part in parts if not part.has("function_response", "code_execution_result")]
    calls = [chat.call_of(part.sub("function_call")) for part in said if part.has("function_call")]
    error = ": ".join(filter(None, (event.text("error_code"), event.text("error_message"))))
    if said and (event.word("author") == "user" or content.word("role") == "user") and not calls:
        talk.say("user", [part.raw for part in said], at)
    elif said or error or event.has("usage_metadata"):
        text = "".join(part.text("text") for part in said if not part.flag("thought"))
        reply = talk.speak(text, calls, at, event.text("model_version") or None)
        reply.usage, reply.error = usage_of(event.sub("usage_metadata")), error or None
        note_reasoning(reply, "".join(part.text("text") for part in said if part.flag("thought")))
        if not has_a_model and not error:  # A callback or a custom agent wrote this.
            reply.kind, reply.name, reply.input = "message", "assistant", text
    elif summary := event.sub("actions").sub("compaction").sub("compacted_content"):
        talk.step("message", "compaction", at, input=chat.text_of(summary.raw))
    elif not _is_event(event) and not event.has("author"):
        doubt("records that are no events, which were left out", event.raw)
    for part in parts:
        _code(talk, part, at)


def _code(talk: Talk, part: Fields, at: int | None) -> None:
    if code := part.sub("executable_code"):
        talk.tools["code"] = talk.served(shapes.tool_call(None, "code_execution", code.raw), None, at)
    elif (ran := part.sub("code_execution_result")) and (tool := talk.tools.pop("code", None)):
        tool.output = ran.text("output")
        tool.error = None if ran.word("outcome") in ("", "outcome_ok") else ran.text("outcome")
