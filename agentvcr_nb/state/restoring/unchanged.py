"""Finds the plain dicts and lists that are still as they were recorded, so that a restore passes them by."""

from collections.abc import Callable
from typing import Any

from ...errors import VCRError
from ..codec.heap import Nodes
from ..codec.nodes import DictNode, FloatsNode, ListNode, Value
from ..values import contents, floats, kinds
from ..values.scalars import ENCODERS, NotScalar

_DEEPEST = 50
_TYPE_OF = {DictNode: dict, ListNode: list, FloatsNode: list}


class Unchanged:
    """Compares nodes with live values, and looks at each pair once."""

    def __init__(
        self,
        nodes: Nodes,
        made: dict[int, object],
        text: Callable[[str], str],
        takes: Callable[[int, object], bool],
    ) -> None:
        """Each match goes into `made`. `takes` says whether a node may be restored into a live value."""
        self._nodes, self._made, self._text, self._takes = nodes, made, text, takes
        self._tried: set[int] = set()
        self.found: dict[int, tuple[Any, list[Any]]] = {}
        """Each match with its items, by its id."""

    def holds(self, number: int, live: Any, depth: int = 0) -> bool:
        """Whether the live value, and all that is in it, is what the node says."""
        if number in self._tried or number in self._made:
            return self._made.get(number, self) is live and id(live) in self.found
        self._tried.add(number)
        node = self._nodes[number]
        if type(live) is not _TYPE_OF.get(type(node)) or node.type_name or depth > _DEEPEST:
            return False
        if id(live) in self.found or not self._takes(number, live):
            return False
        items = contents.read(live, node.kind)[0]
        if type(node) is FloatsNode:
            packed = floats.packed(items) if items else None
            if not (packed and self._is_the_text(str(node.items[0]), packed.text())):
                return False
        elif len(items) != len(node.items) or not self._agree(node.items, items, depth):
            return False
        if id(live) in self.found:  # it holds itself
            return False
        self._made[number], self.found[id(live)] = live, (live, items)
        return True

    def _agree(self, stored: list[Value], items: list[Any], depth: int) -> bool:
        for then, now in zip(stored, items, strict=True):
            cls = type(then)
            if cls is str:
                if type(now) is not str or not (now == then or self._is_the_text(then, now)):  # type: ignore[arg-type]
                    return False
            elif cls is not list:
                if (
                    type(now) is not cls
                    or now != then
                    or (cls is float and not now and repr(now) != repr(then))
                ):
                    return False
            elif type(first := then[0]) is int:  # type: ignore[index]
                if not self.holds(first, now, depth + 1):
                    return False
            elif not _is_the_scalar(then, now):
                return False
        return True

    def _is_the_text(self, stored: str, live: str) -> bool:
        try:
            return self._text(stored) == live
        except VCRError:
            return False


def _is_the_scalar(stored: Value, live: object) -> bool:
    try:
        return kinds.kind_of(type(live)) == kinds.SCALAR and ENCODERS[type(live)](live) == stored
    except NotScalar:
        return False
