"""PydanticAI's message histories, as `result.all_messages_json()` gives them."""

from ....data.chat import ToolCall, Usage
from ....providers import shapes
from ...steps.draft import Facts, Reading
from ...steps.pieces import Piece, by_id
from ...values.doubts import doubt
from ...values.fields import Fields
from ...values.times import moment, seconds
from .talk import Talk, note_reasoning

NAME = "PydanticAI"
_SYSTEM = ("system-prompt", "instruction-delta")
_USER = ("user-prompt", "retry-prompt", "retry-feedback", "capability", "speech")
_SETTINGS = (
    "instruction-baseline",
    "tool-availability-delta",
    "capability-load-delta",
    "model-settings-delta",
)


def matches(record: Fields) -> bool:
    is_message = record.word("kind") in ("request", "response")
    return is_message and any(part.has("part_kind") for part in record.each("parts"))


def read(records: list[Fields]) -> Reading:
    reading = Reading([], Facts(), in_order=True)
    talks: dict[str, Talk] = {}
    seen: set[str] = set()
    instructions: dict[str, str] = {}
    sent = None
    for message in records:
        # A history that was saved after each run repeats the runs before.
        is_timed = message.has("timestamp") or any(part.has("timestamp") for part in message.each("parts"))
        if (whole := shapes.as_text(message.raw)) in seen and is_timed:
            continue
        seen.add(whole)
        name = message.text("conversation_id")
        # A history from before conversations had ids may have been continued since.
        if name not in talks:
            talks[name] = talks.pop("") if "" in talks else Talk(reading.drafts)
            if len(talks) > 1:
                talks[name].agent = f"conversation {len(talks)}"
        talk = talks[name]
        if message.word("kind") == "request":
            _instruct(talk, instructions.get(name, ""), message)
            instructions[name] = message.text("instructions") or instructions.get(name, "")
            sent = _request(talk, message)
        elif message.word("kind") == "response":
            reading.facts.result = _response(talk, message, sent)
            sent = None
        else:
            doubt("records that are neither requests nor responses, which were left out", message.raw)
    return reading


def split(records: list[Fields]) -> list[Piece]:
    return by_id(records, lambda message: message.text("conversation_id"))


def facts_of(records: list[Fields]) -> Facts:
    return Facts(records[-1].text("conversation_id"))


def _instruct(talk: Talk, old: str, request: Fields) -> None:
    """Each request has the agent's instructions, which the model sees once, before all else."""
    if (new := request.text("instructions")) and new != old:
        rest = talk.history[1:] if old else talk.history
        talk.restart([])
        talk.say("system", new)
        talk.history += rest


def _request(talk: Talk, request: Fields) -> int | None:
    """Gives the time at which it was sent."""
    at = None
    for part in request.each("parts"):
        kind, content, at = part.word("part_kind"), part.get("content"), moment(part.get("timestamp")) or at
        if kind == "tool-return" or (kind == "retry-prompt" and part.has("tool_name")):
            failed = kind == "retry-prompt" or part.word("outcome") in (
                "failed",
                "denied",
                "interrupted",
                "retried",
            )
            text = shapes.as_text(content)
            talk.result(part.text("tool_call_id"), text, at, name=part.text("tool_name"), failed=failed)
        elif kind == "user-prompt" and isinstance(content, list):
            talk.say("user", [_prompt_part(held) for held in content], at)
        elif kind in _SYSTEM or kind in _USER:
            said = part.get("content", "transcript", "data")
            talk.say("system" if kind in _SYSTEM else "user", said, at)
        elif kind not in _SETTINGS:
            doubt("parts of an unknown kind, which were left out", kind)
    return moment(request.get("timestamp")) or at


def _prompt_part(given: object) -> dict[str, object]:
    part = Fields({"content": given} if isinstance(given, str) else given)
    if part.word("kind") == "image-url":
        return {"type": "image_url", "image_url": part.text("url")}
    if part.word("media_type").startswith("image/") and part.has("data"):
        # Pydantic writes bytes in the alphabet for URLs.
        data = part.text("data").replace("-", "+").replace("_", "/")
        return {"type": "image_url", "image_url": shapes.data_url(part.text("media_type"), data)}
    if part.word("kind") == "cache-point":
        return {"type": "file"}
    return {"type": "text", "text": part.text("content", "url") or f"<{part.text('media_type', 'kind')}>"}


def _response(talk: Talk, response: Fields, sent: int | None) -> object:
    """Gives the run's result, if this is its last response."""
    at, model = moment(response.get("timestamp")), response.text("model_name") or None
    sent = moment(response.get("request_timestamp")) or sent
    talk.end_reply()
    reply = talk.speak(at=sent or at, model=model)
    reply.duration_s, reply.usage = seconds(sent, at), _usage(response.sub("usage"))
    reply.cost_usd = response.sub("usage").number("cost")
    reply.data = response.without("parts", "usage", "timestamp", "kind", "model_name")
    # Early versions have the provider's time, in whole seconds, which may lie before the request.
    at = max(at, sent) if at and sent else at
    for part in response.each("parts"):
        kind = part.word("part_kind")
        if kind in ("text", "speech"):
            talk.speak(part.text("content", "transcript"))
        elif kind == "tool-call":
            talk.speak(calls=[_call(part)], at=at)
        elif kind == "thinking":
            note_reasoning(reply, part.text("content"))
        elif kind == "builtin-tool-call":
            talk.tools[part.text("tool_call_id")] = talk.served(_call(part), None, at)
        elif kind == "builtin-tool-return":
            tool = talk.tools.get(part.text("tool_call_id")) or talk.served(_call(part), None, at)
            tool.output = part.get("content")
        elif kind in ("file", "compaction"):
            reply.data[kind] = part.get("content")
        else:
            doubt("parts of an unknown kind, which were left out", kind)
    outputs = (call["arguments"] for call in reply.tool_calls if call["name"].startswith("final_result"))
    return next(outputs, None)


def _call(part: Fields) -> ToolCall:
    """The first versions wrap the arguments."""
    given = part.get("args")
    if isinstance(given, dict) and list(given) in (["args_json"], ["args_dict"]):
        (given,) = given.values()
    return shapes.tool_call(part.text("tool_call_id"), part.text("tool_name"), given)


def _usage(counts: Fields) -> Usage:
    sent, received = (
        counts.count("input_tokens", "request_tokens"),
        counts.count("output_tokens", "response_tokens"),
    )
    if not sent and not received:  # Zero is what it writes when the provider did not say.
        return Usage()
    details = counts.sub("details")
    cached = counts.count("cache_read_tokens") or details.count("cached_tokens", "cache_read_input_tokens")
    written = counts.count("cache_write_tokens") or details.count("cache_creation_input_tokens")
    reasoning = counts.count("output_reasoning_tokens") or details.count(
        "reasoning_tokens", "thoughts_tokens"
    )
    return Usage(sent, received, cached, written, reasoning)
