"""HTTP/1.1 as bytes: reads a request or a reply off a connection, and writes one that is served or edited."""

import http.client
import re
from collections import deque
from collections.abc import Iterator

from ..http.exchange import LiveExchange, ResponseHead, ServedExchange
from ..http.wire import Headers, Outgoing, header

_REQUEST_LINE = re.compile(rb"([A-Z]+) (\S+) HTTP/1\.[01]\r?\n")
_UNFINISHED_LINE = re.compile(rb"[A-Z]+ (/|http://)\S*( [HTP/1.0]*\r?)?")
_END_OF_HEAD = re.compile(rb"\r?\n\r?\n")
LAST_CHUNK = b"0\r\n\r\n"


def is_chunked(headers: Headers) -> bool:
    return header(headers, "transfer-encoding").lower().endswith("chunked")


def as_chunk(data: bytes) -> bytes:
    return b"%x\r\n%b\r\n" % (len(data), data)


def _written(first_line: str, headers: Headers) -> bytes:
    lines = [first_line, *(f"{name}: {value}" for name, value in headers), "", ""]
    return "\r\n".join(lines).encode("latin-1", "replace")


def head_as_bytes(head: ResponseHead) -> bytes:
    return _written(f"HTTP/1.1 {head.status} {head.reason}", head.headers)


def _split_head(data: bytes | bytearray) -> tuple[str, Headers, bytes] | None:
    """The first line, the headers and what follows them, or None if the head is not whole yet."""
    if (end := _END_OF_HEAD.search(data)) is None:
        return None
    first, *lines = re.split(r"\r?\n", data[: end.start()].decode("latin-1"))
    fields = (line.partition(":") for line in lines)
    return first, [(name, value.strip()) for name, _, value in fields], bytes(data[end.end() :])


def _has_no_body(method: str, status: int) -> bool:
    return method == "HEAD" or status in (204, 304)


class Chunked:
    """Takes the framing off a chunked body."""

    def __init__(self) -> None:
        self._line, self._left = b"", 0
        self.ended = False
        """The last chunk has come."""
        self.closed = False
        """So has the empty line after the trailers."""
        self.rest = b""

    def feed(self, data: bytes) -> Iterator[bytes]:
        """Raises `ValueError` at a line that is no chunk's size."""
        while data and not self.closed:
            if self._left:
                piece, data = data[: self._left], data[self._left :]
                self._left -= len(piece)
                yield piece
                continue
            line, newline, data = data.partition(b"\n")
            self._line += line
            if newline:
                size, self._line = self._line.partition(b";")[0].strip(), b""
                if self.ended:
                    self.closed = not size
                elif size:
                    self._left = max(int(size, 16), 0)
                    self.ended = not self._left
        self.rest = data


class _Body:
    """Finds where a body ends. With no length and no chunks, it ends with the connection."""

    def __init__(self, headers: Headers, default_length: int | None) -> None:
        self._chunked = Chunked() if is_chunked(headers) else None
        length = header(headers, "content-length")
        self.missing = int(length) if length.isdigit() else default_length
        self.rest = b""
        """What came after its end."""

    @property
    def is_whole(self) -> bool:
        return self._chunked.closed if self._chunked else self.missing == 0

    @property
    def may_end_here(self) -> bool:
        return self._chunked.ended if self._chunked else not self.missing

    def feed(self, data: bytes) -> Iterator[bytes]:
        if self._chunked:
            yield from self._chunked.feed(data)
            self.rest = self._chunked.rest
            return
        if self.missing is not None:
            data, self.rest = data[: self.missing], data[self.missing :]
            self.missing -= len(data)
        yield data


