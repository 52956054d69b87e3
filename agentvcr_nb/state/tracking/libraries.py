"""Decides which attributes of a library's live object are state.

An agent from a library keeps its messages beside a lock, a client and a logger. It cannot be copied, so it is
a handle. But its plain data can be followed and rewound in place, with only those live leaves left alone.
"""

import asyncio
import inspect
import threading
from types import FunctionType, MethodType
from typing import Any

from ...settings import settings
from ..values import contents, kinds, opaque
from ..values.probe import Probe, is_a_linked_text
from .bytecode import names_in

_MOST_VALUES = 50_000
"""An attribute that starts out with more, such as a vocabulary or a model's weights, is not state."""
_BYTES_A_VALUE = 16
_LEAVES = (kinds.ATOM, kinds.SCALAR, kinds.ENUM, kinds.HANDLE)


def can_be_opened(value: object) -> bool:
    return kinds.is_library_object(type(value)) or is_a_linked_text(value)


def has_its_parts_in(owner: object, names: frozenset[str]) -> bool:
    """Whether one of these attributes has objects that refer back to it. Cells do, and a vocabulary not."""
    for name, held in contents.pairs(contents.read(owner, kinds.OBJECT)[1]):
        if name in names and type(held) in (dict, list) and held:
            part = next(iter(held.values() if type(held) is dict else held))
            is_plain = kinds.kind_of(type(part)) == kinds.FOREIGN
            if is_plain and any(each is owner for each in contents.read(part, kinds.OBJECT)[1]):
                return True
    return False


def left_out(value: object, probe: Probe) -> frozenset[str] | None:
    """The attributes that are not state, or None if none is."""
    if not can_be_opened(value):
        return None
    attributes = dict(contents.pairs(contents.read(value, kinds.OBJECT)[1]))
    shared = [_names_used_by(held, value) for held in attributes.values() if _is_at_work(held)]
    if None in shared:
        return None
    closed = {name for name in attributes if any(name in (names or ()) for names in shared)}
    if kinds.is_connection(type(value)):
        closed |= {name for name, held in attributes.items() if not kinds.is_memory(name, held)}
        if closed == attributes.keys():
            return None
    return frozenset(
        name for name, held in attributes.items() if name in closed or _is_too_large(held, probe)
    )


def _names_used_by(worker: object, owner: object) -> set[str] | None:
    """The attributes that a thread works on, if it runs a method of its owner. Else it may be any."""
    target = getattr(worker, "_target", None)
    if type(target) is not MethodType or target.__self__ is not owner:
        return None
    names: set[str] = set()
    todo: list[Any] = [target.__func__]
    while todo:
        if type(method := todo.pop()) is FunctionType:
            new = set(names_in(method.__code__).attributes) - names
            names |= new
            found = (inspect.getattr_static(type(owner), name, None) for name in new)
            todo += (each.fget if isinstance(each, property) else each for each in found)
    return names


def _is_at_work(value: object) -> bool:
    """Whether it is a live thread or task. Rewinding its owner's queue would have jobs done twice."""
    if issubclass(type(value), threading.Thread):
        return value.is_alive()  # type: ignore[attr-defined]
    return issubclass(type(value), asyncio.Task) and not value.done()  # type: ignore[attr-defined]


def _is_too_large(value: object, probe: Probe) -> bool:
    """Counts the data in a value. It leaves out live objects, each of which is judged by itself."""
    todo, seen, size = [value], {id(value)}, 0
    while todo and size <= _MOST_VALUES:
        held = todo.pop()
        kind = kinds.kind_of(type(held))
        if kind == kinds.OPAQUE:
            size += 0 if is_a_linked_text(held) else _pickled_bytes(held) // _BYTES_A_VALUE
        elif kind not in _LEAVES and (kind != kinds.FOREIGN or probe.holds_only_data(held)):
            items, attrs = contents.read(held, kinds.OBJECT if kind == kinds.FOREIGN else kind)
            size += len(items) + len(attrs)
            unseen = {id(child): child for child in items + attrs if id(child) not in seen}
            seen.update(unseen)
            todo += unseen.values()
    return size > _MOST_VALUES


def _pickled_bytes(value: object) -> int:
    try:
        return len(opaque.freeze(value, settings.max_value_bytes))
    except opaque.Uncopyable as why:
        return 2**40 if str(why) == opaque.TOO_LARGE else 0
