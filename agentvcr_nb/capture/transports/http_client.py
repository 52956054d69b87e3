"""Responses of `http.client`, on which urllib3 and `urllib.request` are built.

urllib3 reads chunks straight from the socket's file, past the response's own methods. So a recording wraps
that file, and a replay replaces it. The library then parses, buffers and fails as it always does.
"""

import http.client
import io
from collections.abc import Iterator, Mapping
from types import SimpleNamespace
from typing import Any

from ..http.exchange import LiveExchange, ResponseHead, ServedExchange, untraced
from ..http.wire import Headers
from .framing import LAST_CHUNK, Chunked, as_chunk, head_as_bytes, is_chunked


def _text(value: object) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else str(value)


def pairs(headers: Mapping[str, object]) -> Headers:
    return [(_text(name), _text(value)) for name, value in headers.items()]


def read_body(body: Any) -> tuple[bytes, object]:
    """A request's body, and what to send for it now that a file or a generator has been used up."""
    if body is None:
        return b"", body
    if isinstance(body, str):
        return body.encode("utf-8", "surrogatepass"), body
    if isinstance(body, bytes | bytearray | memoryview):
        return bytes(body), body
    if hasattr(body, "read"):
        pieces = []
        while piece := body.read(1 << 16):
            pieces.append(piece)
    else:
        pieces = body
    parts = [piece.encode() if isinstance(piece, str) else bytes(piece) for piece in pieces]
    return b"".join(parts), parts


class _Tap:
    """Wraps the socket's file. It records what the library reads, and never reads ahead."""

    def __init__(self, response: http.client.HTTPResponse, exchange: LiveExchange) -> None:
        self._file, self._exchange = response.fp, exchange
        self._chunked = Chunked() if response.chunked else None
        self._missing: int | None = response.length

    def __getattr__(self, name: str) -> object:
        return getattr(self._file, name)

    def _saw(self, data: bytes, *, at_end: bool) -> None:
        exchange = self._exchange
        if self._chunked:
            try:
                for piece in self._chunked.feed(data):
                    exchange.chunk(piece)
            except ValueError:  # The line was no chunk's size, so the body is broken.
                at_end = True
            whole = self._chunked.ended
        elif self._missing is None:  # With no length given, the body ends with the connection.
            exchange.chunk(data)
            whole = at_end
        else:
            exchange.chunk(data)
            self._missing -= len(data)
            whole = self._missing <= 0
        if whole:
            exchange.done()
        elif at_end:
            exchange.done(http.client.IncompleteRead(b"", self._missing))

    def read(self, size: int | None = -1) -> bytes:
        with untraced, self._exchange.sending():
            data = self._file.read(size)
        self._saw(data, at_end=size is None or size < 0 or len(data) < size)
        return data

    def read1(self, size: int = -1) -> bytes:
        with untraced, self._exchange.sending():
            data = self._file.read1(size)
        self._saw(data, at_end=not data and size != 0)
        return data

    def readline(self, size: int = -1) -> bytes:
        with untraced, self._exchange.sending():
            data = self._file.readline(size)
        self._saw(data, at_end=not data.endswith(b"\n") and len(data) != size)
        return data

    def peek(self, size: int = 0) -> bytes:
        with untraced, self._exchange.sending():
            return self._file.peek(size)

    def readinto(self, buffer: bytearray | memoryview) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def close(self) -> None:
        self._file.close()
        self._exchange.done(left=self._missing != 0)


def listen(response: Any, exchange: LiveExchange) -> None:
    """Has a real response recorded as the library reads it."""
    exchange.received(ResponseHead(response.status, response.reason, list(response.headers.items())))
    if response.fp is None:
        exchange.done()
    else:
        response.fp = _Tap(response, exchange)


def _wire(exchange: ServedExchange, head: ResponseHead) -> Iterator[bytes]:
    """The bytes that a server would send for a served reply."""
    yield head_as_bytes(head)
    chunked = is_chunked(head.headers)
    try:
        for chunk in filter(None, exchange.chunks()):
            yield as_chunk(chunk) if chunked else chunk
    except http.client.IncompleteRead:  # The connection ends here, and the library says so in its own words.
        return
    if chunked:
        yield LAST_CHUNK


class _Socket(io.RawIOBase):
    """Stands in for the socket's file, and holds a served reply."""

    def __init__(self, exchange: ServedExchange, head: ResponseHead) -> None:
        self._exchange, self._pieces, self._rest = exchange, _wire(exchange, head), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with untraced:
            rest = self._rest or memoryview(next(self._pieces, b""))
        size = min(len(buffer), len(rest))
        buffer[:size], self._rest = rest[:size], rest[size:]
        return size

    def close(self) -> None:
        super().close()
        self._exchange.close()


def served(exchange: ServedExchange, method: str) -> http.client.HTTPResponse:
    file = io.BufferedReader(_Socket(exchange, exchange.head()))
    socket: Any = SimpleNamespace(makefile=lambda mode: file)
    response = http.client.HTTPResponse(socket, method=method)
    response.begin()
    return response
