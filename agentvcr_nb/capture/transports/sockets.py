"""Any other client that speaks HTTP/1.1 over a blocking socket, with or without TLS.

What the client writes is held until it is a whole request, which is then a step like any other. A recording
connects when the client does. Under the guard the connect is put off until something must really be sent, so
a replay needs no server and no DNS. The libraries that have a transport of their own work with no scope, and
pass straight through.
"""

import _socket
import contextlib
import functools
import socket
import ssl
import weakref
from collections.abc import Callable
from types import ModuleType
from typing import Any

from ...engine import Patches, Peer, at_the_end, current, may_listen, swap, unrecorded
from ..http.exchange import LiveExchange, ServedExchange, begin, untraced
from .framing import RecordedReply, Request, ServedReply

Original = Callable[..., Any]


class _Connection:
    """What is known of one socket. It does not hold the socket, which the collector may have to close."""

    def __init__(self, peer: Peer) -> None:
        self.peer = peer
        self.dial: Callable[[socket.socket], None] | None = None
        """Makes the connect that was put off."""
        self.tunnel = b""
        """The request to a proxy that was put off with it."""
        self.refusal: OSError | None = None
        """How the recording's handshake failed."""
        self.may_send_late = False
        """Whether half a request that is held when the run ends is sent then, for the client to finish."""
        self.forget()

    def forget(self) -> None:
        self.request = Request()
        self.live: RecordedReply | None = None
        self.served: ServedExchange | None = None
        self.reply: ServedReply | None = None
        self.method = ""
        self.unread = b""
        """The part of a served piece that the client has yet to read."""
        self.failure: OSError | None = None
        """Why the last request could not be sent."""
        self.passes = False
        """The last request was no step, so its reply is left alone."""

    # Connecting.

    def open(self, sock: Any) -> None:
        """Makes the connect, the tunnel and the handshake that were put off."""
        if self.dial is None:
            return
        dial, self.dial, timeout = self.dial, None, sock.gettimeout()
        with unrecorded():
            sock.settimeout(timeout or None)
            dial(sock)
            if self.tunnel:
                _open_tunnel(sock, self.tunnel)
            if isinstance(tls := sock, ssl.SSLSocket):
                sock._sslobj = sock.context._wrap_socket(sock, False, tls.server_hostname, owner=sock)
                sock._connected = True
                tls.do_handshake()
            sock.settimeout(timeout)

    def give_up(self, sock: socket.socket) -> None:
        """From here on the connection is the guard's business."""
        held = bytes(self.request.raw)
        self.leave()
        self.peer.cannot_be_read()
        self.open(sock)
        if held:
            with unrecorded():
                sock.sendall(held)

    def leave(self) -> None:
        """The client will read no more of the last reply."""
        live, served = self.live, self.served
        self.forget()
        if live:
            live.end(left=True)
        elif served:
            served.close()

    def outlive_the_run(self, socket_ref: "weakref.ref[socket.socket]") -> None:
        held, sock, live = bytes(self.request.raw), socket_ref(), self.live
        self.forget()
        self.peer.ended(may_stop=False)
        if live:
            live.end(left=True)
        if held and sock and self.may_send_late:
            with unrecorded(), contextlib.suppress(OSError):
                sock.sendall(held)

    # Writing.

    def write(self, sock: socket.socket, data: bytes) -> bool:
        """Says whether it took the bytes. If not, the connection cannot be read."""
        is_pipelined = (self.live and not self.live.is_over) or (self.served and not self.reply)
        if is_pipelined or sock.gettimeout() == 0:
            return False
        if not self.request.raw:
            self.leave()
        request, held = self.request, len(self.request.raw)
        try:
            is_whole = request.feed(data)
        except ValueError:
            del request.raw[held:]
            return False
        scope = current()
        assert scope
        self.may_send_late = not scope.guarded
        at_the_end(self, functools.partial(self.outlive_the_run, weakref.ref(sock)))
        if not is_whole:
            return True
        if request.method == "CONNECT" and scope.guarded and not self.dial:
            del request.raw[held:]
            return False
        self.request = Request()
        if request.method == "CONNECT" and self.dial:
            self.tunnel, self.unread = bytes(request.raw), b"HTTP/1.1 200 Connection established\r\n\r\n"
            return True
        exchange = None
        if request.method != "CONNECT":
            self.peer.carries_a_request()
            exchange = begin(scope, request.outgoing(self.peer.address, tls=isinstance(sock, ssl.SSLSocket)))
        if exchange is None:
            self.passes = True
            self.open(sock)
            with unrecorded():
                sock.sendall(request.raw)
        elif isinstance(exchange, ServedExchange):
            self.served, self.method = exchange, request.method
        else:
            self._send_live(sock, request, exchange)
        return True

    def _send_live(self, sock: socket.socket, request: Request, exchange: LiveExchange) -> None:
        was_put_off = self.dial is not None
        try:
            with exchange.sending():
                self.open(sock)
                sock.sendall(request.to_send(exchange))
        except OSError as error:
            if not was_put_off:
                self.passes = True
                raise
            # Clients pass over a failed write, to read what the server said. So the read fails.
            self.failure = error
        else:
            self.live = RecordedReply(exchange, request.method)

    # Reading.

    def read_served(self, size: int, flags: int) -> bytes:
        while len(self.unread) < (size if flags & socket.MSG_WAITALL else 1) and (
            piece := self._next_piece()
        ):
            self.unread += piece
        data = self.unread[:size]
        if not flags & socket.MSG_PEEK:
            self.unread = self.unread[size:]
        return data

    def _next_piece(self) -> bytes:
        exchange = self.served
        if exchange is None:
            return b""
        if self.reply is None:
            head = exchange.head() if "status" in exchange.outcome.data else None
            self.reply = ServedReply(exchange, head, self.method)
        reply = self.reply
        if not reply.pieces:
            reply.read_past_the_end()
            return b""
        if reply.must_end:
            exchange.close()
            # A short reply mostly comes in one read, and a simple client counts on that.
            if len(reply.pieces) == 2:
                return reply.pieces.popleft() + reply.pieces.popleft()
        return reply.pieces.popleft()

    def read_live(self, reply: RecordedReply, read: Callable[[], bytes]) -> bytes:
        try:
            with unrecorded():
                data = read()
        except (BlockingIOError, ssl.SSLWantReadError):
            raise
        except BaseException as error:
            reply.end(error)
            raise
        reply.feed(data)
        return data


