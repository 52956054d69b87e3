"""Turns nodes back into values. No `__init__` runs, and nothing is imported or unpickled without trust."""

import base64
import contextlib
import importlib
import pickle
import types
from collections import deque
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, TypeVar

from ...data.json_values import map_text
from ...data.state import Handle, Inert
from ...errors import VCRError
from ...secrets.vault import MissingSecret, vault
from ...settings import settings
from ..values import contents, floats, kinds
from ..values.bulk import in_bulk
from ..values.chunks import SIZE, bytes_of
from ..values.contents import MISSING, pairs
from ..values.kinds import DICT, FROZENSET, HANDLE, SET, TUPLE
from ..values.opaque import size_of
from ..values.scalars import DECODERS
from .encode import Encoder, Shadow, document, find_named
from .nodes import (
    BytesNode,
    DequeNode,
    DictNode,
    Document,
    FloatsNode,
    HandleNode,
    Node,
    NodeSource,
    PickleNode,
    Value,
)

T = TypeVar("T")
_PLAIN: dict[str, type] = {kind: cls for cls, kind in kinds.CONTAINERS.items()}
_FACTORIES = {kinds.type_name(cls): cls for cls in (*kinds.CONTAINERS, int, float, str, bool)}
"""The classes that a `defaultdict` mostly holds. They are harmless, so they need no trust."""


LiveChildren = Callable[[str, object], tuple[object, str]]
"""Given `.` or `[` and a key, it gives what a live value has there now, and the path of that."""


class Unavailable(VCRError):
    """A recorded value cannot be made in this process."""


def find_class(name: str) -> type | None:
    found = find_named(name)
    if found is MISSING and not name.startswith("__main__:"):
        with contextlib.suppress(Exception):
            importlib.import_module(name.partition(":")[0])
            found = find_named(name)
    if isinstance(found, type):
        return found
    # Defined in a function, or made by a library. The newest is the one that the running code made.
    newest, todo, seen = None, [object], set()
    qualname = name.partition(":")[2]
    while todo:
        for cls in type.__subclasses__(todo.pop()):
            if id(cls) not in seen:
                seen.add(id(cls))
                todo.append(cls)
                if cls.__qualname__ == qualname and kinds.type_name(cls) == name:
                    newest = cls
    return newest


def allocate(cls: type, *arguments: object) -> Any:
    """A new object, made by the nearest built-in `__new__` so that none of the class's own code runs."""
    native = (vars(base).get("__new__") for base in cls.__mro__)
    return next(new for new in native if isinstance(new, types.BuiltinFunctionType))(cls, *arguments)


