"""`urllib.request`. `do_open` is one hop, below the handlers for redirects, cookies and errors."""

from __future__ import annotations

import copy
from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING, Any
from urllib.parse import urldefrag

from ...engine import Patches, current, unrecorded
from ..http.exchange import ServedExchange, begin, untraced
from ..http.wire import Outgoing
from . import http_client

if TYPE_CHECKING:
    from urllib.request import Request


def _to_send(request: Request, body: object, edited: Outgoing | None) -> Request:
    """A copy of the request, since the agent may send its own object again."""
    sent: Any = copy.copy(request)
    sent._data = body  # Setting `data` would drop the length.
    if edited:
        sent._data, sent._full_url, sent.method = edited.body or None, edited.url, edited.method
        through_a_proxy = request.selector[:1] not in ("/", "")
        sent.selector = edited.url if through_a_proxy else edited.target
        sent.headers, sent.unredirected_hdrs = dict(edited.headers), {}
    return sent


def install(module: ModuleType, patches: Patches) -> None:
    def hop(original: Callable[..., object]) -> Callable[..., object]:
        def do_open(handler: object, connection: object, request: Request, **options: object) -> object:
            scope = current()
            if scope is None:
                return original(handler, connection, request, **options)
            with untraced:
                method = request.get_method()
                data, body = http_client.read_body(request.data)
                headers = http_client.pairs({**request.headers, **request.unredirected_hdrs})
                exchange = begin(scope, Outgoing(method, urldefrag(request.full_url).url, headers, data))
                if exchange is None:
                    with unrecorded():
                        return original(handler, connection, _to_send(request, body, None), **options)
                if isinstance(exchange, ServedExchange):
                    response: Any = http_client.served(exchange, method)
                    response.url, response.msg = request.full_url, response.reason
                    return response
                sent = _to_send(request, body, exchange.edited)
                if exchange.traceparent:
                    sent.unredirected_hdrs = {**sent.unredirected_hdrs, "Traceparent": exchange.traceparent}
                with exchange.sending():
                    response = original(handler, connection, sent, **options)
                http_client.listen(response, exchange)
                return response

        return do_open

    patches.wrap(module.AbstractHTTPHandler, "do_open", hop)
