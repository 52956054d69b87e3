"""Follows a graph of live values, and reports what changed since the last look.

Children are compared by identity with those seen last time. Equality would miss 1 becoming True, a
new key order, and one list becoming two.

A delta is a list of `[number, node]`, `[number, start, removed, added]` for a splice of a node's
items, and `[number]` for a node that nothing refers to any more.
"""

import gc
from collections.abc import Callable
from itertools import chain, compress, count
from operator import is_not
from typing import Any

from . import kinds
from .contents import Namespace, identical
from .encode import Encoder, Shadow
from .kinds import DICT, HANDLE, OPAQUE
from .roots import Roots

Delta = list[list[Any]]
Journal = dict[int, tuple[Shadow, list[Any], list[Any]]]
"""Node number -> its shadow, and the items and attributes that it had before it first changed."""

_BLOCK = 64


class _Block:
    """Plain dicts and lists that have not changed lately, checked together in a few C calls."""

    def __init__(self, shadows: list[Shadow]) -> None:
        self.shadows = shadows
        self._values = [shadow.value for shadow in shadows]
        self._dicts = [value for value in self._values if type(value) is dict]
        self._seen = self._look()

    def _look(self) -> tuple[list[Any], list[int], list[Any]]:
        # The referents of a dict whose keys are all strings leave the keys out.
        try:
            keys = list(chain.from_iterable(self._dicts))
        except RuntimeError:  # another thread resized one
            keys = [object()]
        return gc.get_referents(*self._values), list(map(len, self._values)), keys

    def changed(self) -> bool:
        now, seen = self._look(), self._seen
        return not (now[1] == seen[1] and identical(now[0], seen[0]) and now[2] == seen[2])


def splice(old: list[Any], new: list[Any], stride: int = 1) -> tuple[int, int, int]:
    """Where two lists start to differ, and where the difference ends in each."""
    shortest = min(len(old), len(new))
    start = next(compress(count(), map(is_not, old, new)), shortest)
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
        self._young: list[Shadow] = []
        self._blocks: list[_Block] = []
        self._sweep_at = 512
        self.encode(self.root)

    def met(self, shadow: Shadow) -> None:
        super().met(shadow)
        cls = type(shadow.value)
        if cls in (dict, list) and shadow.kind != HANDLE:
            self._young.append(shadow)
        elif cls is not tuple:
            self.roots.meet(shadow.value, handle=shadow.kind == HANDLE)
            if shadow.kind != HANDLE or shadow.attrs or issubclass(cls, (Namespace, *kinds.CODE)):
                self._single.append(shadow)
        self.on_met(shadow)

    def scan(self) -> Delta:
        delta: Delta = []
        young, self._young = self._young, []
        for block in [block for block in self._blocks if block.changed()]:
            self._blocks.remove(block)
            young += block.shadows
        self._check_young(young, delta)
        for shadow in list(self._single):
            self._check(shadow, delta)
        while True:
            delta += ([shadow.nid, node] for shadow, node in self.drain())
            if not self.roots.grew:
                break
            self.roots.grew = False
            for holder in (*self.root.values(), *self.roots.spaces.values()):
                if known := self.shadows.get(id(holder)):
                    self._check(known, delta)
        if len(self.shadows) > self._sweep_at:
            self._sweep(delta)
        return delta

    def _check_young(self, young: list[Shadow], delta: Delta) -> None:
        for start in range(0, len(young), _BLOCK):
            group = young[start : start + _BLOCK]
            # Its baseline is taken first, so that a change in between shows next time.
            block = _Block(group) if len(group) == _BLOCK else None
            still: list[Shadow] = []
            for shadow in group:
                (self._single if self._check(shadow, delta) else still).append(shadow)
            if block and len(still) == _BLOCK:
                self._blocks.append(block)
            else:
                self._young += still

    def _check(self, shadow: Shadow, delta: Delta) -> bool:
        items, attrs, frozen, kind = shadow.items, shadow.attrs, shadow.frozen, shadow.kind
        self.read(shadow)
        same_attrs = identical(attrs, shadow.attrs)
        if kind == OPAQUE:
            if shadow.frozen == frozen:
                return False
        elif same_attrs and identical(items, shadow.items):
            return False
        for journal in self.journals:
            journal.setdefault(shadow.nid, (shadow, items, attrs))
        if same_attrs and kind != OPAQUE:
            start, old_stop, new_stop = splice(items, shadow.items, 2 if kind == DICT else 1)
            delta.append([shadow.nid, start, old_stop - start, self.children(shadow, start, new_stop)])
        else:
            delta.append([shadow.nid, self.node(shadow)])
        return True

    def _sweep(self, delta: Delta) -> None:
        shadows = self.shadows
        alive = {id(self.root): shadows[id(self.root)]}
        todo = list(alive.values())
        while todo:
            shadow = todo.pop()
            for child in chain(shadow.items, shadow.attrs):
                if kinds.kind_of(type(child)) == kinds.ENUM:
                    child = child._value_
                if (key := id(child)) in shadows and key not in alive:
                    alive[key] = shadows[key]
                    todo.append(shadows[key])
        self._sweep_at = 2 * len(alive) + 512
        if len(alive) == len(shadows):
            return
        delta += ([shadow.nid] for key, shadow in shadows.items() if key not in alive)
        self.shadows = alive
        for block in [b for b in self._blocks if any(id(s.value) not in alive for s in b.shadows)]:
            self._blocks.remove(block)
            self._young += block.shadows
        self._young = [shadow for shadow in self._young if id(shadow.value) in alive]
        self._single = [shadow for shadow in self._single if id(shadow.value) in alive]
