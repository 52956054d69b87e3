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

import contextlib
import time
from collections.abc import AsyncIterator, Iterator
from typing import Any

from ...engine import raised, seam
from ...engine.call import HTTP, Call, Outcome
from ...engine.generators import read_too_far
from ...engine.scope import Scope, within
from ...engine.ticket import Ticket
from ..tools import finder_of
from . import bodies, calls, encodings, headers, signatures, wire
from .calls import ModelCall, WebCall
from .housekeeping import is_housekeeping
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
            call = calls.describe(sent)
            if isinstance(call, ModelCall):
                finder = finder_of(scope.run)
                finder.check_asked()
                finder.offered(call.provider.tool_names(call.input))
            return call
    except Exception as error:
        seam._failed(scope, Call(HTTP, f"HTTP {sent.method}", {}), error)
        return None


def begin(scope: Scope, sent: Outgoing) -> "Live | Canned | None":
    """None if the request is no step: send it within `unheard()`."""
    if (call := _described(scope, sent)) is None:
        return None
    ticket = seam.begin(scope, call)
    if ticket and ticket.given:
        with seam.reporting(ticket):
            return Canned(ticket, call.answered(seam.plain(ticket.answer(), ticket)))
    return _exchange(ticket, call)


async def abegin(scope: Scope, sent: Outgoing) -> "Live | Canned | None":
    if (call := _described(scope, sent)) is None:
        return None
    ticket = await seam.abegin(scope, call)
    if ticket and ticket.given:
        with seam.reporting(ticket):
            return Canned(ticket, call.answered(await seam.awaited(ticket)))
    return _exchange(ticket, call)


def _exchange(ticket: Ticket | None, asked: WebCall) -> "Live | Canned | None":
    if ticket is None:
        return None
    return Canned(ticket, ticket.served.outcome) if ticket.served else Live(ticket, asked)


def _note_tool_calls(ticket: Ticket, outcome: Outcome) -> None:
    if isinstance(ticket.call, ModelCall) and isinstance(outcome.value, dict):
        finder_of(ticket.run).asked(
            call["name"] for call in ticket.call.provider.read(outcome.value).tool_calls
        )


def _renewed(edited: Outgoing) -> Outgoing:
    kept = wire.without(edited.headers, "content-length", "transfer-encoding")
    length = [("Content-Length", str(len(edited.body)))] if edited.body else []
    with within(None):
        return signatures.renewed(Outgoing(edited.method, edited.url, kept + length, edited.body))


class Live:
    """The request is really sent. The agent gets the real response, which is only listened to."""

    def __init__(self, ticket: Ticket, asked: WebCall) -> None:
        assert isinstance(ticket.call, WebCall)
        self._ticket, self._call = ticket, ticket.call
        self.edited: Outgoing | None = None if ticket.call is asked else _renewed(ticket.call.outgoing())
        """What to send in place of the agent's request."""
        self._status: int | None = None
        self._head: dict[str, Any] = {}
        self._chunks: list[bytes] = []
        self._decode: Any = None
        self._started = time.perf_counter()
        self._first: float | None = None
        self._done = False

    @contextlib.contextmanager
    def sending(self) -> Iterator[None]:
        """Around the request, and around each read of the reply."""
        try:
            with within(self._ticket.inner):
                yield
        except BaseException as error:
            self.done(error)
            raise

    def received(self, head: Head, *, decoded: bool = False) -> None:
        """With `decoded`, the chunks will come without their `Content-Encoding`."""
        call, run, status = self._call, self._ticket.run, head.status
        encoding = wire.header(head.headers, "content-encoding")
        with within(None):
            decode = encodings.decoder(encoding) if encoding else None
            kept = headers.stored(head.headers, of_a_model=isinstance(call, ModelCall))
        self._decode, self._status = None if decoded else decode, status
        self._head = {"status": status, "headers": kept}
        if decode:
            self._head["_unpacked"] = True
        if head.reason != "OK":
            self._head["_reason"] = head.reason
        run.on_finish[self] = lambda: self.done(left=True)
        if call.streams:
            self._ticket.opened(lambda: call.outcome(status, list(self._chunks)).value)

    def chunk(self, data: bytes) -> None:
        if self._decode:
            try:
                data = self._decode(data)
            except Exception:  # the agent's own library meets the same bytes, and says what is wrong
                self._decode = None
                self._head["_unpacked"] = bool(self._chunks)
        if data and not self._done:
            self._chunks.append(bytes(data))
            self._first = self._first or round(time.perf_counter() - self._started, 6)
            if self._call.streams:
                self._ticket.run.notify()

    def done(self, error: BaseException | None = None, *, left: bool = False) -> None:
        """With `left`, the reply was closed before its end. Only the first call counts."""
        if self._done:
            return
        self._done = True
        ticket, outcome = self._ticket, Outcome()
        ticket.run.on_finish.pop(self, None)
        if self._status is not None:
            with within(None), ticket.run.shield("read a reply"):
                outcome = self._call.outcome(self._status, self._chunks)
                outcome.data.update(self._head)
                _note_tool_calls(ticket, outcome)
            if isinstance(self._call, ModelCall) and self._call.streams and self._first:
                outcome.data["first_token_s"] = self._first
        # An SDK closes a stream at its last event, without asking for more.
        whole = b"".join(self._chunks[-2:]).rstrip().endswith(b"[DONE]")
        outcome.error, outcome.left = error, left and not whole
        ticket.finish(outcome)


