"""smolagents: each run of an agent, managed ones too, and each call of a tool, also from a model's code."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Callable, Generator
from types import ModuleType
from typing import TYPE_CHECKING, Any

from ...data.step_kinds import AGENT
from ...engine import Call, LastEvent, Patches, Scope, current, described, land_edits, tape_also
from ...state.values.kinds import register_state

if TYPE_CHECKING:
    from smolagents import MultiStepAgent, Tool

register_state(
    "smolagents.agents:MultiStepAgent",
    *("memory", "state", "task", "step_number", "monitor", "python_executor"),
    *("instructions", "max_steps", "tools", "managed_agents"),
)
register_state("smolagents.memory:AgentMemory", "system_prompt", "steps")
register_state(
    "smolagents.monitoring:Monitor", "step_durations", "total_input_token_count", "total_output_token_count"
)
register_state("smolagents.local_python_executor:LocalPythonExecutor", "state", "custom_tools")
register_state("smolagents.tools:tool.<locals>.SimpleTool", "is_initialized")
# The interpreter draws on behalf of the code that the model wrote.
tape_also("smolagents.local_python_executor")


def install(module: ModuleType, patches: Patches) -> None:
    def use(original: Callable[..., object]) -> Callable[..., object]:
        def called(
            tool: Tool, /, *args: object, sanitize_inputs_outputs: bool = False, **kwargs: object
        ) -> object:
            def make(arguments: dict[str, object]) -> object:
                if call and arguments is call.input:
                    return original(tool, *args, **kwargs, sanitize_inputs_outputs=sanitize_inputs_outputs)
                return original(tool, **arguments, sanitize_inputs_outputs=sanitize_inputs_outputs)

            def describe(scope: Scope) -> Call | None:
                if type(tool) is module.FinalAnswerTool:
                    return None
                given = _by_name(tool, args, kwargs)
                if given is None:
                    return None
                return scope.tool_call(tool.name, given, tool.forward)

            scope = current()
            call = described(scope, "a smolagents tool", describe)
            if scope and call:
                return scope.call(call, make)
            return original(tool, *args, sanitize_inputs_outputs=sanitize_inputs_outputs, **kwargs)

        return called

    def run(original: Callable[..., Any]) -> Callable[..., object]:
        def ran(
            agent: MultiStepAgent, task: str, stream: bool = False, *args: object, **kwargs: object
        ) -> object:
            def make(given: dict[str, object]) -> Any:
                return original(agent, given["task"], stream, *args, **kwargs)

            def describe(scope: Scope) -> Call:
                scope.covers("final_answer", *agent.tools, *agent.managed_agents)
                return Call(AGENT, agent.name or type(agent).__name__, {"task": task})

            scope = current()
            call = described(scope, "a smolagents agent", describe)
            if scope is None or call is None:
                return make({"task": task})
            if not stream:
                return scope.call(call, make)
            final = module.FinalAnswerStep
            return scope.turn(
                call, lambda given: _closable(make(given)), LastEvent(final, lambda step: step.output, final)
            )

        return ran

    def prompt(original: Callable[..., object]) -> Callable[..., object]:
        """State edits land before the model's prompt is built from the agent's memory."""

        def written(*args: object, **kwargs: object) -> object:
            land_edits()
            return original(*args, **kwargs)

        return written

    patches.wrap(module.MultiStepAgent, "write_memory_to_messages", prompt)
    patches.wrap(module.Tool, "__call__", use)
    patches.wrap(module.MultiStepAgent, "run", run)


def _closable(events: Generator[object, None, None]) -> Generator[object, None, None]:
    """smolagents yields in a `finally`, which makes closing its stream an error."""
    try:
        for event in events:  # noqa: UP028 - `yield from` would close it
            yield event
    finally:
        with contextlib.suppress(RuntimeError):
            events.close()


def _by_name(tool: Tool, args: tuple[object, ...], kwargs: dict[str, object]) -> dict[str, object] | None:
    """The arguments by name, or None if they don't fit. The tool will then refuse them itself."""
    if not args:
        return dict(kwargs)
    if len(args) == 1 and not kwargs and isinstance(args[0], dict) and args[0].keys() <= tool.inputs.keys():
        return dict(args[0])
    # `@tool` gives a plain function a signature with `self`.
    declared = inspect.signature(tool.forward).parameters.values()
    names = [p.name for p in declared if p.name != "self" and p.kind is p.POSITIONAL_OR_KEYWORD]
    named = dict(zip(names or tool.inputs, args, strict=False))
    if len(named) != len(args) or not named.keys().isdisjoint(kwargs):
        return None
    return {**named, **kwargs}
