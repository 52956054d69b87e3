"""Strands: a tool that is a module with a `TOOL_SPEC`. One under `@tool` needs no adapter.

Its function takes the whole tool call and the agent's state, and both have ids that are new in each run. The
step's input is only what the model gave.
"""

from __future__ import annotations

import asyncio
import copy
import inspect
from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING, Any

from ...engine import Arguments, Patches, current, described

if TYPE_CHECKING:
    from strands.tools.tools import PythonAgentTool


def _stream(original: Callable[..., object]) -> Callable[..., object]:
    def stream(tool: PythonAgentTool, /, *args: object, **kwargs: object) -> object:
        scope = current()
        if scope is None or scope.has_tape_of_format_1:
            return original(tool, *args, **kwargs)
        stepping = copy.copy(tool)
        stepping._tool_func = _as_step(tool._tool_func)
        return original(stepping, *args, **kwargs)

    return stream


def _as_step(function: Callable[..., Any]) -> Callable[..., object]:
    async def step(use: dict[str, Any], /, **state: object) -> object:
        async def make(given: Arguments) -> object:
            asked = use if given is use["input"] else {**use, "input": given}
            if inspect.iscoroutinefunction(function):
                return await function(asked, **state)
            result = await asyncio.to_thread(function, asked, **state)
            return await result if inspect.isawaitable(result) else result

        scope = current()
        call = described(
            scope, use["name"], lambda scope: scope.tool_call(use["name"], use["input"], function)
        )
        if scope is None or call is None:
            return await make(use["input"])
        result = await scope.acall(call, make)
        if isinstance(result, str):  # It is from `output=` or a stub.
            result = {"status": "success", "content": [{"text": result}]}
        # A served result has the recorded call's id, and a fork's differs.
        return {**result, "toolUseId": use["toolUseId"]} if isinstance(result, dict) else result

    return step


def install(module: ModuleType, patches: Patches) -> None:
    patches.wrap(module.PythonAgentTool, "stream", _stream)