_connections: weakref.WeakKeyDictionary[socket.socket, _Connection] = weakref.WeakKeyDictionary()


def _open_tunnel(sock: socket.socket, request: bytes) -> None:
    _socket.socket.sendall(sock, request)
    reply = b""
    while not reply.endswith(b"\r\n\r\n") and (byte := _socket.socket.recv(sock, 1)):
        reply += byte
    if reply.split()[1:2] != [b"200"]:
        raise OSError(f"Tunnel connection failed: {reply.decode('latin-1').partition(chr(13))[0]}")


def _is_blocking_tcp(sock: socket.socket) -> bool:
    is_tcp = sock.family in (socket.AF_INET, socket.AF_INET6) and sock.type == socket.SOCK_STREAM
    return is_tcp and sock.gettimeout() != 0


def _is_an_address(address: Any) -> bool:
    return isinstance(address, tuple) and len(address) > 1 and isinstance(address[0], str)


# Connecting.


def _connected(
    address: Any,
    connect: Callable[[], socket.socket],
    unconnected: Callable[[], socket.socket],
    dial: Callable[[socket.socket], None],
) -> socket.socket:
    """Connects now in a recording. Under the guard, it gives a socket that will `dial` when it has to."""
    scope, connection = current(), _Connection(Peer(address[:2]))
    assert scope
    try:
        connection.refusal = connection.peer.connecting()
        if connection.refusal and not isinstance(connection.refusal, ssl.SSLError):
            raise connection.refusal
        is_put_off = scope.guarded and connection.peer.is_readable
        with unrecorded():
            sock = unconnected() if is_put_off else connect()
    except BaseException as error:
        connection.peer.failed(error)
        raise
    if is_put_off:
        connection.dial = dial
    _connections[sock] = connection
    at_the_end(connection, functools.partial(connection.outlive_the_run, weakref.ref(sock)))
    return sock


def _connect(original: Original) -> Original:
    def connect(sock: socket.socket, address: Any) -> None:
        def now() -> socket.socket:
            original(sock, address)
            return sock

        with untraced:
            if not (current() and _is_blocking_tcp(sock) and _is_an_address(address) and may_listen()):
                return original(sock, address)
            _connected(address, now, lambda: sock, lambda later: original(later, address))

    return connect


