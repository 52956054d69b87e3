"""MCP clients, of the SDK's versions 1 and 2: tool calls, and a session's other requests."""

import json
from collections.abc import Awaitable, Callable
from types import ModuleType
from typing import Any

import anyio
from mcp import ClientSession, types
from pydantic import BaseModel

from ...data.step_kinds import MESSAGE, TOOL
from ...engine import Call, Outcome, OutcomeSummary, Patches, Scope, current, described, unrecorded
from ...state.previews import brief
from ...state.values.kinds import register_state
from . import mcp_transports

register_state("mcp.client.client:Client", "_session")
_READS = ("initialize", "ping", "/discover", "/list", "/read", "/get", "/complete")


class _ToolCall(Call):
    """The call of a server's tool. Its output is always a `CallToolResult`, whatever `output=` gives."""

    def answered(self, output: object) -> Outcome:
        if isinstance(output, types.CallToolResult):
            return Outcome(output)
        text = output if isinstance(output, str) else json.dumps(output, default=str)
        structured = output if isinstance(output, dict) else {"result": output}
        fields = {"content": [{"type": "text", "text": text}], "structuredContent": structured}
        return Outcome(types.CallToolResult.model_validate(fields))

    def summary(self, outcome: Outcome) -> OutcomeSummary:
        if not isinstance(outcome.value, types.CallToolResult):
            return super().summary(outcome)
        text = " ".join(getattr(block, "text", f"<{block.type}>") for block in outcome.value.content)
        failed = outcome.value.model_dump(by_alias=True, exclude={"content"})["isError"]
        return OutcomeSummary(brief(text), error=text if failed else None)


class _Handshake:
    """The opening messages of a session that were served, so that its server has never had them.

    They are sent before the first real request. The object is set as the session's own `send_request`,
    and not patched in, since the session may still be used after the run.
    """

    def __init__(self, session: ClientSession) -> None:
        self._session, self._lock = session, anyio.Lock()
        self.unsent: list[Callable[[], Awaitable[object]]] = []

    async def __call__(self, *args: Any, **kwargs: Any) -> object:
        if current() is None:
            async with self._lock:
                while self.unsent:
                    await self.unsent.pop(0)()
                vars(self._session).pop("send_request", None)
        return await type(self._session).send_request(self._session, *args, **kwargs)


def install(module: ModuleType, patches: Patches) -> None:
    mcp_transports.install(patches)
    patches.wrap(ClientSession, "__aenter__", _enter)
    patches.wrap(ClientSession, "call_tool", _call_tool)
    patches.wrap(ClientSession, "send_request", _send_request)
    patches.wrap(ClientSession, "send_notification", _send_notification)
    if hasattr(ClientSession, "send_discover"):
        patches.wrap(ClientSession, "send_discover", _send_discover)


class _Opened(dict[int, tuple[ClientSession, str]]):
    """The sessions that a run has opened, by their ids, each with its server's address."""


def _server(scope: Scope, session: ClientSession) -> str:
    """What tells two servers with the same tool apart: its address, or the variable that held the session."""
    if opened := scope.local(_Opened).get(id(session)):
        return opened[1]
    path = scope.path_at_start(session)
    return "" if path is None else str(path)


def _enter(original: Callable[..., Awaitable[object]]) -> Callable[..., object]:
    async def enter(session: ClientSession) -> object:
        if scope := current():
            scope.local(_Opened)[id(session)] = session, mcp_transports.newest.get()
        # Its tasks answer the server's own requests, which are part of the tool call that caused them.
        with unrecorded():
            return await original(session)

    return enter


def _call_tool(original: Callable[..., Awaitable[object]]) -> Callable[..., object]:
    async def call_tool(
        session: ClientSession,
        name: str,
        arguments: dict[str, object] | None = None,
        *args: object,
        **kwargs: object,
    ) -> object:
        async def make(given: dict[str, object] | None) -> object:
            with unrecorded():
                return await original(session, name, given or arguments, *args, **kwargs)

        def describe(scope: Scope) -> Call:
            scope.covers(name)
            return _ToolCall(TOOL, name, dict(arguments or {}), target=_server(scope, session), opaque=True)

        scope = current()
        if scope is None:
            return await original(session, name, arguments, *args, **kwargs)
        call = described(scope, name, describe)
        if call is None:
            return await make(arguments)
        return await scope.acall(call, make)

    return call_tool


async def _request(
    scope: Scope,
    session: ClientSession,
    method: str,
    params: dict[str, object],
    make: Callable[[dict[str, object]], Awaitable[object]],
) -> object:
    def describe(scope: Scope) -> Call:
        target = _server(scope, session)
        return Call(MESSAGE, method, params, safe=method.endswith(_READS), target=target, opaque=True)

    if call := described(scope, method, describe):
        return await scope.acall(call, make)
    with unrecorded():
        return await make(params)


def _asked(request: BaseModel) -> tuple[dict[str, object], str, dict[str, object]]:
    """The whole request as JSON, its method, and the parameters that are its step's input."""
    fields = request.model_dump(by_alias=True, mode="json", exclude_none=True)
    # The client's version and abilities, and what tracing adds, are not what the agent asked.
    params = {} if fields["method"] == "initialize" else fields.get("params", {})
    return fields, fields["method"], {name: value for name, value in params.items() if name != "_meta"}


def _send_request(original: Callable[..., Awaitable[object]]) -> Callable[..., object]:
    async def send_request(
        session: ClientSession, request: BaseModel, *args: object, **kwargs: object
    ) -> object:
        scope = current()
        asked = described(scope, "an MCP request", lambda _: _asked(request))
        if scope is None or asked is None:
            return await original(session, request, *args, **kwargs)
        fields, method, params = asked
        made = False

        def make(given: dict[str, object]) -> Awaitable[object]:
            nonlocal made
            made = True
            sent = request if given == params else _with(request, fields, given)
            send: Callable[..., Awaitable[object]] = session.send_request
            return send(sent, *args, **kwargs)

        result = await _request(scope, session, method, params, make)
        if method == "initialize" and not made:
            vars(session)["send_request"] = handshake = _Handshake(session)
            handshake.unsent.append(lambda: original(session, request, *args, **kwargs))
        return result

    return send_request


def _with(request: BaseModel, fields: dict[str, Any], params: dict[str, object]) -> BaseModel:
    return type(request).model_validate({**fields, "params": {**fields.get("params", {}), **params}})


def _send_notification(original: Callable[..., Awaitable[None]]) -> Callable[..., object]:
    async def send_notification(session: ClientSession, *args: object, **kwargs: object) -> None:
        handshake = vars(session).get("send_request")
        if isinstance(handshake, _Handshake) and current():
            handshake.unsent.append(lambda: original(session, *args, **kwargs))
        else:
            with unrecorded():
                await original(session, *args, **kwargs)

    return send_notification


def _send_discover(original: Callable[..., Awaitable[object]]) -> Callable[..., object]:
    async def send_discover(session: ClientSession, version: str) -> object:
        scope = current()
        if scope is None:
            return await original(session, version)
        return await _request(scope, session, "server/discover", {}, lambda _: original(session, version))

    return send_discover
