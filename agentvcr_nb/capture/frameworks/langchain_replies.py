"""What LangChain makes of a model's reply: the message's id, and a structured answer."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING, Any
from uuid import UUID

from ...engine import Hook, Patches, as_taped, current

if TYPE_CHECKING:
    from langchain.agents.structured_output import OutputToolBinding


class _Renumbered:
    """A run manager with the recorded id, for the message. Callbacks and tracers still get the real one."""

    def __init__(self, manager: object, run_id: UUID) -> None:
        self._manager, self.run_id = manager, run_id

    def __getattr__(self, name: str) -> object:
        return getattr(self._manager, name)


def _with_taped_id(options: dict[str, Any]) -> dict[str, object]:
    """Has the reply get the id that it had when recorded.

    An edit of a list of messages lands only if the list is as recorded, ids included.
    """
    manager = options.get("run_manager")
    if manager is None:
        return options
    taped = as_taped("LangChain message id", manager.run_id)
    if taped is manager.run_id:
        return options
    return {**options, "run_manager": _Renumbered(manager, taped)}


def _generate(original: Callable[..., Any]) -> Callable[..., object]:
    async def agenerate(*args: object, **options: object) -> object:
        return await original(*args, **_with_taped_id(options))

    def generate(*args: object, **options: object) -> object:
        return original(*args, **_with_taped_id(options))

    return agenerate if inspect.iscoroutinefunction(original) else generate


def _cover(*names: str) -> None:
    """A structured answer is asked for as a tool call, which calls nothing."""
    if scope := current():
        scope.covers(*names)


def _parse_calls(original: Callable[..., object]) -> Callable[..., object]:
    def parse_result(parser: object, result: list[object], **options: object) -> object:
        messages = (getattr(generation, "message", None) for generation in result)
        _cover(*(call["name"] for message in messages for call in getattr(message, "tool_calls", ())))
        return original(parser, result, **options)

    return parse_result


def _parse_answer(original: Callable[..., object]) -> Callable[..., object]:
    def parse(binding: OutputToolBinding[object], *args: object, **options: object) -> object:
        _cover(binding.tool.name)
        return original(binding, *args, **options)

    return parse


_HOOKS: dict[str, tuple[tuple[str, str, Hook], ...]] = {
    "langchain_core.language_models.chat_models": (
        ("BaseChatModel", "_generate_with_cache", _generate),
        ("BaseChatModel", "_agenerate_with_cache", _generate),
    ),
    "langchain_core.output_parsers.openai_tools": (("JsonOutputToolsParser", "parse_result", _parse_calls),),
    "langchain.agents.structured_output": (("OutputToolBinding", "parse", _parse_answer),),
}


def install(module: ModuleType, patches: Patches) -> None:
    for owner, name, make in _HOOKS[module.__name__]:
        patches.wrap(getattr(module, owner), name, make)
