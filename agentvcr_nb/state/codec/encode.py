"""Turns live values into nodes."""

import base64
import sys
import types
from collections import deque
from collections.abc import Sized
from typing import Any

from ...data.state import Handle, Inert
from ...secrets.vault import vault
from ...settings import settings
from ..values import contents, kinds, opaque
from ..values.contents import MISSING, Namespace
from ..values.kinds import ATOM, DICT, ENUM, FOREIGN, HANDLE, OBJECT, OPAQUE, SCALAR, kind_of
from ..values.scalars import ENCODERS, NotScalar
from .nodes import (
    NODE_OF_KIND,
    BytesNode,
    DequeNode,
    Document,
    HandleNode,
    Link,
    Node,
    Pickle,
    PickleNode,
    Value,
)

Via = tuple[Any, ...]
"""The way by which a value was first reached: `(the parent's way, key)`, or `()`."""

_LARGE_BYTES = 256
_PROBED = 5000


class Shadow:
    """A live value, with the children that it had when it was last read."""

    __slots__ = (
        "attrs",
        "calm_at",
        "frozen",
        "items",
        "kind",
        "left_out",
        "nid",
        "note",
        "pointers",
        "value",
        "via",
    )

    def __init__(self, value: Any, nid: int, kind: str, via: Via, note: str = "") -> None:
        self.value, self.nid, self.kind, self.via, self.note = value, nid, kind, via, note
        self.items: list[Any] = []
        self.attrs: list[Any] = []
        self.frozen = b""
        """The pickle of a value that cannot be walked."""
        self.left_out: frozenset[str] | None = None
        """For a library's live object whose attributes are state: the names of those that are not."""
        self.pointers = b""
        """The addresses of a plain list's `items`, once it has been checked by itself."""
        self.calm_at = 0
        """The tracker's scan from which it may be checked in a block."""

    @property
    def path(self) -> list[Any]:
        keys, via = [], self.via
        while via:
            via, key = via
            keys.append(key)
        return keys[::-1]


def holds_only_data(value: object, limit: int | None = _PROBED) -> bool:
    """Whether it can be copied whole: it has no lock, socket or function, and is within the limit."""
    todo, seen = [value], {id(value)}
    while todo and (limit is None or len(seen) < limit):
        held = todo.pop()
        kind = kind_of(type(held))
        if kind == HANDLE and not isinstance(held, type) and type(held) is not object:
            return False
        if kind not in (ATOM, SCALAR, ENUM, OPAQUE, HANDLE):
            items, attrs = contents.read(held, OBJECT if kind == FOREIGN else kind)
            fresh = {id(child): child for child in items + attrs if id(child) not in seen}
            seen.update(fresh)
            todo += fresh.values()
    return not todo


def find_named(name: str) -> Any:
    """What `module:qualname` stands for now, or `MISSING`. Imports nothing."""
    module, _, qualname = name.partition(":")
    found: Any = sys.modules.get(module, MISSING)
    if not qualname:
        return found
    for part in qualname.split("."):
        if not isinstance(found, types.ModuleType | type):
            return MISSING
        found = vars(found).get(part, MISSING)
    return found


def _name_of(value: Any) -> str | None:
    cls = type(value)
    if cls is Namespace:
        return value.module
    if issubclass(cls, types.ModuleType):
        return vars(value).get("__name__")
    if cls in (types.FunctionType, types.BuiltinFunctionType) or issubclass(cls, type):
        name = kinds.type_name(value)
        return name if "<" not in name and not name.startswith("None:") else None
    return None


def handle_type(value: Any) -> str:
    cls = type(value)
    if cls is Handle:
        return value.type
    if issubclass(cls, type):
        return "class"
    if cls in (types.FunctionType, types.BuiltinFunctionType):
        return "function"
    return "module" if cls is Namespace or issubclass(cls, types.ModuleType) else kinds.type_name(cls)


