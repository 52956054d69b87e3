"""OpenHands from version 1 on: a conversation's events, and its `base_state.json`, which has the tokens."""

from ....data.chat import Message
from ....providers import shapes
from ...steps.draft import Draft, Facts, Reading
from ...steps.pieces import Piece
from ...values import chat
from ...values.doubts import doubt
from ...values.fields import Fields
from ...values.times import moment
from . import openhands
from .openhands import usage_of
from .talk import Talk, add_the_rest, message_of, note_reasoning

NAME = "OpenHands"
_MARKS = {
    "SystemPromptEvent": "system_prompt",
    "MessageEvent": "llm_message",
    "ActionEvent": "tool_call_id",
    "ObservationEvent": "tool_call_id",
    "AgentErrorEvent": "tool_call_id",
    "UserRejectObservation": "tool_call_id",
    "ACPToolCallEvent": "tool_call_id",
    "Condensation": "forgotten_event_ids",
    "ConversationStateUpdateEvent": "key",
    "ConversationErrorEvent": "code",
    "HookExecutionEvent": "hook_command",
    **dict.fromkeys(("CondensationRequest", "CondensationSummaryEvent", "LLMCompletionLogEvent"), "source"),
    **dict.fromkeys(("PauseEvent", "InterruptEvent", "StreamingDeltaEvent", "TokenEvent"), "source"),
}
"""The kinds of event, each with a field that it has."""


def matches(record: Fields) -> bool:
    return _is_event(record) or _is_state(record) or _is_output(record)


def read(records: list[Fields]) -> Reading:
    reading = Reading([], Facts(), in_order=True)
    runs = [record for record in records if _is_output(record) or record.has("instance_id")]
    for number, run in enumerate(runs):
        whole = Draft("agent", run.text("instance_id") or "openhands", id=f"run {number}")
        whole.error, whole.output = run.text("error") or None, run.get("test_result")
        inside = _steps([run, *run.each("history", "events")])
        for draft in inside:
            draft.parent_id = whole.id
        reading.drafts += [whole, *inside]
    reading.drafts += _steps([record for record in records if record not in runs])
    reading.facts.id = next((record.text("id") for record in records if _is_state(record)), "")
    if not reading.drafts:
        doubt("no events. Load the conversation's folder, which has them in events/", reading.facts.id)
    return reading


def split(records: list[Fields]) -> list[Piece]:
    return openhands.split_outputs(records, _is_output)


def facts_of(records: list[Fields]) -> Facts:
    return openhands.facts_of(records)


def _is_event(record: Fields) -> bool:
    return record.text("kind") in _MARKS and record.has(_MARKS[record.text("kind")]) and record.has("source")


def _is_state(record: Fields) -> bool:
    return record.sub("agent").has("llm") and record.has("execution_status", "agent_status")


def _is_output(record: Fields) -> bool:
    return any(map(_is_event, record.each("history", "events")[:5]))


def _steps(records: list[Fields]) -> list[Draft]:
    talk = Talk([])
    replies: dict[str, Draft] = {}
    said: dict[str, list[Message]] = {}
    metrics: dict[str, object] = {}
    model = None
    for record in records:
        kind, state = record.text("kind"), record
        if kind == "ConversationStateUpdateEvent":
            state = Fields({record.text("key"): record.get("value")})
            state = state.sub("full_state") or state
        if (
            kind == "ConversationStateUpdateEvent"
            or _is_state(record)
            or _is_output(record)
            or record.has("instance_id")
        ):
            stats = state.sub("stats").sub("usage_to_metrics", "service_to_metrics")
            metrics |= stats.raw or ({"agent": state.get("metrics")} if state.has("metrics") else {})
            model = (state.sub("agent") or state.sub("metadata")).sub("llm").text("model") or model
        elif kind == "Condensation":
            _condense(talk, record, said)
        elif record.text("id") not in said or not record.has("id"):
            length = len(talk.history)
            _event(talk, record, replies, model)
            said[record.text("id")] = talk.history[length:]
    _count(talk.drafts, replies, [Fields(held) for held in metrics.values()])
    return talk.drafts


