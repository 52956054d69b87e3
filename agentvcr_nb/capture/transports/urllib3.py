"""urllib3, and with it requests and boto3. `_make_request` is one hop: a redirect or a retry is another."""

import functools
import inspect
import sys
from types import ModuleType
from typing import Any

from ...engine import (
    Patches,
    current,
    unrecorded,
)
from ..http.exchange import LiveExchange, ServedExchange, begin, untraced
from ..http.wire import Outgoing
from . import http_client

_TUNNEL = "_agentvcr_tunnel"


def _url(pool: Any, target: str) -> str:
    if not target.startswith("/"):
        return target
    host = f"[{pool.host}]" if ":" in pool.host else pool.host
    port = "" if pool.port in (None, {"http": 80, "https": 443}.get(pool.scheme)) else f":{pool.port}"
    return f"{pool.scheme}://{host}{port}{target}"


def _played(pool: Any, method: str, target: str, options: dict[str, Any], exchange: ServedExchange) -> Any:
    raw = http_client.played(exchange, method)
    if "preload_content" not in options:  # urllib3 1 makes its own response afterwards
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


def _heard(send: Any, options: dict[str, Any], exchange: LiveExchange) -> Any:
    preload = options.get("preload_content")
    with exchange.sending():
        response = send(**({**options, "preload_content": False} if preload else options))
    http_client.listen(getattr(response, "_original_response", response), exchange)
    if preload:
        # As in urllib3, a body that is read at once does not give the connection back.
        connection, response._connection = response._connection, None
        response._body = response.read(decode_content=options.get("decode_content", True))
        response._connection = connection
    return response


def install(module: ModuleType, patches: Patches) -> None:
    def tunnel(original: Any) -> Any:
        """The way through a proxy is opened only once it is known that the request will be sent."""

        def later(pool: Any, conn: Any) -> None:
            if current() is None:
                original(pool, conn)
            else:
                setattr(conn, _TUNNEL, functools.partial(original, pool))

        return later

    def hop(original: Any) -> Any:
        def request(pool: Any, conn: Any, method: str, url: str, *args: Any, **options: Any) -> Any:
            scope = current()
            if scope is None:
                return original(pool, conn, method, url, *args, **options)
            options.update(zip(list(inspect.signature(original).parameters)[4:] if args else (), args))  # noqa: B905
            connect = vars(conn).pop(_TUNNEL, lambda conn: None)

            def send(**options: Any) -> Any:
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
                    return _played(pool, method, url, options, exchange)
                if edited := exchange.edited:
                    method, url = edited.method, edited.target if url.startswith("/") else edited.url
                    options.update(body=edited.body or None, headers=dict(edited.headers), chunked=False)
                if exchange.traceparent:
                    given = options.get("headers") or {}
                    options["headers"] = given.copy() if hasattr(given, "copy") else dict(given)
                    options["headers"]["traceparent"] = exchange.traceparent
                return _heard(send, options, exchange)

        return request

    patches.wrap(module.HTTPConnectionPool, "_make_request", hop)
    patches.wrap(module.HTTPSConnectionPool, "_prepare_proxy", tunnel)
