"""Any other client that speaks HTTP/1.1 over an asyncio stream or protocol, with or without TLS.

It works as `sockets.py` does, between the client's protocol and its transport. A recording keeps the real
transport. Under the guard the client gets a stand-in, which connects only when something must really be sent.
"""

import asyncio
import contextlib
import contextvars
import functools
import socket
import types
from asyncio import selector_events, sslproto
from collections.abc import Awaitable, Callable, Coroutine, Generator, Iterable
from dataclasses import dataclass
from typing import Any

from ...engine import Patches, Peer, Scope, Stop, at_the_end, current, may_listen, unrecorded
from ...settings import settings
from ..http.exchange import LiveExchange, ServedExchange, abegin, untraced
from .framing import RecordedReply, Request, ServedReply

Original = Callable[..., Any]
_ATTRIBUTE = "_agentvcr_connection"
_SILENCE_S = 2.0
"""A client that has written nothing for so long after connecting is taken to wait for the server to speak."""
_TURNS = 10
"""How many turns of the loop a client gets to act on one served piece, before the next one comes."""


class _Job:
    """Runs a coroutine for a caller that cannot await it, as `write` cannot.

    It starts at once, on the caller's stack and in its lane, where a step finds the agent's variables.
    """

    def __init__(self, work: Coroutine[Any, Any, None], failed: Callable[[BaseException], None]) -> None:
        self._work, self._failed, self._variables = work, failed, contextvars.copy_context()
        self._task: asyncio.Task[None] | None = None

    def start(self) -> None:
        with contextlib.suppress(StopIteration):
            awaited = self._variables.run(self._work.send, None)
            self._task = asyncio.Task(self._finish(awaited), context=self._variables)

    async def _finish(self, awaited: object) -> None:
        try:
            await self._go_on(awaited)
        except (Exception, Stop) as error:
            self._failed(error)

    @types.coroutine
    def _go_on(self, awaited: object) -> Generator[object, None, None]:
        work: Any = self._work
        with contextlib.suppress(StopIteration):
            while work.cr_frame:
                try:
                    yield awaited
                except BaseException as error:
                    awaited = work.throw(error) if work.cr_frame else None
                else:
                    awaited = work.send(None) if work.cr_frame else None

    def cancel(self) -> None:
        """Takes effect at once, since the step must end before the client's next one starts."""
        work: Any = self._work
        if self._task and work.cr_suspended:
            with contextlib.suppress(asyncio.CancelledError, StopIteration, Stop):
                self._variables.run(work.throw, asyncio.CancelledError())
            if not self._task.get_loop().is_closed():
                self._task.cancel()


def _feed(protocol: Any, data: bytes) -> None:
    if not isinstance(protocol, asyncio.BufferedProtocol):
        return protocol.data_received(data)
    while data:
        buffer = memoryview(protocol.get_buffer(len(data)))
        size = min(len(buffer), len(data))
        buffer[:size], data = data[:size], data[size:]
        protocol.buffer_updated(size)


class _Listener:
    """Takes the place of the client's protocol while a real reply arrives, and passes everything on."""

    def __init__(self, connection: "_Connection", protocol: Any) -> None:
        self._connection, self.protocol = connection, protocol

    def __getattr__(self, name: str) -> object:
        return getattr(self.protocol, name)

    def connection_made(self, transport: object) -> None:
        """The client has the stand-in already."""

    def data_received(self, data: bytes) -> None:
        self._connection.heard(data)
        _feed(self.protocol, data)

    def eof_received(self) -> object:
        self._connection.heard(b"")
        return self.protocol.eof_received()

    def connection_lost(self, error: Exception | None) -> None:
        self._connection.heard(b"", error)
        self.protocol.connection_lost(error)


