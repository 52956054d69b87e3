"""Compares long sequences by identity. `map(is_, ...)` takes six times as long as comparing the pointers."""

import ctypes
import sys
import sysconfig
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

WORDS = memoryview(b"").cast("Q")
"""All of memory as numbers of eight bytes, or empty.

Only the fields of an object that is alive may be read.
"""
if addresses is _from_memory and not sysconfig.get_config_var("Py_GIL_DISABLED"):
    WORDS = memoryview((ctypes.c_char * 2**62).from_address(8)).cast("B").cast("Q").toreadonly()
_ITEMS_AT = object.__basicsize__ + 8


def word_at(address: int) -> int:
    return address // 8 - 1


def _of_a_list_from_memory(values: list[object]) -> bytes:
    start = WORDS[(id(values) + _ITEMS_AT) // 8 - 1] // 8 - 1
    return WORDS[start : start + len(values)].tobytes() if values else b""


def _lists_are_as_expected() -> bool:
    """The size and the capacity must be on each side of the pointer before that is followed."""
    probe: list[object] = [object(), None, 1.5, "text"]
    if not WORDS or list.__basicsize__ != _ITEMS_AT + 16:
        return False
    at = word_at(id(probe) + _ITEMS_AT)
    return WORDS[at - 1] == WORDS[at + 1] == 4 and _of_a_list_from_memory(probe) == _from_ids(tuple(probe))


def _of_a_list_by_a_tuple(values: list[object]) -> bytes:
    return addresses(tuple(values))


_READS_LISTS = _lists_are_as_expected()
addresses_in_own_list = _of_a_list_from_memory if _READS_LISTS else _of_a_list_by_a_tuple
"""The same for a plain list that no other thread can change, such as a copy. It touches none of the items."""


def views_of_lists(live: list[object], own: list[object]) -> tuple[list[memoryview], list[memoryview]] | None:
    """Two lists of memory for `are_as_they_were`, if that can be read and the lists have one length.

    Both lists must be kept alive, and `own` must never change.
    """
    if not _READS_LISTS or not own:
        return None
    at = word_at(id(live) + _ITEMS_AT)
    head = WORDS[at - 1 : at + 1]
    size, start = head_now = memoryview(head.tobytes()).cast("Q")
    if size != len(own):
        return None
    start, own_start = word_at(start), word_at(WORDS[word_at(id(own) + _ITEMS_AT)])
    return [head_now, WORDS[own_start : own_start + size]], [head, WORDS[start : start + size]]


def are_as_they_were(before: list[memoryview], now: list[memoryview]) -> bool:
    """Compares lists with their copies, and touches none of the items.

    A list's items move when it grows. So its size and their place are compared first, and all in one C call,
    during which no other thread runs.
    """
    return all(map(bytes.startswith, map(memoryview.tobytes, before), now))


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
