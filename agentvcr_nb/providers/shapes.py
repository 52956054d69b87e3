"""Reading JSON of unknown shape. A value of the wrong type counts as missing, so nothing here raises."""

import hashlib
import json
from collections.abc import Iterable
from typing import Any

from ..data.chat import Message, ToolCall
from .base import Json, Request

_ADDRESS_FIELDS = frozenset(
    {"to", "cc", "bcc", "recipient", "recipients", "subject", "channel", "channel_id", "phone", "email"}
)


def obj(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def array(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def objs(value: Any) -> list[Json]:
    return [item for item in array(value) if isinstance(item, dict)]


def first(value: Any) -> Json:
    return obj(value[0]) if array(value) else {}


def string(value: Any) -> str:
    return value if isinstance(value, str) else ""


def count(value: Any) -> int | None:
    return value if type(value) is int and value >= 0 else None


def total(*values: Any) -> int | None:
    """The sum of the counts that are given, or None if none is."""
    known = [number for value in values if (number := count(value)) is not None]
    return sum(known) if known else None


def parse(text: str | bytes) -> Any:
    """The JSON value, or None if it is broken or cut short."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def arguments(value: Any) -> Any:
    """A tool call's arguments as a dict, or the raw text where that is no JSON object."""
    if not isinstance(value, str):
        return {} if value is None else value
    parsed = parse(value) if value.strip() else {}
    return parsed if isinstance(parsed, dict) else value


def tool_call(call_id: Any, name: Any, given: Any) -> ToolCall:
    return {"id": string(call_id) or None, "name": string(name), "arguments": arguments(given)}


def message(
    role: Any, content: str, calls: Iterable[ToolCall] = (), images: Iterable[str] = (), answers: Any = None
) -> Message:
    """A message with no empty fields. `answers` is the id of the tool call that it is the result of."""
    role = string(role) or "user"
    roles = {"developer": "system", "model": "assistant", "function": "tool"}
    made: Message = {"role": roles.get(role, role), "content": content}
    if calls := list(calls):
        made["tool_calls"] = calls
    if string(answers):
        made["tool_call_id"] = answers
    if images := [image for image in images if image]:
        made["images"] = images
    return made


def data_url(media_type: Any, data: Any) -> str:
    return f"data:{string(media_type) or 'image/png'};base64,{data}" if string(data) else ""


def names(tools: Iterable[Any]) -> list[str]:
    return [name for tool in tools if (name := string(obj(tool).get("name")))]


def is_conversation(value: Any) -> bool:
    return isinstance(value, list) and all(string(obj(item).get("role")) for item in value)


def is_addressed(body: Json) -> bool:
    """Whether a body names someone to deliver to. No model API does; mail and chat services do."""
    return not _ADDRESS_FIELDS.isdisjoint(body)


def made_up_id(request: Request, *salt: Any) -> str:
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
