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

from ...engine import raised, seam
from ...engine.scope import Scope, within
from ...engine.ticket import Ticket
from ..tools import finder_of
from . import calls
from .calls import ModelCall, WebCall
from .canned import Canned
from .housekeeping import is_housekeeping
from .live import Live
from .parsing import Parser
from .wire import Head, Outgoing

__all__ = ["Canned", "Head", "Live", "abegin", "begin", "unheard", "untraced"]


class _Untraced:
    """Keeps the adapter's frames out of a traceback."""

    def __enter__(self) -> None:
        return None

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> None:
        if isinstance(error, Exception):
            raised.tidy(error)


untraced = _Untraced()


def unheard() -> within:
    """For a request that is no step, and that the guard must let by."""
    return within(None)


def _described(scope: Scope, sent: Outgoing) -> WebCall | None:
    if is_housekeeping():
        return None
    try:
        with within(None):
            parser = scope.run.attached.get("parser") or scope.run.attached.setdefault("parser", Parser())
            call = calls.describe(sent, parser)
            if isinstance(call, ModelCall):
                finder = finder_of(scope.run)
                finder.check_asked()
                finder.offered(call.provider.tool_names(call.input))
            return call
    except Exception as error:
        seam.failed(scope, f"HTTP {sent.method}", error)
        return None


def begin(scope: Scope, sent: Outgoing) -> Live | Canned | None:
    """None if the request is no step: send it within `unheard()`."""
    if (call := _described(scope, sent)) is None:
        return None
    ticket = seam.begin(scope, call)
    if ticket and ticket.given:
        with seam.reporting(ticket):
            return Canned(ticket, call.answered(seam.plain(ticket.answer(), ticket)))
    return _exchange(ticket, call)


async def abegin(scope: Scope, sent: Outgoing) -> Live | Canned | None:
    if (call := _described(scope, sent)) is None:
        return None
    ticket = await seam.abegin(scope, call)
    if ticket and ticket.given:
        with seam.reporting(ticket):
            return Canned(ticket, call.answered(await seam.awaited(ticket)))
    return _exchange(ticket, call)


def _exchange(ticket: Ticket | None, asked: WebCall) -> Live | Canned | None:
    if ticket is None:
        return None
    return Canned(ticket, ticket.served.outcome) if ticket.served else Live(ticket, asked)
