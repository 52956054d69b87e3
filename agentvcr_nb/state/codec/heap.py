"""Rebuilds the nodes of any moment from a tracker's deltas."""

from collections.abc import Callable

from msgspec.structs import replace

from ..values.contents import pairs
from .nodes import Delta, Drop, Node, Put, Splice, Value, number_of

Nodes = dict[int, Node]
ROOT: Value = [1]
_EVERY = 512


class Heap:
    """A cursor over the deltas. It leaves copies behind, so that going back does not start from nothing."""

    def __init__(self, delta_at: Callable[[int], Delta | None], *, saves: bool = True) -> None:
        self._delta_at, self._saves = delta_at, saves
        self._nodes: Nodes = {}
        self._own: set[int] = set()
        self._applied = 0
        self._saved: dict[int, Nodes] = {0: {}}

    def after(self, position: int) -> Nodes:
        """The nodes once the delta at `position` is in. They hold until the cursor moves."""
        nearest = max(at for at in self._saved if at <= position + 1)
        if position + 1 < self._applied or nearest > self._applied:
            self._nodes, self._applied = dict(self._saved[nearest]), nearest
            self._own.clear()
        while self._applied <= position:
            for change in self._delta_at(self._applied) or ():
                self._apply(change)
            self._applied += 1
            # A copy costs as much as there are nodes, so copies get rarer as the state grows.
            if self._saves and self._applied - nearest >= max(_EVERY, len(self._nodes) // 2):
                nearest = self._applied
                self._saved[nearest] = dict(self._nodes)
                self._own.clear()
        return self._nodes

    def _apply(self, change: Put | Splice | Drop) -> None:
        number, nodes = change.number, self._nodes
        if isinstance(change, Splice):
            if number not in self._own:
                # A saved copy of the heap may hold the same node.
                nodes[number] = replace(nodes[number], items=nodes[number].items.copy())
                self._own.add(number)
            nodes[number].items[change.start : change.start + change.removed] = change.added
            return
        self._own.discard(number)
        if isinstance(change, Put):
            nodes[number] = change.node
        else:
            nodes.pop(number, None)


def are_alike(one: Nodes, its: Value, other: Nodes, others: Value) -> bool:
    """Whether two stored values are the same in every part. False leaves open whether they are equal."""
    todo, seen = [([its], [others])], set[tuple[int, int]]()
    while todo:
        left, right = todo.pop()
        if len(left) != len(right):
            return False
        for a, b in (
            zip(left, right, strict=True) if left is not right else ((a, a) for a in left if type(a) is list)
        ):
            if type(a) is not type(b):
                return False
            if type(a) is not list or type(a[0]) is not int:
                if a != b:
                    return False
            elif type(b) is not list or type(b[0]) is not int:
                return False
            elif (a[0], b[0]) not in seen:
                seen.add((a[0], b[0]))
                mine, theirs = one[a[0]], other[b[0]]
                if type(mine) is not type(theirs):
                    return False
                todo.append((mine.items, theirs.items))
                if mine.type_name or theirs.type_name:
                    if (mine.type_name, mine.extra()) != (theirs.type_name, theirs.extra()):
                        return False
                    todo.append((mine.attrs, theirs.attrs))
    return True


def node_at(nodes: Nodes, reference: Value) -> Node:
    number = number_of(reference)
    if number is None:
        raise ValueError("a value is not the number of a node")
    return nodes[number]


def entries(nodes: Nodes, reference: Value) -> dict[str, Value]:
    """The still encoded entries of a dict with string keys, or the parts of a handle."""
    if reference is None:
        return {}
    node = node_at(nodes, reference)
    return dict(pairs(node.items or node.attrs))


def variables_in(nodes: Nodes, module: str) -> dict[str, Value]:
    return entries(nodes, section(nodes, "spaces").get(module))


def section(nodes: Nodes, name: str) -> dict[str, Value]:
    """The entries of one part of the state's root, such as `spaces` or `env`."""
    return entries(nodes, entries(nodes, ROOT).get(name))