class _Connection:
    """One client's connection. `transport` is the real one, or a `_StandIn`."""

    def __init__(self, transport: Any, peer: Peer, *, tls: bool) -> None:
        self.peer, self._transport, self._tls = peer, transport, tls
        self._request = Request()
        self._job: _Job | None = None
        self._live: RecordedReply | None = None
        self._served: ServedExchange | None = None
        self._is_busy = False
        """A request has been written, and its reply is not over."""
        self._is_left = False

    # The client's side.

    def write(self, data: bytes) -> None:
        scope = current()
        if scope and self.peer.is_readable and not self._is_busy:
            self.watch(scope)
            with contextlib.suppress(ValueError):
                request = self._request
                is_whole = request.feed(data)
                data = b""
                if not is_whole:
                    return
            if not data and request.method != "CONNECT":
                self._request, self._is_busy = Request(), True
                self.peer.carries_a_request()
                self._job = _Job(self._exchange(scope, request), self._fail)
                return self._job.start()
            data = b""
        self.give_up(data)

    def give_up(self, data: bytes = b"") -> None:
        """From here on the connection is the guard's business."""
        held, self._request = bytes(self._request.raw), Request()
        if current():
            self.peer.cannot_be_read()
        self._send(held + data)

    def leave(self, *, may_stop: bool = True) -> None:
        """The client will read no more."""
        self._is_left = True
        if self._live:
            self._end(self._live)
        if self._job:
            self._job.cancel()
        if self._served:
            self._served.abandon()
        if self._request.raw and may_stop:
            self.give_up()
        self.peer.ended(may_stop=may_stop)

    def _end(self, live: RecordedReply) -> None:
        """With no reply yet, the client has mostly timed out. A replay then waits until it does so again."""
        with contextlib.suppress(Stop):
            if live.has_begun:
                live.end(left=True)
            else:
                live.end(asyncio.CancelledError())

    def watch(self, scope: Scope) -> None:
        at_the_end(self, functools.partial(self._outlive_the_run, scope.guarded))

    def _outlive_the_run(self, was_guarded: bool) -> None:
        self.leave(may_stop=False)
        held, self._request = bytes(self._request.raw), Request()
        self._is_left = self._is_busy = False
        if held and not was_guarded:
            self._send(held)

    # The server's side.

    def _send(self, data: bytes) -> None:
        with unrecorded():
            if isinstance(self._transport, _StandIn):
                self._transport.send(data)
            else:
                self._transport.write(data)

    def heard(self, data: bytes, error: Exception | None = None) -> None:
        if (live := self._live) is None:
            return
        with contextlib.suppress(Stop):  # The client's next call raises it again.
            if error:
                live.end(error)
            else:
                live.feed(data)
        if live.is_over:
            self._live, self._is_busy = None, False
            if not isinstance(self._transport, _StandIn):
                with contextlib.suppress(AttributeError):  # A closed TLS transport has no protocol any more.
                    self._transport.set_protocol(self._transport.get_protocol().protocol)

    def _fail(self, error: BaseException | None) -> None:
        """Ends the connection as the server or the network would."""
        transport = self._transport
        if transport.is_closing():
            return
        if isinstance(transport, _StandIn):
            return transport.lose(error)
        protocol = transport.get_protocol()
        transport.set_protocol(asyncio.Protocol())
        transport.abort()
        protocol.connection_lost(error)

    # One request.

    async def _exchange(self, scope: Scope, request: Request) -> None:
        exchange = await abegin(scope, request.outgoing(self.peer.address, tls=self._tls))
        if isinstance(exchange, ServedExchange):
            self._served = exchange
            await self._serve(exchange, request)
        elif isinstance(exchange, LiveExchange):
            data = request.to_send(exchange)
            self._live = RecordedReply(exchange, request.method)
            if not isinstance(self._transport, _StandIn):
                self._transport.set_protocol(_Listener(self, self._transport.get_protocol()))
            self._send(data)
        else:
            self._is_busy = False
            self._send(bytes(request.raw))

    async def _serve(self, exchange: ServedExchange, request: Request) -> None:
        await asyncio.sleep(0)  # No reply arrives while `write` is running.
        head = await exchange.ahead() if "status" in exchange.outcome.data else None
        reply = ServedReply(exchange, head, request.method)
        while reply.pieces and not self._is_left:
            if reply.must_end:
                await exchange.aclose()
            piece = reply.pieces.popleft()
            if reply.is_whole and not reply.pieces:
                self._served, self._is_busy = None, False
            _feed(self._transport.get_protocol(), piece)
            for _ in range(_TURNS if reply.pieces or not reply.is_whole else 0):
                await asyncio.sleep(0)
        if self._is_left:
            return
        if exchange.outcome.left:
            with unrecorded():  # The client should close the connection now, as it did then.
                await asyncio.sleep(settings.patience_s)
        else:
            await exchange.aclose()
        reply.read_past_the_end()
        closes = not reply.is_whole or reply.closes or request.is_the_last
        if closes and not self._transport.is_closing():
            self._transport.get_protocol().eof_received()
            self._fail(None)


