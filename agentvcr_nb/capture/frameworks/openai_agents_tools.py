"""The OpenAI Agents SDK's shell, patch and custom tools: each call is a `tool_call` step.

A step is around the user's own executor or editor, so that approvals and hooks run in a replay
too. It is unsafe whatever it was seen to touch, since it may act unseen, as through a browser that is open.
"""

from __future__ import annotations

import dataclasses
import functools
import inspect
import sys
from collections.abc import Awaitable, Callable
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from ...engine import Arguments, Call, Patches, Scope, check_effect, current, described

if TYPE_CHECKING:
    from agents import (
        ApplyPatchOperation,
        ApplyPatchTool,
        CustomTool,
        LocalShellCommandRequest,
        RunContextWrapper,
        ShellCommandRequest,
    )

_ACTIONS = "agents.run_internal.tool_actions"
_PATCH_FIELDS = ("type", "path", "diff", "move_to")
Async = Callable[..., Awaitable[Any]]


def stepping_scope() -> Scope | None:
    """These tools were no steps in a run of format 1, so they are none in its replays and forks."""
    scope = current()
    return None if scope is None or scope.has_tape_of_format_1 else scope


def filled_in(item: Any) -> Arguments:
    """The fields that the model filled in."""
    fields = item if isinstance(item, dict) else item.to_dict()
    return {name: value for name, value in fields.items() if value is not None}


def with_fields(item: Any, **fields: object) -> Any:
    """A copy of an item of the model's reply, with these fields replaced."""
    edited = {**filled_in(item), **fields}
    return edited if isinstance(item, dict) else type(item).construct(**edited)


async def _awaited(result: object) -> object:
    return await result if inspect.isawaitable(result) else result


async def as_step(
    name: str,
    alias: str,
    describe: Callable[[Scope], Call],
    run: Callable[[Arguments | None], object],
) -> object:
    """`alias` is the tool's class. `run` gets the input if an edit has changed it, and else None."""
    scope = stepping_scope()
    call = described(scope, name, describe)
    if scope is None or call is None:
        return await _awaited(run(None))
    call.aliases = (alias,)
    return await scope.acall(call, lambda given: _awaited(run(None if given is call.input else given)))


def _shell(tool: object, executor: Callable[..., object], request: ShellCommandRequest) -> object:
    def describe(scope: Scope) -> Call:
        action = filled_in(dataclasses.asdict(request.data.action))
        return scope.tool_call("shell", action, executor, request.ctx_wrapper.context)

    def run(edited: Arguments | None) -> object:
        if edited is None:
            return executor(request)
        data = sys.modules[_ACTIONS].coerce_shell_call(with_fields(request.data.raw, action=edited))
        return executor(dataclasses.replace(request, data=data))

    return as_step("shell", "ShellTool", describe, run)


def _local_shell(tool: object, executor: Callable[..., object], request: LocalShellCommandRequest) -> object:
    def describe(scope: Scope) -> Call:
        return scope.tool_call(
            "local_shell", filled_in(request.data.action), executor, request.ctx_wrapper.context
        )

    def run(edited: Arguments | None) -> object:
        if edited is None:
            return executor(request)
        return executor(dataclasses.replace(request, data=with_fields(request.data, action=edited)))

    return as_step("local_shell", "LocalShellTool", describe, run)


def _custom(tool: CustomTool, invoke: Callable[..., object], context: RunContextWrapper, text: str) -> object:
    def describe(scope: Scope) -> Call:
        return scope.tool_call(tool.name, {"input": text}, invoke, context.context)

    def run(edited: Arguments | None) -> object:
        return invoke(context, text if edited is None else edited["input"])

    return as_step(tool.name, "CustomTool", describe, run)


def _patch(editor: object, operation: ApplyPatchOperation) -> object:
    def describe(scope: Scope) -> Call:
        given = filled_in({name: getattr(operation, name) for name in _PATCH_FIELDS})
        context = operation.ctx_wrapper and operation.ctx_wrapper.context
        return scope.tool_call("apply_patch", given, getattr(editor, operation.type, None), context)

    def run(edited: Arguments | None) -> object:
        asked = operation
        if edited is not None:
            asked = dataclasses.replace(operation, **{name: edited.get(name) for name in _PATCH_FIELDS})
        return getattr(editor, asked.type)(asked)

    return as_step("apply_patch", "ApplyPatchTool", describe, run)


def _editor(tool: ApplyPatchTool, editor: object) -> object:
    patch = functools.partial(_patch, editor)
    return SimpleNamespace(create_file=patch, update_file=patch, delete_file=patch)


@dataclasses.dataclass
class _Handler:
    """Takes the place of the field that holds a tool's executor or editor, and makes steps of its calls.

    The SDK has no function around that call. A copy of the tool would not do either, since the user's hooks
    are given the tool. So only the SDK's module that makes the call reads a stand-in from the field.
    """

    field: str
    stand_in: Callable[[Any, Any], object]

    def __get__(self, tool: object, owner: type) -> object:
        if tool is None:
            return self
        handler = vars(tool)[self.field]
        if handler is None or sys._getframe(1).f_globals.get("__name__") != _ACTIONS or not stepping_scope():
            return handler
        return self.stand_in(tool, handler)

    def __set__(self, tool: object, handler: object) -> None:
        vars(tool)[self.field] = handler


def _execute(name: str, alias: str, field: str, original: Async) -> Async:
    """Tells the guard of a call that will be no step."""

    async def execute(**given: Any) -> object:
        scope = stepping_scope()
        tool = getattr(given["call"], f"{name}_tool")
        # A subclass may have a field of its own in the place of ours.
        if scope is None or not isinstance(getattr(type(tool), field, None), _Handler):
            check_effect(alias, alias)
        else:
            scope.covers(tool.name if name == "custom" else name)
        return await original(**given)

    return execute


def _bound(step: Callable[..., object]) -> Callable[[Any, Any], object]:
    return lambda tool, handler: functools.partial(step, tool, handler)


def install(patches: Patches) -> None:
    tools, actions = sys.modules["agents.tool"], sys.modules[_ACTIONS]
    for name, alias, action, field, stand_in in (
        ("shell", "ShellTool", "ShellAction", "executor", _bound(_shell)),
        ("local_shell", "LocalShellTool", "LocalShellAction", "executor", _bound(_local_shell)),
        ("custom", "CustomTool", "CustomToolAction", "on_invoke_tool", _bound(_custom)),
        ("apply_patch", "ApplyPatchTool", "ApplyPatchAction", "editor", _editor),
    ):
        patches.wrap(getattr(actions, action), "execute", functools.partial(_execute, name, alias, field))
        patches.set(getattr(tools, alias), field, _Handler(field, stand_in))
