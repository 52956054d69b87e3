"""LangChain's retrievers. A vector store's own retriever is no step: the search that it makes is."""

import inspect
from types import ModuleType
from typing import Any

from ...data.step_kinds import MEMORY
from ...engine import (
    Call,
    Patches,
    Scope,
    current,
    innermost,
    wrap_everywhere,
)
from ...state.codec.fingerprint import fingerprint
from ...state.values import kinds
from ...state.values.usercode import is_user_function


def _described(scope: Scope, original: Any, retriever: Any, query: str, options: dict[str, Any]) -> Call:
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
    if is_user_function(function := innermost(original)):
        call.function, call.receiver = function, retriever
    return call


def _retrieve(original: Any) -> Any:
    if original.__qualname__.startswith("VectorStoreRetriever."):
        return lambda *args, **kwargs: original(*args, **kwargs)

    def prepared(scope: Scope, retriever: Any, query: str, options: dict[str, Any]) -> Any:
        call = _described(scope, original, retriever, query, options)

        def make(arguments: dict[str, Any]) -> Any:
            edited = {**options, **arguments}
            return original(retriever, edited.pop("query"), **edited)

        return scope, call, make

    def retrieve(retriever: Any, /, query: str, **options: Any) -> Any:
        if scope := current():
            return Scope.call(*prepared(scope, retriever, query, options))
        return original(retriever, query, **options)

    async def aretrieve(retriever: Any, /, query: str, **options: Any) -> Any:
        if scope := current():
            return await Scope.acall(*prepared(scope, retriever, query, options))
        return await original(retriever, query, **options)

    return aretrieve if inspect.iscoroutinefunction(original) else retrieve


def install(module: ModuleType, patches: Patches) -> None:
    names = ("_get_relevant_documents", "_aget_relevant_documents")
    wrap_everywhere(module.BaseRetriever, names, _retrieve, patches)
