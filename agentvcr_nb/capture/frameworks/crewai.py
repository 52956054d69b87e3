"""CrewAI: each task that an agent works on, its tools, its delegations and its memory."""

import asyncio
import contextlib
import functools
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future
from types import ModuleType
from typing import Any, NamedTuple

from crewai import Agent, Task
from crewai.llms.base_llm import BaseLLM
from crewai.memory.unified_memory import Memory
from crewai.tools.agent_tools.base_agent_tools import BaseAgentTool
from crewai.tools.base_tool import BaseTool, Tool
from crewai.tools.structured_tool import CrewStructuredTool
from crewai.utilities.agent_utils import is_inside_event_loop
from crewai.utilities.string_utils import sanitize_tool_name

from ...data.step_kinds import AGENT, MEMORY, MESSAGE, TOOL
from ...engine import (
    Call,
    Callee,
    Patches,
    Scope,
    ShownVariables,
    Stop,
    current,
    described,
    housekeeping,
    land_edits,
    tape_also,
    wrap_everywhere,
)
from ...state.values.kinds import register_state

_PRIVATE = "__pydantic_private__"
register_state(
    "crewai.agent.core:Agent",
    *("role", "goal", "backstory", "tools", "max_iter", "tools_results", "tools_handler", _PRIVATE),
)
register_state("crewai.crew:Crew", "agents", "tasks", "usage_metrics", "token_usage")
register_state("crewai.memory.unified_memory:Memory", "read_only")
housekeeping("crewai.memory.storage.kickoff_task_outputs_storage", "crewai_core", "crewai.telemetry")
tape_also("crewai.core.providers.human_input")


def install(module: ModuleType, patches: Patches) -> None:
    for cls in (BaseTool, Tool):
        patches.wrap(cls, "run", functools.partial(_tool, _by_keyword))
        patches.wrap(cls, "arun", functools.partial(_async_tool, _by_keyword))
    patches.wrap(CrewStructuredTool, "invoke", functools.partial(_tool, _by_input))
    patches.wrap(CrewStructuredTool, "ainvoke", functools.partial(_async_tool, _by_input))
    for name, drive in (("execute_task", Scope.call), ("aexecute_task", Scope.acall)):
        patches.wrap(module.Agent, name, functools.partial(_task, drive))
    patches.wrap(module.Agent, "kickoff", functools.partial(_kickoff, Scope.call))
    patches.wrap(module.Agent, "kickoff_async", functools.partial(_kickoff, Scope.acall))
    for name in ("recall", "remember", "remember_many", "update", "forget", "reset"):
        patches.wrap(Memory, name, _memory)
    patches.wrap(module.Task, "_execute_task_async", _in_background)
    patches.wrap(module.Task, "_save_file", _save_file)
    wrap_everywhere(BaseLLM, ["call"], _ask, patches)
    wrap_everywhere(BaseLLM, ["acall"], _async_ask, patches)


@contextlib.contextmanager
def _showing(messages: object) -> Iterator[object]:
    """An agent's conversation is in no variable of the user's. It shows as `messages` at each model call."""
    scope = current()
    if scope is None:
        yield messages
        return
    shown = ShownVariables("crewai", scope.agent or "LLM", messages=messages)
    with scope.showing(shown).applied():
        land_edits()
        yield shown["messages"]


def _ask(original: Callable[..., object]) -> Callable[..., object]:
    def call(llm: BaseLLM, messages: object, *args: object, **kwargs: object) -> object:
        with _showing(messages) as edited:
            return original(llm, edited, *args, **kwargs)

    return call


def _async_ask(original: Callable[..., Awaitable[object]]) -> Callable[..., object]:
    async def acall(llm: BaseLLM, messages: object, *args: object, **kwargs: object) -> object:
        with _showing(messages) as edited:
            return await original(llm, edited, *args, **kwargs)

    return acall


class _Bound(NamedTuple):
    """A tool with its arguments."""

    arguments: dict[str, object]
    make: Callable[[dict[str, object]], Any]
    """Calls the tool with these arguments, or with edited ones."""


class _ToolStep(NamedTuple):
    """A call of a tool that is about to become a step."""

    scope: Scope
    call: Call
    bound: _Bound
    uses_before: int


def _by_keyword(
    tool: BaseTool, original: Callable[..., object], /, *args: object, **kwargs: object
) -> _Bound:
    """Binds the arguments of `run`, which takes them as a function does."""
    names = list(tool.args_schema.model_fields)[: len(args)]
    names += [f"argument_{at}" for at in range(len(names), len(args))]

    def make(given: dict[str, object]) -> object:
        named = {name: value for name, value in given.items() if name not in names}
        return original(tool, *(given[name] for name in names), **named)

    return _Bound({**dict(zip(names, args, strict=True)), **kwargs}, make)


def _by_input(
    tool: CrewStructuredTool,
    original: Callable[..., object],
    /,
    input: object,
    *args: object,
    **kwargs: object,
) -> _Bound:
    """Binds the arguments of `invoke`, which takes them as one dict or one text."""
    if not isinstance(input, dict):
        return _Bound({"input": input}, lambda given: original(tool, given["input"], *args, **kwargs))
    return _Bound(dict(input), lambda given: original(tool, given, *args, **kwargs))


