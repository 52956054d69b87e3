"""A large array or table as chunks, so that a look copies nothing and a change stores one chunk.

Pickle's protocol 5 hands out an array's memory without a copy. That is compared with the chunks byte for
byte.
"""

import base64
import io
import pickle
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ...settings import settings
from .kinds import IMMUTABLE
from .opaque import TOO_LARGE, Uncopyable, size_of

SIZE = 2**16
SEAM = 4096
"""A secret that lies across two chunks is sought this far into each."""
_SMALLEST_BUFFER = 4096
_FEWEST_OBJECTS = 256
_NUMBERS = frozenset("?hHiIlLqQefdg")
"""The formats of buffers that hold no text. A buffer of single bytes may."""


class Chunk:
    """Bytes that are stored as one long text."""

    __slots__ = ("data", "is_text", "stored")

    def __init__(self, data: bytes, *, is_text: bool) -> None:
        self.data = data
        self.is_text = is_text
        """It may hold text. It is then stored as Latin-1, in which a mask can be put, and else as base64."""
        self.stored = ""
        """Its blob's reference, once its run has written it."""

    def text(self) -> str:
        return self.data.decode("latin-1") if self.is_text else base64.b64encode(self.data).decode()


def bytes_of(text: str, *, is_text: bool) -> bytes:
    return text.encode("latin-1") if is_text else base64.b64decode(text)


class _Objects(NamedTuple):
    """An array of texts and numbers that are Python objects.

    Pickling those is slow, so it is known by them.
    """

    addresses: bytes
    kept: object
    """A copy of the array, so that no other object gets one of the addresses."""


@dataclass(eq=False)
class Chunked:
    """A pickle and its buffers. One that is made from another shares the chunks that are the same."""

    parts: list[list[Chunk]]
    outline: bytes = b""
    objects: list[_Objects] = field(default_factory=list)
    """The pickle without those arrays, and those arrays."""

    def value(self) -> object:
        head, *buffers = (bytearray().join(chunk.data for chunk in part) for part in self.parts)
        return pickle.loads(head, buffers=buffers)


class _Pickler(pickle.Pickler):
    """With `in_outline` it leaves long arrays of objects out, and only lists them."""

    def __init__(self, value: object, *, in_outline: bool) -> None:
        self.sink, self._in_outline = io.BytesIO(), in_outline
        self.buffers: list[tuple[memoryview, bool]] = []
        self.arrays_of_objects: list[Any] = []
        buffers = self.buffers  # A bound method would be a cycle, which keeps the array's memory locked.

        def is_small(buffer: pickle.PickleBuffer) -> bool:
            if (raw := buffer.raw()).nbytes < _SMALLEST_BUFFER:
                return True
            buffers.append((raw, memoryview(buffer).format[-1] not in _NUMBERS))
            return False

        super().__init__(self.sink, 5, buffer_callback=is_small)
        self.dump(value)

    def reducer_override(self, value: Any) -> Any:
        if type(value) is not getattr(sys.modules.get("numpy"), "ndarray", None):
            return NotImplemented
        if value.dtype == object and self._in_outline and value.size >= _FEWEST_OBJECTS:
            self.arrays_of_objects.append(value)
            return tuple, (value.shape,)
        if value.dtype.kind not in "biufcmM" or not value.dtype.isnative or not value.ndim:
            return NotImplemented
        # NumPy hands out no buffer of scattered numbers, nor of times. It does of a copy, and of integers.
        numbers = value if value.flags.forc else value.copy()
        make, arguments = (numbers.view("int64") if value.dtype.kind in "mM" else numbers).__reduce_ex__(5)[
            :2
        ]
        if not isinstance(arguments[0], pickle.PickleBuffer):
            return NotImplemented
        return make, (arguments[0], value.dtype, *arguments[2:])

    def parts(self) -> list[tuple[memoryview, bool]]:
        return [(memoryview(self.sink.getvalue()), True), *self.buffers]


def is_large(value: object) -> bool:
    return size_of(value) >= 2 * SIZE


def chunked(value: object, before: Chunked | None) -> Chunked:
    """Gives `before` itself if nothing has changed. Raises `Uncopyable`."""
    try:
        return _chunked(value, before)
    except Uncopyable:
        raise
    except Exception as error:
        raise Uncopyable(f"cannot be copied ({type(error).__name__})") from None


def _chunked(value: object, before: Chunked | None) -> Chunked:
    pickled = outline = _Pickler(value, in_outline=True)
    if before and before.objects and _has_the_same_pickle(outline, before):
        parts = [before.parts[0], *_cut_all(outline.buffers, before.parts[1:])]
        return before if parts == before.parts else Chunked(parts, before.outline, before.objects)
    # The arrays are copied first. What another thread changes meanwhile then shows at the next look.
    objects = _known_by_their_objects(outline.arrays_of_objects)
    if outline.arrays_of_objects:
        pickled = _Pickler(value, in_outline=False)
    buffers = pickled.parts()
    if sum(data.nbytes for data, _ in buffers) > settings.max_array_bytes:
        raise Uncopyable(TOO_LARGE)
    old = before.parts if before else []
    parts = _cut_all(buffers, old)
    now = before if before and parts == old else Chunked(parts)
    now.outline, now.objects = outline.sink.getvalue() if objects else b"", objects
    return now


def _known_by_their_objects(arrays: list[Any]) -> list[_Objects]:
    """Empty if any holds an object that can change."""
    copies = [array.copy() for array in arrays]
    na = type(getattr(sys.modules.get("pandas"), "NA", None))
    if all(IMMUTABLE.issuperset(set(map(type, copy.ravel().tolist())) - {na}) for copy in copies):
        return [_Objects(copy.tobytes(), copy) for copy in copies]
    return []


def _has_the_same_pickle(outline: _Pickler, before: Chunked) -> bool:
    """Its buffers may still differ."""
    if outline.sink.getvalue() != before.outline or len(outline.buffers) + 1 != len(before.parts):
        return False
    arrays = zip(outline.arrays_of_objects, before.objects, strict=True)
    return all(array.tobytes() == known.addresses for array, known in arrays)


def _cut_all(buffers: list[tuple[memoryview, bool]], old: list[list[Chunk]]) -> list[list[Chunk]]:
    return [
        list(_cut(data, old[at] if at < len(old) else [], is_text=is_text))
        for at, (data, is_text) in enumerate(buffers)
    ]


def _cut(data: memoryview, old: list[Chunk], *, is_text: bool) -> Iterator[Chunk]:
    for at, start in enumerate(range(0, data.nbytes, SIZE)):
        piece, known = data[start : start + SIZE], old[at] if at < len(old) else None
        # `startswith` compares memory at once, and `==` on a view goes byte by byte.
        if (
            known
            and known.data.startswith(piece)
            and (len(known.data), known.is_text) == (len(piece), is_text)
        ):
            yield known
        else:
            yield Chunk(bytes(piece), is_text=is_text)