def _create_connection(real: Original, args: tuple[Any, ...], kwargs: dict[str, Any]) -> socket.socket:
    """It looks the host up before it connects, so that must be put off too."""
    address, timeout, source = args

    def unconnected() -> socket.socket:
        sock = socket.socket()
        if timeout is None or isinstance(timeout, int | float):
            sock.settimeout(timeout)
        return sock

    def dial(sock: socket.socket) -> None:
        """Only now is the address family known, so the client's socket gets another descriptor."""
        wait, no_delay = sock.gettimeout(), sock.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
        made = real(address, wait, source, **kwargs)
        made.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, no_delay)
        _socket.socket.close(sock)
        _socket.socket.__init__(sock, made.family, made.type, made.proto, made.detach())
        sock.settimeout(wait)

    if timeout == 0 or not (_is_an_address(address) and may_listen()):
        return real(*args, **kwargs)
    return _connected(address, lambda: real(*args, **kwargs), unconnected, dial)


def _getaddrinfo(original: Original) -> Original:
    """A client that looks the host up by itself gets the name back if there is no DNS, and connects to it."""

    def getaddrinfo(host: Any, port: Any, *args: object, **kwargs: object) -> object:
        with untraced:
            try:
                return original(host, port, *args, **kwargs)
            except socket.gaierror:
                scope = current()
                if not (scope and scope.guarded and host and isinstance(port, int) and may_listen()):
                    raise
        name = host.decode() if isinstance(host, bytes) else host
        return [(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP, "", (name, port))]

    return getaddrinfo


def _wrap_socket(original: Original) -> Original:
    def wrap_socket(context: ssl.SSLContext, sock: socket.socket, *args: object, **kwargs: object) -> object:
        connection = _connections.pop(sock, None)
        with untraced:
            if connection is None:
                return original(context, sock, *args, **kwargs)
            try:
                if connection.refusal:
                    sock.close()
                    raise connection.refusal
                wrapped = original(context, sock, *args, **kwargs)
            except BaseException as error:
                connection.peer.failed(error)
                raise
        connection.forget()
        _connections[wrapped] = connection
        return wrapped

    return wrap_socket


def _unless_put_off(answer: Callable[[_Connection], object]) -> Callable[[Original], Original]:
    """For a method that fails on a socket that is not connected."""

    def hook(original: Original) -> Original:
        def method(sock: socket.socket, *args: object, **kwargs: object) -> object:
            connection = _connections.get(sock)
            with untraced:
                return (
                    answer(connection) if connection and connection.dial else original(sock, *args, **kwargs)
                )

        return method

    return hook


def _real_close(original: Original) -> Original:
    """`close` only marks a socket whose file is still being read. This is called when both are done."""

    def close(sock: socket.socket, *args: object) -> None:
        connection = _connections.get(sock)
        try:
            if connection and connection.request.raw and current():
                with contextlib.suppress(OSError):
                    connection.give_up(sock)
            elif connection:
                connection.leave()
                connection.peer.ended(may_stop=True)
        finally:
            _connections.pop(sock, None)
            original(sock, *args)

    return close


# Writing and reading.


def _listened_to(sock: socket.socket) -> _Connection | None:
    """The connection of a socket that is written to. One from before the run is met here first."""
    connection = _connections.get(sock)
    if current() is None:
        if connection:
            connection.open(sock)
        return None
    if connection is None and _is_blocking_tcp(sock) and may_listen():
        with contextlib.suppress(OSError):
            peer = Peer(sock.getpeername()[:2], sock.getsockname()[1])
            connection = _connections[sock] = _Connection(peer)
    return connection


def _send(original: Original) -> Original:
    def send(sock: socket.socket, *args: Any, **kwargs: Any) -> object:
        with untraced:
            connection = _listened_to(sock)
            if connection is None:
                return original(sock, *args, **kwargs)
            name = original.__name__
            if connection.peer.is_readable and (data := _bytes_of(name, args, kwargs)) is not None:
                if not data or connection.write(sock, data):
                    return None if name == "sendall" else len(data)
                if name == "sendfile":
                    args[0].seek(-len(data), 1)
            connection.give_up(sock)
            with unrecorded():
                return original(sock, *args, **kwargs)

    return send


