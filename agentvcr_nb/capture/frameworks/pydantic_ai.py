"""PydanticAI: an agent's run is an `agent` step, and its dependencies are the variable `deps`."""

from __future__ import annotations

import contextlib
import inspect
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import AbstractAsyncContextManager
from contextvars import ContextVar
from types import ModuleType
from typing import TYPE_CHECKING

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

if TYPE_CHECKING:
    from pydantic_ai import Agent, AgentRun, RunContext
    from pydantic_ai.toolsets.function import FunctionToolsetTool

kinds.register_state("pydantic_ai.agent:Agent", "model_settings")
kinds.register_state("pydantic_ai.result:StreamedRunResult", "_all_messages")
kinds.register_state("pydantic_ai.run:AgentRun", "_result_override")
tape_also("pydantic_ai._utils")


_variables: ContextVar[ShownVariables] = ContextVar("agentvcr_pydantic_ai")


def _with_variables() -> Scope | None:
    """The current scope, with `deps` shown as a variable.

    Only the tasks that make the calls show it. If the caller's task did, the edit of a later step would
    land at once.
    """
    scope, variables = current(), _variables.get(None)
    if scope and variables:
        return scope.showing(variables)
    return scope


def _described(
    scope: Scope, name: str, arguments: dict[str, object], context: RunContext, tool: FunctionToolsetTool
) -> Call | None:
    with describing(scope, name):
        schema = getattr(tool.call_func, "__self__", None)
        deps = None
        # `deps=False` is matched as no dependencies are. That is part of the key of stored calls.
        if getattr(schema, "takes_ctx", False) and context.deps is not False:
            deps = context.deps
        return scope.tool_call(name, dict(arguments), getattr(schema, "function", None), deps)
    return None


def _call_tool(original: Callable[..., Awaitable[object]]) -> Callable[..., object]:
    async def call_tool(
        self: object, name: str, tool_args: dict[str, object], ctx: RunContext, tool: FunctionToolsetTool
    ) -> object:
        scope = _with_variables()
        if scope is None:
            return await original(self, name, tool_args, ctx, tool)
        call = _described(scope, name, tool_args, ctx, tool)
        if call is None:
            return await original(self, name, tool_args, ctx, tool)
        return await scope.acall(call, lambda arguments: original(self, name, arguments, ctx, tool))

    return call_tool


def _prepare_request(original: Callable[..., Awaitable[object]]) -> Callable[..., object]:
    async def prepare(*args: object, **kwargs: object) -> object:
        if scope := _with_variables():
            scope.apply_to_this_task()  # This task goes on to send the request.
            land_edits()
        return await original(*args, **kwargs)

    return prepare


def _output_tools(original: Callable[..., Awaitable[Iterable[str]]]) -> Callable[..., object]:
    """A structured answer is asked for as a tool call, which calls nothing."""

    async def get_tools(self: object, ctx: RunContext) -> object:
        found = await original(self, ctx)
        if scope := current():
            scope.covers(*found)
        return found

    return get_tools


def _iter(original: Callable[..., AbstractAsyncContextManager[AgentRun]]) -> Callable[..., object]:
    # PydanticAI names an agent after the caller's variable, and skips the frames whose `self` is the agent.
    @contextlib.asynccontextmanager
    async def iterate(self: Agent, user_prompt: object = None, **options: object) -> AsyncIterator[AgentRun]:
        if options.get("infer_name", True) and self.name is None:
            self._infer_name_from_generator(inspect.currentframe())
        options["infer_name"] = False
        scope = current()
        if scope is None:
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
                # The garbage collector may close this generator in another context, which refuses the token.
                with contextlib.suppress(ValueError):
                    _variables.reset(token)
            if run.result:
                step.output = run.result.output

    return iterate


def install(module: ModuleType, patches: Patches) -> None:
    patches.wrap(sys.modules["pydantic_ai.toolsets.function"].FunctionToolset, "call_tool", _call_tool)
    patches.wrap(sys.modules["pydantic_ai._output"].OutputToolset, "get_tools", _output_tools)
    patches.wrap(
        sys.modules["pydantic_ai._agent_graph"].ModelRequestNode, "_prepare_request", _prepare_request
    )
    patches.wrap(module.Agent, "iter", _iter)
