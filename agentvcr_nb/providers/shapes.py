"""Reading JSON of unknown shape. A value of the wrong type counts as missing, so nothing here raises."""

import hashlib
import json
from collections.abc import Iterable

from ..data.chat import Message, ToolCall
from .base import Json, Request

_ADDRESS_FIELDS = frozenset(
    {"to", "cc", "bcc", "recipient", "recipients", "subject", "channel", "channel_id", "phone", "email"}
)


def obj(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def array(value: object) -> list[object]:
    return value if isinstance(value, list) else []


def objs(value: object) -> list[Json]:
    return [item for item in array(value) if isinstance(item, dict)]


def first(value: object) -> Json:
    items = array(value)
    return obj(items[0]) if items else {}


def string(value: object) -> str:
    return value if isinstance(value, str) else ""


def count(value: object) -> int | None:
    return value if type(value) is int and value >= 0 else None


def total(*values: object) -> int | None:
    """The sum of the counts that are given, or None if none is."""
    known = [number for number in map(count, values) if number is not None]
    return sum(known) if known else None


def parse(text: str | bytes) -> object:
    """The JSON value, or None if it is broken or cut short."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def as_text(value: object) -> str:
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, default=str)


def arguments(value: object) -> object:
    """A tool call's arguments as a dict, or the raw text where that is no JSON object."""
    if value is None:
        return {}
    if not isinstance(value, str):
        return value
    if not value.strip():
        return {}
    parsed = parse(value)
    return parsed if isinstance(parsed, dict) else value


def tool_call(call_id: object, name: object, given: object) -> ToolCall:
    return {"id": string(call_id) or None, "name": string(name), "arguments": arguments(given)}


def message(
    role: object,
    content: str,
    calls: Iterable[ToolCall] = (),
    images: Iterable[str] = (),
    answers: object = None,
) -> Message:
    """A message with no empty fields. `answers` is the id of the tool call that it is the result of."""
    role = string(role) or "user"
    roles = {"developer": "system", "model": "assistant", "function": "tool"}
    made: Message = {"role": roles.get(role, role), "content": content}
    if calls := list(calls):
        made["tool_calls"] = calls
    if isinstance(answers, str) and answers:
        made["tool_call_id"] = answers
    if images := [image for image in images if image]:
        made["images"] = images
    return made


def system_messages(text: str) -> list[Message]:
    """The system prompt as the start of a conversation. An empty prompt gives no message."""
    return [message("system", text)] if text else []


def data_url(media_type: object, data: object) -> str:
    if not string(data):
        return ""
    return f"data:{string(media_type) or 'image/png'};base64,{data}"


def names(tools: Iterable[object]) -> list[str]:
    found = (string(obj(tool).get("name")) for tool in tools)
    return [name for name in found if name]


def is_conversation(value: object) -> bool:
    return isinstance(value, list) and all(string(obj(item).get("role")) for item in value)


def is_addressed(body: Json) -> bool:
    """Whether a body names someone to deliver to. No model API does; mail and chat services do."""
    return not _ADDRESS_FIELDS.isdisjoint(body)


def made_up_id(request: Request, *salt: object) -> str:
    """An id that is the same on each run, and differs between the turns of a conversation."""
    return hashlib.sha256(json.dumps([request.body, salt], default=str).encode()).hexdigest()[:24]


def call_id(request: Request, call: ToolCall, position: int, prefix: str) -> str:
    return call.get("id") or prefix + made_up_id(request, position)


def renamed(params: Json, spellings: dict[str, str]) -> Json:
    return {spellings.get(key, key): value for key, value in params.items()}


def spelled_out(text: str, calls: list[ToolCall]) -> str:
    """For an API with no place for tool calls: the text, then each call as a line of JSON."""
    lines = [as_text({"name": call["name"], "arguments": call["arguments"]}) for call in calls]
    return "\n".join([text, *lines] if text else lines)


def with_limit(params: Json, field: str) -> Json:
    """The limit on the reply's tokens, however it is spelled, under `field`."""
    return renamed(params, dict.fromkeys(("max_tokens", "max_completion_tokens", "max_output_tokens"), field))


def with_stop_list(params: Json, field: str) -> Json:
    """OpenAI's `stop`, a string or a list, as the list that other APIs want under `field`."""
    if isinstance(params.get("stop"), str):
        params = {**params, "stop": [params["stop"]]}
    return renamed(params, {"stop": field})
