"""What an encoder keeps of each value that it has met."""

from typing import Any

import msgspec

from ...secrets.names import Label
from ..values.chunks import Chunked

Via = tuple[Any, ...]
"""The way by which a value was first reached: `(the parent's way, key)`, or `()`."""


class Shadow(msgspec.Struct, eq=False):
    """A live value, with the children that it had when it was last read."""

    value: Any
    nid: int
    kind: str
    via: Via
    holder: int = 0
    """The id of the value in which it was first met. That may no longer hold it."""
    note: str = ""
    items: list[Any] = []
    attrs: list[Any] = []
    """A new reading replaces these two lists, and never changes them."""
    label: Label | None = None
    """What the names on the way to it say about secrets."""
    frozen: bytes | Chunked = b""
    """The pickle of a value that cannot be walked."""
    left_out: frozenset[str] | None = None
    """For a library's live object whose attributes are state: the names of those that are not."""
    calm_at: int = 0
    """The tracker's scan from which it may be checked in a block."""
    is_packed: bool = False
    """Its node is a `FloatsNode`, to which no splice applies."""
    hides: bool = False
    """Its node has had a mask for something that a call's key has in the clear."""

    @property
    def path(self) -> list[Any]:
        keys, via = [], self.via
        while via:
            via, key = via
            keys.append(key)
        return keys[::-1]

    def __repr__(self) -> str:
        return f"<Shadow {self.nid} of a {type(self.value).__name__}>"
