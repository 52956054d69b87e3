"""A long list of floats as its bytes. As JSON it would take three times the room, and ten times as long."""

import base64
import struct

from .chunks import Chunk

_MOST = 2**21
_ONLY_FLOATS = frozenset({float})


class _Floats(Chunk):
    """Its bytes are made as it is written, so those of a large value are never all there at once."""

    __slots__ = ("_items",)

    def __init__(self, items: list[object]) -> None:
        super().__init__(b"", is_text=False)
        self._items = items

    def text(self) -> str:
        return base64.b64encode(struct.pack(f"<{len(self._items)}d", *self._items)).decode()


def packed(items: list[object]) -> Chunk | None:
    """The list must never change."""
    if type(items[0]) is not float or len(items) > _MOST or not _ONLY_FLOATS.issuperset(map(type, items)):
        return None
    return _Floats(items)


def unpacked(text: str) -> list[object]:
    data = base64.b64decode(text)
    return list(struct.unpack(f"<{len(data) // 8}d", data))
