"""Anthropic Messages."""

from collections.abc import Iterable, Iterator

from ..data.chat import Message, Reply, ToolCall, Usage
from . import shapes, streams
from .base import Json, Provider, Request
from .shapes import array, count, obj, objs, string

# Typed tools that the agent runs. Anthropic runs the other typed ones, such as web search, itself.
_CLIENT_TOOLS = ("custom", "bash_", "text_editor_", "computer_", "memory_")
_TEXT_DELTAS = {"text_delta": "text", "thinking_delta": "thinking", "signature_delta": "signature"}


class AnthropicMessages(Provider):
    """`POST /v1/messages`."""

    name = "anthropic.messages"
    history = "messages"

    def matches(self, request: Request) -> bool:
        return (
            request.path.endswith("/v1/messages") and bool(self.model(request)) and is_request(request.body)
        )

    def acts(self, request: Request) -> bool:
        tools = objs(request.body.get("tools"))
        return bool(request.body.get("mcp_servers")) or any(
            string(tool.get("type")).startswith("mcp_toolset") for tool in tools
        )

    def tool_names(self, body: Json) -> list[str]:
        tools = objs(body.get("tools"))
        return shapes.names(t for t in tools if (string(t.get("type")) or "custom").startswith(_CLIENT_TOOLS))

    def messages(self, body: Json) -> list[Message]:
        found = shapes.system_messages(_text(body.get("system")))
        for item in objs(body.get("messages")):
            content = item.get("content")
            results = _blocks(content, "tool_result")
            for result in results:
                held = result.get("content")
                found.append(
                    shapes.message("tool", _shown(held), (), _images(held), result.get("tool_use_id"))
                )
            if not results or _shown(content) or _images(content):
                found.append(
                    shapes.message(item.get("role"), _shown(content), _calls(content), _images(content))
                )
        return found

    def read(self, reply: Json) -> Reply:
        counts = _counts(obj(reply.get("usage")))
        cached, written = counts.get("cache_read_input_tokens"), counts.get("cache_creation_input_tokens")
        usage = Usage(
            input_tokens=shapes.total(counts.get("input_tokens"), cached, written),
            output_tokens=count(counts.get("output_tokens")),
            cached_tokens=count(cached),
            cache_write_tokens=count(written),
            reasoning_tokens=count(obj(counts.get("output_tokens_details")).get("thinking_tokens")),
        )
        content = reply.get("content")
        return Reply(_text(content, ""), _calls(content), usage, string(reply.get("model")) or None)

    def assemble(self, stream: bytes) -> Json:
        return join_events(streams.read_events(stream))

    def write(self, request: Request, text: str, tool_calls: list[ToolCall]) -> Json:
        content: list[Json] = []
        if text or not tool_calls:
            content.append({"type": "text", "text": text})
        for position, call in enumerate(tool_calls):
            use = {"id": shapes.call_id(request, call, position, "toolu_"), "name": call["name"]}
            content.append({"type": "tool_use", **use, "input": shapes.arguments(call["arguments"])})
        reply = {
            "type": "message",
            "role": "assistant",
            "model": self.model(request) or "",
            "content": content,
            "stop_reason": "tool_use" if tool_calls else "end_turn",
            "stop_sequence": None,
        }
        return self.stamp(reply, shapes.made_up_id(request), 0, 0)

    def stamp(self, reply: Json, reply_id: str, input_tokens: int, output_tokens: int) -> Json:
        usage = {"input_tokens": input_tokens, "output_tokens": output_tokens}
        return {**reply, "id": f"msg_{reply_id}", "usage": usage}

    def stream(self, request: Request, reply: Json) -> tuple[str, list[bytes]]:
        return streams.SSE, [*map(streams.named_event, split_events(reply))]

    def with_system(self, request: Request, system: str) -> Request:
        return request.with_fields(system=system)

    def with_system_append(self, request: Request, text: str) -> Request:
        """A prompt in blocks keeps them, and with them its place in the provider's cache."""
        if blocks := objs(request.body.get("system")):
            return request.with_fields(system=[*blocks, {"type": "text", "text": text}])
        return super().with_system_append(request, text)

    def with_params(self, request: Request, params: Json) -> Request:
        params = shapes.with_stop_list(shapes.with_limit(params, "max_tokens"), "stop_sequences")
        return super().with_params(request, params)


