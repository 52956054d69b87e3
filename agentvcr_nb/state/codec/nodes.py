"""The stored form of values. It keeps their types, their order, what they share, and cycles.

Each container or object is a numbered node. On disk a node is `[kind, items]` for a plain container, and else
`[kind, items, attrs, type_name, extra]`.
"""

from typing import Any, ClassVar, Protocol

import msgspec

from ..values import kinds

Value = None | bool | int | float | str | list[Any]
"""A JSON atom, `[number]` for a node, or `["tag", ...]` for a scalar such as a date."""


class Node(msgspec.Struct, array_like=True, gc=False):
    """One container or object."""

    kind: ClassVar[str]
    items: list[Value]
    """A sequence's elements, a dict's keys and values in turn, or an exception's arguments."""
    attrs: list[Value] = []
    """The names and values of its attributes in turn."""
    type_name: str = ""
    """`module:qualname`. Empty for a plain list, dict, set, frozenset or tuple."""

    def extra(self) -> object:
        """What only this kind has, as JSON."""
        return None

    def as_json(self) -> list[Any]:
        if not self.type_name:
            return [self.kind, self.items]
        return [self.kind, self.items, self.attrs, self.type_name, self.extra()]


class ListNode(Node, tag=kinds.LIST):
    """A list. Its items are its elements."""

    kind = kinds.LIST


class FloatsNode(Node, tag="v"):
    """A long plain list of floats. Its one item is their bytes, little-endian, as base64."""

    kind = kinds.LIST

    def as_json(self) -> list[Any]:
        return ["v", self.items]


class DictNode(Node, tag=kinds.DICT):
    """A dict. Its items are its keys and values in turn."""

    kind = kinds.DICT


class SetNode(Node, tag=kinds.SET):
    """A set. Its items are its members."""

    kind = kinds.SET


class TupleNode(Node, tag=kinds.TUPLE):
    """A tuple. Its items are its elements."""

    kind = kinds.TUPLE


class FrozenSetNode(Node, tag=kinds.FROZENSET):
    """A frozenset. Its items are its members."""

    kind = kinds.FROZENSET


class ObjectNode(Node, tag=kinds.OBJECT):
    """An object that is made again from its class and its attributes."""

    kind = kinds.OBJECT


class ErrorNode(Node, tag=kinds.ERROR):
    """An exception. Its items are its `args`."""

    kind = kinds.ERROR


class DequeNode(Node, tag=kinds.DEQUE):
    """A deque. Its items are its elements."""

    kind = kinds.DEQUE
    maxlen: int | None = None

    def extra(self) -> int | None:
        return self.maxlen


class BytesNode(Node, tag=kinds.SCALAR):
    """Long bytes. They are a node so that they are stored once, however many values hold them."""

    kind = kinds.SCALAR
    scalar: list[str] = []
    """The tag and the text, as for short bytes."""

    def extra(self) -> list[str]:
        return self.scalar


class Pickle(msgspec.Struct, frozen=True, omit_defaults=True, kw_only=True):
    """It has one of `base64`, `latin1` and `parts`, or none in an export that is only for looking at."""

    base64: str | None = msgspec.field(default=None, name="pickle")
    latin1: str | None = None
    """For a pickle with a secret in it, since masks are applied to text."""
    parts: list[tuple[int, bool]] | None = None
    """The node's items are then the chunks of the pickle and of its buffers.

    For each of those: how many chunks it has, and whether they are Latin-1 and not base64.
    """
    shown: str
    """A few words for where it cannot be unpickled, such as its shape."""


class PickleNode(Node, tag=kinds.OPAQUE):
    """A value that cannot be walked, such as an array."""

    kind = kinds.OPAQUE
    pickle: Pickle = Pickle(shown="")

    def extra(self) -> object:
        return msgspec.to_builtins(self.pickle)


class Link(msgspec.Struct, frozen=True, omit_defaults=True):
    """How a live value is found again."""

    name: str | None
    """`module:qualname` of a function or a class, or a module's name. With none, it is found by its path."""
    note: str
    """Why it was not copied, where its type does not say."""
    walked: bool = False
    """It is a library's object, and the node's `attrs` are those of its attributes that are state."""


