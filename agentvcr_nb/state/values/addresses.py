"""Compares long sequences by identity. `map(is_, ...)` takes six times as long as comparing the pointers."""

import ctypes
import sys
from array import array
from collections.abc import Sequence
from itertools import compress, count
from operator import is_, is_not
from typing import Any

_LONG = 40
_items_from: Any = ctypes.cast(tuple.__basicsize__, ctypes.POINTER(ctypes.c_char))
"""A tuple's first item is at index `id(tuple)` of this. Slicing it is quicker than calling `string_at`."""


def _from_memory(values: tuple[object, ...]) -> bytes:
    start = id(values)
    return _items_from[start : start + len(values) * tuple.__itemsize__]


def _from_ids(values: tuple[object, ...]) -> bytes:
    return array("Q", map(id, values)).tobytes()


def _memory_is_as_expected() -> bool:
    """Reads only inside a tuple of our own, so a layout that differs gives wrong bytes and no crash."""
    probe = (object(), None, 1.5, "text")
    if sys.implementation.name != "cpython" or tuple.__itemsize__ != 8:
        return False
    has_room_for_the_items = sys.getsizeof(probe) >= tuple.__basicsize__ + 8 * len(probe)
    return has_room_for_the_items and _from_memory(probe) == _from_ids(probe)


addresses = _from_memory if _memory_is_as_expected() else _from_ids
"""Gives the ids of a plain tuple's items as bytes. An id stands for its item while that is alive."""


def identical(a: Sequence[object], b: Sequence[object]) -> bool:
    if len(a) != len(b):
        return False
    return all(map(is_, a, b)) if len(a) < _LONG else addresses(tuple(a)) == addresses(tuple(b))


def common_start(a: Sequence[object], b: Sequence[object]) -> int:
    """How many items at the start are the same objects."""
    shortest = min(len(a), len(b))
    if shortest and a[shortest - 1] is b[shortest - 1] and identical(a[:shortest], b[:shortest]):
        return shortest
    return next(compress(count(), map(is_not, a, b)), shortest)
