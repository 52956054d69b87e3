"""Fingerprints for values whose stored form does not tell whether two of them are the same.

A pickle differs with how a table was built, so two equal tables would look like two calls. A handle is
stored as its type alone, so two files, or two texts past the size limit, would look like one.
"""

import contextlib
import hashlib
import io
import pickle
from collections.abc import Callable, Mapping
from typing import Any, Protocol
from uuid import UUID

from ...secrets.names import Label
from ...secrets.vault import MASK, vault
from ..values import kinds
from ..values.contents import pairs
from ..values.opaque import TOO_LARGE
from ..values.payloads import Payload
from ..values.scalars import Encoded, encode_bytes
from .encode import Encoder, KeyEncoder, Shadow, Via, document
from .fingerprint import KNOWN, of_document, of_json, standing_for
from .nodes import NODE_OF_KIND, Document, HandleNode, Link, Node, Value
from .table_contents import Rule, TableContents


def _key(stored: Document, rule: Rule) -> str:
    return of_document(stored, mask=str, is_format_1=rule is Rule.FORMAT_1)


def _content(value: object, rule: Rule) -> str:
    def digest_of(cells: object) -> str:
        return _key(document(cells, _AlikeKeys(lambda handle: "", rule)), rule)

    sink = io.BytesIO()
    pickler = pickle.Pickler(sink, 5)
    pickler.fast = True  # no references, which hang on what happens to be one object
    pickler.dump(TableContents(rule, digest_of).of(value))
    return hashlib.blake2b(sink.getbuffer(), digest_size=16).hexdigest()


class _HashedContent(Node):
    """Stands for a pickled or an oversized value while it is fingerprinted."""

    kind = kinds.OPAQUE
    content: str = ""

    def extra(self) -> str:
        return self.content


class _Alike(Encoder):
    """Makes nodes that are equal for values with equal content."""

    def __init__(
        self, identity: Callable[[object], str], rule: Rule = Rule.FORMAT_1, *, is_format_1: bool = False
    ) -> None:
        super().__init__(is_format_1=is_format_1)
        self._identity, self._rule = identity, rule

    def labelled(self, value: object, via: Via, label: Label | None) -> Value:
        encoded = super().labelled(value, via, label)
        # A copy in a trace has a text in the place of a masked number.
        if type(value) in (int, UUID) and isinstance(encoded, list) and MASK.fullmatch(str(encoded[-1])):
            return encoded[-1]
        return encoded

    def node(self, shadow: Shadow) -> Node:
        value = shadow.value
        if shadow.kind == kinds.OPAQUE or shadow.note == TOO_LARGE:
            try:
                return _HashedContent([], [], kinds.type_name(type(value)), _content(value, self._rule))
            except Exception:  # such as a cycle
                return super().node(shadow)
        node = super().node(shadow)
        if isinstance(node, HandleNode) and not node.link.name:
            file = None
            with contextlib.suppress(ReferenceError):  # a weak proxy whose object is gone
                file = getattr(value, "name", None) if isinstance(value, io.IOBase) else None
            node.link = Link(file if isinstance(file, str) else self._identity(value), node.link.note)
        return node


class _AlikeKeys(_Alike, KeyEncoder):
    """The same, with just the masks that a call's key has."""

    def __init__(self, identity: Callable[[object], str], rule: Rule = Rule.FORMAT_1) -> None:
        super().__init__(identity, rule, is_format_1=rule is Rule.FORMAT_1)

    def bytes_as_text(self, value: bytes) -> Encoded:
        """Their stored form depends on the secrets that are known by then, and a key must not."""
        return encode_bytes(value, seeks_secrets=self._rule is Rule.FORMAT_1)


class _Known(Node):
    """Stands for a value whose digest is known. Its one item is that digest."""

    def as_json(self) -> list[Any]:
        return [KNOWN, *self.items]


class _KeysWithDigests(_AlikeKeys):
    def __init__(
        self, identity: Callable[[object], str], rule: Rule, known: Callable[[Shadow], str | None]
    ) -> None:
        super().__init__(identity, rule)
        self._known = known

    def first_node(self, shadow: Shadow) -> Node:
        found = self._known(shadow)
        return _Known([found]) if found else super().first_node(shadow)


class PayloadReader(Protocol):
    def payload(self, value: object, *, is_handle: bool) -> Payload | None: ...

    def is_inside_a_payload(self, value: object) -> bool: ...


