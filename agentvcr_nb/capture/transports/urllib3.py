"""urllib3, and with it requests and boto3. `_make_request` is one hop: a redirect or a retry is another."""

from __future__ import annotations

import functools
import http.client
import inspect
import sys
from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING, Any

from ...engine import Patches, current, unrecorded
from ..http.exchange import LiveExchange, ServedExchange, begin, untraced
from ..http.wire import Outgoing
from . import http_client

if TYPE_CHECKING:
    from urllib3 import HTTPConnectionPool, HTTPResponse

_TUNNEL = "_agentvcr_tunnel"
_DEFAULT_PORTS: dict[str | None, int] = {"http": 80, "https": 443}


def _url(pool: HTTPConnectionPool, target: str) -> str:
    if not target.startswith("/"):  # A request to a proxy has the whole URL.
        return target
    host = f"[{pool.host}]" if ":" in pool.host else pool.host
    if pool.port not in (None, _DEFAULT_PORTS.get(pool.scheme)):
        host += f":{pool.port}"
    return f"{pool.scheme}://{host}{target}"


def _served(
    pool: HTTPConnectionPool, method: str, target: str, options: dict[str, object], exchange: ServedExchange
) -> object:
    raw = http_client.served(exchange, method)
    if "preload_content" not in options:  # urllib3 1 makes its own response afterwards.
        return raw
    urllib3 = sys.modules["urllib3"]
    response = urllib3.HTTPResponse(
        body=raw,
        headers=urllib3.HTTPHeaderDict(raw.msg.items()),
        status=raw.status,
        version=raw.version,
        reason=raw.reason,
        original_response=raw,
        request_method=method,
        request_url=target,
        retries=options.get("retries"),
        preload_content=options["preload_content"],
        decode_content=options.get("decode_content", True),
        enforce_content_length=options.get("enforce_content_length", True),
    )
    response.version_string = "HTTP/1.1"
    response._pool, response._connection = pool, options.get("response_conn")
    return response


def _recorded(
    send: Callable[..., HTTPResponse], options: dict[str, Any], exchange: LiveExchange
) -> HTTPResponse:
    preload = options.get("preload_content")
    if preload:  # The body may be read only once the response is listened to.
        options = {**options, "preload_content": False}
    with exchange.sending():
        response = send(**options)
    http_client.listen(getattr(response, "_original_response", response), exchange)
    if preload:
        # As in urllib3, a body that is read at once does not give the connection back.
        connection, response._connection = response._connection, None
        response._body = response.read(decode_content=options.get("decode_content", True))
        response._connection = connection
    return response


def install(module: ModuleType, patches: Patches) -> None:
    if not issubclass(module.HTTPConnection, http.client.HTTPConnection):
        return  # urllib3-future, which comes with niquests, has taken the name. It is read at its socket.

    def tunnel(original: Callable[..., None]) -> Callable[..., None]:
        """The way through a proxy is opened only once it is known that the request will be sent."""

        def later(pool: HTTPConnectionPool, conn: object) -> None:
            if current() is None:
                original(pool, conn)
            else:
                setattr(conn, _TUNNEL, functools.partial(original, pool))

        return later

    def hop(original: Callable[..., HTTPResponse]) -> Callable[..., object]:
        def request(
            pool: HTTPConnectionPool, conn: object, method: str, url: str, *args: object, **options: Any
        ) -> object:
            scope = current()
            if scope is None:
                return original(pool, conn, method, url, *args, **options)
            if args:
                names = list(inspect.signature(original).parameters)[4:]
                options.update(zip(names, args, strict=False))
            connect = vars(conn).pop(_TUNNEL, lambda conn: None)

            def send(**options: object) -> HTTPResponse:
                connect(conn)
                return original(pool, conn, method, url, **options)

            with untraced:
                data, options["body"] = http_client.read_body(options.get("body"))
                headers = http_client.pairs(options.get("headers") or {})
                exchange = begin(scope, Outgoing(method, _url(pool, url), headers, data))
                if exchange is None:
                    with unrecorded():
                        return send(**options)
                if isinstance(exchange, ServedExchange):
                    return _served(pool, method, url, options, exchange)
                if edited := exchange.edited:
                    method = edited.method
                    url = edited.target if url.startswith("/") else edited.url
                    options.update(body=edited.body or None, headers=dict(edited.headers), chunked=False)
                if exchange.traceparent:
                    given = options.get("headers") or {}
                    options["headers"] = given.copy() if hasattr(given, "copy") else dict(given)
                    options["headers"]["traceparent"] = exchange.traceparent
                return _recorded(send, options, exchange)

        return request

    patches.wrap(module.HTTPConnectionPool, "_make_request", hop)
    patches.wrap(module.HTTPSConnectionPool, "_prepare_proxy", tunnel)