class Builder:
    """Makes copies to look at: secrets stay masked, and what cannot be made has a stand-in."""

    only_looks = True
    """Permits a shortcut: a dict of atoms, such as a message, skips `text`, `existing` and `write`."""

    def __init__(self, nodes: NodeSource, text: Callable[[str], str], trusted: Callable[[], bool]) -> None:
        self.nodes = nodes
        self._stored_text, self._trusted = text, trusted
        self.made: dict[int, object] = {}
        self._classes: dict[str, type | None] = {}
        self._unfilled: dict[int, tuple[object, object, str]] = {}
        self._hashed: list[tuple[object, str, list[object], list[object]]] = []

    def build(self, encoded: Value, live: object = MISSING, path: str = "") -> Any:
        value = self._value(encoded, live, path, 0)
        if self._unfilled:
            with in_bulk():
                self._fill_all()
        # Sets and dicts with other keys than texts are filled last: a key needs its fields to be hashed.
        while self._hashed:
            self.write(*self._hashed.pop())
        return value

    # What a subclass decides.

    def text(self, stored: str, live: object, path: str) -> str:
        return self._stored_text(stored)

    def reveal(self, text: str) -> str:
        return vault.reveal(text)

    def existing(self, nid: int, node: Node, live: object) -> Any:
        """The object to fill in place of a new one."""
        return MISSING

    def in_place(self, nid: int, copy: Any, live: object, path: str) -> object:
        """The object to use for a value that was unpickled."""
        return copy

    def handle(self, nid: int, node: HandleNode, live: object, path: str) -> Any:
        name = node.link.name or ""
        if name in _FACTORIES:
            return _FACTORIES[name]
        return Handle(node.short_type, node.link.note or name.rpartition(":")[2])

    def unpickler(self, node: PickleNode) -> Callable[..., object] | None:
        return pickle.loads if self._trusted() else None

    def unavailable(self, type_name: str, shown: str, path: str) -> Any:
        return Inert(type_name, shown)

    def attrs_to_fill(self, nid: int, node: Node, value: object, path: str) -> list[Value]:
        return node.attrs

    def live_children(self, live: object, kind: str, path: str) -> LiveChildren:
        return lambda how, key: (MISSING, path)

    def write(self, value: Any, kind: str, items: list[Any], attrs: list[Any]) -> None:
        if type(value) is Handle:
            value.parts.update(pairs(attrs))
        elif type(value) is Inert:
            vars(value).update(pairs(attrs))
            if items:
                vars(value)["args"] = tuple(items)
        else:
            contents.write(value, kind, items, attrs)

    # The walk.

    def class_named(self, name: str) -> type | None:
        if name not in self._classes:
            self._classes[name] = find_class(name) if self._trusted() else None
        return self._classes[name]

    def _value(self, encoded: Any, live: object, path: str, holder: int) -> object:
        if type(encoded) is not list:
            return self.text(encoded, live, path) if type(encoded) is str else encoded
        nid = encoded[0]
        if type(nid) is str:
            return self._scalar(encoded, path, holder)
        if nid not in self.made:
            self.made[nid] = self._make(nid, self.nodes[nid], live, path)
        return self.made[nid]

    def _scalar(self, encoded: list[Any], path: str, holder: int) -> object:
        if encoded[0] != "enum":
            parts = [self.text(x, MISSING, path) if type(x) is str else x for x in encoded[1:]]
            # A date or a number that is masked can only be shown as text.
            masked = encoded[0] not in ("utf8", "latin1") and parts and "[secret:" in str(parts[0])
            return parts[0] if masked else DECODERS[encoded[0]](*parts)
        cls: Any = self.class_named(self._stored_text(encoded[1]))
        with contextlib.suppress(Exception):
            member = cls.__members__.get(encoded[2])
            return cls(self._value(encoded[3], MISSING, path, holder)) if member is None else member
        return self.unavailable(encoded[1], str(encoded[2]), path)

    def _make(self, nid: int, node: Node, live: object, path: str) -> object:
        is_plain_dict = type(node) is DictNode and not node.type_name
        if is_plain_dict and self.only_looks and list not in map(type, node.items):
            text = self._stored_text
            flat = iter([text(item) if type(item) is str else item for item in node.items])
            return dict(zip(flat, flat, strict=True))
        if type(node) is BytesNode:
            return self._scalar(node.scalar, path, nid)
        if type(node) is PickleNode:
            return self.in_place(nid, self._unpickled(node, path), live, path)
        if type(node) is HandleNode:
            value = live = self.handle(nid, node, live, path)
        else:
            value = self._container(nid, node, live, path)
        self._unfilled[nid] = (value, live, path)
        return value

    def _container(self, nid: int, node: Node, live: object, path: str) -> object:
        """A container or an object, which is still empty unless it is immutable."""
        kind, type_name = node.kind, self._stored_text(node.type_name)
        cls = self.class_named(type_name) if type_name else _PLAIN[kind]
        if cls is None or not issubclass(cls, _PLAIN.get(kind, object)):
            stand_in = self.unavailable(type_name, "", path)
            if kind not in _PLAIN:
                return stand_in
            cls = _PLAIN[kind]
        if kind in (TUPLE, FROZENSET) or issubclass(cls, BaseExceptionGroup):
            return self._immutable(nid, node, cls, live, path)
        value = self.existing(nid, node, live)
        if value is MISSING:
            value = allocate(cls)
            if type(node) is DequeNode:
                deque.__init__(value, (), node.maxlen)
        elif type(value) is not cls:
            self.reclass(value, cls)
        return value

    def reclass(self, value: object, cls: type) -> None:
        raise NotImplementedError

    def _unpickled(self, node: PickleNode, path: str) -> object:
        stored = node.pickle
        if loads := self.unpickler(node):
            try:
                if stored.base64 is not None:
                    return loads(base64.b64decode(self._stored_text(stored.base64)))
                if stored.latin1 is not None:
                    return loads(self.reveal(self._stored_text(stored.latin1)).encode("latin-1"))
                if stored.parts is not None:
                    head, *buffers = self._parts_of(node)
                    return loads(head, buffers=buffers)
            except Exception as error:
                if isinstance(error, MissingSecret) and not self.only_looks:
                    raise
        return self.unavailable(node.type_name, stored.shown, path)

    def _binary(self, stored: Value) -> str:
        return self.reveal(self._stored_text(str(stored)))

    def _parts_of(self, node: PickleNode) -> Iterator[bytearray]:
        items = iter(node.items)
        for count, is_text in node.pickle.parts or ():
            yield bytearray().join(
                bytes_of(self._binary(each), is_text=is_text) for each in islice(items, count)
            )

    def _immutable(self, nid: int, node: Node, cls: type, live: object, path: str) -> object:
        inside = self.live_children(live, node.kind, path)
        waiting = len(self._unfilled)
        items = [self._value(item, *inside("[", at), nid) for at, item in enumerate(node.items)]
        if node.kind == TUPLE:
            same = type(live) is cls and contents.identical(items, contents.read(live, TUPLE)[0])
            return live if same else tuple.__new__(cls, items)
        self._fill_all(waiting)
        return frozenset.__new__(cls, items) if node.kind == FROZENSET else allocate(cls, *items)

    def parts(self, nid: int, node: Node, path: str) -> dict[Any, Any]:
        """A node's attributes, filled, for a value that is made from them."""
        waiting = len(self._unfilled)
        flat = [self._value(encoded, MISSING, path, nid) for encoded in node.attrs]
        self._fill_all(waiting)
        return dict(pairs(flat))

    def _elements(self, nid: int, encoded: list[Value], inside: LiveChildren) -> list[object]:
        return [self._value(item, *inside("[", at), nid) for at, item in enumerate(encoded)]

    def _fill_all(self, leave: int = 0) -> None:
        while len(self._unfilled) > leave:
            nid, (value, live, path) = self._unfilled.popitem()
            node = self.nodes[nid]
            kind = node.kind
            inside = self.live_children(live, kind, path)
            items: list[object] = []
            if kind == DICT:
                for key, held in pairs(node.items):
                    key = self._value(key, MISSING, path, nid)
                    items += (key, self._value(held, *inside("[", key), nid))
            elif type(node) is FloatsNode:
                items = floats.unpacked(self._binary(node.items[0]))
            elif kind in (TUPLE, FROZENSET):
                items = contents.read(value, kind)[0]
            else:
                items = self._elements(nid, node.items, inside)
            attrs: list[object] = []
            for name, held in pairs(self.attrs_to_fill(nid, node, value, path)):
                name = self._value(name, MISSING, path, nid)
                attrs += (name, self._value(held, *inside(".", name), nid))
            if kind == SET or (kind == DICT and any(type(key) is not str for key in items[::2])):
                self._hashed.append((value, kind, items, attrs))
            else:
                self.write(value, kind, items, attrs)