def _is_by_address(entries: list[object]) -> bool:
    """Whether a dict has each value under its id, as a figure has its parts. Those are new in each run."""
    return bool(entries) and all(type(key) is int and key == id(held) for key, held in pairs(entries))


class _WithPayloads(_KeysWithDigests):
    """Reads a live object as a list of the data that it carries."""

    def __init__(
        self, identity: Callable[[object], str], reader: PayloadReader, digests: Mapping[int, str]
    ) -> None:
        super().__init__(identity, Rule.EXACT, lambda shadow: digests.get(id(shadow.value)))
        self._reader, self.has_a_payload = reader, False

    def is_data(self, value: object) -> bool:
        return self._reader.is_inside_a_payload(value) or super().is_data(value)

    def bytes_as_text(self, value: bytes) -> Encoded:
        return ["bytes", hashlib.blake2b(value).hexdigest()]

    def node(self, shadow: Shadow) -> Node:
        cls, is_handle = type(shadow.value), shadow.kind == kinds.HANDLE and shadow.note != TOO_LARGE
        may_be_live = is_handle or kinds.kind_of(cls) == kinds.FOREIGN
        if may_be_live and (found := self._reader.payload(shadow.value, is_handle=is_handle)) is not None:
            self.has_a_payload = True
            return NODE_OF_KIND[kinds.LIST]([self.encode(part) for part in (kinds.type_name(cls), *found)])
        if is_handle:
            shadow.attrs = []  # they are no part of its fingerprint
        elif cls is dict and _is_by_address(shadow.items):
            return NODE_OF_KIND[kinds.LIST]([self.encode(held) for held in shadow.items[1::2]])
        return super().node(shadow)


def with_payloads(
    value: object, reader: PayloadReader, identity: Callable[[object], str], digests: Mapping[int, str]
) -> str:
    """A fingerprint that has what the live objects in a value carry. It is empty if none carries anything."""
    encoder = _WithPayloads(identity, reader, digests)
    stored = document(value, encoder)
    return of_document(stored, mask=str) if encoder.has_a_payload else ""


def of_one_node(read: Shadow, of_child: Callable[[object], str], rule: Rule) -> str:
    """The digest of a value as another encoder has read it, from the digests of its children."""
    encoder = _KeysWithDigests(lambda handle: "", rule, lambda shadow: of_child(shadow.value))
    if read.kind == kinds.OPAQUE:
        encoder.read(own := Shadow(read.value, 0, read.kind, ()))
    else:
        own = Shadow(read.value, 0, read.kind, (), items=read.items, attrs=read.attrs)
    node = encoder.node(own)
    children = [child.as_json() for _, child in encoder.drain()]
    return standing_for([[len(children) + 1], *children, node.as_json()], str)


def key_of(
    value: object,
    stored: Document | None,
    identity: Callable[[object], str],
    digests: Mapping[int, str] | None = None,
    rule: Rule = Rule.EXACT,
) -> str:
    """`stored` is the value's document, if that is at hand. `identity` tells handles apart.

    `digests` has those of values inside it, by their ids.
    """
    if digests:
        encoder = _KeysWithDigests(identity, rule, lambda shadow: digests.get(id(shadow.value)))
        return _key(document(value, encoder), rule)
    if rule is Rule.FORMAT_1 or (stored and not stored.is_as_keyed):
        stored = None
    if stored is None or any(node.kind in (kinds.OPAQUE, kinds.HANDLE) for node in stored.nodes):
        stored = document(value, _AlikeKeys(identity, rule))
    return _key(stored, rule)


def of_data(value: object) -> str:
    """A fingerprint that ignores handles, so that a live value and its copy in a trace have the same one."""
    return _without_handles(document(value, _Alike(lambda handle: "")))


def is_data(value: object, label: Label | None, wanted: str | None) -> bool:
    """Whether a live value is the one whose copy in a trace has this fingerprint.

    The copy has the masks that `label` called for, or those of the release that recorded it.
    """
    stored = document(value, _Alike(lambda handle: ""), label)
    if _without_handles(stored) == wanted:
        return True
    if stored.is_as_keyed:
        return False
    if label and type(value) is str and of_data(vault.for_key(label.name, value)) == wanted:
        return True
    return _without_handles(document(value, _AlikeKeys(lambda handle: ""))) == wanted


def _without_handles(stored: Document) -> str:
    blank = [kinds.HANDLE, [], [], "", {"name": None}]
    nodes = (blank if node.kind == kinds.HANDLE else node.as_json() for node in stored.nodes)
    return of_json([stored.root, *nodes], is_format_1=True)
