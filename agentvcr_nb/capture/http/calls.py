"""An HTTP request as a step: a model call if a provider knows it, and else a plain one."""

import dataclasses
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self, TypeGuard
from urllib.parse import parse_qsl, urlencode, urlsplit

from ... import providers
from ...data.chat import Message, Reply, ToolCall, Usage, after_the_last_reply
from ...data.json_values import map_text
from ...data.step_kinds import HTTP, MODEL
from ...engine import Call, ModelTurn, Outcome, OutcomeSummary, Scope
from ...errors import EditError
from ...providers import Provider, Request
from ...providers.base import Json
from ...providers.shapes import obj
from ...secrets.vault import MissingSecret, vault
from ...state.codec.fingerprint import digest
from ...state.previews import brief, brief_arguments, clip
from . import bodies, encodings, wire
from .headers import stored
from .parsing import RequestParser
from .polls import polled
from .wire import Headers, Outgoing

_VARYING = re.compile(
    r"x-(amz|goog)-(signature|date|credential|security-token|expires)|sig(nature)?|oauth_\w+", re.I
)
_MEANING = ("x-amz-target", "soapaction", "range", "x-http-method-override")
"""Headers that say what is asked. The others mostly say who asks, and when."""
_BOUNDARY = b"agentvcr-boundary"


@dataclass
class WebCall(Call):
    """An HTTP request as a call. Its outcome's `data` holds the status, the headers and a stream's chunks."""

    sent: Outgoing = dataclasses.field(default=Outgoing("", "", [], b""), repr=False)
    streams: bool = True

    def outgoing(self) -> Outgoing:
        """The request as edited."""
        raise NotImplementedError

    def outcome(self, status: int, chunks: list[bytes]) -> Outcome:
        raise NotImplementedError

    def standing_in(self, output: object) -> Outcome:
        """The reply that `output=` or a stub stands for."""
        outcome = self.answered(output)
        return Outcome(outcome.value, data={"status": 200, **outcome.data})

    def chunks(self, outcome: Outcome) -> tuple[str, list[bytes]]:
        """The content type for a reply that has none, and its body."""
        recorded = bodies.recorded(outcome.data)
        if recorded is not None:
            return "", recorded
        kinds: dict[type, str] = {str: "text/plain; charset=utf-8", bytes: "application/octet-stream"}
        kind = kinds.get(type(outcome.value), "application/json")
        return kind, bodies.split(bodies.rebuilt(outcome.value, outcome.data), outcome.data)

    def _failure(self, outcome: Outcome) -> str | None:
        status = outcome.data.get("status", 200)
        if status < 400:
            return None
        return f"HTTP {status}: {brief(outcome.value, 300)}"


def check_address(asked: str, edited: object) -> None:
    """Refuses an edited URL that is on another server.

    The port does not count: a local server has a new one each time, and the request keeps its own.
    """
    try:
        then, now = urlsplit(asked), urlsplit(str(edited))
        same = (then.scheme, then.hostname) == (now.scheme, now.hostname)
    except ValueError:
        same = False
    if not same:
        raise EditError(
            f"{brief(edited)} is on another server, which would get this request's credentials. "
            "Edit only the URL's path or query, or change the agent's own address with state=."
        )


@dataclass
class PlainCall(WebCall):
    """A request that is for no known model API. Its input is the method, the URL and the body."""

    def outgoing(self) -> Outgoing:
        kind, body = wire.header(self.sent.headers, "content-type"), self.input["body"]
        if "urlencoded" in kind and isinstance(body, dict):
            body = urlencode(body, doseq=True)
        data = b"" if body is None else wire.as_bytes(body)
        if _boundary(kind):
            data = data.replace(_BOUNDARY, _boundary(kind))
        return Outgoing(self.input["method"], self.input["url"], self.sent.headers, data)

    def edited(self, path: str, value: object) -> Self:
        call = super().edited(path, value)
        check_address(self.sent.url, call.input["url"])
        url = urlsplit(call.input["url"])._replace(netloc=urlsplit(self.sent.url).netloc)
        given = {**call.input, "url": url.geturl()}
        return dataclasses.replace(call, input=given, compared=_compared(given, self.sent.headers))

    def outcome(self, status: int, chunks: list[bytes]) -> Outcome:
        raw = b"".join(chunks)
        is_json, value = wire.parse_json(raw)
        if not is_json:
            return Outcome(wire.text_or_bytes(raw), data=bodies.sized(chunks))
        # A secret that only its key gives away may be too short to be found in the text.
        if vault.learn_json(value) != value:
            return Outcome(value, data=bodies.held(chunks))
        return Outcome(value, data=bodies.exact(chunks))

    def preview(self) -> str:
        if self.input["body"] is not None:
            return brief(self.input["body"])
        return clip(urlsplit(vault.mask(self.input["url"])).query)

    def summary(self, outcome: Outcome) -> OutcomeSummary:
        status = outcome.data.get("status")
        preview = clip(f"{status} {brief(outcome.value)}") if status else ""
        return OutcomeSummary(preview, self._failure(outcome))


