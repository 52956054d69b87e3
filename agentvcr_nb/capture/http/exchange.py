"""One request and its reply, for a transport's adapter.

>>> exchange = begin(scope, Outgoing(method, url, headers, body))
>>> if isinstance(exchange, Canned):      # nothing is sent
...     status, reason, headers = exchange.head()
...     return a response whose body is exchange.chunks(), and whose close calls exchange.close()
>>> with exchange.sending():              # send exchange.edited, if there is one
...     response = original(request)
>>> exchange.received(Head(response.status, response.reason, response.headers))
>>> # then exchange.chunk(data) as the agent reads, and exchange.done() at the end
"""

from typing import Any

from ...engine import exceptions
from ...engine.calls import drivers
from ...engine.calls.ticket import Ticket
from ...engine.scope import Scope, within
from ...engine.tools.finder import finder_of
from . import calls
from .calls import ModelCall, WebCall
from .housekeeping import is_housekeeping
from .live import LiveExchange
from .parsing import RequestParser
from .served import ServedExchange
from .wire import Outgoing, ResponseHead

__all__ = ["LiveExchange", "ResponseHead", "ServedExchange", "abegin", "begin", "unheard", "untraced"]


class _Untraced:
    """Keeps the adapter's frames out of a traceback."""

    def __enter__(self) -> None:
        return None

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> None:
        if isinstance(error, Exception):
            exceptions.tidy(error)


untraced = _Untraced()


def unheard() -> within:
    """For a request that is no step, and that the guard must let by."""
    return within(None)


def _described(scope: Scope, sent: Outgoing) -> WebCall | None:
    if is_housekeeping():
        return None
    try:
        with within(None):
            parser = scope.run.attached.get("parser") or scope.run.attached.setdefault(
                "parser", RequestParser()
            )
            call = calls.describe(sent, parser)
            if isinstance(call, ModelCall):
                finder = finder_of(scope.run)
                finder.check_asked()
                finder.offered(call.provider.tool_names(call.input))
            return call
    except Exception as error:
        drivers.failed(scope, f"HTTP {sent.method}", error)
        return None


def begin(scope: Scope, sent: Outgoing) -> LiveExchange | ServedExchange | None:
    """None if the request is no step: send it within `unheard()`."""
    if (call := _described(scope, sent)) is None:
        return None
    ticket = drivers.begin(scope, call)
    if ticket and ticket.given:
        with drivers.reporting(ticket):
            return ServedExchange(ticket, call.answered(drivers.plain(ticket.answer(), ticket)))
    return _exchange(ticket, call)


async def abegin(scope: Scope, sent: Outgoing) -> LiveExchange | ServedExchange | None:
    if (call := _described(scope, sent)) is None:
        return None
    ticket = await drivers.abegin(scope, call)
    if ticket and ticket.given:
        with drivers.reporting(ticket):
            return ServedExchange(ticket, call.answered(await drivers.awaited(ticket)))
    return _exchange(ticket, call)


def _exchange(ticket: Ticket | None, asked: WebCall) -> LiveExchange | ServedExchange | None:
    if ticket is None:
        return None
    return ServedExchange(ticket, ticket.served.outcome) if ticket.served else LiveExchange(ticket, asked)