class Request:
    """Collects what a client writes, until that is a whole request."""

    def __init__(self) -> None:
        self.raw = bytearray()
        self.method, self._target, self._version = "", "", ""
        self._headers: Headers = []
        self._body: _Body | None = None
        self._pieces: list[bytes] = []

    def feed(self, data: bytes) -> bool:
        """Says whether the request is whole. Raises `ValueError` unless it is one that gets one reply."""
        self.raw += data
        if self._body is None:
            if not (_REQUEST_LINE.match(self.raw) or _UNFINISHED_LINE.fullmatch(self.raw)):
                raise ValueError("It is no HTTP/1.")
            if (head := _split_head(self.raw)) is None:
                return False
            first, self._headers, data = head
            self.method, self._target, self._version = first.split(" ")
            self._body = _Body(self._headers, 0)
        self._pieces += self._body.feed(data)
        waits = header(self._headers, "expect") and not self._body.is_whole
        if waits or header(self._headers, "upgrade") or self._body.rest.strip():
            raise ValueError("It is a dialogue, or more than one request.")
        return self._body.is_whole

    @property
    def is_the_last(self) -> bool:
        """Whether it asks the server to close the connection after its reply."""
        return self._version == "HTTP/1.0" or header(self._headers, "connection").lower() == "close"

    def outgoing(self, address: tuple[str, int], *, tls: bool) -> Outgoing:
        url = self._target  # A request to a proxy has the whole URL.
        if "://" not in url.partition("?")[0] or url.startswith("/"):
            name, port = address
            host = header(self._headers, "host") or (f"[{name}]" if ":" in name else name)
            if host.strip("[]") == name and port != (443 if tls else 80):
                host += f":{port}"
            url = f"{'https' if tls else 'http'}://{host}/{url.removeprefix('/')}"
        return Outgoing(self.method, url, self._headers, b"".join(self._pieces))

    def to_send(self, exchange: LiveExchange) -> bytes:
        """The client's own bytes, unless the request was edited."""
        data = bytes(self.raw)
        if edited := exchange.edited:
            self.method = edited.method
            target = edited.target if self._target.startswith("/") else edited.url
            data = _written(f"{edited.method} {target} {self._version}", edited.headers) + edited.body
        if exchange.traceparent:
            data = data.replace(b"\n", f"\ntraceparent: {exchange.traceparent}\r\n".encode(), 1)
        return data


class RecordedReply:
    """Records a real reply from the bytes that the client gets."""

    def __init__(self, exchange: LiveExchange, method: str) -> None:
        self.exchange, self._method = exchange, method
        self._head = b""
        self._body: _Body | None = None
        self.is_over = False

    @property
    def has_begun(self) -> bool:
        return self._body is not None

    def feed(self, data: bytes) -> None:
        """No bytes are the end of the connection."""
        try:
            if data:
                self._read(data)
        except ValueError as error:
            return self.end(http.client.HTTPException(f"The reply is no HTTP/1: {error}"))
        if self._body and (self._body.is_whole or (not data and self._body.may_end_here)):
            self.end()
        elif not data:
            self.end(http.client.IncompleteRead(b"", self._body.missing if self._body else None))

    def _read(self, data: bytes) -> None:
        while self._body is None:
            self._head += data
            if (head := _split_head(self._head)) is None:
                return
            (first, headers, data), self._head = head, b""
            status, _, reason = first.partition(" ")[2].partition(" ")
            if int(status) >= 200:  # The others only announce the reply.
                self._body = _Body([], 0) if _has_no_body(self._method, int(status)) else _Body(headers, None)
                self.exchange.received(ResponseHead(int(status), reason, headers))
        for piece in self._body.feed(data):
            self.exchange.chunk(piece)

    def end(self, error: BaseException | None = None, *, left: bool = False) -> None:
        self.is_over = True
        self.exchange.done(error, left=left)


class ServedReply:
    """The bytes that a server would send for a served reply, in the pieces in which they came."""

    def __init__(self, exchange: ServedExchange, head: ResponseHead | None, method: str) -> None:
        """There is no `head` where the recording has none."""
        self._exchange, self._chunks = exchange, exchange.chunks()
        self.pieces: deque[bytes] = deque()
        self.is_whole = not (exchange.outcome.error or exchange.outcome.left)
        self.closes = True
        """Whether the server would close the connection after it."""
        if head is None:
            return
        body = [next(self._chunks) for _ in range(exchange.chunks_left)]
        has_no_body = _has_no_body(method, head.status)
        if has_no_body:
            body = []
        elif is_chunked(head.headers):
            body = [*map(as_chunk, filter(None, body)), *[LAST_CHUNK] * self.is_whole]
        self.pieces += [head_as_bytes(head), *filter(None, body)]
        is_framed = has_no_body or is_chunked(head.headers) or header(head.headers, "content-length")
        self.closes = not is_framed or header(head.headers, "connection").lower() == "close"

    @property
    def must_end(self) -> bool:
        """Whether the step has to end before the client gets the next piece.

        When recorded, one read may have brought many pieces and the end. A client that has all it needs
        does not read again, so the step ends as early as the tape lets it.
        """
        return self.is_whole and (len(self.pieces) == 1 or self._exchange.may_end)

    def read_past_the_end(self) -> None:
        """Raises what broke the recorded reply, unless the connection just ended."""
        try:
            next(self._chunks, None)
        except http.client.HTTPException:
            return
