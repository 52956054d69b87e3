"""smolagents: each run of an agent, managed ones too, and each call of a tool, also from a model's code."""

import contextlib
import inspect
from collections.abc import Generator
from types import ModuleType
from typing import Any

from ...data.step_kinds import AGENT
from ...engine import (
    Call,
    LastEvent,
    Patches,
    Scope,
    current,
    described,
    land_edits,
    tape_also,
)
from ...state.values.kinds import register_state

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
    def use(original: Any) -> Any:
        def called(tool: Any, /, *args: Any, sanitize_inputs_outputs: bool = False, **kwargs: Any) -> Any:
            def make(arguments: dict[str, Any]) -> Any:
                listed, named = (args, kwargs) if call and arguments is call.input else ((), arguments)
                return original(tool, *listed, **named, sanitize_inputs_outputs=sanitize_inputs_outputs)

            def describe(scope: Scope) -> Call | None:
                given = None if type(tool) is module.FinalAnswerTool else _by_name(tool, args, kwargs)
                return None if given is None else scope.tool_call(tool.name, given, tool.forward)

            call = described(scope := current(), "a smolagents tool", describe)
            if scope and call:
                return scope.call(call, make)
            return original(tool, *args, sanitize_inputs_outputs=sanitize_inputs_outputs, **kwargs)

        return called

    def run(original: Any) -> Any:
        def ran(agent: Any, task: str, stream: bool = False, *args: Any, **kwargs: Any) -> Any:
            def make(given: dict[str, Any]) -> Any:
                return original(agent, given["task"], stream, *args, **kwargs)

            def describe(scope: Scope) -> Call:
                scope.covers("final_answer", *agent.tools, *agent.managed_agents)
                return Call(AGENT, agent.name or type(agent).__name__, {"task": task})

            call = described(scope := current(), "a smolagents agent", describe)
            if scope is None or call is None:
                return make({"task": task})
            if not stream:
                return scope.call(call, make)
            final = module.FinalAnswerStep
            return scope.turn(
                call, lambda given: _closable(make(given)), LastEvent(final, lambda step: step.output, final)
            )

        return ran

    def prompt(original: Any) -> Any:
        def written(*args: Any, **kwargs: Any) -> Any:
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


def _by_name(tool: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any] | None:
    """None where the arguments don't fit, so that the tool will refuse them."""
    if len(args) == 1 and not kwargs and isinstance(args[0], dict) and args[0].keys() <= tool.inputs.keys():
        return dict(args[0])
    # `@tool` gives a plain function a signature with `self`.
    declared = inspect.signature(tool.forward).parameters.values() if args else ()
    names = [p.name for p in declared if p.name != "self" and p.kind is p.POSITIONAL_OR_KEYWORD]
    named = dict(zip(names or tool.inputs, args, strict=False))
    return {**named, **kwargs} if len(named) == len(args) and named.keys().isdisjoint(kwargs) else None
