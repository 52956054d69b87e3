"""Follows a graph of live values, and reports what changed since the last look.

Children are compared by identity with those seen last time. Equality would miss 1 becoming True, a
new key order, and one list becoming two.
"""

from collections.abc import Callable
from enum import EnumType
from itertools import chain, compress, count
from operator import is_not
from typing import Any

from ...settings import settings
from ..codec.encode import Encoder, Shadow, Via
from ..codec.nodes import Delta, DictNode, Drop, FloatsNode, ListNode, Node, Put, Splice, Value
from ..codec.plain import is_plain
from ..values import contents, floats, kinds, opaque
from ..values.addresses import addresses_in_own_list, common_start, identical
from ..values.bulk import in_bulk
from ..values.contents import Namespace
from ..values.kinds import DICT, HANDLE, LIST, OPAQUE
from ..values.probe import is_a_linked_text
from . import libraries
from .blocks import Blocks
from .holders import LONG_LIST, holders_of
from .roots import Roots

Journal = dict[int, tuple[Shadow, list[Any], list[Any]]]
"""Node number -> its shadow, and the items and attributes that it had before it first changed."""

_RESTLESS = 16
"""A value that has changed is checked by itself for this many scans, before a block takes it back."""
_UNFIT = 1024
"""A value that no block can check is offered again after this many scans."""
_SMALL = 100
"""The dict of the built-ins, which is no data, has more entries."""
_NOTHING: list[object] = []
"""Shared, since each list that stays is more work for Python's collector."""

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

    makes_chunks = True

    def __init__(self, *, opens_libraries: bool = True) -> None:
        """Without `opens_libraries` it keeps to the rules of format 1, which left their objects closed."""
        super().__init__(is_format_1=not opens_libraries)
        self.probe.refuses_linked_texts = opens_libraries
        self.roots = Roots(searches_sdks=opens_libraries)
        self.root: dict[str, Any] = {"spaces": self.roots.spaces, "classes": self.roots.classes}
        """Node 1. Whatever is put in here is followed."""
        self.journals: list[Journal] = []
        self.changed: set[int] | None = None
        """The numbers of the nodes that have changed since someone has put a set here."""
        self.on_met: Callable[[Shadow], None] = lambda shadow: None
        self._single: list[Shadow] = []
        """The values that are checked one by one."""
        self._blocks = Blocks()
        self._more_blocks: list[Blocks] = []
        """Those that came filled. A value that leaves one is later taken back by `_blocks`."""
        self._unopened: list[Shadow] = []
        """Handles that may be a library's objects. They are opened last, so the user's paths come first."""
        self._opened: dict[int, Via] = {}
        """The ways to those that were opened, by their ids."""
        self._leading_on: set[int] = set()
        """The ids of those among them that count. One with only plain fields, as a sheet's cell, does not."""
        self.partly_followed: list[Shadow] = []
        """The libraries' objects that it started with, and that are past a limit or have parts that are."""
        self._most_opened = _MOST_OPENED if opens_libraries else 0
        self._scans = 0
        self._sweep_at = 512
        self.encode(self.root)

    def _add(self, value: Any, kind: str, via: Via) -> Shadow:
        shadow = super()._add(value, kind, via)
        if kind == OPAQUE and is_a_linked_text(value) and self.is_a_librarys(shadow):
            shadow.kind = HANDLE
        return shadow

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
            if kind == OPAQUE and not opaque.never_changes(shadow.value):
                self._single.append(shadow)
        self.on_met(shadow)

    def first_node(self, shadow: Shadow) -> Node:
        """The quick way for a plain dict or list. A large value is little else."""
        value = shadow.value
        cls = type(value)
        if (cls is not dict and cls is not list) or shadow.kind == HANDLE or settings.secret_paths:
            return super().first_node(shadow)
        if cls is list and len(value) >= LONG_LIST:
            shadow.items = items = value.copy()
            is_settled = self._blocks.add_long_list(shadow)
        else:
            is_settled = self._blocks.add_by_version(shadow, value) or self._settle(shadow)
            shadow.items = items = contents.read(value, shadow.kind)[0]
        if not is_settled:
            self._single.append(shadow)
        if not is_plain(shadow):
            return self.node(shadow)
        if cls is dict:
            return DictNode(self._plain_items(shadow, is_a_dict=True))
        if len(items) >= LONG_LIST and (packed := floats.packed(items)):
            shadow.is_packed = True
            return FloatsNode([packed])  # type: ignore[list-item]
        return ListNode(self._plain_items(shadow, is_a_dict=False))

    def _plain_items(self, shadow: Shadow, *, is_a_dict: bool) -> list[Value]:
        items, longest, small = shadow.items, settings.max_value_bytes, min(_SMALL, settings.max_items)
        encoded, holder, shadows = items.copy(), id(shadow.value), self.shadows
        for at, item in enumerate(items):
            cls = type(item)
            if (cls is str and len(item) <= longest) or cls is float or item is None or cls is bool:
                continue
            if cls is int and item.bit_length() < 4096:
                continue
            key = at
            if is_a_dict:
                key = items[at - 1] if type(items[at - 1]) is str else at // 2
            is_small = (cls is dict or cls is list) and len(item) <= small
            if is_small and (address := id(item)) not in shadows:  # what `encode` would do, in fewer steps
                self.count += 1
                kind, via = DICT if cls is dict else LIST, (shadow.via, key)
                child = Shadow(item, self.count, kind, via, holder, "", _NOTHING, _NOTHING)
                shadows[address], encoded[at] = child, [self.count]
                self._unread.append(child)
            else:
                self._holder = holder
                encoded[at] = self.encode(item, (shadow.via, key))
        return encoded

    def node(self, shadow: Shadow) -> Node:
        self.hides = False
        node = super().node(shadow)
        shadow.hides |= self.hides
        return node

    def scan(self) -> Delta:
        """What has changed since the last scan, with the nodes of all values that are new."""
        self.probe.forget()
        try:
            with in_bulk():
                return self._scan()
        finally:
            self.probe.forget()
            self.roots.barren.clear()

    def _scan(self) -> Delta:
        delta: Delta = []
        known_before = len(self.shadows)
        self._scans = scans = self._scans + 1
        staying, left = self._blocks.changed()
        for blocks in self._more_blocks:
            more_staying, more_left = blocks.changed()
            staying += more_staying
            left += more_left
        single = []
        for shadow in self._single:
            if shadow.calm_at > scans or not self._settle(shadow):
                single.append(shadow)
            self._check(shadow, delta)
        self._single = single + left
        for shadow in staying + left:
            self._check(shadow, delta)
        while True:
            while self._unread:
                self.take_in(self._unread.popleft(), delta)
            if not self.roots.grew:
                if not self._open_libraries(delta):
                    break
                continue
            self.roots.grew = False
            for holder in (*self.root.values(), *self.roots.spaces.values()):
                if known := self.shadows.get(id(holder)):
                    self._check(known, delta)
        if known_before == 1:  # all that the first scan has met is alive
            self._sweep_at += 2 * len(self.shadows)
        if len(self.shadows) > self._sweep_at:
            self._sweep(delta)
        return delta

    def take_in(self, shadow: Shadow, delta: Delta) -> None:
        delta.append(Put(shadow.nid, self.first_node(shadow)))

    def _open_libraries(self, delta: Delta) -> bool:
        """Starts to follow the attributes of the libraries' live objects, and says if it opened any."""
        unopened, self._unopened, count = self._unopened, [], len(self._opened)
        for shadow in unopened:
            if len(self._leading_on) >= self._most_opened:
                if self._scans == 1 and libraries.can_be_opened(shadow.value):
                    self.partly_followed.append(shadow)
                continue
            shadow.left_out = libraries.left_out(shadow.value, self.probe)
            if shadow.left_out is not None:
                if shadow.left_out:
                    shadow.note = f"not followed: {', '.join(sorted(shadow.left_out))}"
                    if self._scans == 1 and libraries.has_its_parts_in(shadow.value, shadow.left_out):
                        self.partly_followed.append(shadow)
                self._opened[id(shadow.via)] = shadow.via
                if not self._settle(shadow):
                    self._single.append(shadow)
                self.read(shadow)
                waiting = len(self._unread)
                delta.append(Put(shadow.nid, self.node(shadow)))
                if any(self._unread[at].kind != OPAQUE for at in range(waiting - len(self._unread), 0)):
                    self._leading_on.add(id(shadow.via))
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
        is_a_long_list = shadow.kind == LIST and type(shadow.value) is list and len(shadow.value) >= LONG_LIST
        if is_a_long_list and self._blocks.add_long_list(shadow):
            return True
        if (holders := holders_of(shadow)) is None:
            shadow.calm_at = self._scans + _UNFIT
            return False
        self._blocks.add(shadow, holders)
        return True

    def _check(self, shadow: Shadow, delta: Delta) -> None:
        """Reads one value again, and adds its change to the delta and to the open journals."""
        items, attrs, frozen, kind = shadow.items, shadow.attrs, shadow.frozen, shadow.kind
        if kind == LIST and type(shadow.value) is list:
            now = shadow.value.copy()
            before, after = addresses_in_own_list(items), addresses_in_own_list(now)
            if after == before:
                return
            shadow.items, same_attrs, grew = now, True, after.startswith(before)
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
        if self.changed is not None:
            self.changed.add(shadow.nid)
        self.hides = False
        if shadow.is_packed:
            shadow.is_packed = False
            delta.append(Put(shadow.nid, self.node(shadow)))
        elif grew:
            delta.append(
                Splice(shadow.nid, len(items), 0, self.children(shadow, len(items), len(shadow.items)))
            )
        elif same_attrs and kind != OPAQUE:
            start, old_stop, new_stop = splice(items, shadow.items, 2 if kind == DICT else 1)
            delta.append(Splice(shadow.nid, start, old_stop - start, self.children(shadow, start, new_stop)))
        else:
            delta.append(Put(shadow.nid, self.node(shadow)))
        shadow.hides |= self.hides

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
        removed = set(gone)
        for blocks in (self._blocks, *self._more_blocks):
            blocks.remove(removed)
        for shadow in gone:
            if shadow.left_out is not None:
                self._opened.pop(id(shadow.via), None)
                self._leading_on.discard(id(shadow.via))
        self._single = [shadow for shadow in self._single if id(shadow.value) in alive]
