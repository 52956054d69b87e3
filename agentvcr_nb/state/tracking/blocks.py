"""Checks many values that have not changed lately in a few C calls, by what the collector sees in them.

A block may report a change where there is none, and never the reverse. So a value is added before it is
read: a change in between then shows at the next check.
"""

import gc
from array import array
from collections.abc import Collection, Iterator
from itertools import chain, compress, count
from operator import attrgetter, is_, ne
from typing import Any, NamedTuple

from ..codec.shadow import Shadow
from ..values.addresses import WORDS, addresses_in_own_list, are_as_they_were, views_of_lists
from .dict_versions import version_of

_SIZE, _STRETCH = 128, 48
_MANY_DICTS = 1000
"""From here on NumPy is worth its import: it reads the versions ten times as fast."""
_items_of = attrgetter("items")
_GAP = (object(),)
"""Stands between two holders, so that an item that moves from one to the next shows."""


def _differences(before: "array[int]", now: "array[int]") -> Iterator[int]:
    for start in range(0, len(now), _STRETCH):
        old, new = before[start : start + _STRETCH], now[start : start + _STRETCH]
        if old != new:
            yield from compress(count(start), map(ne, old, new))


class _Versions:
    """The dicts that are checked by their versions. A dict stays here after a change."""

    def __init__(self) -> None:
        self.owners: list[Shadow] = []
        self._dicts: list[Any] = []
        """Keeps the memory at the places alive."""
        self._places = array("q")
        self._seen = array("Q")
        self._views: list[memoryview] = []
        """Of the places, for as long as they are few."""

    def add(self, owner: Shadow, table: Any, place: int) -> None:
        self.owners.append(owner)
        self._dicts.append(table)
        self._places.append(place)
        self._seen.append(WORDS[place])

    def changed(self) -> list[Shadow]:
        before = self._seen
        if len(before) < _MANY_DICTS:
            self._views += [WORDS[place : place + 1] for place in self._places[len(self._views) :]]
            self._seen = array("Q", b"".join(self._views))
            return [self.owners[at] for at in _differences(before, self._seen)]
        import numpy as np

        now = np.frombuffer(WORDS, np.uint64).take(np.array(self._places))
        self._seen = array("Q", now.tobytes())
        return [self.owners[at] for at in np.flatnonzero(now != np.array(before, np.uint64))]

    def remove(self, gone: set[Shadow]) -> None:
        if gone.isdisjoint(self.owners):
            return
        stays, self._views = [owner not in gone for owner in self.owners], []
        self.owners, self._dicts = list(compress(self.owners, stays)), list(compress(self._dicts, stays))
        self._places = array("q", compress(self._places, stays))
        self._seen = array("Q", compress(self._seen, stays))


class _Copied(NamedTuple):
    items: list[Any]
    before: list[memoryview]
    now: list[memoryview]


class _LongLists:
    """A block of lists that are compared in memory with the copies that their shadows have."""

    def __init__(self) -> None:
        self.members: dict[Shadow, _Copied] = {}
        self._all = _Copied([], [], [])

    def add(self, owner: Shadow, copied: _Copied) -> None:
        self.members[owner] = copied
        self._all.items.append(copied.items)
        self._all.before.extend(copied.before)
        self._all.now.extend(copied.now)

    def changed(self) -> list[Shadow]:
        """A list that has been read again since it was added counts too."""
        items, before, now = self._all
        if all(map(is_, items, map(_items_of, self.members))) and are_as_they_were(before, now):
            return []
        return [
            owner
            for owner, (items, before, now) in self.members.items()
            if owner.items is not items or not are_as_they_were(before, now)
        ]

    def remove(self, gone: Collection[Shadow]) -> None:
        members, self.members, self._all = self.members, {}, _Copied([], [], [])
        for owner, copied in members.items():
            if owner not in gone:
                self.add(owner, copied)


def _keys(dicts: list[Any]) -> list[object]:
    """The referents of a dict whose keys are all strings leave the keys out."""
    try:
        return list(chain.from_iterable(dicts))
    except RuntimeError:  # another thread resized one
        return [object()]


