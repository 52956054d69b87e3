"""Makes copies of one state after another. What has not changed in between is the same object."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from ..values.addresses import common_start
from .decode import Builder, LiveChildren
from .heap import Nodes
from .nodes import Value


class Rebuilder(Builder):
    """Keeps the values that it has made until it is told that their nodes have changed."""

    def __init__(self, text: Callable[[str], str], trusted: Callable[[], bool]) -> None:
        super().__init__({}, text, trusted)
        self.nodes: Nodes
        self._holders: dict[int, set[int]] = defaultdict(set)
        self._sequences: dict[int, tuple[list[Value], list[object]]] = {}
        """For each sequence whose items are all unchanged: those items as nodes, and as values."""

    def forget(self, nids: Iterable[int]) -> None:
        """Drops the values of these nodes and of all that holds them."""
        todo = list(nids)
        while todo:
            nid = todo.pop()
            self.made.pop(nid, None)
            if nid not in self.nodes:
                self._sequences.pop(nid, None)
            for holder in self._holders.pop(nid, ()):
                self._sequences.pop(holder, None)
                todo.append(holder)

    def _value(self, encoded: Value, live: object, path: str, holder: int) -> object:
        if type(encoded) is list and type(encoded[0]) is int:
            self._holders[encoded[0]].add(holder)
        return super()._value(encoded, live, path, holder)

    def _elements(self, nid: int, encoded: list[Value], inside: LiveChildren) -> list[object]:
        before, made = self._sequences.get(nid, ([], []))
        kept = common_start(before, encoded)
        items = made[:kept] + super()._elements(nid, encoded[kept:], inside)
        self._sequences[nid] = encoded.copy(), items
        return items
