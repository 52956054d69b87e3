"""The OpenAI Agents SDK: an agent's turn is an `agent` step, with its tool calls and its hand-off in it."""

import copy
import dataclasses
import functools
import inspect
import json
import sys
from types import ModuleType
from typing import Any

from ...data.step_kinds import AGENT, MESSAGE
from ...engine import (
    Call,
    Patches,
    Scope,
    ShownVariables,
    check_effect,
    current,
    describing,
)
from ...state.values import kinds

kinds.register_state("agents.agent:Agent", "instructions", "model_settings")
kinds.register_state("agents.tool:FunctionTool", "description")
kinds.register_state("agents.result:RunResultBase", "input", "final_output")


def _arguments(text: str) -> dict[str, Any]:
    try:
        parsed = json.loads(text or "{}")
    except ValueError:
        parsed = None
    return parsed if isinstance(parsed, dict) else {"arguments": text}


def _described(scope: Scope, tool: Any, context: Any, text: str, body: Any) -> Call | None:
    with describing(scope, tool.name):
        parameters = inspect.signature(body).parameters.values() if callable(body) else ()
        first = next((p for p in parameters), None)
        takes_context = first is not None and first.name not in tool.params_json_schema.get("properties", ())
        call = scope.tool_call(tool.name, _arguments(text), body, context.context if takes_context else None)
        call.entered = tool._is_agent_tool
        return call
    return None


async def _as_step(tool: Any, invoke: Any, context: Any, text: str, body: Any) -> Any:
    scope = current()
    call = scope and _described(scope, tool, context, text, body)
    if not (scope and call):
        return await invoke(context, text)

    def make(arguments: dict[str, Any]) -> Any:
        if arguments is call.input:
            return invoke(context, text)
        context._function_tool_arguments = None
        return invoke(context, json.dumps(arguments))

    return await scope.acall(call, make)


def _invoke_decorated(original: Any) -> Any:
    """The step is inside the SDK's error handling, so that it has the exception and not the apology."""

    async def invoke(invoker: Any, context: Any, text: str) -> Any:
        tool, real, body = invoker._function_tool, invoker._invoke_tool_impl, invoker._get_wrapped_callable()
        if tool is None or not current():
            return await original(invoker, context, text)
        stepping = copy.copy(invoker)
        stepping._invoke_tool_impl = lambda context, text: _as_step(tool, real, context, text, body)
        return await original(stepping, context, text)

    return invoke


def _invoke_handmade(original: Any) -> Any:
    """For `FunctionTool(on_invoke_tool=...)`."""

    async def invoke(*, function_tool: Any, context: Any, arguments: str) -> Any:
        tools, body = sys.modules["agents.tool"], function_tool.on_invoke_tool
        if isinstance(body, tools._FailureHandlingFunctionToolInvoker) or not current():
            return await original(function_tool=function_tool, context=context, arguments=arguments)
        results = []

        async def real(context: Any, text: str) -> Any:
            results.append(await original(function_tool=function_tool, context=context, arguments=text))
            return results[0].output

        output = await _as_step(function_tool, real, context, arguments, body)
        return results[0] if results else tools._FunctionToolInvocationResult(output)

    return invoke


def _turn(original: Any) -> Any:
    signature = inspect.signature(original)

    async def turn(*args: Any, **kwargs: Any) -> Any:
        if (scope := current()) is None:
            return await original(*args, **kwargs)
        given = signature.bind(*args, **kwargs).arguments
        agent, context = given["bindings"].public_agent, given["context_wrapper"].context
        variables = ShownVariables(
            "Agents SDK", "agent run", **({} if context is None else {"context": context})
        )
        async with scope.showing(variables).entering(Call(AGENT, agent.name, {})) as step:
            result = await original(*args, **kwargs)
            step.output = getattr(result.next_step, "output", None)
        return result

    return turn


def _hand_off(original: Any) -> Any:
    async def hand_off(*, public_agent: Any, run_handoffs: list[Any], **kwargs: Any) -> Any:
        if (scope := current()) is None:
            return await original(public_agent=public_agent, run_handoffs=run_handoffs, **kwargs)
        scope.covers(*(asked.handoff.tool_name for asked in run_handoffs))
        first, handoff = run_handoffs[0], run_handoffs[0].handoff
        route = {"from": public_agent.name, "to": handoff.agent_name}
        call = Call(
            MESSAGE, handoff.tool_name, _arguments(first.tool_call.arguments), entered=True, data=route
        )
        async with scope.entering(call) as step:
            if step.input is not call.input:
                edited = copy.copy(handoff)
                edited.on_invoke_handoff = lambda context, _: handoff.on_invoke_handoff(
                    context, json.dumps(step.input)
                )
                run_handoffs = [dataclasses.replace(first, handoff=edited), *run_handoffs[1:]]
            result = await original(public_agent=public_agent, run_handoffs=run_handoffs, **kwargs)
            step.output = getattr(getattr(result.next_step, "new_agent", None), "name", None)
        return result

    return hand_off


def _guarded(name: str, original: Any) -> Any:
    """These tools are no steps, and may act through what is open already, such as a browser."""

    async def execute(*args: Any, **kwargs: Any) -> Any:
        check_effect(name, name)
        return await original(*args, **kwargs)

    return execute


def install(module: ModuleType, patches: Patches) -> None:
    if not hasattr(module, "AgentRunner"):  # the user's own package of that name
        return
    inner = "agents.run_internal"
    patches.wrap(
        sys.modules["agents.tool"]._FailureHandlingFunctionToolInvoker, "__call__", _invoke_decorated
    )
    patches.wrap(
        sys.modules[f"{inner}.tool_execution"], "_invoke_function_tool_with_metadata", _invoke_handmade
    )
    patches.wrap(module, "run_single_turn", _turn)
    patches.wrap(sys.modules[f"{inner}.run_loop"], "run_single_turn_streamed", _turn)
    patches.wrap(sys.modules[f"{inner}.turn_resolution"], "execute_handoffs", _hand_off)
    for kind in ("Computer", "LocalShell", "Shell", "ApplyPatch", "CustomTool"):
        action = getattr(sys.modules[f"{inner}.tool_actions"], f"{kind}Action")
        patches.wrap(action, "execute", functools.partial(_guarded, f"{kind.removesuffix('Tool')}Tool"))