@dataclass
class ModelCall(WebCall, ModelTurn):
    """A request that a provider knows. Its input is the request's JSON."""

    provider: Provider = dataclasses.field(kw_only=True, repr=False)
    url: str = ""

    @property
    def request(self) -> Request:
        return Request(self.url, self.input, _client(self.sent))

    def outgoing(self) -> Outgoing:
        return Outgoing("POST", self.url, self.sent.headers, wire.dump_json(self.input))

    def edited(self, path: str, value: object) -> Self:
        return self._as(super().edited(path, value).request)

    def overridden(self, kind: str, value: object) -> Self:
        return self._as(getattr(self.provider, f"with_{kind}")(self.request, value))

    def is_a_turn(self) -> bool:
        return self.provider.writes_text

    def tools_offered(self) -> list[str]:
        return self.provider.tool_names(self.input)

    def forces(self, tool: str) -> bool:
        settings = obj(self.input.get("toolConfig"))
        choices = [self.input.get("tool_choice"), self.input.get("function_call"), settings.get("toolChoice")]
        allowed = obj(settings.get("functionCallingConfig")).get("allowedFunctionNames")
        if choice := obj(obj(self.input.get("generation_config")).get("tool_choice")):
            allowed = obj(choice.get("allowed_tools")).get("tools")
        return allowed == [tool] or any(
            tool in (obj(c).get("name"), obj(obj(c).get("function")).get("name")) for c in choices
        )

    def _tail(self, items: int) -> list[Message]:
        """Reading only the end of a conversation keeps the cost of a call flat."""
        tail = {name: value[-items:] if type(value) is list else value for name, value in self.input.items()}
        return self.provider.messages(tail)

    def first_messages(self) -> list[Message]:
        return self.provider.first_messages(self.input)

    def last_messages(self) -> list[Message]:
        messages = self._tail(2)
        if [each["role"] == "assistant" for each in messages[-2:]] != [True, False]:
            messages = self._tail(32)
        return list(map(_without_inline_images, after_the_last_reply(messages)))

    def reply(self, outcome: Outcome) -> Reply:
        return self.provider.read(obj(outcome.value))

    def _as(self, request: Request) -> Self:
        return dataclasses.replace(self, **_model_fields(self.provider, request))

    def answered(self, output: object) -> Outcome:
        if isinstance(output, Outcome):
            return output
        return Outcome(reply_for(self.provider, self.request, output))

    def outcome(self, status: int, chunks: list[bytes]) -> Outcome:
        raw = b"".join(chunks)
        if not self.streams or status >= 300:
            is_json, value = wire.parse_json(raw)
            if not is_json:
                return Outcome(wire.text_or_bytes(raw))
            if (layout := bodies.laid_out(raw, value)) is not None:
                return Outcome(value, data=layout)
            if vault.learn_json(value) != value:
                return Outcome(value, data=bodies.held(chunks))
        else:
            value = self.provider.assemble(raw)
        reply = self.provider.read(obj(value))
        said = [reply.text, vault.learn_json([call["arguments"] for call in reply.tool_calls])]
        # A secret that the model spelt out token by token is whole only in the assembled reply.
        if "[secret:" in vault.mask(wire.dump_json([said, value]).decode()):
            return Outcome(value, data=bodies.held(chunks))
        return Outcome(value, data=bodies.exact(chunks))

    def chunks(self, outcome: Outcome) -> tuple[str, list[bytes]]:
        if self.streams and bodies.recorded(outcome.data) is None and outcome.data.get("status", 200) < 300:
            return self.provider.stream(self.request, outcome.value)
        return super().chunks(outcome)

    def preview(self) -> str:
        last = self._tail(1)[-1:]
        if not last:
            return brief_arguments(self.input)
        return clip(f"{last[0]['role']}: {last[0]['content'][:5000]}")

    def summary(self, outcome: Outcome) -> OutcomeSummary:
        reply = self.reply(outcome)
        preview = clip(" ".join([*map(_preview_of, reply.tool_calls), reply.text]))
        usage = reply.usage
        if not self.streams and self.provider.is_pending(obj(outcome.value)):
            # The poll that brings the reply has all of its tokens.
            preview, usage = preview or outcome.value["status"], Usage(0, 0)
        return OutcomeSummary(
            preview, self._failure(outcome), reply.model, usage, outcome.data.get("first_token_s")
        )


