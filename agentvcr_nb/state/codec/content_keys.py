"""Fingerprints for values whose stored form does not tell whether two of them are the same.

A pickle differs with how a table was built, so two equal tables would look like two calls. A handle is
stored as its type alone, so two files, or two texts past the size limit, would look like one.
"""

import hashlib
import io
import pickle
from collections.abc import Callable
from typing import Any

from ..values import kinds
from ..values.opaque import TOO_LARGE
from .encode import Document, Encoder, Node, Shadow, document
from .fingerprint import of_document


def _pieces(value: Any) -> list[Any]:
    library = type(value).__module__.partition(".")[0]
    if library == "pandas" and hasattr(value, "index") and hasattr(value, "dtypes"):
        columns = [column for _, column in value.items()] if value.ndim == 2 else [value]
        return [(part.name, str(part.dtype), _pieces(part.to_numpy())) for part in (value.index, *columns)]
    if library == "numpy" and hasattr(value, "dtype"):
        if value.dtype.hasobject:
            return [value.shape, of_document(document(value.tolist(), _Alike(lambda handle: "")), mask=str)]
        return [value.shape, str(value.dtype), hashlib.blake2b(value.tobytes()).digest()]
    return [value]


def _content(value: Any) -> str:
    sink = io.BytesIO()
    pickler = pickle.Pickler(sink, 5)
    pickler.fast = True  # no references, which hang on what happens to be one object
    pickler.dump(_pieces(value))
    return hashlib.blake2b(sink.getbuffer(), digest_size=16).hexdigest()


class _Alike(Encoder):
    def __init__(self, identity: Callable[[Any], str]) -> None:
        super().__init__()
        self._identity = identity

    def node(self, shadow: Shadow) -> Node:
        node, value = super().node(shadow), shadow.value
        if shadow.kind == kinds.OPAQUE or shadow.note == TOO_LARGE:
            try:
                return [kinds.OPAQUE, [], [], kinds.type_name(type(value)), _content(value)]
            except Exception:  # such as a cycle
                return node
        if shadow.kind == kinds.HANDLE and not node[4]["name"]:
            file = getattr(value, "name", None) if isinstance(value, io.IOBase) else None
            node[4]["name"] = file if isinstance(file, str) else self._identity(value)
        return node


def key_of(value: Any, nodes: Document | None, identity: Callable[[Any], str]) -> str:
    """`nodes` is the value's document, if that is at hand. `identity` tells handles apart."""
    if nodes is None or any(node[0] in (kinds.OPAQUE, kinds.HANDLE) for node in nodes[1:]):
        nodes = document(value, _Alike(identity))
    return of_document(nodes, mask=str)


def of_data(value: Any) -> str:
    """The same for a live value and for its copy in a trace, which has stand-ins for its handles."""
    root, *nodes = document(value, _Alike(lambda handle: ""))
    blank = [kinds.HANDLE, [], [], "", {"name": None}]
    return of_document([root, *(blank if node[0] == kinds.HANDLE else node for node in nodes)])
