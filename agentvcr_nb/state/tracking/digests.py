"""Keeps the fingerprint of each large value in the state, so that a call which is given one does not read it.

A change drops only the fingerprints of the value that changed and of those that hold it. They are the very
ones that `fingerprint.py` computes, so a call's key is the same with and without them.
"""

from enum import EnumType
from itertools import chain, repeat
from json.encoder import encode_basestring_ascii
from operator import itemgetter
from typing import NamedTuple

from ...secrets.vault import vault
from ...settings import settings
from ..codec.content_keys import of_one_node
from ..codec.encode import Encoder, document
from ..codec.fingerprint import of_container, of_entries
from ..codec.nodes import IN_THE_STATE, Document, HandleNode, Link, Node, Value
from ..codec.plain import is_plain
from ..codec.shadow import Shadow, Via
from ..codec.table_contents import Rule
from ..values import kinds
from ..values.bulk import in_bulk
from ..values.chunks import Chunked
from .tracker import Tracker

_LARGE = 2000
"""A value is large from this many items on, at any depth. 64 characters of text count as one."""
_DEEPEST = 50
_WIDE = 200
_DATA = {*kinds.CONTAINERS.values(), kinds.OBJECT, kinds.OPAQUE, kinds.SCALAR}
_UNKNOWN = "unknown"


class _Wide(NamedTuple):
    """A container of many items, with what stood for each. It holds until the container itself changes."""

    items: list[object]
    entries: list[str]
    places: dict[int, list[tuple[int, str, object]]]
    """By a child's node: its entries, each with the text that comes before its own there, and the child."""
    stale: set[int]
    """The children whose fingerprints have been dropped."""


class _IsNoData(Exception):
    """A value has a live object or a cycle in it, so its fingerprint depends on where it stands."""


def _is_a_numbered_member(value: object) -> bool:
    """An enum's member whose value is a container. A key has that container's place in the whole document."""
    if not isinstance(type(value), EnumType) or kinds.kind_of(type(value)) != kinds.ENUM:
        return False
    return kinds.kind_of(type(value._value_)) != kinds.ATOM  # type: ignore[attr-defined]


def _holds_only_containers(shadow: Shadow) -> bool:
    """A table of records. One of its ids may look like the name of a secret, but a key masks only texts."""
    keys, values = set(map(type, shadow.items[::2])), set(map(type, shadow.items[1::2]))
    return shadow.kind == kinds.DICT and keys == {str} and values <= {dict, list}