class Canned:
    """The reply comes from the tape, from `output=` or from a stub."""

    def __init__(self, ticket: Ticket, outcome: Outcome) -> None:
        assert isinstance(ticket.call, WebCall)
        self._ticket, self._outcome, self._monitor = ticket, outcome, ticket.run.monitor
        answered = ticket.given or "status" in outcome.data
        with within(None):
            self._kind, self._chunks = ticket.call.chunks(outcome) if answered else ("", [])
            _note_tool_calls(ticket, outcome)
        self._streams = ticket.served is not None and ticket.served.entry.opened is not None
        if ticket.given:
            ticket.finish(Outcome(outcome.value, data={"status": 200}))
        elif self._streams:
            ticket.run.on_finish[self] = self._leave

    def _head(self, decoded: bool) -> Head:
        outcome, data, call, run = self._outcome, self._outcome.data, self._ticket.call, self._ticket.run
        if outcome.error and "status" not in data:
            raise outcome.error
        found, lost = headers.revealed(data.get("headers", []), run.reveal)
        if lost:
            run.note(f"{call.name} was served without its {lost[0]} header, which was kept off the disk.")
        if bodies.is_lost(data) and isinstance(call, ModelCall):
            run.note(
                f"A stream of {call.name} held a secret, so it is served in other chunks than it came in."
            )
        if self._kind and "headers" not in data:
            found.append(("content-type", self._kind))
            streamed = isinstance(call, ModelCall) and call.streams
            found.append(("transfer-encoding", "chunked") if streamed else ("content-length", "0"))
        status, whole = data.get("status", 200), not outcome.error and not outcome.left
        self._chunks = [chunk for chunk in self._chunks if chunk]
        if data.get("_unpacked") and not decoded:
            with within(None):
                self._chunks = encodings.packed(
                    wire.header(found, "content-encoding"), self._chunks, whole=whole
                )
        assert isinstance(call, WebCall)
        if call.sent.method != "HEAD" and status != 304 and not (decoded and data.get("_unpacked")):
            found = headers.framed(found, sum(map(len, self._chunks)), whole=whole)
        self._chunks.reverse()
        return Head(status, data.get("_reason", "OK"), found)

    def _first(self) -> Any:
        return self._ticket.opening() if self._streams else self._ticket.ending()

    def head(self, *, decoded: bool = False) -> Head:
        """Raises what the request raised. With `decoded`, the chunks come unpacked."""
        if self._ticket.served:
            self._monitor.drive(self._first())
        return self._head(decoded)

    async def ahead(self, *, decoded: bool = False) -> Head:
        if self._ticket.served:
            await self._monitor.adrive(self._first())
        return self._head(decoded)

    def chunks(self) -> Iterator[bytes]:
        """The body. Raises where the recorded one broke."""
        while self._chunks:
            yield self._chunks.pop()
        self._check_not_left()
        self.close()
        seam.delivered(self._outcome)

    async def achunks(self) -> AsyncIterator[bytes]:
        while self._chunks:
            yield self._chunks.pop()
        self._check_not_left()
        await self.aclose()
        seam.delivered(self._outcome)

    def _check_not_left(self) -> None:
        # A stream that was rebuilt has other chunks, so the agent may need more of them to get as far.
        if self._outcome.left and not bodies.is_lost(self._outcome.data):
            read_too_far(self._ticket)

    def _leave(self) -> None:
        self._monitor.drive(self._ticket.ending(left=True))

    def leave(self) -> None:
        """As `close`, for a caller that cannot wait."""
        if self._ticket.run.on_finish.pop(self, None):
            self._leave()

    def close(self) -> None:
        if self._ticket.run.on_finish.pop(self, None):
            self._monitor.drive(self._ticket.ending(left=bool(self._chunks) or self._outcome.left))

    async def aclose(self) -> None:
        if self._ticket.run.on_finish.pop(self, None):
            await self._monitor.adrive(self._ticket.ending(left=bool(self._chunks) or self._outcome.left))
