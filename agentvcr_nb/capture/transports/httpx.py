"""httpx and httpx2. `_send_single_request` is private, but it is the one place that sees every transport."""

from __future__ import annotations

import contextlib
import functools
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from datetime import timedelta
from types import ModuleType
from typing import TYPE_CHECKING, Any

from ...engine import Patches, Scope, current, traceparent_of_a_message, unrecorded
from ..http.exchange import LiveExchange, ResponseHead, ServedExchange, abegin, begin, untraced
from ..http.wire import Outgoing

if TYPE_CHECKING:
    from httpx import AsyncClient, Client, Request, Response


def _outgoing(request: Request, body: bytes) -> Outgoing:
    return Outgoing(request.method, str(request.url), request.headers.multi_items(), body)


def _to_send(httpx: ModuleType, request: Request, edited: Outgoing | None) -> Request:
    if edited is None:
        return request
    return httpx.Request(
        edited.method, edited.url, headers=edited.headers, content=edited.body, extensions=request.extensions
    )


def _with_traceparent(request: Request, traceparent: str) -> Request:
    if not traceparent or "traceparent" in request.headers:
        return request
    # `copy.copy` would drop the stream.
    sent = object.__new__(type(request))
    vars(sent).update(vars(request), headers=request.headers.copy())
    sent.headers["traceparent"] = traceparent
    return sent


@contextlib.contextmanager
def _raising_for(httpx: ModuleType, request: Request) -> Iterator[None]:
    """Gives a served error its `request`, as httpx does for a real one."""
    try:
        yield
    except httpx.RequestError as error:
        error.request = request
        raise


@functools.cache
def _recorded_stream(httpx: Any) -> type:
    class RecordedStream(httpx.SyncByteStream, httpx.AsyncByteStream):
        """Wraps the body of a real response, and records each chunk as the agent reads it."""

        def __init__(self, stream: Any, exchange: LiveExchange) -> None:
            self._stream, self._exchange = stream, exchange

        def __getattr__(self, name: str) -> object:
            return getattr(self._stream, name)

        def __iter__(self) -> Iterator[bytes]:
            chunks = iter(self._stream)
            while True:
                with untraced, self._exchange.sending():
                    chunk = next(chunks, None)
                if chunk is None:
                    return self._exchange.done()
                self._exchange.chunk(chunk)
                yield chunk

        async def __aiter__(self) -> AsyncIterator[bytes]:
            chunks = aiter(self._stream)
            while True:
                with untraced, self._exchange.sending():
                    chunk = await anext(chunks, None)
                if chunk is None:
                    self._exchange.done()
                    return
                self._exchange.chunk(chunk)
                yield chunk

        def close(self) -> None:
            with self._exchange.sending():
                self._stream.close()
            self._exchange.done(left=True)

        async def aclose(self) -> None:
            with self._exchange.sending():
                await self._stream.aclose()
            self._exchange.done(left=True)

    return RecordedStream


@functools.cache
def _served_stream(httpx: Any) -> type:
    class ServedStream(httpx.SyncByteStream, httpx.AsyncByteStream):
        """The body of a response that has no connection behind it."""

        def __init__(self, exchange: ServedExchange) -> None:
            self._exchange = exchange

        def __iter__(self) -> Iterator[bytes]:
            return self._exchange.chunks()

        def __aiter__(self) -> AsyncIterator[bytes]:
            return self._exchange.achunks()

        def close(self) -> None:
            self._exchange.close()

        async def aclose(self) -> None:
            await self._exchange.aclose()

    return ServedStream


def _served(
    httpx: ModuleType,
    client: Client | AsyncClient,
    request: Request,
    exchange: ServedExchange,
    head: ResponseHead,
    started: float,
) -> Response:
    response = httpx.Response(
        head.status,
        headers=[(name.encode(), value.encode("utf-8", "surrogateescape")) for name, value in head.headers],
        stream=_served_stream(httpx)(exchange),
        request=request,
        extensions={"reason_phrase": head.reason.encode(), "http_version": b"HTTP/1.1"},
    )
    response.elapsed = timedelta(seconds=time.perf_counter() - started)
    response.default_encoding = client._default_encoding
    client.cookies.extract_cookies(response)
    return response


def _recorded(httpx: ModuleType, response: Response, exchange: LiveExchange) -> Response:
    # A mock or a cache hands over a response that has been read already.
    read = hasattr(response, "_content")
    headers = response.headers.multi_items()
    exchange.received(ResponseHead(response.status_code, response.reason_phrase, headers), decoded=read)
    if read:
        exchange.chunk(response.content)
        exchange.done()
    else:
        response.stream = _recorded_stream(httpx)(response.stream, exchange)
    return response


def _runs_the_app_under_test(scope: Scope, client: Client | AsyncClient, request: Request) -> bool:
    """A test's request to an ASGI or WSGI app in this process is no step. The app's own calls are."""
    if not (scope.is_a_test and callable(getattr(client._transport_for_url(request.url), "app", None))):
        return False
    if scope.has_tape_of_format_1:
        scope.warn(
            "This recording serves the replies of your app, which does not run. Record the test again."
        )
    return not scope.has_tape_of_format_1


def install(httpx: ModuleType, patches: Patches) -> None:
    def sync(original: Callable[..., Response]) -> Callable[..., Response]:
        def send(client: Client, request: Request) -> Response:
            scope, started = current(), time.perf_counter()
            with untraced:
                if scope is None or not isinstance(request.stream, httpx.SyncByteStream):
                    return original(client, request)
                if _runs_the_app_under_test(scope, client, request):
                    return original(client, request)
                exchange = begin(scope, _outgoing(request, request.read()))
                if exchange is None:
                    with unrecorded():
                        return original(client, request)
                if isinstance(exchange, ServedExchange):
                    with _raising_for(httpx, request):
                        return _served(httpx, client, request, exchange, exchange.head(), started)
                request = _to_send(httpx, request, exchange.edited)
                with exchange.sending():
                    response = original(client, _with_traceparent(request, exchange.traceparent))
                response.request = request
                return _recorded(httpx, response, exchange)

        return send

    def asynchronous(original: Callable[..., Awaitable[Response]]) -> Callable[..., Awaitable[Response]]:
        async def send(client: AsyncClient, request: Request) -> Response:
            scope, started = current(), time.perf_counter()
            with untraced:
                if scope is None or not isinstance(request.stream, httpx.AsyncByteStream):
                    return await original(client, _with_traceparent(request, traceparent_of_a_message()))
                if _runs_the_app_under_test(scope, client, request):
                    return await original(client, request)
                exchange = await abegin(scope, _outgoing(request, await request.aread()))
                if exchange is None:
                    with unrecorded():
                        return await original(client, request)
                if isinstance(exchange, ServedExchange):
                    with _raising_for(httpx, request):
                        return _served(httpx, client, request, exchange, await exchange.ahead(), started)
                request = _to_send(httpx, request, exchange.edited)
                with exchange.sending():
                    response = await original(client, _with_traceparent(request, exchange.traceparent))
                response.request = request
                return _recorded(httpx, response, exchange)

        return send

    patches.wrap(httpx.Client, "_send_single_request", sync)
    patches.wrap(httpx.AsyncClient, "_send_single_request", asynchronous)
