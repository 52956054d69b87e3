"""Tells which parts of a call's arguments and results are the agent's variables.

A tape stores a call's values apart from the state, so it does not say that an argument was the very dict that
a variable holds. Here the two are matched by their content, which finds a copy too.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from msgspec.structs import replace

from ..state.codec.heap import ROOT, Heap, Nodes, entries, node_at
from ..state.codec.nodes import (
    IN_THE_STATE,
    BytesNode,
    Delta,
    Document,
    HandleNode,
    Link,
    Node,
    PickleNode,
    Splice,
    Value,
    number_of,
)
from ..state.values import kinds
from ..tape.event_lines import EventLines

LEFT_OUT = "left out with the state"
_ENDS = 32
"""A longer container is known by its length and this many items at each end."""
_DEEPEST = 6
_SMALL = 24
_PLAIN = {kind: cls.__name__ for cls, kind in kinds.CONTAINERS.items()}
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?")


def _children(values: Iterable[Value]) -> list[int]:
    return [number for value in values if (number := number_of(value)) is not None]


def _inside(node: Node) -> Iterator[Value]:
    return chain(node.items, node.attrs)


def _mark(node: Node) -> int | None:
    """A hash of a node's own content. One that has only other nodes has none."""
    if isinstance(node, PickleNode | BytesNode):
        return hash(repr((node.extra(), node.items)))
    values = node.items or node.attrs
    ends = values if len(values) <= 2 * _ENDS else values[:_ENDS] + values[-_ENDS:]
    atoms = [value if number_of(value) is None else ... for value in ends]
    return None if all(atom is ... for atom in atoms) else hash((len(values), repr(atoms)))


def _is_a_small_record(node: Node) -> bool:
    values = list(_inside(node)) if len(node.items) <= _SMALL else []
    return 0 < len(values) <= _SMALL and not _children(values)


def _locals(nodes: Nodes, frames: list[Value]) -> Iterator[Value]:
    for frame in frames:
        yield from entries(nodes, entries(nodes, frame)["locals"]).values()


class HeldValues:
    """Every content that a container or an object has had while a variable led to it."""

    def __init__(self, events: EventLines, count: int) -> None:
        self._since: dict[int, int] = {}
        """For each mark, the position from which a variable has held the node that had it."""
        self._held: dict[int, int] = {}
        """The same for each node."""
        deltas: dict[int, Delta] = {}
        heap = Heap(deltas.get, saves=False)
        for position in range(count):
            if delta := events.delta(position, with_texts=True):
                deltas[position] = delta
                self._take(heap.after(position), deltas.pop(position), position)

    def _take(self, nodes: Nodes, delta: Delta, position: int) -> None:
        sections = entries(nodes, ROOT)
        sections.pop("calls", None)  # the arguments of the calls that are running, whoever holds them
        frames = node_at(nodes, sections.pop("frames")).items if "frames" in sections else []
        todo = _children(sections.values())
        for number in _children(_locals(nodes, frames)):
            # A few plain values in a local, such as `payload = {...}`, were put together for a call.
            if not _is_a_small_record(nodes[number]):
                todo.append(number)
        for change in delta:
            if change.number in self._held and change.number in nodes:
                node = nodes[change.number]
                self._note(node, self._held[change.number])
                todo += _children(change.added if isinstance(change, Splice) else _inside(node))
        while todo:
            if (number := todo.pop()) not in self._held and number in nodes:
                self._held[number] = position
                self._note(nodes[number], position)
                todo += _children(_inside(nodes[number]))

    def _note(self, node: Node, since: int) -> None:
        if (mark := _mark(node)) is not None:
            self._since[mark] = min(since, self._since.get(mark, since))

    def holds(self, stored: Document, number: int, position: int, depth: int = 0) -> bool:
        """Whether a variable held this node of a document at that position, or one like it."""
        node = stored[number]
        mark = _mark(node)
        if mark is None and depth == 0:  # it has nothing of its own to hide
            return False
        if mark is not None and self._since.get(mark, position + 1) > position:
            return False
        # Its keys alone may be the same by chance. A few of its children may differ in their masks.
        inside = [each for each in _children(_inside(node)) if not isinstance(stored[each], HandleNode)][:4]
        found = (depth == _DEEPEST or self.holds(stored, each, position, depth + 1) for each in inside)
        return 2 * sum(found) >= len(inside)


def leaves(value: object) -> Iterator[object]:
    """The keys, texts and numbers in JSON."""
    todo = [value]
    while todo:
        value = todo.pop()
        if isinstance(value, dict):
            todo += [*value, *value.values()]
        elif isinstance(value, list | tuple):
            todo += value
        else:
            yield value


def atoms(stored: Document, root: Value) -> Iterator[object]:
    """The texts and numbers under a value. An attribute's name is code, and a pickle stands for itself."""
    todo, seen = [root], set()
    while todo:
        number = number_of(value := todo.pop())
        if number is None:
            yield from leaves(value[1:] if type(value) is list else value)
        elif number not in seen and not isinstance(node := stored[number], HandleNode):
            seen.add(number)
            todo += [*node.items, *node.attrs[1::2]]
            if isinstance(node, PickleNode | BytesNode):
                yield repr(node.extra())


class Told:
    """The texts and numbers that a file has in any case. A variable with no others gives nothing away."""

    def __init__(self) -> None:
        self._known: set[object] = {None, True, False}
        self._texts: list[str] = []

    def add(self, found: Iterable[object]) -> None:
        new = [atom for atom in dict.fromkeys(found) if atom not in self._known]
        self._known.update(new)
        if text := "\0".join(atom for atom in new if type(atom) is str):
            self._texts.append(text)
            self._known.update(map(float, _NUMBER.findall(text)))

    def has(self, atom: object) -> bool:
        if atom not in self._known and type(atom) is str:
            # A tool's result is mostly sent to the model as JSON or as a repr.
            spellings = {
                atom,
                json.dumps(atom)[1:-1],
                json.dumps(atom, ensure_ascii=False)[1:-1],
                repr(atom)[1:-1],
            }
            if any(spelling in text for text in self._texts for spelling in spellings):
                self._known.add(atom)
        return atom in self._known


def pruned(stored: Document, is_left_out: Callable[[int], bool]) -> Document:
    """The value alone, with a stand-in for each node that is left out, and nothing inside a live object."""
    numbers: dict[int, int] = {}
    order: list[int] = []

    def renumbered(value: Value) -> Value:
        if (number := number_of(value)) is None:
            return value
        if number not in numbers:
            order.append(number)
            numbers[number] = len(order)
        return [numbers[number]]

    root, nodes = renumbered(stored.root), list[Node]()
    for number in order:  # it grows meanwhile
        node = stored[number]
        if isinstance(node, HandleNode):
            nodes.append(replace(node, items=[], attrs=[]))
        elif is_left_out(number):
            nodes.append(HandleNode([], [], node.type_name or _PLAIN[node.kind], Link(None, LEFT_OUT)))
        else:
            nodes.append(
                replace(node, items=[*map(renumbered, node.items)], attrs=[*map(renumbered, node.attrs)])
            )
    return Document(root, nodes)


def count_left_out(stored: Document) -> int:
    return sum(
        isinstance(node, HandleNode) and node.link.note in (LEFT_OUT, IN_THE_STATE) for node in stored.nodes
    )
