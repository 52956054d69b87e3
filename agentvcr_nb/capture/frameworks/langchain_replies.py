"""What LangChain makes of a model's reply: the message's id, and a structured answer."""

import inspect
from types import ModuleType
from typing import Any

from ...engine import (
    Patches,
    as_taped,
    current,
)


class _Renumbered:
    """A run manager with the recorded id, for the message. Callbacks and tracers still get the real one."""

    def __init__(self, manager: Any, run_id: Any) -> None:
        self._manager, self.run_id = manager, run_id

    def __getattr__(self, name: str) -> Any:
        return getattr(self._manager, name)


def _with_taped_id(options: dict[str, Any]) -> dict[str, Any]:
    """An edit of a list of messages lands only if the list is as recorded, ids included."""
    if (manager := options.get("run_manager")) is None:
        return options
    taped = as_taped("LangChain message id", manager.run_id)
    return options if taped is manager.run_id else {**options, "run_manager": _Renumbered(manager, taped)}


def _generate(original: Any) -> Any:
    async def agenerate(*args: Any, **options: Any) -> Any:
        return await original(*args, **_with_taped_id(options))

    def generate(*args: Any, **options: Any) -> Any:
        return original(*args, **_with_taped_id(options))

    return agenerate if inspect.iscoroutinefunction(original) else generate


def _cover(*names: str) -> None:
    """A structured answer is asked for as a tool call, which calls nothing."""
    if scope := current():
        scope.covers(*names)


def _parse_calls(original: Any) -> Any:
    def parse_result(parser: Any, result: list[Any], **options: Any) -> Any:
        messages = (getattr(generation, "message", None) for generation in result)
        _cover(*(call["name"] for message in messages for call in getattr(message, "tool_calls", ())))
        return original(parser, result, **options)

    return parse_result


def _parse_answer(original: Any) -> Any:
    def parse(binding: Any, *args: Any, **options: Any) -> Any:
        _cover(binding.tool.name)
        return original(binding, *args, **options)

    return parse


_SEAMS = {
    "langchain_core.language_models.chat_models": (
        ("BaseChatModel", "_generate_with_cache", _generate),
        ("BaseChatModel", "_agenerate_with_cache", _generate),
    ),
    "langchain_core.output_parsers.openai_tools": (("JsonOutputToolsParser", "parse_result", _parse_calls),),
    "langchain.agents.structured_output": (("OutputToolBinding", "parse", _parse_answer),),
}


def install(module: ModuleType, patches: Patches) -> None:
    for owner, name, make in _SEAMS[module.__name__]:
        patches.wrap(getattr(module, owner), name, make)