@dataclass
class Poll(ModelCall):
    """A GET for the reply to a call in background mode. Its input is that call's."""

    def outgoing(self) -> Outgoing:
        return self.sent

    def edited(self, path: str, value: object) -> Self:
        raise EditError("This step only fetches a reply. Give input= to the step that asked for it.")

    def overridden(self, kind: str, value: object) -> Self:
        return self

    def answered(self, output: object) -> Outcome:
        outcome = super().answered(output)
        return Outcome({**outcome.value, "id": self.data["polls"]}, data=outcome.data)

    def outcome(self, status: int, chunks: list[bytes]) -> Outcome:
        outcome = super().outcome(status, chunks)
        if self.streams and isinstance(outcome.value, dict):  # A stream that was taken up late has no id.
            outcome.value = {"id": self.data["polls"], "status": "in_progress", **outcome.value}
        return outcome


def _without_inline_images(message: Message) -> Message:
    """The engine searches messages for words and ids, and base64 has them only by chance."""
    if "images" not in message:
        return message
    return {**message, "images": [url for url in message["images"] if not url.startswith("data:")]}


def _preview_of(call: ToolCall) -> str:
    arguments = vault.learn_json(call["arguments"])
    if not isinstance(arguments, dict):
        return f"{call['name']}()"
    return f"{call['name']}({brief_arguments(arguments)})"


def _is_short_reply(given: object) -> TypeGuard[Json]:
    """Whether it has the form `{"text": ..., "tool_calls": [{"name": ...}]}`. Both fields are optional."""
    if not isinstance(given, dict) or not given.keys() <= {"text", "tool_calls"}:
        return False
    text, calls = given.get("text") or "", given.get("tool_calls") or []
    if not isinstance(text, str) or not isinstance(calls, list):
        return False
    return all(isinstance(obj(call).get("name"), str) for call in calls)


def reply_for(provider: Provider, request: Request, output: object) -> Json:
    """The reply body that `output=` stands for."""
    if isinstance(output, dict) and not output.keys() <= {"text", "tool_calls"}:
        reply = provider.read(output)
        if not provider.writes_text or reply.text or reply.tool_calls:
            return output
    if not provider.writes_text:
        raise EditError(
            f"{provider.name} returns no text. Give output= a whole reply body, like step.output."
        )
    given = {"text": output} if isinstance(output, str) else output
    if not _is_short_reply(given):
        raise EditError(
            f"{brief(output)} is not a model's reply. Give a string, or "
            '{"text": ..., "tool_calls": [{"name": ..., "arguments": {...}}]}, or a whole reply body.'
        )
    salt = digest(wire.dump_json(request.body).decode())
    made: list[ToolCall] = [
        {
            "id": call.get("id") or f"call_{salt}{at}",
            "name": call["name"],
            "arguments": call.get("arguments", {}),
        }
        for at, call in enumerate(given.get("tool_calls") or [])
    ]
    return provider.write(request, given.get("text") or "", made)


def _model_fields(provider: Provider, request: Request) -> dict[str, Any]:
    return {
        "input": request.body,
        "url": request.url,
        "target": request.path,
        "model": provider.model(request),
        "safe": not provider.acts(request),
        "data": {"url": request.url},
    }


def _boundary(content_type: str) -> bytes:
    found = re.search(r'boundary="?([^";]+)', content_type)
    return found[1].encode() if found else b""