def _bytes_of(method: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bytes | None:
    """What a call would send, or None for a call that does more than send bytes."""
    if kwargs or not args or any(args[1:]):
        return None
    if method == "sendfile":
        return args[0].read() if args[0].seekable() else None
    if method == "sendmsg":
        return b"".join(args[0]) if isinstance(args[0], list | tuple) else None
    return bytes(memoryview(args[0]))


def _received(sock: socket.socket, size: int, flags: int, read: Callable[[], bytes]) -> bytes | None:
    """What a read gives, or None if the real method is to be asked."""
    connection = _connections.get(sock)
    if connection is None or connection.passes or not size:
        return None
    if connection.failure:
        raise connection.failure
    if connection.served or connection.unread:
        return connection.read_served(size, flags)
    live = connection.live
    if live and not live.is_over:
        return None if flags & socket.MSG_PEEK else connection.read_live(live, read)
    if live:  # The client may be looking for the end of the connection.
        if data := read():
            connection.give_up(sock)
        return data
    if not (connection.peer.is_readable or connection.dial):
        return None
    was_put_off = connection.dial is not None
    connection.give_up(sock)
    return sock.recv(size, flags) if was_put_off else None


def _recv(original: Original) -> Original:
    def recv(sock: socket.socket, size: int, flags: int = 0) -> bytes:
        read = functools.partial(original, sock, size, flags)
        with untraced:
            data = _received(sock, size, flags, read)
            return read() if data is None else data

    return recv


def _filled(sock: socket.socket, buffer: Any, size: int, flags: int, read_into: Callable[[], int]) -> int:
    if sock not in _connections:
        return read_into()
    with memoryview(buffer) as whole, whole.cast("B") as view:
        data = _received(sock, min(size or len(view), len(view)), flags, lambda: bytes(view[: read_into()]))
        if data is None:
            return read_into()
        view[: len(data)] = data
    return len(data)


def _recv_into(original: Original) -> Original:
    def recv_into(sock: socket.socket, buffer: Any, nbytes: int = 0, flags: int = 0) -> int:
        with untraced:
            return _filled(sock, buffer, nbytes, flags, lambda: original(sock, buffer, nbytes, flags))

    return recv_into


def _read(original: Original) -> Original:
    """Once there has been a handshake, each way to read a TLS socket comes here."""

    def read(sock: ssl.SSLSocket, len: int = 1024, buffer: Any = None) -> bytes | int:
        real = functools.partial(original, sock, len, buffer)
        with untraced:
            if buffer is not None:
                return _filled(sock, buffer, len, 0, real)
            data = _received(sock, len, 0, real)
            return real() if data is None else data

    return read


# After the run.


@functools.cache
def _connecting_on_first_use(cls: type[socket.socket]) -> type[socket.socket]:
    """A client may keep a socket that was never connected, and use it when the hooks are gone."""

    def first_use(name: str) -> Original:
        def method(sock: socket.socket, *args: object, **kwargs: object) -> object:
            sock.__class__ = cls
            if current() is None and (connection := _connections.pop(sock, None)):
                connection.open(sock)
            return getattr(sock, name)(*args, **kwargs)

        return method

    names = [name for name in ("send", "sendall", "sendmsg", "sendfile", "write") if hasattr(cls, name)]
    return type(cls.__name__, (cls,), {"__slots__": (), **{name: first_use(name) for name in names}})


def _let_go() -> None:
    for sock, connection in list(_connections.items()):
        if connection.dial is None:
            del _connections[sock]
        elif type(sock).__module__ != __name__:
            cls: Any = type(sock)
            sock.__class__ = _connecting_on_first_use(cls)


def _socketpair(original: Original) -> Original:
    """On Windows it connects to a port of its own, and waits until that connection is there."""

    def socketpair(*args: object, **kwargs: object) -> object:
        with unrecorded():
            return original(*args, **kwargs)

    return socketpair


def install(module: ModuleType, patches: Patches) -> None:
    patches.later(_let_go)
    swap(socket.create_connection, _create_connection, patches)
    nothing, address = _unless_put_off(lambda _: None), _unless_put_off(lambda each: each.peer.address)
    hooks: dict[object, dict[str, Callable[[Original], Original]]] = {
        socket: {"getaddrinfo": _getaddrinfo, "socketpair": _socketpair},
        socket.socket: {
            **dict.fromkeys(("send", "sendall", "sendmsg", "sendfile"), _send),
            **{"connect": _connect, "recv": _recv, "recv_into": _recv_into, "_real_close": _real_close},
            **{"shutdown": nothing, "getpeername": address},
        },
        ssl.SSLContext: {"wrap_socket": _wrap_socket},
        ssl.SSLSocket: {
            **dict.fromkeys(("send", "sendall", "write"), _send),
            **{"read": _read, "do_handshake": nothing},
        },
    }
    for owner, methods in hooks.items():
        for name, hook in methods.items():
            if hasattr(owner, name):
                patches.wrap(owner, name, hook)