class Encoder:
    """Numbers each container or object that it meets, and makes its node."""

    def __init__(self) -> None:
        self.shadows: dict[int, Shadow] = {}
        self.count = 0
        self._unread: deque[Shadow] = deque()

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
                    return ENCODERS[cls](value)
                except NotScalar:
                    kind = OPAQUE
            shadow = self._add(value, kind, via)
        return [shadow.nid]

    def _add(self, value: Any, kind: str, via: Via) -> Shadow:
        self.count += 1
        shadow = self.shadows[id(value)] = Shadow(value, self.count, kind, via)
        if kind == FOREIGN:
            shadow.kind = OBJECT if holds_only_data(value) else HANDLE
        elif _is_past_the_limit(value, kind):
            shadow.kind, shadow.note = HANDLE, opaque.TOO_LARGE
        self._unread.append(shadow)
        return shadow

    def drain(self) -> list[tuple[Shadow, Node]]:
        """The nodes of the values that were met and not yet read, in the order of their numbers."""
        found = []
        while self._unread:
            shadow = self._unread.popleft()
            self.meeting(shadow)
            self.read(shadow)
            found.append((shadow, self.node(shadow)))
            self.met(shadow)
        return found

    def meeting(self, shadow: Shadow) -> None:
        """Called once for each value that is a node, just before it is read."""

    def met(self, shadow: Shadow) -> None:
        """Called just after that. Here it lets the vault learn the secrets that a client holds."""
        if shadow.kind == HANDLE and not isinstance(shadow.value, (*kinds.CODE, Namespace)):
            for name, held in list((contents.own_dict(shadow.value) or {}).items()):
                if type(held) is str and type(name) is str:
                    vault.named(name, held)

    def read(self, shadow: Shadow) -> None:
        if shadow.kind == OPAQUE:
            try:
                shadow.frozen = opaque.freeze(shadow.value)
            except opaque.Uncopyable as why:
                shadow.kind, shadow.note, shadow.frozen = HANDLE, str(why), b""
        elif (left_out := shadow.left_out) is not None:
            attrs = contents.pairs(contents.read(shadow.value, OBJECT)[1])
            shadow.attrs = [part for pair in attrs if pair[0] not in left_out for part in pair]
        elif type(shadow.value) is Inert:
            shadow.attrs = [part for pair in vars(shadow.value).items() for part in pair]
        elif shadow.kind != SCALAR:
            shadow.items, shadow.attrs = contents.read(shadow.value, shadow.kind)

    def node(self, shadow: Shadow) -> Node:
        value, kind, cls = shadow.value, shadow.kind, type(shadow.value)
        items = self.children(shadow, 0, len(shadow.items)) if shadow.items else []
        if cls in kinds.CONTAINERS and kind not in (HANDLE, kinds.DEQUE):
            return NODE_OF_KIND[kind](items)
        attrs = self.named(shadow.attrs, shadow.via)
        if kind == HANDLE:
            note = value.note if cls is Handle else shadow.note
            return HandleNode(
                items, attrs, handle_type(value), Link(_name_of(value), note, shadow.left_out is not None)
            )
        type_name = value._type if cls is Inert else kinds.type_name(cls)
        if kind == OPAQUE:
            return PickleNode(items, attrs, type_name, _stored_pickle(value, shadow.frozen))
        if kind == SCALAR:
            return BytesNode(items, attrs, type_name, ENCODERS[cls](value))
        if kind == kinds.DEQUE:
            return DequeNode(items, attrs, type_name, deque.maxlen.__get__(value))
        return NODE_OF_KIND[kind](items, attrs, type_name)

    def children(self, shadow: Shadow, start: int, stop: int) -> list[Value]:
        items, via = shadow.items[start:stop], shadow.via
        if shadow.kind == DICT:
            return self.named(items, via)
        return [self.encode(item, (via, at)) for at, item in enumerate(items, start)]

    def named(self, flat: list[Any], via: Via) -> list[Value]:
        """Encodes keys and values in turn. A text under the name of a secret is masked."""
        encoded = flat.copy()
        for at in range(1, len(flat), 2):
            key, held = flat[at - 1], flat[at]
            if type(key) is not str:
                encoded[at - 1], encoded[at] = self.encode(key, via), self.encode(held, (via, at // 2))
            elif held is not None:
                encoded[at] = self.encode(vault.named(key, held) if type(held) is str else held, (via, key))
        return encoded


def _is_past_the_limit(value: Sized, kind: str) -> bool:
    if kind in (ATOM, SCALAR):
        return len(value) > settings.max_value_bytes
    return type(value) in kinds.CONTAINERS and len(value) > settings.max_items


def _stored_pickle(value: object, frozen: bytes) -> Pickle:
    if vault.found_in(frozen):
        return Pickle(latin1=frozen.decode("latin-1"), shown=opaque.shown(value))
    return Pickle(base64=base64.b64encode(frozen).decode(), shown=opaque.shown(value))


def document(value: object, encoder: Encoder | None = None) -> Document:
    encoder = encoder or Encoder()
    return Document(encoder.encode(value), [node for _, node in encoder.drain()])
