"""OpenAI's plain text Completions, which local servers such as vLLM and llama.cpp also offer."""

from ..data.chat import Message, Reply, ToolCall
from . import shapes, streams
from .base import Json, Request
from .openai_base import OpenAIProvider, is_endpoint, token_counts, usage_of
from .openai_chat import join_chunks, split_chunks
from .shapes import array, first, objs, string


class OpenAICompletions(OpenAIProvider):
    """`POST .../completions`. It has prompts in place of messages, and no tools."""

    name = "openai.completions"

    def matches(self, request: Request) -> bool:
        return (
            is_endpoint(request, "completions")
            and bool(self.model(request))
            and isinstance(request.body.get("prompt"), str | list)
            and not shapes.is_addressed(request.body)
        )

    def tool_names(self, body: Json) -> list[str]:
        return []

    def messages(self, body: Json) -> list[Message]:
        prompts = array(body.get("prompt")) or [body.get("prompt")]
        return [shapes.message("user", prompt) for prompt in prompts if isinstance(prompt, str)]

    def read(self, reply: Json) -> Reply:
        text = string(first(reply.get("choices")).get("text"))
        return Reply(text, [], usage_of(reply), string(reply.get("model")) or None)

    def assemble(self, stream: bytes) -> Json:
        return join_chunks(stream)

    def write(self, request: Request, text: str, tool_calls: list[ToolCall]) -> Json:
        choice = {"text": shapes.spelled_out(text, tool_calls), "logprobs": None, "finish_reason": "stop"}
        choices = [{"index": index, **choice} for index in range(len(self.messages(request.body)) or 1)]
        reply = {"object": "text_completion", "created": 0, "model": self.model(request) or ""}
        return self.stamp({**reply, "choices": choices}, shapes.made_up_id(request), 0, 0)

    def stamp(self, reply: Json, reply_id: str, input_tokens: int, output_tokens: int) -> Json:
        return {**reply, "id": f"cmpl-{reply_id}", "usage": token_counts(input_tokens, output_tokens)}

    def stream(self, request: Request, reply: Json) -> tuple[str, list[bytes]]:
        parts: list[Json] = []
        for choice in objs(reply.get("choices")):
            unfinished = {**choice, "logprobs": None, "finish_reason": None}
            parts += [{**unfinished, "text": piece} for piece in streams.pieces(choice.get("text"))]
            parts.append({**choice, "text": ""})
        return split_chunks(request, reply, parts)

    def with_system(self, request: Request, system: str) -> Request:
        """This API has no system prompt, so it goes before the prompt."""
        given = request.body.get("prompt")
        if isinstance(given, str):
            return request.with_fields(prompt=f"{system}\n\n{given}")
        return request.with_fields(
            prompt=[f"{system}\n\n{p}" if isinstance(p, str) else p for p in array(given)]
        )

    def with_seed(self, request: Request, seed: int) -> Request:
        return request.with_fields(seed=seed)