class _StandIn(asyncio.Transport):
    """A transport that connects when it first has something to send, also after its run has ended."""

    def __init__(self, protocol: Any, dial: Callable[..., Awaitable[Any]], peer: Peer, *, tls: bool) -> None:
        super().__init__()
        self.connection = _Connection(self, peer, tls=tls)
        self._listener, self._dial = _Listener(self.connection, protocol), dial
        self._loop, self._variables = asyncio.get_running_loop(), contextvars.copy_context()
        self._real: Any = None
        self._dialing: asyncio.Task[None] | None = None
        self._waiting: list[Callable[[Any], None]] = []
        """What to do with the real transport, once it is there."""
        self._socket: socket.socket | None = None
        self._is_closing = False
        self._silence = self._loop.call_later(_SILENCE_S, self._heard_nothing)

    def _heard_nothing(self) -> None:
        try:
            if current():
                self.connection.give_up()
        except Stop as stop:
            self.lose(stop)

    def send(self, data: bytes) -> None:
        if self._real is None and self._dialing is None:
            self._dialing = asyncio.Task(self._connect(), loop=self._loop, context=self._variables.copy())
        self._when_connected(lambda real: real.write(data))

    async def real(self) -> object:
        """For a use that no stand-in is good for."""
        self.connection.give_up()
        assert self._dialing
        await self._dialing
        if self._real is None:
            raise ConnectionResetError("Connection lost")
        return self._real

    def _when_connected(self, action: Callable[[Any], None]) -> None:
        if self._real is None:
            self._waiting.append(action)
        else:
            with unrecorded():
                action(self._real)

    async def _connect(self) -> None:
        try:
            self._real, _ = await _connect(self._dial, lambda: self._listener)
        except Exception as error:
            self._is_closing = True
            self._listener.connection_lost(error)
        else:
            with unrecorded():
                for action in self._waiting:
                    action(self._real)
        self._waiting.clear()

    def lose(self, error: BaseException | None) -> None:
        self._shut(lambda real: real.abort(), error)

    def _shut(self, shut: Callable[[Any], None], error: BaseException | None = None) -> None:
        if self._is_closing:
            return
        self._is_closing = True
        self._silence.cancel()
        if self._socket:
            self._socket.close()
        if error or not self._dialing:
            self._loop.call_soon(self._listener.protocol.connection_lost, error)
            self._listener.protocol = asyncio.Protocol()
        if self._dialing:
            self._when_connected(shut)

    def write(self, data: Any) -> None:
        if data and not self._is_closing:
            self._silence.cancel()
            with untraced:
                self.connection.write(bytes(data))

    def close(self) -> None:
        try:
            self.connection.leave()
        finally:
            self._shut(lambda real: real.close())

    def abort(self) -> None:
        try:
            self.connection.leave()
        finally:
            self._shut(lambda real: real.abort())

    def get_extra_info(self, name: str, default: Any = None) -> Any:
        if self._real:
            return self._real.get_extra_info(name, default)
        if name == "socket" and not self._is_closing:
            self._socket = self._socket or socket.socket()
        return {"socket": self._socket, "peername": self.connection.peer.address}.get(name, default)

    def is_closing(self) -> bool:
        return self._is_closing or bool(self._real and self._real.is_closing())

    def get_protocol(self) -> Any:
        return self._listener.protocol

    def set_protocol(self, protocol: Any) -> None:
        self._listener.protocol = protocol

    def can_write_eof(self) -> bool:
        return True

    def write_eof(self) -> None:
        self._when_connected(lambda real: real.can_write_eof() and real.write_eof())

    def get_write_buffer_size(self) -> int:
        return 0

    def is_reading(self) -> bool:
        return True

    def _ignore(self, *args: object, **kwargs: object) -> None:
        """There is no flow control: the request and the reply are held whole in any case."""

    pause_reading = resume_reading = set_write_buffer_limits = _ignore


@dataclass
class _Factory:
    """Makes a protocol whose callbacks work for a run, although its connect went past the guard."""

    make: Callable[[], object]
    scope: Scope | None

    def __call__(self) -> object:
        return self.make()


async def _connect(dial: Callable[..., Awaitable[Any]], make: Callable[[], object]) -> Any:
    factory = _Factory(make, current())
    with unrecorded():
        return await dial(factory)