def _describe(scope: Scope, tool: BaseTool | CrewStructuredTool, arguments: dict[str, object]) -> Call:
    name = sanitize_tool_name(tool.name)
    own = getattr(tool, "_original_tool", None) or tool
    if isinstance(own, BaseAgentTool):
        scope.covers(name)
        return Call(MESSAGE, name, arguments, entered=True)
    call = scope.tool_call(name, arguments, getattr(own, "func", None) or own._run)
    # An MCP tool opens a session and calls the server's tool under another name. That is all one step.
    call.opaque = type(own).__module__.startswith("crewai.tools.mcp")
    return call


@contextlib.contextmanager
def _counted(tool: BaseTool | CrewStructuredTool, before: int) -> Iterator[None]:
    """A call that is served counts towards `max_usage_count` too."""
    yield
    if tool.current_usage_count != before or before == tool.max_usage_count:
        return
    if isinstance(tool, BaseTool):
        tool._claim_usage()
    else:
        tool._increment_usage_count()


def _step(tool: BaseTool | CrewStructuredTool, bind: Callable[[], _Bound]) -> _ToolStep | None:
    def describe(scope: Scope) -> _ToolStep:
        bound, uses = bind(), tool.current_usage_count
        return _ToolStep(scope, _describe(scope, tool, bound.arguments), bound, uses)

    return described(current(), "a CrewAI tool", describe)


def _tool(bind: Callable[..., _Bound], original: Callable[..., object]) -> Callable[..., object]:
    def run(tool: BaseTool | CrewStructuredTool, /, *args: object, **kwargs: object) -> object:
        step = _step(tool, lambda: bind(tool, original, *args, **kwargs))
        if step is None:
            return original(tool, *args, **kwargs)
        with _counted(tool, step.uses_before):
            return step.scope.call(step.call, step.bound.make)

    return run


def _async_tool(
    bind: Callable[..., _Bound], original: Callable[..., Awaitable[object]]
) -> Callable[..., object]:
    async def run(tool: BaseTool | CrewStructuredTool, /, *args: object, **kwargs: object) -> object:
        step = _step(tool, lambda: bind(tool, original, *args, **kwargs))
        if step is None:
            return await original(tool, *args, **kwargs)
        with _counted(tool, step.uses_before):
            return await step.scope.acall(step.call, step.bound.make)

    return run


def _task(drive: Callable[..., object], original: Callable[..., object]) -> Callable[..., object]:
    """`drive` is the method of `Scope` that fits what `original` returns."""

    def execute(
        agent: Agent, task: Task, context: str | None = None, *args: object, **kwargs: object
    ) -> object:
        def make(given: dict[str, str]) -> object:
            task.description = given["task"]
            return original(agent, task, given["context"], *args, **kwargs)

        def describe(scope: Scope) -> Call:
            return Call(AGENT, agent.role.strip(), {"task": task.description, "context": context})

        scope = current()
        call = described(scope, "a CrewAI agent", describe)
        # After an error the method calls itself to try again, which is still the same step.
        if scope is None or call is None or scope.is_inside(AGENT, call.name):
            return original(agent, task, context, *args, **kwargs)
        return drive(scope, call, make)

    return execute


def _in_background(original: Callable[..., None]) -> Callable[..., None]:
    def execute(task: Task, agent: Agent, context: object, tools: object, future: Future[object]) -> None:
        try:
            original(task, agent, context, tools, future)
        except (Stop, asyncio.CancelledError):  # CrewAI lets these by, and would wait for the task for ever.
            future.set_exception(Stop())

    return execute


def _save_file(original: Callable[..., object]) -> Callable[..., object]:
    def save(task: Task, result: object) -> object:
        def describe(scope: Scope) -> Call:
            path = str(task.output_file)
            return Call(TOOL, "output_file", {"content": result}, target=path, data={"path": path})

        scope = current()
        call = described(scope, "output_file", describe)
        if scope is None or call is None:
            return original(task, result)
        return scope.call(call, lambda given: original(task, given["content"]))

    return save


def _kickoff(drive: Callable[..., object], original: Callable[..., object]) -> Callable[..., object]:
    def kickoff(agent: Agent, messages: object, *args: object, **kwargs: object) -> object:
        scope = current()
        call = described(
            scope, "a CrewAI agent", lambda _: Call(AGENT, agent.role.strip(), {"messages": messages})
        )
        # In an event loop the plain form hands over to the async one.
        if call is None or (drive is Scope.call and is_inside_event_loop()):
            return original(agent, messages, *args, **kwargs)
        return drive(scope, call, lambda given: original(agent, given["messages"], *args, **kwargs))

    return kickoff


def _memory(original: Callable[..., object]) -> Callable[..., object]:
    name, reads = f"Memory.{original.__name__}", original.__name__ == "recall"
    callee = Callee(original, _memory_call, kind=MEMORY, name=name, safe=reads, data={"store": "crewai"})

    def call(*args: object, **kwargs: object) -> object:
        scope = current()
        if scope is None or scope.in_call:
            return original(*args, **kwargs)
        return callee(original, args, kwargs)

    return call


def _memory_call(*, function: object, receiver: Memory, **fields: Any) -> Call:
    return Call(**fields, target=receiver.root_scope or "", opaque=True)
