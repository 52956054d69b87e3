"""A request that is sent."""

import contextlib
import time
from collections.abc import Iterator
from typing import Any

from ...engine import trace_context
from ...engine.call import Outcome
from ...engine.calls.ticket import Ticket
from ...engine.scope import within
from . import encodings, headers, signatures, wire
from .calls import ModelCall, WebCall
from .tool_calls import note_tool_calls
from .wire import Outgoing, ResponseHead


def _renewed(edited: Outgoing) -> Outgoing:
    kept = wire.without(edited.headers, "content-length", "transfer-encoding")
    length = [("Content-Length", str(len(edited.body)))] if edited.body else []
    with within(None):
        return signatures.renewed(Outgoing(edited.method, edited.url, kept + length, edited.body))


class LiveExchange:
    """The request is really sent. The agent gets the real response, which is only listened to."""

    def __init__(self, ticket: Ticket, asked: WebCall) -> None:
        assert isinstance(ticket.call, WebCall)
        self._ticket, self._call = ticket, ticket.call
        self.edited: Outgoing | None = None if ticket.call is asked else _renewed(ticket.call.outgoing())
        """What to send in place of the agent's request."""
        leave = isinstance(asked, ModelCall) or any(k.lower() == "traceparent" for k, _ in asked.sent.headers)
        self.traceparent = "" if leave else trace_context.header(ticket.run.log, ticket.entry)
        """To add, if any. Only to this hop, and after any signing: the agent may send its request again."""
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

    def received(self, head: ResponseHead, *, decoded: bool = False) -> None:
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
                note_tool_calls(ticket, outcome)
            if isinstance(self._call, ModelCall) and self._call.streams and self._first:
                outcome.data["first_token_s"] = self._first
        # An SDK closes a stream at its last event, without asking for more.
        whole = b"".join(self._chunks[-2:]).rstrip().endswith(b"[DONE]")
        outcome.error, outcome.left = error, left and not whole
        ticket.finish(outcome)