def _create_connection_transport(original: Original) -> Original:
    """It is called once the socket is connected. The protocol's callbacks get the context that it has."""

    def create(loop: object, sock: object, factory: object, *args: object, **options: object) -> object:
        if isinstance(factory, _Factory) and factory.scope:
            factory.scope.apply_to_this_task()
        return original(loop, sock, factory, *args, **options)

    return create


def _start_tls(original: Original) -> Original:
    async def start_tls(loop: object, transport: object, *args: object, **options: object) -> object:
        with untraced:
            if isinstance(transport, _StandIn):
                transport = await transport.real()
            return await original(loop, transport, *args, **options)

    return start_tls


def _create_connection(original: Original) -> Original:
    async def create_connection(
        loop: object, protocol_factory: Callable[[], Any], host: Any = None, port: Any = None, **options: Any
    ) -> object:
        dial = functools.partial(original, loop, host=host, port=port, **options)
        scope = current()
        with untraced:
            if scope is None or not (isinstance(host, str) and port and may_listen()):
                return await dial(protocol_factory)
            peer, tls = Peer((host, port)), bool(options.get("ssl"))
            try:
                if refusal := peer.connecting():
                    raise refusal
                if scope.guarded and peer.is_readable:
                    protocol = protocol_factory()
                    stand_in = _StandIn(protocol, dial, peer, tls=tls)
                    protocol.connection_made(stand_in)
                    return stand_in, protocol
                transport, protocol = await _connect(dial, protocol_factory)
            except BaseException as error:
                peer.failed(error)
                raise
        # If the protocol has written in `connection_made`, it has been met as a connection from before.
        if _ATTRIBUTE not in vars(transport):
            vars(transport)[_ATTRIBUTE] = connection = _Connection(transport, peer, tls=tls)
            connection.watch(scope)
        elif not vars(transport)[_ATTRIBUTE].peer.is_readable:
            peer.cannot_be_read()
        return transport, protocol

    return create_connection


def _listened_to(transport: Any) -> _Connection | None:
    """The connection of a transport that is written to. One from before the run is met here first."""
    if not may_listen():
        return None
    if _ATTRIBUTE not in vars(transport):
        address, own = transport.get_extra_info("peername"), transport.get_extra_info("sockname")
        if not (isinstance(address, tuple) and isinstance(own, tuple)):
            return None
        tls = isinstance(transport, sslproto._SSLProtocolTransport)
        vars(transport)[_ATTRIBUTE] = _Connection(transport, Peer(address[:2], own[1]), tls=tls)
    return vars(transport)[_ATTRIBUTE]


def _write(original: Original) -> Original:
    def write(transport: Any, data: Any) -> None:
        with untraced:
            if current() is None or transport.is_closing():
                return original(transport, data)
            if isinstance(transport.get_protocol(), sslproto.SSLProtocol) and may_listen():
                with unrecorded():  # It is ciphertext. What it stands for has been seen above the TLS layer.
                    return original(transport, data)
            if not isinstance(data, bytes | bytearray | memoryview) or not data:
                return original(transport, data)
            if (connection := _listened_to(transport)) is None:
                return original(transport, data)
            connection.write(bytes(data))

    return write


def _writelines(original: Original) -> Original:
    def writelines(transport: Any, lines: Iterable[bytes]) -> None:
        with untraced:
            if current() is None or not may_listen():
                return original(transport, lines)
            transport.write(b"".join(lines))

    return writelines


def _close(original: Original) -> Original:
    def close(transport: Any) -> None:
        connection = vars(transport).pop(_ATTRIBUTE, None)
        try:
            if connection:
                connection.leave()
        finally:
            original(transport)

    return close


def install(module: types.ModuleType, patches: Patches) -> None:
    loop = selector_events.BaseSelectorEventLoop
    patches.wrap(loop, "create_connection", _create_connection)
    patches.wrap(loop, "_create_connection_transport", _create_connection_transport)
    patches.wrap(loop, "start_tls", _start_tls)
    for cls in (vars(selector_events)["_SelectorSocketTransport"], sslproto._SSLProtocolTransport):
        patches.wrap(cls, "write", _write)
        patches.wrap(cls, "writelines", _writelines)
        patches.wrap(cls, "close", _close)
        patches.wrap(cls, "abort", _close)
