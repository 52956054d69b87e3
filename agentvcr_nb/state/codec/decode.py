"""Turns nodes back into values. No `__init__` runs, and nothing is imported or unpickled without trust."""

import contextlib
import importlib
import types
from collections import deque
from collections.abc import Callable
from typing import Any

from ...data.state import Handle, Inert
from ...errors import VCRError
from ...secrets.vault import vault
from ..values import contents, kinds, opaque
from ..values.contents import MISSING, pairs
from ..values.kinds import DICT, FROZENSET, HANDLE, OPAQUE, SCALAR, SET, TUPLE
from ..values.scalars import DECODERS
from .encode import Node, document, find_named

_PLAIN: dict[str, Any] = {kind: cls for cls, kind in kinds.CONTAINERS.items()}
_FACTORIES = {kinds.type_name(cls): cls for cls in (*kinds.CONTAINERS, int, float, str, bool)}
"""Harmless in a copy, whoever made it, and what a `defaultdict` mostly holds."""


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


def _allocate(cls: type, *arguments: Any) -> Any:
    native = (vars(base).get("__new__") for base in cls.__mro__)
    return next(new for new in native if isinstance(new, types.BuiltinFunctionType))(cls, *arguments)


class Builder:
    """Makes copies to look at: secrets stay masked, and what cannot be made has a stand-in."""

    only_looks = True
    """A dict of atoms, such as a message, is then made in one go, without `text`, `existing` and `write`."""

    def __init__(self, nodes: Any, text: Callable[[str], str], trusted: Callable[[], bool]) -> None:
        self.nodes = nodes
        self._stored_text, self._trusted = text, trusted
        self.made: dict[int, Any] = {}
        self._classes: dict[str, type | None] = {}
        self._unfilled: dict[int, tuple[Any, Any, str]] = {}
        self._hashed: list[tuple[Any, str, list[Any], list[Any]]] = []

    def build(self, encoded: Any, live: Any = MISSING, path: str = "") -> Any:
        value = self._value(encoded, live, path, 0)
        self._fill_all()
        # Last, and innermost first: a key must have its fields before it is hashed.
        while self._hashed:
            self.write(*self._hashed.pop())
        return value

    # What a subclass decides.

    def text(self, stored: str, live: Any, path: str) -> str:
        return self._stored_text(stored)

    def reveal(self, text: str) -> str:
        return vault.reveal(text)

    def existing(self, nid: int, node: Node, live: Any) -> Any:
        """The object to fill in place of a new one."""
        return MISSING

    def handle(self, nid: int, node: Node, live: Any, path: str) -> Any:
        name = node[4]["name"] or ""
        if name in _FACTORIES:
            return _FACTORIES[name]
        return Handle(node[3].rpartition(":")[2], node[4]["note"] or name.rpartition(":")[2])

    def unavailable(self, type_name: str, shown: str, path: str) -> Any:
        return Inert(type_name, shown)

    def live_children(self, live: Any, kind: str, path: str) -> Callable[[str, Any], tuple[Any, str]]:
        """Gives, for `.`/`[` and a key, what is there now and its path."""
        return lambda how, key: (MISSING, path)

    def write(self, value: Any, kind: str, items: list[Any], attrs: list[Any]) -> None:
        if type(value) is Handle:
            value.parts.update(pairs(attrs))
        elif type(value) is Inert:
            vars(value).update(pairs(attrs), **({"args": tuple(items)} if items else {}))
        else:
            contents.write(value, kind, items, attrs)

    # The walk.

    def class_named(self, name: str) -> type | None:
        if name not in self._classes:
            self._classes[name] = find_class(name) if self._trusted() else None
        return self._classes[name]

    def _value(self, encoded: Any, live: Any, path: str, holder: int) -> Any:
        if type(encoded) is not list:
            return self.text(encoded, live, path) if type(encoded) is str else encoded
        nid = encoded[0]
        if type(nid) is str:
            return self._scalar(encoded, path, holder)
        if nid not in self.made:
            self.made[nid] = self._make(nid, self.nodes[nid], live, path)
        return self.made[nid]

    def _scalar(self, encoded: list[Any], path: str, holder: int) -> Any:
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

    def _make(self, nid: int, node: Node, live: Any, path: str) -> Any:
        kind = node[0]
        if kind == DICT and len(node) == 2 and self.only_looks and list not in map(type, node[1]):
            text = self._stored_text
            flat = iter([text(item) if type(item) is str else item for item in node[1]])
            return dict(zip(flat, flat, strict=True))
        if kind == SCALAR:
            return self._scalar(node[4], path, nid)
        if kind == OPAQUE:
            return self._thaw(node, path)
        if kind == HANDLE:
            value = live = self.handle(nid, node, live, path)
        else:
            type_name = self._stored_text(node[3]) if len(node) > 2 else ""
            cls = self.class_named(type_name) if type_name else _PLAIN[kind]
            if cls is None or not issubclass(cls, _PLAIN.get(kind, object)):
                stand_in = self.unavailable(type_name, "", path)
                cls = _PLAIN.get(kind)
            if cls is None:
                value = stand_in
            elif kind in (TUPLE, FROZENSET) or issubclass(cls, BaseExceptionGroup):
                value = self._immutable(nid, node, cls, live, path)
            elif (value := self.existing(nid, node, live)) is MISSING:
                value = _allocate(cls)
                if kind == kinds.DEQUE:
                    deque.__init__(value, (), node[4])
            elif type(value) is not cls:
                self.reclass(value, cls)
        self._unfilled[nid] = (value, live, path)
        return value

    def reclass(self, value: Any, cls: type) -> None:
        raise NotImplementedError

    def _thaw(self, node: Node, path: str) -> Any:
        if self._trusted():
            with contextlib.suppress(Exception):
                return opaque.thaw({k: self._stored_text(v) for k, v in node[4].items()}, self.reveal)
        return self.unavailable(node[3], node[4]["shown"], path)

    def _immutable(self, nid: int, node: Node, cls: type, live: Any, path: str) -> Any:
        inside = self.live_children(live, node[0], path)
        waiting = len(self._unfilled)
        items = [self._value(item, *inside("[", at), nid) for at, item in enumerate(node[1])]
        if node[0] == TUPLE:
            same = type(live) is cls and contents.identical(items, contents.read(live, TUPLE)[0])
            return live if same else tuple.__new__(cls, items)
        self._fill_all(waiting)
        return frozenset.__new__(cls, items) if node[0] == FROZENSET else _allocate(cls, *items)

    def _elements(
        self, nid: int, encoded: list[Any], inside: Callable[[str, Any], tuple[Any, str]]
    ) -> list[Any]:
        return [self._value(item, *inside("[", at), nid) for at, item in enumerate(encoded)]

    def _fill_all(self, leave: int = 0) -> None:
        while len(self._unfilled) > leave:
            nid, (value, live, path) = self._unfilled.popitem()
            node = self.nodes[nid]
            kind = node[0]
            inside = self.live_children(live, kind, path)
            items: list[Any] = []
            if kind == DICT:
                for key, held in pairs(node[1]):
                    key = self._value(key, MISSING, path, nid)
                    items += (key, self._value(held, *inside("[", key), nid))
            elif kind in (TUPLE, FROZENSET):
                items = contents.read(value, kind)[0]
            else:
                items = self._elements(nid, node[1], inside)
            attrs: list[Any] = []
            for name, held in pairs(node[2]) if len(node) > 2 else ():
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
        nodes: Any,
        text: Callable[[str], str],
        trusted: Callable[[], bool],
        reveal: Callable[[str], str],
    ) -> None:
        super().__init__(nodes, text, trusted)
        self._reveal = reveal

    def text(self, stored: str, live: Any, path: str) -> str:
        return self._reveal(self._stored_text(stored))

    def reveal(self, text: str) -> str:
        return self._reveal(text)

    def handle(self, nid: int, node: Node, live: Any, path: str) -> Any:
        found = self.named(node)
        if found is MISSING:
            raise Unavailable(
                f"{path or 'it'} holds a live {node[3].rpartition(':')[2]}, which cannot be copied"
            )
        return found

    def named(self, node: Node) -> Any:
        name = self._stored_text(node[4]["name"] or "") if self._trusted() else ""
        if name and find_named(name) is MISSING and not name.startswith("__main__"):
            with contextlib.suppress(Exception):
                importlib.import_module(name.partition(":")[0])
        return find_named(name) if name else MISSING

    def unavailable(self, type_name: str, shown: str, path: str) -> Any:
        raise Unavailable(f"{path or 'it'} holds a {type_name.rpartition(':')[2]}, which cannot be made here")

    def write(self, value: Any, kind: str, items: list[Any], attrs: list[Any]) -> None:
        if kind != HANDLE:
            super().write(value, kind, items, attrs)


def copy_of(value: Any, reveal: Callable[[str], str] = vault.reveal) -> Any:
    """So that the agent cannot change the value that the caller passed."""
    nodes = document(value)
    return Reviver(nodes, str, lambda: True, reveal).build(nodes[0])
