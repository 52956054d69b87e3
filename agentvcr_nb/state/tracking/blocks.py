"""Checks many values that have not changed lately in a few C calls, by what the collector sees in them.

A block may report a change where there is none, and never the reverse. So a value is added before it is
read: a change in between then shows at the next check.
"""

import gc
from collections.abc import Collection
from itertools import chain, compress
from typing import Any, NamedTuple

from ..codec.encode import Shadow
from ..values.addresses import addresses
from .dict_versions import version_of

_SIZE = 256
_GAP = (object(),)
"""Stands between two holders, so that an item that moves from one to the next shows."""


class _Versions:
    """A block of dicts that are checked by their versions. A dict stays in it after a change."""

    def __init__(self) -> None:
        self.owners: list[Shadow] = []
        self._dicts: list[Any] = []
        """Keeps the memory behind the views alive."""
        self._views: list[Any] = []
        self._seen = b""

    def add(self, owner: Shadow, table: Any, view: Any) -> None:
        self.owners.append(owner)
        self._dicts.append(table)
        self._views.append(view)
        self._seen += view

    def changed(self) -> list[Shadow]:
        before, now = self._seen, b"".join(self._views)
        if before == now:
            return []
        self._seen, found = now, []
        # As two numbers, so that the highest bit in which they differ leads to a changed version.
        differ = int.from_bytes(before, "little") ^ int.from_bytes(now, "little")
        while differ:
            at = (differ.bit_length() - 1) // 64
            found.append(self.owners[at])
            differ &= (1 << 64 * at) - 1
        return found[::-1]

    def remove(self, gone: Collection[Shadow]) -> None:
        stays = [owner not in gone for owner in self.owners]
        self.owners, self._dicts, self._views = (
            list(compress(column, stays)) for column in (self.owners, self._dicts, self._views)
        )
        self._seen = b"".join(
            compress((self._seen[at : at + 8] for at in range(0, len(self._seen), 8)), stays)
        )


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
        now = addresses(tuple(gc.get_referents(*self.holders)))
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
        seen = bytearray(addresses(tuple(referents)))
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
        self._versions = [_Versions()]
        self._contents = [_Contents()]
        self._with_a_version: set[Shadow] = set()

    def add(self, shadow: Shadow, holders: list[Any]) -> None:
        unversioned: list[object] = []
        dicts = []
        for holder in holders:
            if type(holder) is dict:
                if (view := version_of(holder)) is not None:
                    if len(self._versions[-1].owners) >= _SIZE:
                        self._versions.append(_Versions())
                    self._versions[-1].add(shadow, holder, view)
                    self._with_a_version.add(shadow)
                    continue
                dicts.append(holder)
            unversioned += (holder, _GAP)
        if unversioned:
            if len(self._contents[-1].members) >= _SIZE // 2:
                self._contents.append(_Contents())
            self._contents[-1].add(shadow, unversioned, dicts)

    def changed(self) -> tuple[list[Shadow], list[Shadow]]:
        """The values that may have changed: those that stay in a block, and those that were taken out."""
        staying: list[Shadow] = []
        left: list[Shadow] = []
        for contents in self._contents:
            left += contents.changed()
        if left:
            # They may have other holders now.
            self.remove(set(left))
        for versions in self._versions:
            staying += versions.changed()
        return staying, left

    def remove(self, gone: set[Shadow]) -> None:
        for contents in self._contents:
            if not gone.isdisjoint(contents.members):
                contents.remove(gone)
        self._contents = [contents for contents in self._contents if contents.members] or [_Contents()]
        if not self._with_a_version.isdisjoint(gone):
            self._with_a_version -= gone
            for versions in self._versions:
                if not gone.isdisjoint(versions.owners):
                    versions.remove(gone)
            self._versions = [versions for versions in self._versions if versions.owners] or [_Versions()]
