"""Bedrock's Converse and ConverseStream."""

from collections.abc import Iterator

from ..data.chat import Message, Reply, ToolCall, Usage
from . import aws_events, bedrock_base, shapes, streams
from .base import Json, Provider, Request
from .shapes import array, count, obj, objs, string

_INFERENCE = frozenset({"maxTokens", "temperature", "topP", "stopSequences"})
_SECTIONS = frozenset(
    {
        "additionalModelRequestFields",
        "guardrailConfig",
        "inferenceConfig",
        "outputConfig",
        "performanceConfig",
        "requestMetadata",
        "serviceTier",
        "toolConfig",
    }
)
_ENDING = ("stopReason", "additionalModelResponseFields")


class BedrockConverse(Provider):
    """`POST /model/{id}/converse` and `/converse-stream`."""

    name = "bedrock.converse"
    history = "messages"

    def matches(self, request: Request) -> bool:
        body = request.body
        stored_prompt = "messages" not in body and ":prompt/" in (self.model(request) or "")
        return (
            bedrock_base.action(request) in ("converse", "converse-stream")
            and (shapes.is_conversation(body.get("messages")) or stored_prompt)
            and not shapes.is_addressed(body)
        )

    def model(self, request: Request) -> str | None:
        return bedrock_base.model(request)

    def streams(self, request: Request) -> bool:
        return bedrock_base.action(request) == "converse-stream"

    def tool_names(self, body: Json) -> list[str]:
        return shapes.names(_held(obj(body.get("toolConfig")).get("tools"), "toolSpec"))

    def messages(self, body: Json) -> list[Message]:
        found = shapes.system_messages(_text(body.get("system")))
        for item in objs(body.get("messages")):
            content = item.get("content")
            results = _held(content, "toolResult")
            for result in results:
                held = result.get("content")
                found.append(shapes.message("tool", _text(held), (), _images(held), result.get("toolUseId")))
            text, images = _text(content), _images(content)
            if not results or text or images:
                found.append(shapes.message(item.get("role"), text, _calls(content), images))
        return found

    def read(self, reply: Json) -> Reply:
        content, counts = _said(reply).get("content"), obj(reply.get("usage"))
        cached, written = counts.get("cacheReadInputTokens"), counts.get("cacheWriteInputTokens")
        usage = Usage(
            input_tokens=shapes.total(counts.get("inputTokens"), cached, written),
            output_tokens=count(counts.get("outputTokens")),
            cached_tokens=count(cached),
            cache_write_tokens=count(written),
        )
        return Reply(_text(content, ""), _calls(content), usage)

    def assemble(self, stream: bytes) -> Json:
        reply: Json = {}
        said: Json = {}
        blocks: dict[int, Json] = {}
        for kind, event in aws_events.read(stream):
            index = count(event.get("contentBlockIndex")) or 0
            if kind == "messageStart":
                said = event
            elif kind == "contentBlockStart":
                blocks[index] = obj(event.get("start"))
            elif kind == "contentBlockDelta":
                _extend(blocks.setdefault(index, {}), obj(event.get("delta")))
            elif kind in ("messageStop", "metadata"):
                reply |= event
            elif kind == "error":
                reply["error"] = event
        content = [blocks[index] for index in sorted(blocks)]
        for use in _held(content, "toolUse"):
            use["input"] = shapes.arguments(use.get("input"))
        if not said and not content:
            return reply
        return {"output": {"message": {**said, "content": content}}, **reply}

    def write(self, request: Request, text: str, tool_calls: list[ToolCall]) -> Json:
        content: list[Json] = []
        if text or not tool_calls:
            content.append({"text": text})
        for position, call in enumerate(tool_calls):
            use = {"toolUseId": shapes.call_id(request, call, position, "tooluse_"), "name": call["name"]}
            content.append({"toolUse": {**use, "input": shapes.arguments(call["arguments"])}})
        reply = {
            "output": {"message": {"role": "assistant", "content": content}},
            "stopReason": "tool_use" if tool_calls else "end_turn",
            "metrics": {"latencyMs": 0},
        }
        return self.stamp(reply, "", 0, 0)

    def stamp(self, reply: Json, reply_id: str, input_tokens: int, output_tokens: int) -> Json:
        usage = {"inputTokens": input_tokens, "outputTokens": output_tokens}
        return {**reply, "usage": {**usage, "totalTokens": input_tokens + output_tokens}}

    def stream(self, request: Request, reply: Json) -> tuple[str, list[bytes]]:
        events: list[tuple[str, Json]] = [("messageStart", {"role": "assistant"})]
        for index, block in enumerate(objs(_said(reply).get("content"))):
            events += [(kind, {"contentBlockIndex": index, **event}) for kind, event in _block_events(block)]
        events.append(("messageStop", {key: reply[key] for key in _ENDING if key in reply}))
        events.append(("metadata", {key: reply[key] for key in reply if key not in ("output", *_ENDING)}))
        return aws_events.CONTENT_TYPE, [aws_events.write(*event) for event in events]

    def with_model(self, request: Request, model: str) -> Request:
        return bedrock_base.with_model(request, model)

    def with_system(self, request: Request, system: str) -> Request:
        return request.with_fields(system=[{"text": system}])

    def with_system_append(self, request: Request, text: str) -> Request:
        return request.with_fields(system=[*objs(request.body.get("system")), {"text": text}])

    def with_params(self, request: Request, params: Json) -> Request:
        params = shapes.with_stop_list(shapes.with_limit(params, "maxTokens"), "stopSequences")
        body = dict(request.body)
        for key, value in shapes.renamed(
            params, {"top_p": "topP", "stop_sequences": "stopSequences"}
        ).items():
            if key in _SECTIONS:
                body[key] = value
            else:
                section = "inferenceConfig" if key in _INFERENCE else "additionalModelRequestFields"
                body[section] = {**obj(body.get(section)), key: value}
        return Request(request.url, body)


