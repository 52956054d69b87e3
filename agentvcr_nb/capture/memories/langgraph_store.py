"""LangGraph's long-term store."""

from types import ModuleType

from ...engine import Patches, wrap_everywhere
from ...state.values import kinds
from .stores import Methods

kinds.register_state("langgraph.store.memory:InMemoryStore", "_data", "_vectors")

_METHODS = ("get", "search", "list_namespaces", "put", "delete", "batch")


def _reads(name: str, arguments: dict[str, object]) -> bool:
    if name.endswith("batch"):
        ops = arguments["ops"]
        return isinstance(ops, list | tuple) and all(type(op).__name__ != "PutOp" for op in ops)
    return not name.endswith(("put", "delete"))


def install(module: ModuleType, patches: Patches) -> None:
    names = [prefix + name for name in _METHODS for prefix in ("", "a")]
    wrap_everywhere(module.BaseStore, names, Methods(_reads).wrap, patches)
