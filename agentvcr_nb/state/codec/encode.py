"""Turns live values into nodes."""

import builtins
import sys
import types
from collections import deque
from collections.abc import Sized
from typing import Any, cast

from ...data.state import Handle, Inert
from ...secrets import containers
from ...secrets.names import Label, Rank, label_of
from ...secrets.vault import vault
from ...settings import settings
from ..values import chunks, contents, kinds, opaque
from ..values.contents import MISSING, Namespace
from ..values.kinds import ATOM, DICT, ENUM, FOREIGN, HANDLE, OBJECT, OPAQUE, SCALAR, kind_of
from ..values.probe import Probe
from ..values.scalars import ENCODERS, Encoded, NotScalar, encode_bytes, encode_secret
from ..values.stand_ins import StandIn
from . import pickles
from .nodes import (
    NODE_OF_KIND,
    BytesNode,
    DequeNode,
    Document,
    HandleNode,
    Link,
    Node,
    PickleNode,
    Value,
)
from .shadow import Shadow as Shadow
from .shadow import Via as Via

_LARGE_BYTES = 256
_BUILTINS = vars(builtins)
"""`exec` puts this dict into any namespace that it is given. It is no data of the agent's."""
_FUNCTIONS = (types.FunctionType, types.BuiltinFunctionType, StandIn)


def find_named(name: str) -> Any:
    """What `module:qualname` stands for now, or `MISSING`. Imports nothing."""
    module, _, qualname = name.partition(":")
    found: Any = sys.modules.get(module, MISSING)
    if not qualname:
        return found
    for part in qualname.split("."):
        if not isinstance(found, types.ModuleType | type):
            return MISSING
        found = vars(found) if part == "__dict__" else vars(found).get(part, MISSING)
    return found


def _name_of(value: Any) -> str | None:
    cls = type(value)
    if value is _BUILTINS:
        return "builtins:__dict__"
    if cls is Namespace:
        return value.module
    if issubclass(cls, types.ModuleType):
        return vars(value).get("__name__")
    if cls in _FUNCTIONS or issubclass(cls, type):
        name = kinds.type_name(value)
        return name if "<" not in name and not name.startswith("None:") else None
    return None


def handle_type(value: Any) -> str:
    cls = type(value)
    if cls is Handle:
        return value.type
    if issubclass(cls, type):
        return "class"
    if cls in _FUNCTIONS:
        return "function"
    return "module" if cls is Namespace or issubclass(cls, types.ModuleType) else kinds.type_name(cls)


