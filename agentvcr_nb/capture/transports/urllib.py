"""`urllib.request`. `do_open` is one hop, below the handlers for redirects, cookies and errors."""

import copy
from types import ModuleType
from typing import Any
from urllib.parse import urldefrag

from ...engine import (
    Patches,
    current,
    unrecorded,
)
from ..http.exchange import ServedExchange, begin, untraced
from ..http.wire import Outgoing
from . import http_client


def _to_send(request: Any, body: Any, edited: Outgoing | None) -> Any:
    # `Request.data` drops the length when it is set, and the agent may send its own object again.
    sent = copy.copy(request)
    sent._data = body
    if edited:
        sent._data, sent._full_url, sent.method = edited.body or None, edited.url, edited.method
        sent.selector = edited.target if request.selector[:1] in ("/", "") else edited.url
        sent.headers, sent.unredirected_hdrs = dict(edited.headers), {}
    return sent


def install(module: ModuleType, patches: Patches) -> None:
    def hop(original: Any) -> Any:
        def do_open(handler: Any, connection: Any, request: Any, **options: Any) -> Any:
            scope = current()
            if scope is None:
                return original(handler, connection, request, **options)
            with untraced:
                method, (data, body) = request.get_method(), http_client.read_body(request.data)
                headers = http_client.pairs({**request.headers, **request.unredirected_hdrs})
                exchange = begin(scope, Outgoing(method, urldefrag(request.full_url).url, headers, data))
                if exchange is None:
                    with unrecorded():
                        return original(handler, connection, _to_send(request, body, None), **options)
                if isinstance(exchange, ServedExchange):
                    response: Any = http_client.played(exchange, method)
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