def _said(reply: Json) -> Json:
    return obj(obj(reply.get("output")).get("message"))


def _held(content: object, kind: str) -> list[Json]:
    """The objects that the content's blocks hold under the field `kind`."""
    return [*filter(None, (obj(block.get(kind)) for block in objs(content)))]


def _text(content: object, separator: str = "\n") -> str:
    texts = []
    for block in objs(content):
        cited = objs(obj(block.get("citationsContent")).get("content"))
        guarded = obj(obj(block.get("guardContent")).get("text"))
        found = objs(obj(block.get("searchResult")).get("content"))
        document = obj(obj(block.get("document")).get("source"))
        holders = (block, guarded, *cited, *found, document, *objs(document.get("content")))
        texts += [string(holder.get("text")) for holder in holders]
        if "json" in block:
            texts.append(shapes.as_text(block["json"]))
    return separator.join(filter(None, texts))


def _images(content: object) -> list[str]:
    return [
        string(obj(obj(image.get("source")).get("s3Location")).get("uri"))
        or shapes.data_url(
            f"image/{string(image.get('format')) or 'png'}", obj(image.get("source")).get("bytes")
        )
        for image in _held(content, "image")
    ]


def _calls(content: object) -> list[ToolCall]:
    uses = (use for use in _held(content, "toolUse") if use.get("type") != "server_tool_use")
    return [shapes.tool_call(use.get("toolUseId"), use.get("name"), use.get("input")) for use in uses]


def _extend(block: Json, delta: Json) -> None:
    if "text" in delta:
        streams.append(block, "text", delta["text"])
    elif "toolUse" in delta:
        block["toolUse"] = obj(block.get("toolUse"))
        streams.append(block["toolUse"], "input", obj(delta["toolUse"]).get("input"))
    elif "toolResult" in delta:
        result = block["toolResult"] = obj(block.get("toolResult"))
        result["content"] = [*array(result.get("content")), *array(delta["toolResult"])]
    elif "image" in delta:
        block["image"] = {**obj(block.get("image")), **obj(delta["image"])}
    elif "citation" in delta:
        block["citations"] = [*array(block.get("citations")), delta["citation"]]
    elif thought := obj(delta.get("reasoningContent")):
        holder = block["reasoningContent"] = obj(block.get("reasoningContent"))
        if "redactedContent" not in thought:
            holder["reasoningText"] = obj(holder.get("reasoningText"))
            holder = holder["reasoningText"]
        for key, piece in thought.items():
            streams.append(holder, key, piece)


def _block_events(block: Json) -> Iterator[tuple[str, Json]]:
    deltas: list[Json]
    if use := obj(block.get("toolUse")):
        yield "contentBlockStart", {"start": {"toolUse": {key: use[key] for key in use if key != "input"}}}
        deltas = [{"toolUse": {"input": p}} for p in streams.pieces(shapes.as_text(use.get("input", {})))]
    elif thought := obj(block.get("reasoningContent")):
        fields = obj(thought.get("reasoningText")) or thought
        deltas = [{"reasoningContent": {key: value}} for key, value in fields.items()]
    else:
        deltas = [{"text": piece} for piece in streams.pieces(_text([block], "")) or [""]]
    yield from (("contentBlockDelta", {"delta": delta}) for delta in deltas)
    yield "contentBlockStop", {}