IN_THE_STATE = "kept with the variables"
"""The note of a handle that stands for a large argument, which is stored as a part of the state."""


class HandleNode(Node, tag=kinds.HANDLE):
    """A live value that is not copied. Its `attrs` are the state that it holds, such as a closure's cells."""

    kind = kinds.HANDLE
    link: Link = Link(None, "")

    def extra(self) -> object:
        return msgspec.to_builtins(self.link)

    @property
    def short_type(self) -> str:
        return self.type_name.rpartition(":")[2]


AnyNode = (
    ListNode
    | FloatsNode
    | DictNode
    | SetNode
    | TupleNode
    | FrozenSetNode
    | ObjectNode
    | ErrorNode
    | DequeNode
    | BytesNode
    | PickleNode
    | HandleNode
)
NODE_OF_KIND: dict[str, type[Node]] = {cls.kind: cls for cls in AnyNode.__args__ if cls is not FloatsNode}


class NodeSource(Protocol):
    """Gives a node by its number."""

    def __getitem__(self, number: int, /) -> Node: ...


class Document:
    """One value with all of its nodes. On disk it is `[root, node 1, node 2, ...]`."""

    __slots__ = ("hides", "is_as_keyed", "nodes", "root")

    def __init__(self, root: Value, nodes: list[Node]) -> None:
        self.root, self.nodes = root, nodes
        self.is_as_keyed = False
        """Whether it is known to have just the masks that a call's key has. This is not stored."""
        self.hides = False
        """Whether it has a mask for a value that a call's key has in the clear. This is not stored."""

    def __getitem__(self, number: int) -> Node:
        return self.nodes[number - 1]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Document) and (self.root, self.nodes) == (other.root, other.nodes)

    def as_json(self) -> list[Any]:
        return [self.root, *[node.as_json() for node in self.nodes]]

    @classmethod
    def from_json(cls, stored: list[Any]) -> "Document":
        if type(stored) is not list or not stored or type(stored[0]) is dict:
            raise ValueError("a value is not a document")
        return cls(stored[0], msgspec.convert(stored[1:], _NODE_LIST))


_NODE_LIST = list[AnyNode]
NOTHING = Document(None, [])
"""The document of None."""


class Put(msgspec.Struct, array_like=True, gc=False):
    """A node is new, or is replaced whole."""

    number: int
    node: Node


class Splice(msgspec.Struct, array_like=True, gc=False):
    """A stretch of a node's items is replaced."""

    number: int
    start: int
    removed: int
    added: list[Value]


class Drop(msgspec.Struct, array_like=True, gc=False):
    """Nothing refers to the node any more."""

    number: int


class Puts(msgspec.Struct, eq=False):
    """Many changes that several runs write alike. Only a run's writer takes it, and it fills in the rest."""

    changes: list[Put]
    """Empty once they have been written."""
    line: str = ""
    """As they were written. It stays empty if they had a secret or very long texts."""
    blobs: dict[str, bytes] = {}
    version: object = None
    """The vault's at the time."""


Delta = list[Put | Splice | Drop]
"""How the nodes of the state differ from those at the last look."""


class StoredChange(msgspec.Struct, array_like=True, gc=False):
    """Reads any of the three changes. On disk they have no tag, and only their length tells them apart."""

    number: int
    node_or_start: AnyNode | int | None = None
    removed: int = 0
    added: list[Value] | None = None


def delta_from(stored: list[StoredChange]) -> Delta:
    delta: Delta = []
    for change in stored:
        second = change.node_or_start
        if second is None:
            delta.append(Drop(change.number))
        elif isinstance(second, int):
            delta.append(Splice(change.number, second, change.removed, change.added or []))
        else:
            delta.append(Put(change.number, second))
    return delta


def number_of(value: Value) -> int | None:
    """The node that a value refers to, if it does."""
    return value[0] if type(value) is list and type(value[0]) is int else None
