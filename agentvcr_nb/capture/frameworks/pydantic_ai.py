"""PydanticAI: an agent's run is an `agent` step, and its dependencies are the variable `deps`."""

import contextlib
import inspect
import sys
from collections.abc import AsyncIterator
from contextvars import ContextVar
from types import ModuleType
from typing import Any

from ...data.step_kinds import AGENT
from ...engine import (
    Call,
    Patches,
    Scope,
    ShownVariables,
    current,
    describing,
    land_edits,
    tape_also,
    unrecorded,
)
from ...state.values import kinds

kinds.register_state("pydantic_ai.agent:Agent", "model_settings")
kinds.register_state("pydantic_ai.result:StreamedRunResult", "_all_messages")
kinds.register_state("pydantic_ai.run:AgentRun", "_result_override")
tape_also("pydantic_ai._utils")


_variables: ContextVar[ShownVariables] = ContextVar("agentvcr_pydantic_ai")


def _with_variables() -> Scope | None:
    """For the tasks that make the calls. In the caller's task, a later step's edit would land at once."""
    scope, variables = current(), _variables.get(None)
    return scope.showing(variables) if scope and variables else scope


def _described(scope: Scope, name: str, arguments: dict[str, Any], context: Any, tool: Any) -> Call | None:
    with describing(scope, name):
        schema = getattr(tool.call_func, "__self__", None)
        body, deps = getattr(schema, "function", None), getattr(schema, "takes_ctx", False) and context.deps
        return scope.tool_call(name, dict(arguments), body, None if deps is False else deps)
    return None


def _call_tool(original: Any) -> Any:
    async def call_tool(self: Any, name: str, tool_args: dict[str, Any], ctx: Any, tool: Any) -> Any:
        scope = _with_variables()
        call = scope and _described(scope, name, tool_args, ctx, tool)
        if not (scope and call):
            return await original(self, name, tool_args, ctx, tool)
        return await scope.acall(call, lambda arguments: original(self, name, arguments, ctx, tool))

    return call_tool


def _prepare_request(original: Any) -> Any:
    async def prepare(*args: Any, **kwargs: Any) -> Any:
        if scope := _with_variables():
            scope.apply_to_this_task()  # for the rest of this task, which sends the request
            land_edits()
        return await original(*args, **kwargs)

    return prepare


def _output_tools(original: Any) -> Any:
    """A structured answer is asked for as a tool call, which calls nothing."""

    async def get_tools(self: Any, ctx: Any) -> Any:
        found = await original(self, ctx)
        if scope := current():
            scope.covers(*found)
        return found

    return get_tools


def _iter(original: Any) -> Any:
    # PydanticAI names an agent after the caller's variable, and skips the frames whose `self` is the agent.
    @contextlib.asynccontextmanager
    async def iterate(self: Any, user_prompt: Any = None, **options: Any) -> AsyncIterator[Any]:
        if options.get("infer_name", True) and self.name is None:
            self._infer_name_from_generator(inspect.currentframe())
        options["infer_name"] = False
        if (scope := current()) is None:
            async with original(self, user_prompt, **options) as run:
                yield run
            return
        deps = {} if options.get("deps") is None else {"deps": options["deps"]}
        variables = ShownVariables("PydanticAI", "agent run", **deps)
        call = Call(AGENT, self.name or "agent", {"user_prompt": user_prompt})
        async with scope.showing(variables).entering(call) as step:
            options.update({name: variables[name] for name in deps})
            inner, token = current(), _variables.set(variables)
            try:
                with inner.hiding(variables).applied() if inner else unrecorded():
                    async with original(self, step.input["user_prompt"], **options) as run:
                        yield run
            finally:
                with contextlib.suppress(ValueError):  # closed by the collector, in another context
                    _variables.reset(token)
            step.output = run.result and run.result.output

    return iterate


def install(module: ModuleType, patches: Patches) -> None:
    patches.wrap(sys.modules["pydantic_ai.toolsets.function"].FunctionToolset, "call_tool", _call_tool)
    patches.wrap(sys.modules["pydantic_ai._output"].OutputToolset, "get_tools", _output_tools)
    patches.wrap(
        sys.modules["pydantic_ai._agent_graph"].ModelRequestNode, "_prepare_request", _prepare_request
    )
    patches.wrap(module.Agent, "iter", _iter)
