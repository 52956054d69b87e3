"""Chroma. It writes from native code, which the guard cannot see, so each way to write is a step."""

import sys
from collections.abc import Callable
from types import ModuleType

from ...engine import Patches, current
from .stores import Methods

_READS = ("count", "get", "peek", "query", "search")
_WRITES = ("add", "update", "upsert", "delete", "modify")


def _create(original: Callable[..., object]) -> Callable[..., object]:
    """In a replay or a fork, `create_collection` opens the collection that the recording has made."""

    def create_collection(*args: object, **kwargs: object) -> object:
        scope = current()
        if scope and scope.guarded:
            kwargs["get_or_create"] = True
        return original(*args, **kwargs)

    return create_collection


def install(module: ModuleType, patches: Patches) -> None:
    collections = Methods(lambda name, _: name in _READS, lambda collection: collection.name)
    for kind in ("Collection", "AsyncCollection"):
        for name in (*_READS, *_WRITES):
            patches.wrap(getattr(sys.modules[f"chromadb.api.models.{kind}"], kind), name, collections.wrap)
    clients = Methods(lambda name, _: False, lambda client: client.database)
    for client in (module.api.client.Client, module.api.async_client.AsyncClient):
        patches.wrap(client, "create_collection", _create)
        for name in ("delete_collection", "reset"):
            patches.wrap(client, name, clients.wrap)
