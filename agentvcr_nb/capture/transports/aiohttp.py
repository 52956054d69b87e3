"""aiohttp, as the innermost middleware of each request: one hop, after the agent's own middlewares."""

import functools
import importlib
import inspect
from collections.abc import Callable
from types import ModuleType, SimpleNamespace
from typing import Any

from ...engine import (
    Patches,
    current,
    unrecorded,
)
from ...errors import VCRError
from ..http.exchange import LiveExchange, ResponseHead, ServedExchange, abegin, untraced
from ..http.wire import Outgoing


def _nothing(*args: Any, **kwargs: Any) -> None:
    return None


@functools.cache
def _reader(aiohttp: Any) -> type:
    class Pulled(aiohttp.StreamReader):
        """aiohttp fills its reader as bytes arrive. This one fills as the agent reads, as a replay must."""

        def __init__(self, pull: Any, leave: Callable[[Any], None], limit: int, chunked: bool) -> None:
            flow = SimpleNamespace(_reading_paused=False, pause_reading=_nothing, resume_reading=_nothing)
            super().__init__(flow, limit)
            self._pull, self._leave, self._chunked = pull, leave, chunked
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

        def set_exception(self, error: BaseException, *cause: Any) -> None:
            """How a response tells its reader that it was closed or released."""
            super().set_exception(error, *cause)
            self._leave(error)

    return Pulled


def _is_chunked(response: Any) -> bool:
    return "chunked" in response.headers.get("transfer-encoding", "").lower()


def _heard(aiohttp: Any, response: Any, exchange: LiveExchange, decoded: bool) -> Any:
    real = response.content
    head = ResponseHead(response.status, response.reason or "", list(response.headers.items()))
    exchange.received(head, decoded=decoded)

    async def pull() -> tuple[bytes, bool]:
        with exchange.sending():
            data, ends_a_chunk = (b"", False) if real.at_eof() else await real.readchunk()
        exchange.chunk(data)
        if not data and not ends_a_chunk:
            exchange.done()
        return data, ends_a_chunk

    def leave(error: BaseException) -> None:
        arrived = real.is_eof() and real.exception() is None
        if arrived:
            exchange.chunk(real.read_nowait())
        real.set_exception(error)
        exchange.done(left=not arrived)

    response.content = _reader(aiohttp)(
        pull, leave, getattr(real, "_low_water", 2**16), _is_chunked(response)
    )
    return response


async def _played(aiohttp: Any, request: Any, exchange: ServedExchange, decoded: bool, limit: int) -> Any:
    head, multidict = await exchange.ahead(decoded=decoded), importlib.import_module("multidict")
    parts = {"writer": None, "continue100": None, "timer": None, "traces": request._traces}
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
        return data or b"", data is not None

    response.content = _reader(aiohttp)(pull, lambda error: exchange.abandon(), limit, _is_chunked(response))
    return response


async def _outgoing(request: Any) -> Outgoing:
    payload = request.body
    body = b"" if isinstance(payload, bytes) else await payload.as_bytes()
    if getattr(payload, "consumed", False):
        await request.update_body(body)
    # With `compress=`, the header is there already, and the body is packed as it is written.
    headers = [(k, v) for k, v in request.headers.items() if not request.compress or k != "Content-Encoding"]
    return Outgoing(request.method, str(request.url), [(str(k), v) for k, v in headers], bytes(body))


async def _apply(request: Any, edited: Outgoing) -> None:
    request.method, request.compress, request.chunked = edited.method, None, None
    request.url = request.original_url = type(request.url)(edited.url, encoded=True)
    request.headers.clear()
    request.headers.extend(edited.headers)
    await request.update_body(edited.body or None)


async def _send(handler: Any, request: Any, traceparent: str) -> Any:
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

    async def hop(decoded: bool, limit: int, request: Any, handler: Any) -> Any:
        scope = current()
        if scope is None or "upgrade" in request.headers:  # a WebSocket is for the guard
            return await handler(request)
        with untraced:
            exchange = await abegin(scope, await _outgoing(request))
            if exchange is None:
                with unrecorded():
                    return await handler(request)
            if isinstance(exchange, ServedExchange):
                return await _played(aiohttp, request, exchange, decoded, limit)
            with exchange.sending():
                if exchange.edited:
                    await _apply(request, exchange.edited)
                response = await _send(handler, request, exchange.traceparent)
            return _heard(aiohttp, response, exchange, decoded)

    def adding_the_hop(original: Any) -> Any:
        def request(session: Any, *args: Any, **options: Any) -> Any:
            def setting(name: str) -> Any:
                return getattr(session, f"_{name}") if options.get(name) is None else options[name]

            if current():
                ours = functools.partial(hop, setting("auto_decompress"), setting("read_bufsize"))
                options["middlewares"] = (*(setting("middlewares") or ()), ours)
            return original(session, *args, **options)

        return request

    patches.wrap(aiohttp.ClientSession, "_request", adding_the_hop)
