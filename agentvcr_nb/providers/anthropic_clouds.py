"""Anthropic Messages as Vertex AI and Bedrock's InvokeModel serve it, with the model in the URL."""

from collections.abc import Iterator

from . import aws_events, bedrock_base, google_base
from .anthropic import AnthropicMessages, is_request, join_events, split_events
from .base import Json, Request


class AnthropicOnVertex(AnthropicMessages):
    """Vertex AI's `rawPredict` and `streamRawPredict` for a model of Anthropic's."""

    name = "anthropic.vertex"

    def matches(self, request: Request) -> bool:
        return (
            "/publishers/anthropic/models/" in request.path
            and google_base.method(request) in ("rawPredict", "streamRawPredict")
            and is_request(request.body)
        )

    def model(self, request: Request) -> str | None:
        return google_base.model(request)

    def with_model(self, request: Request, model: str) -> Request:
        return google_base.with_model(request, model, "anthropic")


class AnthropicOnBedrock(AnthropicMessages):
    """Bedrock's InvokeModel for a model of Anthropic's. A stream comes in AWS's binary frames."""

    name = "bedrock.invoke"

    def matches(self, request: Request) -> bool:
        return (
            bedrock_base.action(request) in ("invoke", "invoke-with-response-stream")
            and "anthropic_version" in request.body
            and is_request(request.body)
        )

    def model(self, request: Request) -> str | None:
        return bedrock_base.model(request)

    def streams(self, request: Request) -> bool:
        return bedrock_base.action(request) == "invoke-with-response-stream"

    def assemble(self, stream: bytes) -> Json:
        return join_events(_events(stream))

    def stream(self, request: Request, reply: Json) -> tuple[str, list[bytes]]:
        payloads = ({"bytes": bedrock_base.wrap(event)} for event in split_events(reply))
        return aws_events.CONTENT_TYPE, [aws_events.write("chunk", payload) for payload in payloads]

    def with_model(self, request: Request, model: str) -> Request:
        return bedrock_base.with_model(request, model)


def _events(stream: bytes) -> Iterator[Json]:
    for kind, payload in aws_events.read(stream):
        if kind == "error":
            yield {"type": "error", "error": payload}
        else:
            yield bedrock_base.unwrap(payload.get("bytes"))