class Encoder:
    """Numbers each container or object that it meets, and makes its node."""

    makes_chunks = False
    """Whether a large array's node has `Chunk`s for items. Only a run's writer takes those."""

    def __init__(self, *, is_format_1: bool = False) -> None:
        """The keys of a run in format 1 depend on how that format sorted values."""
        self._is_format_1 = is_format_1
        self.probe = Probe(kind=kinds.kind_in_format_1 if is_format_1 else kind_of)
        self.shadows: dict[int, Shadow] = {}
        self.count = 0
        self._unread: deque[Shadow] = deque()
        self._holder = 0
        """The id of the value whose children are being encoded."""
        self._item_labels: dict[int, dict[int, Label | None]] = {}
        self.is_as_keyed, self.hides = True, False
        """What `Document` says with these names, of all that was encoded so far."""

    def encode(self, value: Any, via: Via = ()) -> Value:
        cls = type(value)
        if cls is str:
            if len(value) <= settings.max_value_bytes:
                return vault.at(via, value) if settings.secret_paths else value
        elif value is None or cls is bool or cls is float:
            return value
        elif cls is int:
            return value if value.bit_length() < 4096 else ["int", hex(value)]
        shadow = self.shadows.get(id(value))
        if shadow is None:
            kind = OBJECT if cls is Inert else kind_of(cls)
            if kind == ENUM:
                return ["enum", kinds.type_name(cls), value._name_, self.encode(value._value_, via)]
            if kind == SCALAR and not (cls is bytes and len(value) > _LARGE_BYTES):
                try:
                    return self.bytes_as_text(value) if cls is bytes else ENCODERS[cls](value)
                except NotScalar:
                    kind = OPAQUE
            shadow = self._add(value, kind, via)
        return [shadow.nid]

    def bytes_as_text(self, value: bytes) -> Encoded:
        encoded = encode_bytes(value)
        self.is_as_keyed &= encoded[0] != "latin1"
        return encoded

    def labelled(self, value: object, via: Via, label: Label | None) -> Value:
        """Encodes a value that lies under a name which may be a secret's."""
        if label is None:
            return self.encode(value, via)
        self.is_as_keyed = False
        if type(value) is str:
            masked = vault.labelled(label, value)
            if masked != value and not (label.is_own and vault.for_key(label.name, value) == masked):
                self.hides = True
            return self.encode(masked, via)
        if secret := encode_secret(value, label):
            self.hides = True
            return secret
        is_known = id(value) in self.shadows
        encoded = self.encode(value, via)
        if (shadow := self.shadows.get(id(value))) is None:
            return encoded
        if not is_known:
            shadow.label = label
        elif label.is_own or type(value) in kinds.CONTAINERS:
            self._relabel(shadow, label)
        return encoded

    def label_item(self, holder: object, at: int, label: Label) -> None:
        """Gives a label to one item of a container that is still to be read. A dict's keys count as items."""
        self._item_labels[id(holder)] = {at: label}

    def _relabel(self, shadow: Shadow, label: Label) -> None:
        """A value that was first met under another name may have been stored. Its secrets are now sought."""
        if shadow.label and shadow.label.within >= label.within:
            return
        shadow.label = label
        if shadow.items or shadow.attrs or shadow.frozen:
            self.node(shadow)

    def _add(self, value: Any, kind: str, via: Via) -> Shadow:
        self.count += 1
        if self._is_format_1 and kind == kind_of(type(value)):
            kind = kinds.kind_in_format_1(type(value))
        shadow = self.shadows[id(value)] = Shadow(value, self.count, kind, via, self._holder)
        if kind == FOREIGN:
            shadow.kind = OBJECT if self.is_data(value) else HANDLE
        elif value is _BUILTINS:
            shadow.kind = HANDLE
        elif _is_past_the_limit(value, kind):
            shadow.kind, shadow.note = HANDLE, opaque.TOO_LARGE
        self._unread.append(shadow)
        return shadow

    def is_data(self, value: object) -> bool:
        """Whether a library's object is walked."""
        return self.probe.holds_only_data(value)

    def drain(self) -> list[tuple[Shadow, Node]]:
        """The nodes of the values that were met and not yet read, in the order of their numbers."""
        found = []
        while self._unread:
            shadow = self._unread.popleft()
            found.append((shadow, self.first_node(shadow)))
        return found

    def first_node(self, shadow: Shadow) -> Node:
        self.meeting(shadow)
        self.read(shadow)
        node = self.node(shadow)
        self.met(shadow)
        return node

    def meeting(self, shadow: Shadow) -> None:
        """Called once for each value that is a node, just before it is read."""

    def met(self, shadow: Shadow) -> None:
        """Called just after that. Here it lets the vault learn the secrets that a client holds."""
        if shadow.kind == HANDLE and not issubclass(type(shadow.value), (*kinds.CODE, Namespace)):
            for name, held in list((contents.own_dict(shadow.value) or {}).items()):
                if type(name) is not str:
                    continue
                if type(held) is str:
                    vault.named(name, held)
                elif type(held) in (tuple, list, dict) and label_of(name):
                    vault.learn_json(_texts_in(held), label_of(name))

    def read(self, shadow: Shadow) -> None:
        if shadow.kind == OPAQUE:
            try:
                shadow.frozen = self.freeze(shadow)
            except opaque.Uncopyable as why:
                shadow.kind, shadow.note, shadow.frozen = HANDLE, str(why), b""
        elif (left_out := shadow.left_out) is not None:
            attrs = contents.pairs(contents.read(shadow.value, OBJECT)[1])
            shadow.attrs = [part for pair in attrs if pair[0] not in left_out for part in pair]
        elif type(shadow.value) is Inert:
            shadow.attrs = [part for pair in vars(shadow.value).items() for part in pair]
        elif shadow.kind != SCALAR:
            shadow.items, shadow.attrs = contents.read(shadow.value, shadow.kind)

    def freeze(self, shadow: Shadow) -> bytes | chunks.Chunked:
        before = shadow.frozen if isinstance(shadow.frozen, chunks.Chunked) else None
        if self.makes_chunks and (before or chunks.is_large(shadow.value)):
            return chunks.chunked(shadow.value, before)
        return opaque.freeze(shadow.value, settings.max_array_bytes)

    def node(self, shadow: Shadow) -> Node:
        value, kind, cls = shadow.value, shadow.kind, type(shadow.value)
        self._holder = id(value)
        items = self.children(shadow, 0, len(shadow.items)) if shadow.items else []
        if cls in kinds.CONTAINERS and kind not in (HANDLE, kinds.DEQUE):
            return NODE_OF_KIND[kind](items)
        attrs = self.named(shadow.attrs, shadow.via, _handed_down(shadow))
        if kind == HANDLE:
            note = value.note if cls is Handle else shadow.note
            return HandleNode(
                items, attrs, handle_type(value), Link(_name_of(value), note, shadow.left_out is not None)
            )
        type_name = value._type if cls is Inert else kinds.type_name(cls)
        if kind == OPAQUE:
            return self.pickled(shadow, type_name)
        if kind == SCALAR:
            return BytesNode(items, attrs, type_name, self.bytes_as_text(value))
        if kind == kinds.DEQUE:
            return DequeNode(items, attrs, type_name, deque.maxlen.__get__(value))
        return NODE_OF_KIND[kind](items, attrs, type_name)

    def pickled(self, shadow: Shadow, type_name: str) -> PickleNode:
        items, stored = pickles.masked(shadow)
        self.hides |= stored.latin1 is not None
        return PickleNode(cast(list[Value], items), [], type_name, stored)

    def children(self, shadow: Shadow, start: int, stop: int) -> list[Value]:
        items, via, label = shadow.items[start:stop], shadow.via, shadow.label
        self._holder = id(shadow.value)
        own = self._item_labels.get(self._holder, {})
        if shadow.kind == DICT and not own:
            return self.named(items, via, label and containers.of_table(shadow.items, label), shadow.items)
        label = containers.inherited(label)
        if shadow.kind == kinds.TUPLE and type(shadow.value) is not tuple:
            own = _of_fields(shadow)
        if not own and shadow.kind in (kinds.LIST, kinds.TUPLE):
            is_listed = bool(via) and type(via[1]) is int
            own = containers.of_items(shadow.items, shadow.label, is_listed=is_listed)
        if label or own:
            return [
                self.labelled(item, (via, at), own.get(at, label)) for at, item in enumerate(items, start)
            ]
        return [self.encode(item, (via, at)) for at, item in enumerate(items, start)]

    def named(
        self, flat: list[Any], via: Via, outer: Label | None = None, whole: list[Any] | None = None
    ) -> list[Value]:
        """Encodes keys and values in turn. All that lies under the name of a secret is masked.

        `outer` is the label of their holder, and `whole` has all of its keys and values.
        """
        encoded = flat.copy()
        for at in range(1, len(flat), 2):
            key, held = flat[at - 1], flat[at]
            if type(key) is not str:
                encoded[at - 1] = self.encode(key, via)
                encoded[at] = self.labelled(held, (via, at // 2), containers.of_entry(key, (), outer))
                continue
            if outer is None and key not in containers.VALUES:
                label = label_of(key)
            else:
                label = containers.of_entry(key, whole or flat, outer)
                vault.learn_key(key, outer)
            if settings.secret_paths and type(held) is str:
                held, self.is_as_keyed = vault.named(key, held), False
            if label:
                encoded[at] = self.labelled(held, (via, key), label)
            elif held is not None:
                encoded[at] = self.encode(held, (via, key))
        return encoded


class KeyEncoder(Encoder):
    """Makes the nodes from which a call's key is computed. They have masks only as `key_rule` says.

    Keys are stored, so this must not change. Its nodes may hold secrets, and are never stored.
    """

    def freeze(self, shadow: Shadow) -> bytes:
        return opaque.freeze(shadow.value, settings.max_value_bytes)

    def pickled(self, shadow: Shadow, type_name: str) -> PickleNode:
        assert isinstance(shadow.frozen, bytes)
        return PickleNode([], [], type_name, pickles.whole(shadow.frozen, opaque.shown(shadow.value)))

    def children(self, shadow: Shadow, start: int, stop: int) -> list[Value]:
        items, via = shadow.items[start:stop], shadow.via
        if shadow.kind == DICT:
            return self.named(items, via)
        return [self.encode(item, (via, at)) for at, item in enumerate(items, start)]

    def named(
        self, flat: list[Any], via: Via, outer: Label | None = None, whole: list[Any] | None = None
    ) -> list[Value]:
        encoded = flat.copy()
        for at in range(1, len(flat), 2):
            key, held = flat[at - 1], flat[at]
            if type(key) is not str:
                encoded[at - 1], encoded[at] = self.encode(key, via), self.encode(held, (via, at // 2))
            elif held is not None:
                encoded[at] = self.encode(vault.for_key(key, held) if type(held) is str else held, (via, key))
        return encoded


def _handed_down(shadow: Shadow) -> Label | None:
    """The label that a value's attributes inherit. Those of a function or a client lead to anything."""
    label = shadow.label
    if label is None or shadow.kind != HANDLE:
        return label
    is_a_table_of_names = isinstance(shadow.value, type | Namespace)
    return label if is_a_table_of_names and label.within >= Rank.KEY else None


def _of_fields(shadow: Shadow) -> dict[int, Label | None]:
    """The labels of a named tuple's items."""
    fields = next(
        (vars(base)["_fields"] for base in type(shadow.value).__mro__ if "_fields" in vars(base)), ()
    )
    if type(fields) is not tuple:
        return {}
    labels = (containers.of_entry(name, (), shadow.label) for name in fields)
    # A key has no mask for such a field, so its name does not count as the value's own.
    return {at: containers.inherited(label) for at, label in enumerate(labels)}


def _texts_in(held: tuple[object, ...] | list[object] | dict[object, object]) -> object:
    """A container's own texts, as JSON."""
    if isinstance(held, dict):
        return {key: text for key, text in list(held.items()) if type(text) is str}
    return [text for text in held if type(text) is str]


def _is_past_the_limit(value: Sized, kind: str) -> bool:
    if kind in (ATOM, SCALAR):
        return len(value) > settings.max_value_bytes
    return type(value) in kinds.CONTAINERS and len(value) > settings.max_items


def document(value: object, encoder: Encoder | None = None, label: Label | None = None) -> Document:
    """`label` is what the path to the value says about it."""
    encoder = encoder or Encoder()
    stored = Document(encoder.labelled(value, (), label), [node for _, node in encoder.drain()])
    stored.is_as_keyed, stored.hides = encoder.is_as_keyed, encoder.hides
    return stored


def keyed_document(value: object) -> Document:
    """The document to hash for a fingerprint that is stored."""
    return document(value, KeyEncoder())