class Reviver(Builder):
    """Makes values for the agent: secrets are put back, and a stand-in is an error."""

    only_looks = False

    def __init__(
        self,
        nodes: NodeSource,
        text: Callable[[str], str],
        trusted: Callable[[], bool],
        reveal: Callable[[str], str],
    ) -> None:
        super().__init__(nodes, text, trusted)
        self._reveal = reveal

    def text(self, stored: str, live: object, path: str) -> str:
        return self._reveal(self._stored_text(stored))

    def reveal(self, text: str) -> str:
        return self._reveal(text)

    def handle(self, nid: int, node: HandleNode, live: object, path: str) -> Any:
        found = self.named(node)
        if found is MISSING:
            raise Unavailable(f"{path or 'it'} holds a live {node.short_type}, which cannot be copied")
        return found

    def named(self, node: HandleNode) -> Any:
        """The function, class or module that has the node's name now, or `MISSING`."""
        name = self._stored_text(node.link.name or "") if self._trusted() else ""
        if name and find_named(name) is MISSING and not name.startswith("__main__"):
            with contextlib.suppress(Exception):
                importlib.import_module(name.partition(":")[0])
        return find_named(name) if name else MISSING

    def unavailable(self, type_name: str, shown: str, path: str) -> Any:
        raise Unavailable(f"{path or 'it'} holds a {type_name.rpartition(':')[2]}, which cannot be made here")

    def write(self, value: object, kind: str, items: list[Any], attrs: list[Any]) -> None:
        if kind != HANDLE:
            super().write(value, kind, items, attrs)


def viewed(stored: Document, trusted: Callable[[], bool]) -> Any:
    """A document's value, to look at."""
    return Builder(stored, str, trusted).build(stored.root)


def revived(stored: Document, trusted: Callable[[], bool], reveal: Callable[[str], str]) -> Any:
    """A document's value, to give to the agent."""
    return Reviver(stored, str, trusted, reveal).build(stored.root)


class _AllButLargeArrays(Encoder):
    def __init__(self) -> None:
        super().__init__()
        self.arrays: dict[int, object] = {}

    def first_node(self, shadow: Shadow) -> Node:
        if shadow.kind == kinds.OPAQUE and 2 * SIZE <= size_of(shadow.value) <= settings.max_array_bytes:
            self.arrays[shadow.nid] = shadow.value
            return HandleNode([])
        return super().first_node(shadow)


def as_recorded(value: object) -> Any:
    """A live value as it would read from the store, so that the two can be compared.

    A large array reads as it is, so it is not copied.
    """
    encoder = _AllButLargeArrays()
    with in_bulk():
        stored = Document.from_json(map_text(document(value, encoder).as_json(), vault.mask))
        builder = Builder(stored, str, lambda: True)
        builder.made.update(encoder.arrays)
        return builder.build(stored.root)


def copy_of(value: T, reveal: Callable[[str], str] = vault.reveal) -> T:
    """A deep copy that runs none of the value's own code, with any masks in it undone."""
    return revived(document(value), lambda: True, reveal)