class Digests:
    """Ask it only straight after a scan."""

    def __init__(self, tracker: Tracker, rule: Rule = Rule.EXACT) -> None:
        self._tracker, self.rule = tracker, rule
        self._known: dict[int, str | None] = {}
        """By a node's number. None where the value is no plain data."""
        self._holders: dict[int, set[int] | int] = {}
        self._wide: dict[int, _Wide] = {}
        self._spelled: dict[str, str] = {}
        """Each text, as a fingerprint has it."""
        self._unsearched: list[str] = []
        self._version: object = None
        self.hides = self.has_objects = False
        """Whether any of the values so far has a secret in it; an object that is no container."""

    def referring(self, value: object) -> tuple[Document, dict[int, int], dict[int, str]]:
        """The value's document, with a stand-in for each large value that the state has.

        Also the state's node for each stand-in's, and the fingerprint of each large value by its id.
        """
        encoder = _Referring(self)
        stored = Document(encoder.encode(value), [node for _, node in encoder.drain()])
        if encoder.numbers and encoder.has_a_numbered_member:
            return document(value), {}, {}
        stored.is_as_keyed, stored.hides = encoder.is_as_keyed, encoder.hides
        if encoder.numbers:
            stored.hides |= self.hides
        return stored, encoder.numbers, encoder.digests

    def of_large(self, value: object) -> tuple[int, str] | None:
        """The number of its node, and its fingerprint."""
        tracker = self._tracker
        shadow = tracker.shadows.get(id(value))
        if shadow is None or settings.secret_paths or not self._is_large(shadow):
            return None
        if tracker.changed is None or len(self._known) > 2 * len(tracker.shadows):
            self._known, self._holders, self._wide, self._spelled = {}, {}, {}, {}
        else:
            self._drop(list(tracker.changed))
        tracker.changed = set()
        try:
            with in_bulk():
                found = self._of(shadow, 0)
        except _IsNoData:
            return None
        finally:
            self._search_for_secrets()
        return shadow.nid, found

    def _is_large(self, shadow: Shadow) -> bool:
        todo, size, shadows = [shadow], 0, self._tracker.shadows
        while todo and size < _LARGE:
            shadow = todo.pop()
            if shadow.kind not in _DATA:
                return False
            size += len(shadow.items) + len(shadow.attrs) + _LARGE * isinstance(shadow.frozen, Chunked)
            for item in chain(shadow.items, shadow.attrs) if size < _LARGE else ():
                if type(item) is str or type(item) is bytes:
                    size += len(item) // 64
                elif child := shadows.get(id(item)):
                    todo.append(child)
        return size >= _LARGE

    def _drop(self, numbers: list[int]) -> None:
        while numbers:
            self._known.pop(number := numbers.pop(), None)
            holders = self._holders.pop(number, ())
            for holder in (holders,) if isinstance(holders, int) else holders:
                numbers.append(holder)
                if (wide := self._wide.get(holder)) and number in wide.places:
                    wide.stale.add(number)

    def _search_for_secrets(self) -> None:
        texts, self._unsearched = self._unsearched, []
        if self._version != (version := vault.version()):
            self._version, texts = version, list(self._spelled)
        self.hides = self.hides or bool(texts and vault.with_secrets(texts))

    def _of_child(self, child: object, holder: Shadow, depth: int) -> str:
        shadow = self._tracker.shadows.get(id(child))
        if shadow is None:
            raise _IsNoData
        known = self._holders.setdefault(shadow.nid, holder.nid)
        if isinstance(known, set):
            known.add(holder.nid)
        elif known != holder.nid:
            self._holders[shadow.nid] = {known, holder.nid}
        return self._known.get(shadow.nid) or self._of(shadow, depth + 1)

    def _of(self, shadow: Shadow, depth: int) -> str:
        found = self._known.get(shadow.nid, _UNKNOWN)
        if found is _UNKNOWN:
            self._known[shadow.nid] = None  # for a cycle, and for an exception below
            cls = type(shadow.value)
            if depth > _DEEPEST or shadow.kind not in _DATA:
                raise _IsNoData
            found = self._of_plain(shadow, depth) if cls is dict or cls is list else None
            found = self._known[shadow.nid] = found or self._of_any(shadow, depth)
        if found is None:
            raise _IsNoData
        return found

    def _of_plain(self, shadow: Shadow, depth: int) -> str | None:
        """The quick way for what JSON has. None for anything else."""
        if (wide := self._wide.get(shadow.nid)) and wide.items is shadow.items and shadow.label is None:
            return self._of_wide(shadow, wide, depth)
        if not (is_plain(shadow) or _holds_only_containers(shadow)):
            return None
        texts, spelled = [], self._spelled
        for item in shadow.items:
            cls = type(item)
            if cls is str:
                texts.append(spelled.get(item) or self._spell(item))
            elif cls is dict or cls is list:
                texts.append(self._of_child(item, shadow, depth))
            elif cls is float:
                texts.append(repr(int(item) if item.is_integer() else item))
            elif item is None or cls is bool or (cls is int and item.bit_length() < 4096):
                texts.append(repr(item))
            else:
                return None
        if len(texts) < _WIDE:
            return of_container(shadow.kind, texts)
        wide = self._wide[shadow.nid] = self._as_wide(shadow, texts)
        return of_entries(shadow.kind, wide.entries)

    def _as_wide(self, shadow: Shadow, texts: list[str]) -> _Wide:
        """A dict's entries are kept sorted, since sorting them again is then quick."""
        items = shadow.items
        if shadow.kind == kinds.DICT:
            keys = (f"{key}:" for key in texts[::2])
            rows = sorted(zip(keys, texts[1::2], items[1::2], strict=True), key=itemgetter(0))
        else:
            rows = list(zip(repeat(""), texts, items))
        wide = _Wide(items, [key + text for key, text, _ in rows], {}, set())
        for at, (key, _, item) in enumerate(rows):
            if type(item) is dict or type(item) is list:
                wide.places.setdefault(self._tracker.shadows[id(item)].nid, []).append((at, key, item))
        return wide

    def _of_wide(self, shadow: Shadow, wide: _Wide, depth: int) -> str:
        for number in list(wide.stale):
            for at, key, child in wide.places[number]:
                wide.entries[at] = key + self._of_child(child, shadow, depth)
            wide.stale.remove(number)
        return of_entries(shadow.kind, wide.entries)

    def _spell(self, text: str) -> str:
        if len(text) > settings.max_value_bytes:
            raise _IsNoData
        self._unsearched.append(text)
        return self._spelled.setdefault(text, encode_basestring_ascii(text))

    def _of_any(self, shadow: Shadow, depth: int) -> str:
        # A library's object counts as data or as live by all that it holds at the time.
        if kinds.kind_of(type(shadow.value)) not in _DATA:
            raise _IsNoData
        # Chunks are masked only as they are written.
        self.hides |= shadow.hides or (isinstance(shadow.frozen, Chunked) and bool(settings.patterns))
        self.has_objects |= shadow.kind == kinds.OBJECT
        for item in chain(shadow.items, shadow.attrs):
            if type(item) is str and item not in self._spelled:
                self._spell(item)
            elif _is_a_numbered_member(item):
                raise _IsNoData
        return of_one_node(shadow, lambda child: self._of_child(child, shadow, depth), self.rule)


class _Referring(Encoder):
    def __init__(self, digests: Digests) -> None:
        super().__init__()
        self._of_large = digests.of_large
        self.numbers: dict[int, int] = {}
        self.digests: dict[int, str] = {}
        self.has_a_numbered_member = False

    def encode(self, value: object, via: Via = ()) -> Value:
        self.has_a_numbered_member |= _is_a_numbered_member(value)
        return super().encode(value, via)

    def read(self, shadow: Shadow) -> None:
        # Under the name of a secret, it must be masked as that name says.
        if shadow.label is None and (found := self._of_large(shadow.value)):
            self.numbers[shadow.nid], self.digests[id(shadow.value)] = found
        else:
            super().read(shadow)

    def node(self, shadow: Shadow) -> Node:
        if shadow.nid in self.numbers:
            return HandleNode([], [], kinds.type_name(type(shadow.value)), Link(None, IN_THE_STATE))
        return super().node(shadow)
