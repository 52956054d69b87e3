"""Compares long sequences by identity. `map(is_, ...)` takes six times as long as comparing the pointers."""

import ctypes
from collections.abc import Sequence
from itertools import compress, count
from operator import is_, is_not
from typing import Any

_LONG = 40
_items_from: Any = ctypes.cast(tuple.__basicsize__, ctypes.POINTER(ctypes.c_char))
"""At index `id(values)` it has the first item. To slice it is quicker than to call `string_at`."""


def addresses(values: tuple[Any, ...]) -> bytes:
    """The ids of a plain tuple's items. They tell the items from all others while these are kept alive."""
    start = id(values)
    return _items_from[start : start + len(values) * tuple.__itemsize__]


def identical(a: Sequence[Any], b: Sequence[Any]) -> bool:
    if len(a) != len(b):
        return False
    return all(map(is_, a, b)) if len(a) < _LONG else addresses(tuple(a)) == addresses(tuple(b))


def common_start(a: list[Any], b: list[Any]) -> int:
    """How many items at the start are the same objects."""
    shortest = min(len(a), len(b))
    if shortest and a[shortest - 1] is b[shortest - 1] and identical(a[:shortest], b[:shortest]):
        return shortest
    return next(compress(count(), map(is_not, a, b)), shortest)
