"""Keeps the connection to an MCP server out of a run's steps, and puts it off in a replay or a fork.

There the server's process starts, or its address is dialled, only when a request really goes to it.
"""

import contextlib
import functools
from collections.abc import AsyncIterator, Callable
from contextvars import ContextVar
from typing import Any

import anyio
from mcp import ClientSession
from mcp.client import sse, stdio, streamable_http

from ...engine import (
    Patches,
    current,
    swap,
    unrecorded,
)

newest: ContextVar[str] = ContextVar("agentvcr_mcp_server", default="")
"""The address of the transport that this task opened last, which its next session is for."""


def install(patches: Patches) -> None:
    # Version 1 also yields a function that gives the HTTP session's id.
    more = () if hasattr(ClientSession, "send_discover") else (lambda: None,)
    http = (
        getattr(streamable_http, "streamable_http_client", None)
        or vars(streamable_http)["streamablehttp_client"]
    )
    # Swapped, since they are imported by name long before a run.
    for function, extra in ((stdio.stdio_client, ()), (sse.sse_client, ()), (http, more)):
        swap(function, functools.partial(_open, extra), patches)


def _open(extra: tuple[Any, ...], real: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    scope, transport = current(), real(*args, **kwargs)
    if scope is None:
        return transport
    server = args[0] if args else kwargs.get("url") or kwargs["server"]
    address = " ".join([server.command, *server.args]) if hasattr(server, "command") else str(server)
    return _Unseen(_on_demand(transport, extra) if scope.has_tape else transport, address)


class _Unseen:
    def __init__(self, transport: Any, address: str) -> None:
        self._transport, self._address = transport, address

    async def __aenter__(self) -> Any:
        newest.set(self._address)
        with unrecorded():
            return await self._transport.__aenter__()

    async def __aexit__(self, *exception: Any) -> Any:
        with unrecorded():
            return await self._transport.__aexit__(*exception)


@contextlib.asynccontextmanager
async def _on_demand(transport: Any, extra: tuple[Callable[[], None], ...]) -> AsyncIterator[Any]:
    to_session, read = anyio.create_memory_object_stream[Any]()
    write, from_session = anyio.create_memory_object_stream[Any]()
    closed = anyio.Event()

    async def pass_on(source: Any, sink: Any, *first: Any) -> None:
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
