"""A request that is answered without being sent."""

from collections.abc import AsyncIterator, Iterator
from typing import Any

from ...engine.call import Outcome
from ...engine.calls import drivers
from ...engine.calls.streams import read_too_far
from ...engine.calls.ticket import Ticket
from ...engine.scope import within
from . import bodies, encodings, headers, wire
from .calls import ModelCall, WebCall
from .tool_calls import note_tool_calls
from .wire import ResponseHead


class ServedExchange:
    """The reply comes from the tape, from `output=` or from a stub."""

    def __init__(self, ticket: Ticket, outcome: Outcome) -> None:
        assert isinstance(ticket.call, WebCall)
        self._ticket, self._outcome, self._monitor = ticket, outcome, ticket.run.monitor
        answered = ticket.given or "status" in outcome.data
        with within(None):
            self._kind, self._chunks = ticket.call.chunks(outcome) if answered else ("", [])
            note_tool_calls(ticket, outcome)
        self._streams = ticket.served is not None and ticket.served.entry.opened is not None
        if ticket.given:
            ticket.finish(Outcome(outcome.value, data={"status": 200, **outcome.data}))
        elif self._streams:
            ticket.run.on_finish[self] = self._leave

    def _head(self, decoded: bool) -> ResponseHead:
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
        return ResponseHead(status, data.get("_reason", "OK"), found)

    def _first(self) -> Any:
        return self._ticket.opening() if self._streams else self._ticket.ending()

    def head(self, *, decoded: bool = False) -> ResponseHead:
        """Raises what the request raised. With `decoded`, the chunks come unpacked."""
        if self._ticket.served:
            self._monitor.drive(self._first())
        return self._head(decoded)

    async def ahead(self, *, decoded: bool = False) -> ResponseHead:
        if self._ticket.served:
            await self._monitor.adrive(self._first())
        return self._head(decoded)

    def chunks(self) -> Iterator[bytes]:
        """The body. Raises where the recorded one broke."""
        while self._chunks:
            yield self._chunks.pop()
        self._check_not_left()
        self.close()
        drivers.delivered(self._outcome)

    async def achunks(self) -> AsyncIterator[bytes]:
        while self._chunks:
            yield self._chunks.pop()
        self._check_not_left()
        await self.aclose()
        drivers.delivered(self._outcome)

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
