"""Follows a graph of live values, and reports what changed since the last look.

Children are compared by identity with those seen last time. Equality would miss 1 becoming True, a
new key order, and one list becoming two.
"""

from collections.abc import Callable
from enum import EnumType
from itertools import chain, compress, count
from operator import is_not
from typing import Any

from ..codec.encode import Encoder, Shadow, Via
from ..codec.nodes import Delta, Drop, Put, Splice
from ..values import kinds
from ..values.addresses import addresses, common_start, identical
from ..values.contents import Namespace
from ..values.kinds import DICT, HANDLE, LIST, OPAQUE
from . import libraries
from .blocks import Blocks
from .holders import holders_of
from .roots import Roots

Journal = dict[int, tuple[Shadow, list[Any], list[Any]]]
"""Node number -> its shadow, and the items and attributes that it had before it first changed."""

_RESTLESS = 16
"""A value that has changed is checked by itself for this many scans, before a block takes it back."""
_UNFIT = 1024
"""A value that no block can check is offered again after this many scans."""


_MOST_OPENED = 2000
"""How many of the libraries' live objects are followed at a time. They can lead to a whole process."""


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
    """An encoder that keeps its shadows, and compares them with the live values at each scan."""

    def __init__(self, *, opens_libraries: bool = True) -> None:
        """Without `opens_libraries` it keeps to the rules of format 1, which left their objects closed."""
        super().__init__()
        self.roots = Roots(searches_sdks=opens_libraries)
        self.root: dict[str, Any] = {"spaces": self.roots.spaces, "classes": self.roots.classes}
        """Node 1. Whatever is put in here is followed."""
        self.journals: list[Journal] = []
        self.on_met: Callable[[Shadow], None] = lambda shadow: None
        self._single: list[Shadow] = []
        """The values that are checked one by one."""
        self._blocks = Blocks()
        self._unopened: list[Shadow] = []
        """Handles that may be a library's objects. They are opened last, so the user's paths come first."""
        self._opened: dict[int, Via] = {}
        """The ways to those that were opened, by their ids."""
        self._most_opened = _MOST_OPENED if opens_libraries else 0
        self._scans = 0
        self._sweep_at = 512
        self.encode(self.root)

    def meeting(self, shadow: Shadow) -> None:
        if shadow.kind in (HANDLE, OPAQUE) or type(shadow.value) is tuple:
            return
        if not self._settle(shadow):
            self._single.append(shadow)

    def met(self, shadow: Shadow) -> None:
        cls, kind = type(shadow.value), shadow.kind
        if kind == HANDLE:
            super().met(shadow)
            self.roots.meet(shadow.value, handle=True)
            if shadow.attrs or issubclass(cls, (Namespace, *kinds.CODE)):
                self._single.append(shadow)
            elif self._most_opened and not shadow.note:
                self._unopened.append(shadow)
        elif cls not in kinds.CONTAINERS:
            self.roots.meet(shadow.value)
            if kind == OPAQUE:
                self._single.append(shadow)
        self.on_met(shadow)

    def scan(self) -> Delta:
        """What has changed since the last scan, with the nodes of all values that are new."""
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
                delta.append(Put(shadow.nid, node))
            if not self.roots.grew:
                if not self._open_libraries(delta):
                    break
                continue
            self.roots.grew = False
            for holder in (*self.root.values(), *self.roots.spaces.values()):
                if known := self.shadows.get(id(holder)):
                    self._check(known, delta)
        if len(self.shadows) > self._sweep_at:
            self._sweep(delta)
        return delta

    def _open_libraries(self, delta: Delta) -> bool:
        """Starts to follow the attributes of the libraries' live objects, and says if it opened any."""
        unopened, self._unopened, count = self._unopened, [], len(self._opened)
        for shadow in unopened:
            if len(self._opened) >= self._most_opened:
                break
            shadow.left_out = libraries.left_out(shadow.value)
            if shadow.left_out is not None:
                if shadow.left_out:
                    shadow.note = f"not followed: {', '.join(sorted(shadow.left_out))}"
                self._opened[id(shadow.via)] = shadow.via
                if not self._settle(shadow):
                    self._single.append(shadow)
                self.read(shadow)
                delta.append(Put(shadow.nid, self.node(shadow)))
        return len(self._opened) > count

    def is_a_librarys(self, shadow: Shadow, *, itself: bool = False) -> bool:
        """Whether it was reached through a library's live object, or with `itself` also whether it is one."""
        via = shadow.via
        if via and not itself:
            via = via[0]
        while via and self._opened:
            if id(via) in self._opened:
                return True
            via = via[0]
        return False

    def _settle(self, shadow: Shadow) -> bool:
        """Hands the value to the blocks, if they can check it. It must be read afterwards."""
        if (holders := holders_of(shadow)) is None:
            shadow.calm_at = self._scans + _UNFIT
            return False
        self._blocks.add(shadow, holders)
        return True

    def _check(self, shadow: Shadow, delta: Delta) -> None:
        """Reads one value again, and adds its change to the delta and to the open journals."""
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
            if kind == OPAQUE:
                unchanged = shadow.frozen == frozen
            else:
                unchanged = same_attrs and identical(items, shadow.items)
            if unchanged:
                return
        shadow.calm_at = self._scans + _RESTLESS
        for journal in self.journals:
            journal.setdefault(shadow.nid, (shadow, items, attrs))
        if grew:
            delta.append(
                Splice(shadow.nid, len(items), 0, self.children(shadow, len(items), len(shadow.items)))
            )
        elif same_attrs and kind != OPAQUE:
            start, old_stop, new_stop = splice(items, shadow.items, 2 if kind == DICT else 1)
            delta.append(Splice(shadow.nid, start, old_stop - start, self.children(shadow, start, new_stop)))
        else:
            delta.append(Put(shadow.nid, self.node(shadow)))

    def _sweep(self, delta: Delta) -> None:
        """Drops the shadows of the values that the root no longer reaches."""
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
        delta += (Drop(shadow.nid) for shadow in gone)
        self.shadows = alive
        self._blocks.remove(set(gone))
        for shadow in gone:
            if shadow.left_out is not None:
                self._opened.pop(id(shadow.via), None)
        self._single = [shadow for shadow in self._single if id(shadow.value) in alive]
