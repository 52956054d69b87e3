"""AutoGPT's Forge, the package `autogpt-forge`: steps, actions, the task database and the workspace."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Awaitable, Callable
from types import ModuleType
from typing import TYPE_CHECKING, Any

from ...data.step_kinds import AGENT, MEMORY
from ...engine import Call, Callee, Patches, Scope, current, described, wrap_everywhere
from ...state.values.kinds import register_state

if TYPE_CHECKING:
    from forge.actions import Action
    from forge.sdk import StepRequestBody

register_state("forge.actions.registry:ActionRegister", "abilities")
_READS = ("get_", "list", "read", "exists")


def install(module: ModuleType, patches: Patches) -> None:
    from forge.actions import Action
    from forge.db import ForgeDatabase

    patches.wrap(Action, "__call__", _action)
    wrap_everywhere(module.Agent, ["execute_step"], _step, patches)
    for store, base in (("db", module.AgentDB), ("db", ForgeDatabase), ("workspace", module.Workspace)):
        public = [name for name in vars(base) if not name.startswith("_")]
        wrap_everywhere(base, public, functools.partial(_stored, store), patches)


def _action(original: Callable[..., object]) -> Callable[..., object]:
    def run(action: Action, /, *args: object, **kwargs: object) -> object:
        supplied: dict[str, object] = {}  # These arguments come from Forge, and not from the model.

        def describe(scope: Scope) -> Call | None:
            try:
                given = dict(inspect.signature(action.method).bind(*args, **kwargs).arguments)
            except TypeError:  # The arguments don't fit, and the action will say so itself.
                return None
            supplied.update({name: given.pop(name) for name in ("agent", "task_id")})
            call = scope.tool_call(action.name, given, action.method, supplied["agent"])
            call.target = str(supplied["task_id"])
            return call

        scope = current()
        call = described(scope, "a Forge action", describe)
        if scope is None or call is None:
            return original(action, *args, **kwargs)
        drive: Callable[..., object] = Scope.call
        if inspect.iscoroutinefunction(action.method):
            drive = Scope.acall
        return drive(scope, call, lambda edited: original(action, **supplied, **edited))

    return run


def _step(original: Callable[..., Awaitable[object]]) -> Callable[..., object]:
    async def execute_step(
        agent: object, task_id: str, step_request: StepRequestBody, *args: object, **kwargs: object
    ) -> object:
        def make(given: dict[str, object]) -> Awaitable[object]:
            request = step_request
            if given is not asked:
                request = step_request.model_copy(update=given)
            return original(agent, task_id, request, *args, **kwargs)

        scope, name = current(), type(agent).__name__
        asked = {"input": getattr(step_request, "input", None)}
        call = described(scope, name, lambda _: Call(AGENT, name, asked))
        if scope is None or call is None or scope.is_inside(AGENT, name):
            return await original(agent, task_id, step_request, *args, **kwargs)
        return await scope.acall(call, make)

    return execute_step


def _stored(store: str, original: Callable[..., object]) -> Callable[..., object]:
    def describe(*, function: object, receiver: object, **fields: Any) -> Call:
        return Call(**fields, opaque=True, data={"store": store})

    name = original.__name__
    callee = Callee(original, describe, kind=MEMORY, name=f"{store}.{name}", safe=name.startswith(_READS))

    def call(*args: object, **kwargs: object) -> object:
        scope = current()
        # What an action stores is part of the action.
        if scope is None or scope.in_call:
            return original(*args, **kwargs)
        return callee(original, args, kwargs)

    return call
