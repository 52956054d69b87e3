"""Checks many values that have not changed lately in a few C calls, by what the collector sees in them.

A block may report a change where there is none, and never the reverse.
"""

import gc
import types
from itertools import chain
from typing import Any

from . import kinds
from .addresses import addresses
from .contents import own_dict
from .dict_versions import version_of
from .encode import Shadow

SIZE = 128
_GAP = (object(),)
"""Stands between two holders, so that an item that moves from one to the next shows."""


def holders_of(shadow: Shadow) -> list[Any] | None:
    """Objects of which one shows each change of the value in its referents or keys, if there are such."""
    value, kind = shadow.value, shadow.kind
    cls = type(value)
    if kind == kinds.HANDLE:
        if cls is types.FunctionType:
            defaults = value.__kwdefaults__
            tables: list[Any] = [vars(value), {} if defaults is None else defaults]
            plain = type(tables[0]) is type(tables[1]) is dict
            return [value, *tables, *(value.__closure__ or ())] if plain else None
        if cls is type:
            return gc.get_referents(vars(value))
        return [] if cls is types.ModuleType or cls is types.MethodType else None
    if cls is dict:
        # From 3.13 the values of an object's `__dict__` may be referents of the object alone.
        return [value] if len(gc.get_referents(value)) >= len(value) else None
    if cls is list or cls is set or cls is frozenset:
        return [value]
    return _of_object(value) if kind == kinds.OBJECT else None


def _of_object(value: Any) -> list[Any] | None:
    table = own_dict(value)
    if table is not None and type(table) is not dict:
        return None
    try:
        # An unset slot leaves no gap, so a value could move into it unseen.
        held = [slot.__get__(value) for slot in kinds.slots_of(type(value)).values()]
    except AttributeError:
        return None
    tables = [] if table is None else [table]
    return [value, *tables] if set(map(id, gc.get_referents(value))) >= set(map(id, held + tables)) else None


class _Contents:
    def __init__(self, holders: list[Any]) -> None:
        self._holders = [each for holder in holders for each in (holder, _GAP)]
        self._dicts = [holder for holder in holders if type(holder) is dict]
        referents, self._keys = self._look()
        self._kept, self._seen = list(referents), addresses(referents)

    def _look(self) -> tuple[tuple[Any, ...], list[Any]]:
        # The referents of a dict whose keys are all strings leave the keys out.
        try:
            keys = list(chain.from_iterable(self._dicts))
        except RuntimeError:  # another thread resized one
            keys = [object()]
        return tuple(gc.get_referents(*self._holders)), keys

    def changed(self) -> bool:
        if not self._holders:
            return False
        referents, keys = self._look()
        return addresses(referents) != self._seen or keys != self._keys

    def absorb(self, other: "_Contents") -> None:
        self._holders += other._holders
        self._dicts += other._dicts
        self._keys += other._keys
        self._kept += other._kept
        self._seen += other._seen


class Block:
    def __init__(self, members: dict[Shadow, list[Any]]) -> None:
        self.shadows = list(members)
        found = [(holder, version_of(holder)) for holder in chain(*members.values())]
        self._views = [view for _, view in found if view is not None]
        self._versions = b"".join(self._views)
        self._versioned = _Contents([holder for holder, view in found if view is not None])
        """Read only when a version has changed. It keeps the dicts behind the views alive."""
        self._others = _Contents([holder for holder, view in found if view is None])

    def changed(self) -> bool:
        if (versions := b"".join(self._views)) != self._versions:
            if self._versioned.changed():
                return True
            self._versions = versions
        return self._others.changed()

    def absorb(self, other: "Block") -> None:
        self.shadows += other.shadows
        self._versioned.absorb(other._versioned)
        self._others.absorb(other._others)
        self._views += other._views
        self._versions += other._versions
