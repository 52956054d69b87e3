"""LangChain's retrievers. A vector store's own retriever is no step: the search that it makes is."""

import functools
import inspect
from collections.abc import Callable
from types import ModuleType
from typing import Any

from ...data.step_kinds import MEMORY
from ...engine import Call, Patches, current, innermost, wrap_everywhere
from ...state.codec.fingerprint import fingerprint
from ...state.values import kinds
from ...state.values.usercode import is_user_function


def _described(original: object, retriever: object, query: str, options: dict[str, object]) -> Call:
    name = type(retriever).__name__
    arguments = {"query": query, **{key: value for key, value in options.items() if key != "run_manager"}}
    settings = {
        key: value
        for key, value in vars(retriever).items()
        if key.endswith("kwargs") or kinds.kind_of(type(value)) in (kinds.ATOM, kinds.ENUM)
    }
    call = Call(
        MEMORY, f"{name}.invoke", arguments, safe=True, target=fingerprint(settings), data={"store": name}
    )
    function = innermost(original)
    if is_user_function(function):
        call.function, call.receiver = function, retriever
    return call


def _retrieve(original: Callable[..., Any]) -> Callable[..., object]:
    if original.__qualname__.startswith("VectorStoreRetriever."):
        return lambda *args, **kwargs: original(*args, **kwargs)

    def make(retriever: object, options: dict[str, object], arguments: dict[str, object]) -> Any:
        edited = {**options, **arguments}
        return original(retriever, edited.pop("query"), **edited)

    def retrieve(retriever: object, /, query: str, **options: object) -> object:
        scope = current()
        if scope is None:
            return original(retriever, query, **options)
        call = _described(original, retriever, query, options)
        return scope.call(call, functools.partial(make, retriever, options))

    async def aretrieve(retriever: object, /, query: str, **options: object) -> object:
        scope = current()
        if scope is None:
            return await original(retriever, query, **options)
        call = _described(original, retriever, query, options)
        return await scope.acall(call, functools.partial(make, retriever, options))

    return aretrieve if inspect.iscoroutinefunction(original) else retrieve


def install(module: ModuleType, patches: Patches) -> None:
    names = ("_get_relevant_documents", "_aget_relevant_documents")
    wrap_everywhere(module.BaseRetriever, names, _retrieve, patches)
