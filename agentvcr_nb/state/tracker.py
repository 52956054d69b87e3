"""Follows a graph of live values, and reports what changed since the last look.

Children are compared by identity with those seen last time. Equality would miss 1 becoming True, a
new key order, and one list becoming two.

A delta is a list of `[number, node]`, `[number, start, removed, added]` for a splice of a node's
items, and `[number]` for a node that nothing refers to any more.
"""

from collections.abc import Callable
from itertools import chain, compress, count
from operator import is_not
from typing import Any

from . import blocks, kinds
from .addresses import identical
from .blocks import Block, holders_of
from .contents import Namespace
from .encode import Encoder, Shadow
from .kinds import DICT, HANDLE, OPAQUE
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
    if identical(old, new[:shortest]):
        return shortest, shortest, len(new)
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
        """Checked one by one."""
        self._blocks: list[Block] = []
        self._scans = 0
        self._sweep_at = 512
        self.encode(self.root)

    def met(self, shadow: Shadow) -> None:
        super().met(shadow)
        cls = type(shadow.value)
        if cls in (dict, list) and shadow.kind != HANDLE:
            self._single.append(shadow)
        elif cls is not tuple:
            self.roots.meet(shadow.value, handle=shadow.kind == HANDLE)
            if shadow.kind != HANDLE or shadow.attrs or issubclass(cls, (Namespace, *kinds.CODE)):
                self._single.append(shadow)
        self.on_met(shadow)

    def scan(self) -> Delta:
        delta: Delta = []
        self._scans += 1
        for block in [block for block in self._blocks if block.changed()]:
            self._dissolve(block)
        calm, single = [], []
        for shadow in self._single:
            if shadow.calm_at <= self._scans:
                calm.append(shadow)
            else:
                single.append(shadow)
                self._check(shadow, delta)
        for start in range(0, len(calm), blocks.SIZE):
            single += self._settle(calm[start : start + blocks.SIZE], delta)
        self._single = single
        while True:
            delta += ([shadow.nid, node] for shadow, node in self.drain())
            if not self.roots.grew:
                break
            self.roots.grew = False
            for holder in (*self.root.values(), *self.roots.spaces.values()):
                if (known := self.shadows.get(id(holder))) and self._check(known, delta):
                    for block in [block for block in self._blocks if known in block.shadows]:
                        self._dissolve(block)
        if len(self.shadows) > self._sweep_at:
            self._sweep(delta)
        return delta

    def _dissolve(self, block: Block) -> None:
        self._blocks.remove(block)
        self._single += block.shadows

    def _settle(self, group: list[Shadow], delta: Delta) -> list[Shadow]:
        """Checks the values, and puts those that stand still in a block. Returns the others."""
        left: list[Shadow] = []
        while group:
            members = {}
            for shadow in group:
                if (holders := holders_of(shadow)) is not None:
                    members[shadow] = holders
            # Its baseline is taken first, so that a change in between shows next time.
            block, still = Block(members), list[Shadow]()
            for shadow in group:
                if shadow not in members:
                    shadow.calm_at = self._scans + _UNFIT
                changed = self._check(shadow, delta)
                (still if shadow in members and not changed else left).append(shadow)
            if len(still) == len(members):
                if self._blocks and len(self._blocks[-1].shadows) + len(still) <= blocks.SIZE:
                    self._blocks[-1].absorb(block)
                elif still:
                    self._blocks.append(block)
                break
            group = still
        return left

    def _check(self, shadow: Shadow, delta: Delta) -> bool:
        items, attrs, frozen, kind = shadow.items, shadow.attrs, shadow.frozen, shadow.kind
        self.read(shadow)
        same_attrs = not (attrs or shadow.attrs) or identical(attrs, shadow.attrs)
        if kind == OPAQUE:
            if shadow.frozen == frozen:
                return False
        elif same_attrs and identical(items, shadow.items):
            return False
        shadow.calm_at = self._scans + _RESTLESS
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
                if type(child) is not str and kinds.kind_of(type(child)) == kinds.ENUM:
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
            self._dissolve(block)
        self._single = [shadow for shadow in self._single if id(shadow.value) in alive]
