"""MCP clients, of the SDK's versions 1 and 2: tool calls, and a session's other requests."""

import json
from types import ModuleType
from typing import Any

import anyio
from mcp import ClientSession, types
from pydantic import BaseModel

from ...data.step_kinds import MESSAGE, TOOL
from ...engine import (
    Call,
    Outcome,
    OutcomeSummary,
    Patches,
    Scope,
    current,
    described,
    unrecorded,
)
from ...state.previews import brief
from ...state.values.kinds import register_state
from . import mcp_transports

register_state("mcp.client.client:Client", "_session")
_READS = ("initialize", "ping", "/discover", "/list", "/read", "/get", "/complete")


class _ToolCall(Call):
    def answered(self, output: Any) -> Outcome:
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
    """What a session was served, and so never said to its server. It is said before the first real request.

    It stands on the session as `send_request`, since the session may be used after the run.
    """

    def __init__(self, session: Any) -> None:
        self._session, self._lock = session, anyio.Lock()
        self.unsaid: list[Any] = []

    async def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if current() is None:
            async with self._lock:
                while self.unsaid:
                    await self.unsaid.pop(0)()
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


def _enter(original: Any) -> Any:
    async def enter(session: Any) -> Any:
        if scope := current():
            scope.local(_Opened)[id(session)] = session, mcp_transports.newest.get()
        # Its tasks answer the server's own requests, which are part of the tool call that caused them.
        with unrecorded():
            return await original(session)

    return enter


def _call_tool(original: Any) -> Any:
    async def call_tool(session: Any, name: str, arguments: Any = None, *args: Any, **kwargs: Any) -> Any:
        async def make(given: Any) -> Any:
            with unrecorded():
                return await original(session, name, given or arguments, *args, **kwargs)

        def describe(scope: Scope) -> Call:
            scope.covers(name)
            return _ToolCall(TOOL, name, dict(arguments or {}), target=_server(scope, session), opaque=True)

        scope = current()
        if scope is None:
            return await original(session, name, arguments, *args, **kwargs)
        call = described(scope, name, describe)
        return await (scope.acall(call, make) if call else make(arguments))

    return call_tool


async def _request(scope: Scope, session: Any, method: str, params: dict[str, Any], make: Any) -> Any:
    def describe(scope: Scope) -> Call:
        target = _server(scope, session)
        return Call(MESSAGE, method, params, safe=method.endswith(_READS), target=target, opaque=True)

    if call := described(scope, method, describe):
        return await scope.acall(call, make)
    with unrecorded():
        return await make(params)


def _asked(request: BaseModel) -> tuple[dict[str, Any], str, dict[str, Any]]:
    fields = request.model_dump(by_alias=True, mode="json", exclude_none=True)
    # The client's version and abilities, and what tracing adds, are not what the agent asked.
    params = {} if fields["method"] == "initialize" else fields.get("params", {})
    return fields, fields["method"], {name: value for name, value in params.items() if name != "_meta"}


def _send_request(original: Any) -> Any:
    async def send_request(session: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
        scope, made = current(), False
        if scope is None or (asked := described(scope, "an MCP request", lambda _: _asked(request))) is None:
            return await original(session, request, *args, **kwargs)
        fields, method, params = asked

        def make(given: dict[str, Any]) -> Any:
            nonlocal made
            made = True
            sent = request if given == params else _with(request, fields, given)
            return session.send_request(sent, *args, **kwargs)

        result = await _request(scope, session, method, params, make)
        if method == "initialize" and not made:
            session.send_request = handshake = _Handshake(session)
            handshake.unsaid.append(lambda: original(session, request, *args, **kwargs))
        return result

    return send_request


def _with(request: BaseModel, fields: dict[str, Any], params: dict[str, Any]) -> BaseModel:
    return type(request).model_validate({**fields, "params": {**fields.get("params", {}), **params}})


def _send_notification(original: Any) -> Any:
    async def send_notification(session: Any, *args: Any, **kwargs: Any) -> None:
        handshake = vars(session).get("send_request")
        if isinstance(handshake, _Handshake) and current():
            handshake.unsaid.append(lambda: original(session, *args, **kwargs))
        else:
            with unrecorded():
                await original(session, *args, **kwargs)

    return send_notification


def _send_discover(original: Any) -> Any:
    async def send_discover(session: Any, version: str) -> Any:
        scope = current()
        if scope is None:
            return await original(session, version)
        return await _request(scope, session, "server/discover", {}, lambda _: original(session, version))

    return send_discover
