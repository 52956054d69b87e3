"""LangChain: each tool's `_run` and `_arun`, which have the validated arguments and the plain result."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING, Any

from ...engine import Call, Patches, Scope, current, describing, tape_also, wrap_everywhere
from ...state.codec.fingerprint import fingerprint
from ...state.values import kinds
from ...state.values.usercode import code_of
from .langgraph_writes import acall_tool, call_tool, has_only_the_graphs_files

if TYPE_CHECKING:
    from langchain_core.tools import BaseTool

for _name in ("structured:StructuredTool", "simple:Tool"):
    kinds.register_state(f"langchain_core.tools.{_name}", "func", "coroutine")
tape_also("langchain_core.utils.utils")

_HANDOFF = "__handoff_destination"
"""How langgraph-supervisor and langgraph-swarm mark a tool that only routes."""


def _is_data(value: object) -> bool:
    if type(value) is dict:
        return all(map(_is_data, value.values()))
    if type(value) is list or type(value) is tuple:
        return all(map(_is_data, value))
    return kinds.kind_of(type(value)) in (kinds.ATOM, kinds.SCALAR, kinds.ENUM)


def _answers() -> str:
    """A hash of what a tool's `interrupt()` is going to return. With another answer it is another call."""
    from langchain_core.runnables import ensure_config

    pad = ensure_config().get("configurable", {}).get("__pregel_scratchpad")
    return fingerprint([pad.resume, pad.get_null_resume(False)]) if pad else ""


class _Invocation:
    """One call of a tool. It tells the model's arguments from those that LangChain adds."""

    def __init__(
        self,
        original: Callable[..., Any],
        tool: BaseTool,
        args: tuple[object, ...],
        kwargs: dict[str, object],
    ) -> None:
        from langchain_core.tools import base

        self._original, self._tool, self._args, self._kwargs = original, tool, args, kwargs
        self._ran = False
        self._positional: dict[str, object] = {}
        if args:
            self._positional = dict(zip([*tool.args, "tool_input"], args, strict=False))
        plumbing = {"run_manager", "callbacks", base._get_runnable_config_param(original)}
        given = {name: value for name, value in kwargs.items() if name not in plumbing}
        asked = tool._filter_injected_args(given)
        injected = {name: value for name, value in given.items() if name not in asked}
        self._runtime = next((v for v in injected.values() if hasattr(v, "tool_call_id")), None)
        self._id = getattr(self._runtime, "tool_call_id", None)
        if injected:
            for name, annotation in self._annotations().items():
                if base._is_injected_arg_type(annotation, injected_type=base.InjectedToolCallId):
                    self._id = injected.pop(name, self._id)
        # An amount that comes from the graph's state decides the effect as much as one from the model.
        self._arguments = {**self._positional, **asked, **{k: v for k, v in injected.items() if _is_data(v)}}

    def _annotations(self) -> dict[str, object]:
        from langchain_core.tools.base import get_all_basemodel_annotations

        schema = self._tool.args_schema
        declared = get_all_basemodel_annotations(schema) if isinstance(schema, type) else {}
        return {**getattr(self._body(), "__annotations__", {}), **declared}

    def _body(self) -> object:
        """The function that does the tool's work."""
        tool = self._tool
        if not self._original.__module__.startswith("langchain_core."):  # It is a subclass's own method.
            return self._original.__get__(tool)
        if inspect.iscoroutinefunction(self._original) and getattr(tool, "coroutine", None):
            return tool.coroutine
        return getattr(tool, "func", None) or tool._run

    def described(self, scope: Scope) -> Call:
        context = getattr(self._runtime, "context", None)
        call = scope.tool_call(self._tool.name, self._arguments, self._body(), context)
        call.entered = _HANDOFF in (self._tool.metadata or {})
        if has_only_the_graphs_files(self._body()) and not scope.has_tape_of_format_1:
            call.entered = True
        if call.function and "interrupt" in code_of(call.function).co_names:
            call.target += _answers()
        return call

    def make(self, arguments: dict[str, object]) -> Any:
        self._ran = True
        if arguments is self._arguments:
            return self._original(self._tool, *self._args, **self._kwargs)
        named = {name: value for name, value in arguments.items() if name not in self._positional}
        args = (arguments[name] for name in self._positional)
        return self._original(self._tool, *args, **{**self._kwargs, **named})

    def answering(self, result: Any) -> object:
        """Gives a served message the id of this call. It has the recorded call's, and a fork's differs."""
        if self._ran or self._id is None:
            return result
        if isinstance(result, list):
            return [self.answering(item) for item in result]
        update = getattr(result, "update", None)
        if isinstance(update, dict) and isinstance(update.get("messages"), list) and update["messages"]:
            *earlier, last = update["messages"]
            update["messages"] = [*earlier, self.answering(last)]
        elif getattr(result, "tool_call_id", self._id) != self._id:
            result = copy.copy(result)
            result.tool_call_id = self._id
        return result


def _run(original: Callable[..., Any]) -> Callable[..., object]:
    def prepared(
        tool: BaseTool, args: tuple[object, ...], kwargs: dict[str, object]
    ) -> tuple[Scope, _Invocation, Call] | None:
        if scope := current():
            with describing(scope, tool.name):
                invocation = _Invocation(original, tool, args, kwargs)
                return scope, invocation, invocation.described(scope)
        return None

    def run(tool: BaseTool, /, *args: object, **kwargs: object) -> object:
        found = prepared(tool, args, kwargs)
        if found is None:
            return original(tool, *args, **kwargs)
        scope, invocation, call = found
        return invocation.answering(call_tool(scope, call, invocation.make))

    async def arun(tool: BaseTool, /, *args: object, **kwargs: object) -> object:
        found = prepared(tool, args, kwargs)
        if found is None:
            return await original(tool, *args, **kwargs)
        scope, invocation, call = found
        return invocation.answering(await acall_tool(scope, call, invocation.make))

    return arun if inspect.iscoroutinefunction(original) else run


def _parse(original: Callable[..., object]) -> Callable[..., object]:
    """A call whose arguments don't validate never runs, so it is no step, and no tool is missing."""

    def parse(tool: BaseTool, /, *args: object, **kwargs: object) -> object:
        if scope := current():
            scope.covers(tool.name)
        return original(tool, *args, **kwargs)

    return parse


def install(module: ModuleType, patches: Patches) -> None:
    patches.wrap(module.BaseTool, "_parse_input", _parse)
    wrap_everywhere(module.BaseTool, ("_run", "_arun"), _run, patches)
