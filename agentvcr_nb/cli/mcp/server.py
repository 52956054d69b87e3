"""Puts the tools on the official SDK. Version 1 is served too, since some agent frameworks pin it."""

from typing import Any

import anyio
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from .tools import Tools

_NAME = "agentvcr"


def serve(tools: Tools) -> None:
    anyio.run(_serve, tools)


async def _serve(tools: Tools) -> None:
    server = _on_version_1(tools) if hasattr(Server, "call_tool") else _on_version_2(tools)
    async with stdio_server() as (reading, writing):
        await server.run(reading, writing, server.create_initialization_options())


def _listed(tools: Tools) -> list[types.Tool]:
    return [types.Tool.model_validate(each) for each in tools.listed]


async def _called(
    tools: Tools, name: str, arguments: dict[str, Any] | None, progress: Any
) -> types.CallToolResult:
    beats = 0

    async def beat() -> None:
        """A client that hears of progress does not time out."""
        nonlocal beats
        beats += 1
        await progress(beats)

    answer = await tools.call(name, arguments or {}, beat)
    result: dict[str, Any] = {
        "content": [{"type": "text", "text": answer.text}],
        "isError": answer.data is None,
    }
    if answer.data is not None:
        result["structuredContent"] = answer.data
    return types.CallToolResult.model_validate(result)


def _on_version_2(tools: Tools) -> Any:
    async def list_tools(context: Any, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=_listed(tools))

    async def call_tool(context: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
        return await _called(tools, params.name, params.arguments, context.session.report_progress)

    return Server(_NAME, instructions=tools.instructions, on_list_tools=list_tools, on_call_tool=call_tool)


def _on_version_1(tools: Tools) -> Any:
    server: Any = Server(_NAME, instructions=tools.instructions)

    @server.list_tools()
    async def list_tools() -> list[types.Tool]:
        return _listed(tools)

    @server.call_tool(validate_input=False)
    async def call_tool(name: str, arguments: dict[str, Any]) -> types.CallToolResult:
        context = server.request_context

        async def progress(beats: int) -> None:
            if context.meta and context.meta.progressToken is not None:
                await context.session.send_progress_notification(context.meta.progressToken, beats)

        return await _called(tools, name, arguments, progress)

    return server
