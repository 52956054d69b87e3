"""Finds the few objects in which the collector would see any change of a value."""

import gc
import types
from typing import Any

from ..codec.shadow import Shadow
from ..values import kinds
from ..values.contents import Namespace, own_dict
from .dict_versions import version_of

LONG_LIST = 64
"""A list of this length is compared with its copy, which is quicker and takes less memory."""


def holders_of(shadow: Shadow) -> list[Any] | None:
    """Objects of which one shows each change of the value in its referents or keys, if there are such."""
    value, kind = shadow.value, shadow.kind
    cls = type(value)
    if shadow.left_out is not None:
        return _of_object(value)
    if kind == kinds.HANDLE:
        return _of_handle(value)
    if cls is dict:
        # From 3.13 the values of an object's `__dict__` may be referents of the object alone.
        return [value] if len(gc.get_referents(value)) >= len(value) else None
    if cls is list and len(value) >= LONG_LIST:
        return None
    if cls is list or cls is set or cls is frozenset:
        return [value]
    return _of_object(value) if kind == kinds.OBJECT else None


def _of_handle(value: Any) -> list[object] | None:
    cls = type(value)
    if cls is types.FunctionType:
        defaults = value.__kwdefaults__
        tables: list[object] = [vars(value), {} if defaults is None else defaults]
        plain = type(tables[0]) is type(tables[1]) is dict
        return [value, *tables, *(value.__closure__ or ())] if plain else None
    if cls is type:
        return gc.get_referents(vars(value))
    if cls is Namespace:
        # Without a version, all of a module's variables would be read for the sake of a few.
        return None if version_of(value.values) is None else [value.values, value.names]
    return [] if cls is types.ModuleType or cls is types.MethodType else None


def _of_object(value: object) -> list[object] | None:
    table = own_dict(value)
    if table is not None and type(table) is not dict:
        return None
    try:
        # An unset slot leaves no gap, so a value could move into it unseen.
        held = [slot.__get__(value) for slot in kinds.slots_of(type(value)).values()]
    except AttributeError:
        return None
    tables = [] if table is None else [table]
    shown = set(map(id, gc.get_referents(value))).issuperset(map(id, held + tables))
    return [value, *tables] if shown else None
