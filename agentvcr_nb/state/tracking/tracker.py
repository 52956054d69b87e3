"""Follows a graph of live values, and reports what changed since the last look.

Children are compared by identity with those seen last time. Equality would miss 1 becoming True, a
new key order, and one list becoming two.

A delta is a list of `[number, node]`, `[number, start, removed, added]` for a splice of a node's
items, and `[number]` for a node that nothing refers to any more.
"""

from collections.abc import Callable
from enum import EnumType
from itertools import chain, compress, count
from operator import is_not
from typing import Any

from ..codec.encode import Encoder, Shadow
from ..values import kinds
from ..values.addresses import addresses, common_start, identical
from ..values.contents import Namespace
from ..values.kinds import DICT, HANDLE, LIST, OPAQUE
from .blocks import Blocks
from .holders import holders_of
from .roots import Roots

Delta = list[list[Any]]
Journal = dict[int, tuple[Shadow, list[Any], list[Any]]]
"""Node number -> its shadow, and the items and attributes that it had before it first changed."""

_RESTLESS = 16
"""For how many scans a value that has changed is checked by itself."""
_UNFIT = 1024
"""The same for a value that no block can check."""


def splice(old: list[Any], new: list[Any], stride: int = 1) -> tuple[int, int, int]:
    """Where two lists start to differ, and where the difference ends in each."""
    shortest = min(len(old), len(new))
    if (start := common_start(old, new)) == len(old):
        return start, start, len(new)
    start -= start % stride
    same = next(compress(count(), map(is_not, reversed(old), reversed(new))), shortest)
    same = min(same, shortest - start)
    same -= same % stride
    return start, len(old) - same, len(new) - same


class Tracker(Encoder):
    def __init__(self) -> None:
        super().__init__()
        self.roots = Roots()
        self.root: dict[str, Any] = {"spaces": self.roots.spaces, "classes": self.roots.classes}
        """Node 1. Whatever is put in here is followed."""
        self.journals: list[Journal] = []
        self.on_met: Callable[[Shadow], None] = lambda shadow: None
        self._single: list[Shadow] = []
        """Checked one by one."""
        self._blocks = Blocks()
        self._scans = 0
        self._sweep_at = 512
        self.encode(self.root)

    def meeting(self, shadow: Shadow) -> None:
        if (
            shadow.kind not in (HANDLE, OPAQUE)
            and type(shadow.value) is not tuple
            and not self._settle(shadow)
        ):
            self._single.append(shadow)

    def met(self, shadow: Shadow) -> None:
        cls, kind = type(shadow.value), shadow.kind
        if kind == HANDLE:
            super().met(shadow)
            self.roots.meet(shadow.value, handle=True)
            if shadow.attrs or issubclass(cls, (Namespace, *kinds.CODE)):
                self._single.append(shadow)
        elif cls not in kinds.CONTAINERS:
            self.roots.meet(shadow.value)
            if kind == OPAQUE:
                self._single.append(shadow)
        self.on_met(shadow)

    def scan(self) -> Delta:
        delta: Delta = []
        self._scans = scans = self._scans + 1
        staying, left = self._blocks.changed()
        single = []
        for shadow in self._single:
            if shadow.calm_at > scans or not self._settle(shadow):
                single.append(shadow)
            self._check(shadow, delta)
        self._single = single + left
        for shadow in staying + left:
            self._check(shadow, delta)
        while True:
            for shadow, node in self.drain():
                delta.append([shadow.nid, node])
            if not self.roots.grew:
                break
            self.roots.grew = False
            for holder in (*self.root.values(), *self.roots.spaces.values()):
                if known := self.shadows.get(id(holder)):
                    self._check(known, delta)
        if len(self.shadows) > self._sweep_at:
            self._sweep(delta)
        return delta

    def _settle(self, shadow: Shadow) -> bool:
        """Hands the value to the blocks, if they can check it. It must be read afterwards."""
        if (holders := holders_of(shadow)) is None:
            shadow.calm_at = self._scans + _UNFIT
            return False
        self._blocks.add(shadow, holders)
        return True

    def _check(self, shadow: Shadow, delta: Delta) -> None:
        items, attrs, frozen, kind = shadow.items, shadow.attrs, shadow.frozen, shadow.kind
        if kind == LIST and type(shadow.value) is list:
            now = tuple(shadow.value)
            before, shadow.pointers = shadow.pointers or addresses(tuple(items)), addresses(now)
            if shadow.pointers == before:
                return
            shadow.items, same_attrs, grew = list(now), True, shadow.pointers.startswith(before)
        else:
            self.read(shadow)
            same_attrs, grew = not (attrs or shadow.attrs) or identical(attrs, shadow.attrs), False
            if shadow.frozen == frozen if kind == OPAQUE else same_attrs and identical(items, shadow.items):
                return
        shadow.calm_at = self._scans + _RESTLESS
        for journal in self.journals:
            journal.setdefault(shadow.nid, (shadow, items, attrs))
        if grew:
            delta.append([shadow.nid, len(items), 0, self.children(shadow, len(items), len(shadow.items))])
        elif same_attrs and kind != OPAQUE:
            start, old_stop, new_stop = splice(items, shadow.items, 2 if kind == DICT else 1)
            delta.append([shadow.nid, start, old_stop - start, self.children(shadow, start, new_stop)])
        else:
            delta.append([shadow.nid, self.node(shadow)])

    def _sweep(self, delta: Delta) -> None:
        shadows = self.shadows
        alive = {id(self.root): shadows[id(self.root)]}
        todo = list(alive.values())
        while todo:
            shadow = todo.pop()
            for child in chain(shadow.items, shadow.attrs):
                if isinstance(type(child), EnumType) and kinds.kind_of(type(child)) == kinds.ENUM:
                    child = child._value_
                if (key := id(child)) in shadows and key not in alive:
                    alive[key] = shadows[key]
                    todo.append(shadows[key])
        self._sweep_at = 2 * len(alive) + 512
        if len(alive) == len(shadows):
            return
        gone = [shadow for key, shadow in shadows.items() if key not in alive]
        delta += ([shadow.nid] for shadow in gone)
        self.shadows = alive
        self._blocks.remove(set(gone))
        self._single = [shadow for shadow in self._single if id(shadow.value) in alive]