class _Held(NamedTuple):
    """What some holders held. `referents` is kept so that no other object gets one of their addresses."""

    holders: list[Any]
    dicts: list[Any]
    referents: list[Any]
    keys: list[Any]
    seen: bytearray

    def changed(self) -> bool:
        now = addresses_in_own_list(gc.get_referents(*self.holders))
        return now != self.seen or (bool(self.dicts) and _keys(self.dicts) != self.keys)

    def extend(self, other: "_Held") -> None:
        self.holders.extend(other.holders)
        self.referents.extend(other.referents)
        self.seen.extend(other.seen)
        if other.dicts:
            self.dicts.extend(other.dicts)
            self.keys.extend(other.keys)


class _Contents:
    """A block of values that are checked by comparing what their holders refer to."""

    def __init__(self) -> None:
        self.members: dict[Shadow, _Held] = {}
        self._all = _Held([], [], [], [], bytearray())

    def add(self, owner: Shadow, holders: list[Any], dicts: list[Any]) -> None:
        referents = gc.get_referents(*holders)
        seen = bytearray(addresses_in_own_list(referents))
        held = self.members[owner] = _Held(holders, dicts, referents, _keys(dicts) if dicts else [], seen)
        self._all.extend(held)

    def changed(self) -> list[Shadow]:
        if not self._all.changed():
            return []
        return [owner for owner, held in self.members.items() if held.changed()]

    def remove(self, gone: Collection[Shadow]) -> None:
        self.members = {owner: held for owner, held in self.members.items() if owner not in gone}
        self._all = _Held([], [], [], [], bytearray())
        for held in self.members.values():
            self._all.extend(held)


class Blocks:
    """The values that have been calm, in groups of which each is checked as a whole."""

    def __init__(self) -> None:
        self._versions = _Versions()
        self._blocks: list[_Contents | _LongLists] = []
        self._contents: _Contents | None = None
        self._lists: _LongLists | None = None
        """The blocks that are being filled."""
        self.is_intact = True
        """It has reported no change, and still has all that was added."""

    def add_by_version(self, shadow: Shadow, table: object) -> bool:
        """False if the dict has none."""
        if (place := version_of(table)) is None:
            return False
        self._versions.add(shadow, table, place)
        return True

    def add_long_list(self, shadow: Shadow) -> bool:
        """False if it cannot be checked so. Unlike the others, it is added after it has been read."""
        if (views := views_of_lists(shadow.value, shadow.items)) is None:
            return False
        if self._lists is None or len(self._lists.members) >= _SIZE:
            self._lists = _LongLists()
            self._blocks.append(self._lists)
        self._lists.add(shadow, _Copied(shadow.items, *views))
        return True

    def add(self, shadow: Shadow, holders: list[Any]) -> None:
        unversioned: list[object] = []
        dicts = []
        for holder in holders:
            if type(holder) is dict:
                if self.add_by_version(shadow, holder):
                    continue
                dicts.append(holder)
            unversioned += (holder, _GAP)
        if unversioned:
            if self._contents is None or len(self._contents.members) >= _SIZE:
                self._contents = _Contents()
                self._blocks.append(self._contents)
            self._contents.add(shadow, unversioned, dicts)

    def changed(self) -> tuple[list[Shadow], list[Shadow]]:
        """The values that may have changed: those that stay in a block, and those that were taken out."""
        left: list[Shadow] = []
        was_intact, self.is_intact = self.is_intact, False  # An interrupt may come before the end.
        for block in self._blocks:
            if changed := block.changed():
                block.remove(set(changed))
                left += changed
        # An object may have another table of attributes now.
        if objects := {each for each in left if type(each.value) not in (list, dict, set)}:
            self._versions.remove(objects)
        staying = self._versions.changed()
        self.is_intact = was_intact and not (staying or left)
        return staying, left

    def remove(self, gone: set[Shadow]) -> None:
        self.is_intact &= gone.isdisjoint(self._versions.owners)
        self._versions.remove(gone)
        for block in self._blocks:
            if not gone.isdisjoint(block.members):
                self.is_intact = False
                block.remove(gone)
        filling = self._contents, self._lists
        self._blocks = [block for block in self._blocks if block.members or block in filling]