def _counts(usage: Json) -> Json:
    """The counts at the top leave out those of a compaction."""
    compactions = [each for each in objs(usage.get("iterations")) if each.get("type") == "compaction"]
    names = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
    return usage | {name: shapes.total(*(each.get(name) for each in (usage, *compactions))) for name in names}


def is_request(body: Json) -> bool:
    return (
        shapes.is_conversation(body.get("messages"))
        and count(body.get("max_tokens")) is not None
        and not shapes.is_addressed(body)
    )


def join_events(events: Iterable[Json]) -> Json:
    reply: Json = {}
    blocks: dict[int, Json] = {}
    inputs: dict[int, str] = {}
    for event in events:
        kind, index, delta = event.get("type"), count(event.get("index")) or 0, obj(event.get("delta"))
        if kind == "message_start":
            reply = obj(event.get("message"))
        elif kind == "content_block_start":
            blocks[index] = obj(event.get("content_block"))
        elif kind == "content_block_delta" and index in blocks:
            if field := _TEXT_DELTAS.get(string(delta.get("type"))):
                streams.append(blocks[index], field, delta.get(field))
            elif "citation" in delta:
                blocks[index]["citations"] = [*array(blocks[index].get("citations")), delta["citation"]]
            elif piece := string(delta.get("partial_json")):
                inputs[index] = inputs.get(index, "") + piece
            elif delta.get("type") == "compaction_delta":
                for name in ("content", "encrypted_content"):
                    if delta.get(name) is not None:
                        streams.append(blocks[index], name, delta[name])
        elif kind == "message_delta":
            # The counts are totals so far, and null where they have not changed.
            counts = {key: value for key, value in obj(event.get("usage")).items() if value is not None}
            beside = {key: value for key, value in event.items() if key not in ("type", "delta")}
            reply |= {**beside, **delta, "usage": {**obj(reply.get("usage")), **counts}}
        elif kind == "error":
            reply["error"] = event.get("error")
    for index, text in inputs.items():
        blocks[index]["input"] = shapes.arguments(text)
    if blocks:
        reply["content"] = [*array(reply.get("content")), *(blocks[index] for index in sorted(blocks))]
    return reply


def split_events(reply: Json) -> Iterator[Json]:
    usage = obj(reply.get("usage"))
    ending = {key: reply.get(key) for key in ("stop_reason", "stop_sequence")}
    opening = {**reply, **dict.fromkeys(ending), "content": [], "usage": {**usage, "output_tokens": 0}}
    yield {"type": "message_start", "message": opening}
    for index, block in enumerate(objs(reply.get("content"))):
        deltas: list[Json] = []
        if block.get("type") == "text":
            deltas = [{"type": "text_delta", "text": piece} for piece in streams.pieces(block.get("text"))]
            block = {**block, "text": ""}
        elif block.get("type") == "thinking":
            deltas = [{"type": f"{name}_delta", name: block.get(name)} for name in ("thinking", "signature")]
            block = {**block, "thinking": "", "signature": ""}
        elif block.get("type") == "tool_use":
            parts = streams.pieces(shapes.as_text(block.get("input", {})))
            deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in parts]
            block = {**block, "input": {}}
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": ending, "usage": usage}
    yield {"type": "message_stop"}


def _blocks(content: object, kind: str) -> list[Json]:
    return [block for block in objs(content) if block.get("type") == kind]


def _text(content: object, separator: str = "\n") -> str:
    return string(content) or separator.join(string(block.get("text")) for block in _blocks(content, "text"))


def _shown(content: object) -> str:
    """All the text that a model is shown: that of documents, search results and compactions too."""
    texts = []
    for block in objs(content):
        source = obj(block.get("source"))
        if block.get("type") == "text":
            texts.append(string(block.get("text")))
        elif block.get("type") in ("search_result", "compaction"):
            texts.append(_text(block.get("content")))
        elif block.get("type") == "document" and source.get("type") in ("text", "content"):
            texts.append(string(source.get("data")) or _text(source.get("content")))
    return string(content) or "\n".join(texts)


def _images(content: object) -> list[str]:
    sources = (obj(block.get("source")) for block in _blocks(content, "image"))
    return [string(s.get("url")) or shapes.data_url(s.get("media_type"), s.get("data")) for s in sources]


def _calls(content: object) -> list[ToolCall]:
    uses = _blocks(content, "tool_use")
    return [shapes.tool_call(use.get("id"), use.get("name"), use.get("input")) for use in uses]
