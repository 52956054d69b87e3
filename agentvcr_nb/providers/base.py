"""What the recorder needs to know about one model API. All of it is pure functions of JSON."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import urlsplit, urlunsplit

from ..data.chat import Message, Reply, ToolCall
from ..errors import VCRError

Json = dict[str, Any]


@dataclass(frozen=True)
class Request:
    """A POST to a model API, with its parsed body."""

    url: str
    body: Json
    client: str = field(default="", compare=False)
    """Its `User-Agent` in lower case, where that is known."""

    @property
    def path(self) -> str:
        """The URL's path, still percent-encoded and without a final slash."""
        try:
            return urlsplit(self.url).path.rstrip("/")
        except ValueError:
            return ""

    def with_path(self, path: str) -> "Request":
        return replace(self, url=urlunsplit(urlsplit(self.url)._replace(path=path)))

    def with_fields(self, **fields: object) -> "Request":
        return replace(self, body={**self.body, **fields})


class Provider(ABC):
    """One API. No method changes its arguments, and none raises on a body of an unexpected shape."""

    name: str
    """The name of its steps, such as `openai.chat`. Stored runs hold it, so it never changes."""

    history: str | None = None
    """The list whose items give the messages, one after another, after those of the other fields."""

    joins_items = False
    """Whether an item may add to the assistant's message before it."""

    writes_text = True
    """False where a reply is vectors or a count, so that `write` has no place for its text."""

    @abstractmethod
    def matches(self, request: Request) -> bool:
        """Whether a POST is a call of this API. A false yes lets a side effect through a fork.

        Where a request repeats the items of one that matched, only the last of those is given again.
        """

    def model(self, request: Request) -> str | None:
        model = request.body.get("model")
        return model if isinstance(model, str) else None

    def streams(self, request: Request) -> bool:
        return bool(request.body.get("stream"))

    def acts(self, request: Request) -> bool:
        """Whether the request lets the provider act on the world, as remote MCP tools do."""
        return False

    def is_pending(self, reply: Json) -> bool:
        """Whether the model is still at work on this reply, so that the agent will fetch it by its `id`."""
        return False

    @abstractmethod
    def tool_names(self, body: Json) -> list[str]:
        """The tools that the request offers, and that the agent itself runs."""

    @abstractmethod
    def messages(self, body: Json) -> list[Message]:
        """The conversation in a request, the system prompt first."""

    def first_messages(self, body: Json) -> list[Message]:
        """The start of `messages`, which costs the same in a conversation of any length."""
        return self.messages({name: held[:3] if type(held) is list else held for name, held in body.items()})

    @abstractmethod
    def read(self, reply: Json) -> Reply:
        """What a reply says. An error body gives an empty `Reply`."""

    def assemble(self, stream: bytes) -> Json:
        """The reply that a stream adds up to, as if it had not been streamed. It may be cut anywhere.

        An API that never streams needs neither this nor `stream`.
        """
        return {}

    @abstractmethod
    def write(self, request: Request, text: str, tool_calls: list[ToolCall]) -> Json:
        """A reply that the SDK accepts, with no tokens used. Each tool call comes with an id."""

    def stream(self, request: Request, reply: Json) -> tuple[str, list[bytes]]:
        """The content type and the chunks of a stream that `assemble` turns into `reply`."""
        raise VCRError(f"The request asks for a stream, and the provider {self.name} has no `stream` method.")

    def stamp(self, reply: Json, reply_id: str, input_tokens: int, output_tokens: int) -> Json:
        """A reply from `write` with an id and token counts, as a server would send it."""
        return reply

    def with_model(self, request: Request, model: str) -> Request:
        return Request(request.url, {**request.body, "model": model})

    @abstractmethod
    def with_system(self, request: Request, system: str) -> Request:
        """The request with its system prompt replaced, or with one added."""

    def with_system_append(self, request: Request, text: str) -> Request:
        """The request with a paragraph added to its system prompt."""
        prompts = [each["content"] for each in self.messages(request.body) if each["role"] == "system"]
        return self.with_system(request, "\n\n".join([*prompts[:1], text]))

    def with_params(self, request: Request, params: Json) -> Request:
        """The request with parameters such as `temperature` set where this API expects them."""
        return Request(request.url, {**request.body, **params})

    def with_seed(self, request: Request, seed: int) -> Request:
        """The request with the model's seed set, where this API has one."""
        return request
