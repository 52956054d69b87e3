"""From a request and a script to the reply of the API that was called."""

import inspect
import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from .. import providers
from ..data.chat import ToolCall
from ..errors import VCRError
from ..providers import shapes, streams

Script = Callable[..., str | Mapping[str, object]]

_CHARACTERS_PER_TOKEN = 4


@dataclass(frozen=True)
class Answer:
    """An HTTP response that the scripted server is about to send."""

    status: int
    chunks: list[bytes]
    content_type: str = "application/json"
    streamed: bool = False


def answer(request: providers.Request, script: Script) -> Answer:
    provider = providers.find(request)
    if provider is None:
        return refusal(404, f"The scripted server knows no model API that takes this body at {request.path}.")
    messages = provider.messages(request.body)
    read = sum(_tokens(message["content"], message.get("tool_calls", [])) for message in messages)
    offered = {"tools": provider.tool_names(request.body)} if _takes_tools(script) else {}
    text, calls = "", list[ToolCall]()
    try:
        if provider.writes_text:
            text, calls = _said(script(messages, **offered), len(messages))
    except Exception as error:
        # The status is 400, since the SDKs would retry a 500.
        return refusal(400, f"The script failed: {type(error).__name__}: {error}")
    reply = provider.write(request, text, calls)
    reply = provider.stamp(reply, secrets.token_hex(12), read, _tokens(text, calls))
    if provider.streams(request):
        content_type, chunks = provider.stream(request, reply)
        return Answer(200, chunks, content_type, streamed=True)
    return Answer(200, [streams.encode(reply)])


def refusal(status: int, reason: str) -> Answer:
    error = {"type": "invalid_request_error", "code": status, "message": reason}
    # Bedrock's clients look for the message at the top.
    return Answer(status, [streams.encode({"type": "error", "error": error, "message": reason})])


def _takes_tools(script: Script) -> bool:
    try:
        return "tools" in inspect.signature(script).parameters
    except ValueError:
        return False


def _said(result: object, turn: int) -> tuple[str, list[ToolCall]]:
    """The text and the tool calls in what a script returned."""
    fields = {"text": result} if isinstance(result, str) else result
    if isinstance(fields, dict) and fields.keys() <= {"text", "tool_calls"}:
        text, calls = fields.get("text") or "", fields.get("tool_calls") or []
        if isinstance(text, str) and isinstance(calls, list) and len(shapes.names(calls)) == len(calls):
            return text, [
                shapes.tool_call(call.get("id") or f"call_{turn}_{n}", call["name"], call.get("arguments"))
                for n, call in enumerate(calls)
            ]
    raise VCRError(
        f"it returned {result!r}. Return a string, "
        'or {"text": ..., "tool_calls": [{"name": ..., "arguments": {...}}]}.'
    )


def _tokens(text: str, calls: list[ToolCall]) -> int:
    size = len(text) + sum(len(call["name"]) + len(shapes.as_text(call["arguments"])) for call in calls)
    return size // _CHARACTERS_PER_TOKEN + 1
