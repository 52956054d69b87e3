"""aiohttp. The hook is the innermost middleware, so it sees each hop after the agent's own middlewares."""

from __future__ import annotations

import functools
import importlib
import inspect
from collections.abc import Awaitable, Callable
from types import ModuleType, SimpleNamespace
from typing import TYPE_CHECKING, Any

from ...engine import Patches, current, unrecorded
from ...errors import VCRError
from ..http.exchange import LiveExchange, ResponseHead, ServedExchange, abegin, untraced
from ..http.wire import Outgoing

if TYPE_CHECKING:
    from aiohttp import ClientHandlerType, ClientRequest, ClientResponse, ClientSession

Pull = Callable[[], Awaitable[tuple[bytes, bool]]]
"""Gives the next bytes of a body, and whether they end an HTTP chunk. `(b"", False)` is the body's end."""


def _nothing(*args: object, **kwargs: object) -> None:
    return None


@functools.cache
def _reader(aiohttp: Any) -> type:
    class Pulled(aiohttp.StreamReader):
        """aiohttp fills its reader as bytes arrive. This one fills as the agent reads, as a replay must."""

        def __init__(
            self, pull: Pull, closed: Callable[[BaseException], None], limit: int, chunked: bool
        ) -> None:
            flow = SimpleNamespace(_reading_paused=False, pause_reading=_nothing, resume_reading=_nothing)
            super().__init__(flow, limit)
            self._pull, self._closed, self._chunked = pull, closed, chunked
            if chunked:
                self.begin_http_chunk_receiving()

        async def _wait(self, name: str) -> None:
            with untraced:
                data, ends_a_chunk = await self._pull()
            if not data and not ends_a_chunk:
                return self.feed_eof()
            self.feed_data(data)
            if self._chunked and ends_a_chunk:
                self.end_http_chunk_receiving()

        async def wait_eof(self) -> None:
            while not self.is_eof():
                await self._wait("wait_eof")

        def set_exception(self, error: BaseException, *cause: BaseException) -> None:
            """A response calls this when it is closed or released."""
            super().set_exception(error, *cause)
            self._closed(error)

    return Pulled


def _is_chunked(response: ClientResponse) -> bool:
    return "chunked" in response.headers.get("transfer-encoding", "").lower()


def _recorded(
    aiohttp: ModuleType, response: ClientResponse, exchange: LiveExchange, decoded: bool
) -> ClientResponse:
    """The real response, with a reader that records what the agent reads."""
    real = response.content
    head = ResponseHead(response.status, response.reason or "", list(response.headers.items()))
    exchange.received(head, decoded=decoded)

    async def pull() -> tuple[bytes, bool]:
        with exchange.sending():
            if real.at_eof():
                data, ends_a_chunk = b"", False
            else:
                data, ends_a_chunk = await real.readchunk()
        exchange.chunk(data)
        if not data and not ends_a_chunk:
            exchange.done()
        return data, ends_a_chunk

    def closed(error: BaseException) -> None:
        arrived = real.is_eof() and real.exception() is None
        if arrived:
            exchange.chunk(real.read_nowait())
        real.set_exception(error)
        exchange.done(left=not arrived)

    limit = getattr(real, "_low_water", 2**16)
    response.content = _reader(aiohttp)(pull, closed, limit, _is_chunked(response))
    return response


async def _served(
    aiohttp: ModuleType, request: ClientRequest, exchange: ServedExchange, decoded: bool, limit: int
) -> ClientResponse:
    """A response that has no connection behind it."""
    head = await exchange.ahead(decoded=decoded)
    multidict = importlib.import_module("multidict")
    parts: dict[str, Any] = {"writer": None, "continue100": None, "timer": None, "traces": request._traces}
    if "stream_writer" in inspect.signature(aiohttp.ClientResponse).parameters:
        parts["stream_writer"] = SimpleNamespace(output_size=0)
    response = request.response_class(
        request.method,
        request.original_url,
        request_info=request.request_info,
        loop=request.loop,
        session=request.session,
        **parts,
    )
    response.version, response.status, response.reason = aiohttp.HttpVersion11, head.status, head.reason
    response._headers = multidict.CIMultiDictProxy(multidict.CIMultiDict(head.headers))
    response._raw_headers = tuple((k.encode(), v.encode("utf-8", "surrogateescape")) for k, v in head.headers)
    response._raw_cookie_headers = tuple(response.headers.getall("set-cookie", ())) or None
    chunks = exchange.achunks()

    async def pull() -> tuple[bytes, bool]:
        data = await anext(chunks, None)
        if data is None:
            return b"", False
        return data, True

    response.content = _reader(aiohttp)(pull, lambda error: exchange.abandon(), limit, _is_chunked(response))
    return response


async def _outgoing(request: ClientRequest) -> Outgoing:
    payload = request.body
    body = b"" if isinstance(payload, bytes) else await payload.as_bytes()
    if getattr(payload, "consumed", False):
        await request.update_body(body)
    # With `compress=`, the header is there already, and the body is packed as it is written.
    headers = [(k, v) for k, v in request.headers.items() if not request.compress or k != "Content-Encoding"]
    return Outgoing(request.method, str(request.url), [(str(k), v) for k, v in headers], bytes(body))


async def _apply(request: ClientRequest, edited: Outgoing) -> None:
    request.method, request.compress, request.chunked = edited.method, None, None
    request.url = request.original_url = type(request.url)(edited.url, encoded=True)
    request.headers.clear()
    request.headers.extend(edited.headers)
    await request.update_body(edited.body or None)


async def _send(handler: ClientHandlerType, request: ClientRequest, traceparent: str) -> ClientResponse:
    if not traceparent:
        return await handler(request)
    request.headers["traceparent"] = traceparent
    try:
        return await handler(request)
    finally:
        request.headers.popall("traceparent", None)


def install(aiohttp: ModuleType, patches: Patches) -> None:
    if not hasattr(aiohttp.ClientRequest, "update_body"):
        raise VCRError(f"aiohttp {aiohttp.__version__} cannot be recorded. Upgrade it to 3.12.14 or later.")

    async def hop(
        decoded: bool, limit: int, request: ClientRequest, handler: ClientHandlerType
    ) -> ClientResponse:
        scope = current()
        if scope is None or "upgrade" in request.headers:  # A WebSocket is no step. The guard sees it.
            return await handler(request)
        with untraced:
            exchange = await abegin(scope, await _outgoing(request))
            if exchange is None:
                with unrecorded():
                    return await handler(request)
            if isinstance(exchange, ServedExchange):
                return await _served(aiohttp, request, exchange, decoded, limit)
            with exchange.sending():
                if exchange.edited:
                    await _apply(request, exchange.edited)
                response = await _send(handler, request, exchange.traceparent)
            return _recorded(aiohttp, response, exchange, decoded)

    def adding_the_hop(original: Callable[..., object]) -> Callable[..., object]:
        def request(session: ClientSession, *args: object, **options: object) -> object:
            def setting(name: str) -> Any:
                """The request's own setting, or else the session's."""
                if options.get(name) is not None:
                    return options[name]
                return getattr(session, f"_{name}")

            if current():
                ours = functools.partial(hop, setting("auto_decompress"), setting("read_bufsize"))
                options["middlewares"] = (*(setting("middlewares") or ()), ours)
            return original(session, *args, **options)

        return request

    patches.wrap(aiohttp.ClientSession, "_request", adding_the_hop)
