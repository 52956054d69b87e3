"""CrewAI: each task that an agent works on, its tools, its delegations and its memory."""

import asyncio
import contextlib
import functools
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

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
def _showing(messages: Any) -> Iterator[Any]:
    """An agent's conversation is in no variable of the user's. It shows as `messages` at each model call."""
    scope = current()
    if scope is None:
        yield messages
        return
    shown = ShownVariables("crewai", scope.agent or "LLM", messages=messages)
    with scope.showing(shown).applied():
        land_edits()
        yield shown["messages"]


def _ask(original: Any) -> Any:
    def call(llm: Any, messages: Any, *args: Any, **kwargs: Any) -> Any:
        with _showing(messages) as edited:
            return original(llm, edited, *args, **kwargs)

    return call


def _async_ask(original: Any) -> Any:
    async def acall(llm: Any, messages: Any, *args: Any, **kwargs: Any) -> Any:
        with _showing(messages) as edited:
            return await original(llm, edited, *args, **kwargs)

    return acall


def _by_keyword(tool: Any, original: Any, /, *args: Any, **kwargs: Any) -> tuple[Any, Any]:
    """The arguments by name, and how to make the call with them or with edited ones."""
    names = list(tool.args_schema.model_fields)[: len(args)]
    names += [f"argument_{at}" for at in range(len(names), len(args))]

    def make(given: dict[str, Any]) -> Any:
        named = {name: value for name, value in given.items() if name not in names}
        return original(tool, *(given[name] for name in names), **named)

    return {**dict(zip(names, args, strict=True)), **kwargs}, make


def _by_input(tool: Any, original: Any, /, input: Any, *args: Any, **kwargs: Any) -> tuple[Any, Any]:
    if not isinstance(input, dict):
        return {"input": input}, lambda given: original(tool, given["input"], *args, **kwargs)
    return dict(input), lambda given: original(tool, given, *args, **kwargs)


def _describe(scope: Scope, tool: Any, arguments: dict[str, Any]) -> Call:
    name, own = sanitize_tool_name(tool.name), getattr(tool, "_original_tool", None) or tool
    if isinstance(own, BaseAgentTool):
        scope.covers(name)
        return Call(MESSAGE, name, arguments, entered=True)
    call = scope.tool_call(name, arguments, getattr(own, "func", None) or own._run)
    # The session that such a tool opens is its plumbing, and the server knows the tool by another name.
    call.opaque = type(own).__module__.startswith("crewai.tools.mcp")
    return call


@contextlib.contextmanager
def _counted(tool: Any, before: int) -> Iterator[None]:
    """A call that is served counts towards `max_usage_count` too."""
    yield
    if tool.current_usage_count == before and before != tool.max_usage_count:
        tool._claim_usage() if isinstance(tool, BaseTool) else tool._increment_usage_count()


def _step(tool: Any, bind: Callable[[], tuple[Any, Any]]) -> tuple[int, tuple[Scope, Call, Any]] | None:
    """How often the tool has been used, and what the seam takes."""

    def describe(scope: Scope) -> tuple[int, tuple[Scope, Call, Any]]:
        given, make = bind()
        return tool.current_usage_count, (scope, _describe(scope, tool, given), make)

    return described(current(), "a CrewAI tool", describe)


def _tool(bind: Any, original: Any) -> Any:
    def run(tool: Any, /, *args: Any, **kwargs: Any) -> Any:
        if step := _step(tool, lambda: bind(tool, original, *args, **kwargs)):
            with _counted(tool, step[0]):
                return Scope.call(*step[1])
        return original(tool, *args, **kwargs)

    return run


def _async_tool(bind: Any, original: Any) -> Any:
    async def run(tool: Any, /, *args: Any, **kwargs: Any) -> Any:
        if step := _step(tool, lambda: bind(tool, original, *args, **kwargs)):
            with _counted(tool, step[0]):
                return await Scope.acall(*step[1])
        return await original(tool, *args, **kwargs)

    return run


def _task(drive: Any, original: Any) -> Any:
    def execute(agent: Any, task: Any, context: str | None = None, *args: Any, **kwargs: Any) -> Any:
        def make(given: dict[str, Any]) -> Any:
            task.description = given["task"]
            return original(agent, task, given["context"], *args, **kwargs)

        def describe(scope: Scope) -> Call:
            return Call(AGENT, agent.role.strip(), {"task": task.description, "context": context})

        call = described(scope := current(), "a CrewAI agent", describe)
        # After an error it calls itself to try again.
        if scope is None or call is None or scope.is_inside(AGENT, call.name):
            return original(agent, task, context, *args, **kwargs)
        return drive(scope, call, make)

    return execute


def _in_background(original: Any) -> Any:
    def execute(task: Any, agent: Any, context: Any, tools: Any, future: Any) -> None:
        try:
            original(task, agent, context, tools, future)
        except (Stop, asyncio.CancelledError):  # else the crew waits for this task for ever
            future.set_exception(Stop())

    return execute


def _save_file(original: Any) -> Any:
    def save(task: Any, result: Any) -> Any:
        def describe(scope: Scope) -> Call:
            path = str(task.output_file)
            return Call(TOOL, "output_file", {"content": result}, target=path, data={"path": path})

        call = described(scope := current(), "output_file", describe)
        if scope is None or call is None:
            return original(task, result)
        return scope.call(call, lambda given: original(task, given["content"]))

    return save


def _kickoff(drive: Any, original: Any) -> Any:
    def kickoff(agent: Any, messages: Any, *args: Any, **kwargs: Any) -> Any:
        scope = current()
        call = described(
            scope, "a CrewAI agent", lambda _: Call(AGENT, agent.role.strip(), {"messages": messages})
        )
        # In an event loop the plain form hands over to the async one.
        if call is None or (drive is Scope.call and is_inside_event_loop()):
            return original(agent, messages, *args, **kwargs)
        return drive(scope, call, lambda given: original(agent, given["messages"], *args, **kwargs))

    return kickoff


def _memory(original: Any) -> Any:
    name, reads = f"Memory.{original.__name__}", original.__name__ == "recall"
    callee = Callee(original, _memory_call, kind=MEMORY, name=name, safe=reads, data={"store": "crewai"})

    def call(*args: Any, **kwargs: Any) -> Any:
        scope = current()
        if scope is None or scope.in_call:
            return original(*args, **kwargs)
        return callee(original, args, kwargs)

    return call


def _memory_call(*, function: Any, receiver: Any, **fields: Any) -> Call:
    return Call(**fields, target=receiver.root_scope or "", opaque=True)