def _event(talk: Talk, event: Fields, replies: dict[str, Draft], model: str | None) -> None:
    kind, at = event.text("kind"), moment(event.get("timestamp"))
    call_id = event.text("tool_call_id", "action_id", "id")
    message, is_the_agents = event.sub("llm_message"), event.word("source") == "agent"
    if kind == "SystemPromptEvent":
        parts = (event.sub(name).text("text") for name in ("system_prompt", "dynamic_context"))
        talk.say("system", "\n\n".join(filter(None, parts)), at)
    elif kind == "MessageEvent" and not is_the_agents:
        draft = talk.say(message.word("role"), _parts(message, event), at)
        draft.agent = event.text("sender") or None
    elif kind in ("MessageEvent", "ActionEvent"):
        response = event.text("llm_response_id")
        # Calls that were made together have the same response.
        talk.reply = replies.get(response) if kind == "ActionEvent" and response else None
        calls = []
        if kind == "ActionEvent":
            own = {"name": event.get("tool_name"), "arguments": event.sub("action").without("kind")}
            call = chat.call_of(event.sub("tool_call") or Fields(own))
            calls = [shapes.tool_call(call_id, call["name"] or event.text("tool_name"), call["arguments"])]
        text = chat.text_of(message.get("content") or event.get("thought"))
        replies[response] = talk.speak(text, calls, at, model)
        note_reasoning(replies[response], (message or event).text("reasoning_content"))
    elif kind == "ObservationEvent":
        seen = event.sub("observation")
        output = _parts(seen, event) or seen.get("content", "output", "message") or seen.without("kind")
        failed = seen.flag("is_error") or seen.flag("error")
        tool = talk.result(call_id, output, at, name=event.text("tool_name"), failed=failed)
        if code := seen.count("exit_code"):
            tool.error = f"Exit code {code}"
    elif kind in ("AgentErrorEvent", "UserRejectObservation"):
        talk.result(
            call_id, event.text("error", "rejection_reason"), at, name=event.text("tool_name"), failed=True
        )
    elif kind == "ACPToolCallEvent":  # Another agent runs these, and reports each as it goes on.
        if call_id not in talk.tools:
            talk.tools[call_id] = talk.step("tool_call", event.text("title"), at, call_id=call_id)
        tool = talk.tools[call_id]
        tool.input, tool.output = event.get("raw_input") or tool.input, event.get("raw_output", "content")
        tool.error = "Error" if event.flag("is_error") else None
    elif kind == "ConversationErrorEvent":
        talk.step("error", event.text("code"), at, error=event.text("detail") or "Error")
    elif kind not in _MARKS:
        doubt("events of an unknown kind, which were left out", kind or event.raw)


def _parts(holder: Fields, event: Fields) -> list[object]:
    parts: list[object] = []
    for part in holder.each("content") + event.each("extended_content"):
        pictures = [{"type": "image_url", "image_url": url} for url in part.items("image_urls")]
        parts += pictures or [{"type": "text", "text": part.text("text")}]
    return parts


def _condense(talk: Talk, event: Fields, said: dict[str, list[Message]]) -> None:
    """The summary takes the place of the first message that is forgotten."""
    gone = {id(message) for name in event.items("forgotten_event_ids") for message in said.get(str(name), ())}
    # A summary is never named among the forgotten, and each replaces the one before.
    gone |= {id(message) for message in said.get("summary", ())}
    first = next((at for at, message in enumerate(talk.history) if id(message) in gone), len(talk.history))
    said["summary"] = [message_of("user", event.text("summary"))] if event.text("summary") else []
    kept = [message for message in talk.history if id(message) not in gone]
    talk.restart(kept[:first] + said["summary"] + kept[first:])
    talk.step("message", "compaction", moment(event.get("timestamp")), input=event.text("summary"))


def _count(drafts: list[Draft], replies: dict[str, Draft], metrics: list[Fields]) -> None:
    """Tokens are listed by response for each use of a model. Those of the condenser belong to no event."""
    for use in metrics:
        listed, costs = use.each("token_usages"), use.each("costs")
        seconds = {
            held.text("response_id"): held.number("latency") for held in use.each("response_latencies")
        }
        counted = []
        for at, counts in enumerate(listed):
            if counts.text("response_id") and (reply := replies.pop(counts.text("response_id"), None)):
                reply.usage, reply.model = usage_of(counts), counts.text("model") or reply.model
                reply.name, reply.duration_s = (
                    reply.model or reply.name,
                    seconds.get(counts.text("response_id")),
                )
                reply.cost_usd = costs[at].number("cost") if len(costs) == len(listed) else None
                if reply.start and reply.duration_s:  # An event is made when its reply has ended.
                    reply.start -= round(reply.duration_s * 1e6)
                counted.append(reply)
        total, model = usage_of(use.sub("accumulated_token_usage")), use.text("model_name") or None
        if rest := add_the_rest(counted, total, model):
            drafts.insert(0, rest)