def _body(sent: Outgoing) -> object:
    """A body that is no JSON, as a step's input: a form's fields, text, bytes, or None if it is empty."""
    kind, data = wire.header(sent.headers, "content-type"), sent.body
    if _boundary(kind):
        data = data.replace(_boundary(kind), _BOUNDARY)
    value = wire.text_or_bytes(data)
    if "urlencoded" in kind and isinstance(value, str):
        # The vault also learns each secret percent-encoded, since the agent's variables may hold the form.
        for name, _, spelt in (field.partition("=") for field in value.split("&")):
            vault.named(name, spelt)
        fields = parse_qsl(value, keep_blank_values=True)
        vault.learn_json(dict(fields))
        if len(dict(fields)) == len(fields) and "=" in value:
            return dict(fields)
    return value or None


def _compared(given: dict[str, Any], headers: Headers) -> dict[str, object]:
    """What a request is matched by. That leaves out the port, which is new whenever a local server starts."""
    url = urlsplit(given["url"])
    given_query = (pair for pair in parse_qsl(url.query, True) if not _VARYING.fullmatch(pair[0]))
    query = [(name, vault.for_key(name, value, in_transit=True)) for name, value in given_query]
    meaning = [wire.header(headers, name) for name in _MEANING]
    return {
        **given,
        "url": [url.hostname, url.path, sorted(query, key=lambda pair: pair[0])],
        "headers": meaning,
    }


def _name(method: str, url: str) -> str:
    parts = urlsplit(url)
    return vault.mask(f"{method} {parts.hostname}{parts.path or '/'}")


def _unpacked(sent: Outgoing, encoding: str) -> Outgoing:
    """The request without its `Content-Encoding`, or as it is if that cannot be undone."""
    decode = encodings.decoder(encoding)
    if decode is None:
        return sent
    try:
        body = decode(sent.body)
    except Exception:
        return sent
    return dataclasses.replace(sent, headers=wire.without(sent.headers, "content-encoding"), body=body)


def _client(sent: Outgoing) -> str:
    return wire.header(sent.headers, "user-agent").lower()


def revealer(scope: Scope) -> Callable[[str], str]:
    """Undoes the masks that it can. A step whose secret is missing has been held before this is needed."""

    def reveal(text: str) -> str:
        try:
            return scope.reveal(text)
        except MissingSecret:
            return text

    return reveal


def _poll(sent: Outgoing, scope: Scope) -> Poll | None:
    step = polled(scope, sent)
    if step is None or (provider := providers.named(step.name)) is None:
        return None
    reveal = revealer(scope)
    own = _model_fields(provider, Request(sent.url, map_text(step.request, reveal)))
    own |= {"safe": True, "model": step.model, "data": {"url": sent.url, "polls": step.reply["id"]}}
    streams = dict(parse_qsl(urlsplit(sent.url).query)).get("stream", "").lower() == "true"
    poll = Poll(
        MODEL, provider.name, json=True, opaque=True, sent=sent, provider=provider, streams=streams, **own
    )
    if step.is_made_up:
        scope.answer_with(poll, Outcome(map_text(step.reply, reveal)))
    return poll


def describe(sent: Outgoing, scope: Scope) -> WebCall:
    vault.learn_url(sent.url)
    headers = {name.lower(): value for name, value in stored(sent.headers)}
    if encoding := headers.get("content-encoding"):
        sent = _unpacked(sent, encoding)
    if sent.method == "POST":
        is_json, body, provider = scope.local(RequestParser).parse(sent.url, sent.body, _client(sent))
    else:
        is_json, body = wire.parse_json(sent.body)
        provider = None
    # An earlier release, or a process without some plugin, may have recorded a model call as a plain one.
    name = _name(sent.method, sent.url) if scope.has_tape else ""
    if poll := _poll(sent, scope):
        tape = scope.model_steps_of_the_tape()
        if not scope.was_a_plain_request(name) or any(step.is_a_poll for step in tape):
            return poll
    if provider and not scope.was_a_plain_request(name, provider.name):
        request = Request(sent.url, body)
        own = {"provider": provider, "streams": provider.streams(request), **_model_fields(provider, request)}
        return ModelCall(MODEL, provider.name, json=True, opaque=True, sent=sent, **own)
    if not is_json:
        body = _body(sent)
    given = {"method": sent.method, "url": sent.url, "body": body}
    compared = _compared(given, sent.headers)
    return PlainCall(
        HTTP,
        _name(sent.method, sent.url),
        given,
        compared=compared,
        opaque=True,
        sent=sent,
        data={"request_headers": headers},
    )
