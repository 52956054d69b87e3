"""Keeps the connection to an MCP server out of a run's steps, and puts it off in a replay or a fork.

There the server's process starts, or its address is dialled, only when a request really goes to it.
"""

import contextlib
import functools
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager
from contextvars import ContextVar
from types import TracebackType
from typing import Any

import anyio
from anyio.abc import ObjectReceiveStream, ObjectSendStream
from mcp import ClientSession
from mcp.client import sse, stdio, streamable_http

from ...engine import Patches, current, swap, unrecorded

newest: ContextVar[str] = ContextVar("agentvcr_mcp_server", default="")
"""The address of the transport that this task opened last, which its next session is for."""


def install(patches: Patches) -> None:
    # Version 1 also yields a function that gives the HTTP session's id.
    more = () if hasattr(ClientSession, "send_discover") else (lambda: None,)
    http = (
        getattr(streamable_http, "streamable_http_client", None)
        or vars(streamable_http)["streamablehttp_client"]
    )
    # Their code is swapped, since agents import them by name long before a run.
    for function, extra in ((stdio.stdio_client, ()), (sse.sse_client, ()), (http, more)):
        swap(function, functools.partial(_open, extra), patches)


def _address(*args: object, **kwargs: object) -> str:
    """The command or the URL of the server that a transport was opened with."""
    server: Any = args[0] if args else kwargs.get("url", kwargs.get("server"))
    if hasattr(server, "command"):
        return " ".join([server.command, *server.args])
    return str(server)


def _open(
    extra: tuple[Callable[[], None], ...],
    real: Callable[..., AbstractAsyncContextManager[object]],
    args: tuple[object, ...],
    kwargs: dict[str, object],
) -> AbstractAsyncContextManager[object]:
    scope, transport = current(), real(*args, **kwargs)
    if scope is None:
        return transport
    address = _address(*args, **kwargs)
    if scope.has_tape:
        transport = _on_demand(transport, extra)
    return _UnrecordedTransport(transport, address)


class _UnrecordedTransport:
    """A transport whose opening, closing and background tasks are no part of the run."""

    def __init__(self, transport: AbstractAsyncContextManager[object], address: str) -> None:
        self._transport, self._address = transport, address

    async def __aenter__(self) -> object:
        newest.set(self._address)
        with unrecorded():
            return await self._transport.__aenter__()

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> bool | None:
        with unrecorded():
            return await self._transport.__aexit__(kind, error, traceback)


@contextlib.asynccontextmanager
async def _on_demand(
    transport: AbstractAsyncContextManager[Any], extra: tuple[Callable[[], None], ...]
) -> AsyncIterator[object]:
    """Gives the session two streams at once, and opens the real transport at the first message on them."""
    to_session, read = anyio.create_memory_object_stream[object]()
    write, from_session = anyio.create_memory_object_stream[object]()
    closed = anyio.Event()

    async def pass_on(
        source: ObjectReceiveStream[object], sink: ObjectSendStream[object], *first: object
    ) -> None:
        with contextlib.suppress(anyio.ClosedResourceError, anyio.BrokenResourceError):
            async with sink:
                for message in first:
                    await sink.send(message)
                async for message in source:
                    await sink.send(message)

    async def relay() -> None:
        with contextlib.suppress(anyio.EndOfStream):
            first = await from_session.receive()
            async with transport as (source, sink, *_), anyio.create_task_group() as passing:
                passing.start_soon(pass_on, source, to_session)
                passing.start_soon(pass_on, from_session, sink, first)
                await closed.wait()
                passing.cancel_scope.cancel()

    with to_session, read, from_session:
        async with anyio.create_task_group() as group:
            group.start_soon(relay)
            try:
                yield (read, write, *extra)
            finally:
                write.close()
                closed.set()
