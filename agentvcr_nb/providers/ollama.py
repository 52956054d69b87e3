"""Ollama's own chat and generate APIs."""

from ..data.chat import Message, Reply, ToolCall, Usage
from . import shapes, streams
from .base import Json, Provider, Request
from .openai_base import text_of, with_system_message
from .shapes import array, count, obj, objs, string

_COMMON = frozenset(
    {
        "model",
        "stream",
        "options",
        "format",
        "keep_alive",
        "think",
        "logprobs",
        "top_logprobs",
        "truncate",
        "shift",
    }
)
_CHAT = {"messages", "tools"}
_GENERATE = {"prompt", "suffix", "system", "template", "context", "raw", "images"}
_IMAGE_STARTS = {"/9j/": "image/jpeg", "R0lG": "image/gif", "UklG": "image/webp"}


def is_call(request: Request, endpoint: str, fields: set[str]) -> bool:
    """Many web applications have an `/api/chat` too, so any field that Ollama does not know means no."""
    root, found, rest = request.path.rpartition(f"/api/{endpoint}")
    given = {key for key, value in request.body.items() if value is not None}
    return (
        bool(found and not rest)
        and (not root or root.endswith("/ollama"))
        and bool(string(request.body.get("model")))
        and given <= _COMMON | fields
    )


class _Ollama(Provider):
    """What both APIs share: they stream lines of JSON by default, and keep parameters under `options`."""

    def streams(self, request: Request) -> bool:
        return request.body.get("stream") is not False

    def assemble(self, stream: bytes) -> Json:
        reply: Json = {}
        for line in streams.read_lines(stream):
            said = _joined(obj(reply.get("message")), obj(line.get("message")))
            reply = _joined(reply, line)
            if said:
                reply["message"] = said
        return reply

    def stamp(self, reply: Json, reply_id: str, input_tokens: int, output_tokens: int) -> Json:
        return {**reply, "prompt_eval_count": input_tokens, "eval_count": output_tokens}

    def with_params(self, request: Request, params: Json) -> Request:
        params = shapes.with_stop_list(shapes.with_limit(params, "num_predict"), "stop")
        beside = {key: params.pop(key) for key in [*params] if key in _COMMON | _CHAT | _GENERATE}
        options = {**obj(request.body.get("options")), **obj(beside.pop("options", None)), **params}
        if options:
            beside["options"] = options
        return request.with_fields(**beside)

    def with_seed(self, request: Request, seed: int) -> Request:
        return self.with_params(request, {"seed": seed})

    def _finished(self, request: Request, said: Json) -> Json:
        head = {"model": self.model(request) or "", "created_at": "1970-01-01T00:00:00Z"}
        return self.stamp({**head, **said, "done": True, "done_reason": "stop"}, "", 0, 0)


class OllamaChat(_Ollama):
    """`POST /api/chat`."""

    name = "ollama.chat"
    history = "messages"

    def matches(self, request: Request) -> bool:
        messages = request.body.get("messages")
        return is_call(request, "chat", _CHAT) and bool(messages) and shapes.is_conversation(messages)

    def tool_names(self, body: Json) -> list[str]:
        return shapes.names(tool.get("function") for tool in objs(body.get("tools")))

    def messages(self, body: Json) -> list[Message]:
        return [
            shapes.message(
                item.get("role"),
                text_of(item.get("content")),
                _calls(item),
                _images(item),
                item.get("tool_call_id"),
            )
            for item in objs(body.get("messages"))
        ]

    def read(self, reply: Json) -> Reply:
        said = obj(reply.get("message"))
        return _reply(reply, said.get("content"), _calls(said))

    def write(self, request: Request, text: str, tool_calls: list[ToolCall]) -> Json:
        calls = [
            {
                "id": shapes.call_id(request, call, position, "call_"),
                "function": {"name": call["name"], "arguments": shapes.arguments(call["arguments"])},
            }
            for position, call in enumerate(tool_calls)
        ]
        said: Json = {"role": "assistant", "content": text}
        if calls:
            said["tool_calls"] = calls
        return self._finished(request, {"message": said})

    def stream(self, request: Request, reply: Json) -> tuple[str, list[bytes]]:
        said, empty = obj(reply.get("message")), {"role": "assistant", "content": ""}
        parts: list[Json] = [
            {key: p} for key in ("thinking", "content") for p in streams.pieces(said.get(key))
        ]
        if said.get("tool_calls"):
            parts.append({"tool_calls": said["tool_calls"]})
        return _lines(reply, [{"message": {**empty, **part}} for part in parts], {"message": empty})

    def with_system(self, request: Request, system: str) -> Request:
        return request.with_fields(messages=with_system_message(request.body.get("messages"), system))


class OllamaGenerate(_Ollama):
    """`POST /api/generate`. It has one prompt in place of messages, and no tools."""

    name = "ollama.generate"

    def matches(self, request: Request) -> bool:
        return is_call(request, "generate", _GENERATE) and bool(string(request.body.get("prompt")))

    def tool_names(self, body: Json) -> list[str]:
        return []

    def messages(self, body: Json) -> list[Message]:
        found = shapes.system_messages(string(body.get("system")))
        return [*found, shapes.message("user", string(body.get("prompt")), (), _images(body))]

    def read(self, reply: Json) -> Reply:
        return _reply(reply, reply.get("response"), [])

    def write(self, request: Request, text: str, tool_calls: list[ToolCall]) -> Json:
        return self._finished(request, {"response": shapes.spelled_out(text, tool_calls)})

    def stream(self, request: Request, reply: Json) -> tuple[str, list[bytes]]:
        keys = [key for key in ("thinking", "response") if key in reply]
        parts: list[Json] = [
            {"response": "", key: piece} for key in keys for piece in streams.pieces(reply[key])
        ]
        return _lines(reply, parts, dict.fromkeys(keys, ""))

    def with_system(self, request: Request, system: str) -> Request:
        return request.with_fields(system=system)


def _reply(reply: Json, text: object, calls: list[ToolCall]) -> Reply:
    usage = Usage(count(reply.get("prompt_eval_count")), count(reply.get("eval_count")))
    return Reply(string(text), calls, usage, string(reply.get("model")) or None)


def _calls(said: Json) -> list[ToolCall]:
    calls = ((call.get("id"), obj(call.get("function"))) for call in objs(said.get("tool_calls")))
    return [shapes.tool_call(call_id, f.get("name"), f.get("arguments")) for call_id, f in calls]


def _images(holder: Json) -> list[str]:
    return [
        shapes.data_url(_IMAGE_STARTS.get(string(data)[:4]), data) for data in array(holder.get("images"))
    ]


def _joined(whole: Json, part: Json) -> Json:
    joined = whole | part
    for key in whole.keys() & part.keys():
        if key in ("content", "thinking", "response"):
            joined[key] = string(whole[key]) + string(part[key])
        elif key in ("tool_calls", "logprobs"):
            joined[key] = array(whole[key]) + array(part[key])
    return joined


def _lines(reply: Json, parts: list[Json], ending: Json) -> tuple[str, list[bytes]]:
    head = {key: reply[key] for key in ("model", "created_at") if key in reply}
    lines = [*({**head, **part, "done": False} for part in parts), {**reply, **ending}]
    return streams.NDJSON, [streams.encode(line) + b"\n" for line in lines]
