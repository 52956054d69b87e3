"""LangChain's vector stores. Each subclass has its own methods, so each is patched."""

from types import ModuleType

from ...engine import Patches, tape_also, wrap_everywhere
from ...state.values import kinds
from .stores import Methods

kinds.register_state("langchain_core.vectorstores.in_memory:InMemoryVectorStore", "store")
# `from_documents` draws ids, and hands them to a write.
tape_also("langchain_chroma.vectorstores")

_SEARCHES = ("", "_by_vector", "_with_score", "_with_score_by_vector", "_with_relevance_scores")
_READS = (
    *("search", "get_by_ids", "max_marginal_relevance_search", "max_marginal_relevance_search_by_vector"),
    *(f"similarity_search{how}" for how in _SEARCHES),
)
_WRITES = (
    *("add_texts", "add_documents", "add_embeddings", "add_images", "update_document", "update_documents"),
    *("upsert", "delete", "delete_collection", "reset_collection", "merge_from"),
)
_NAMES = ("_collection_name", "collection_name", "index_name")


def _label(store: object) -> str | None:
    for attribute in _NAMES:
        name = vars(store).get(attribute)
        if isinstance(name, str):
            return name
    return None


def install(module: ModuleType, patches: Patches) -> None:
    reads = [prefix + name for name in _READS for prefix in ("", "a")]
    writes = [prefix + name for name in _WRITES for prefix in ("", "a")]
    wrap_everywhere(module.VectorStore, reads, Methods(lambda name, _: True, _label).wrap, patches)
    wrap_everywhere(module.VectorStore, writes, Methods(lambda name, _: False, _label).wrap, patches)
