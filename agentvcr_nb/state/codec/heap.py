"""Rebuilds the nodes of any moment from a tracker's deltas."""

from collections.abc import Callable
from typing import Any

from ..tracking.tracker import Delta
from .encode import Node

Nodes = dict[int, Node]
ROOT = [1]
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

    def _apply(self, change: list[Any]) -> None:
        nid, nodes = change[0], self._nodes
        if len(change) == 4:
            if nid not in self._own:
                nodes[nid] = [nodes[nid][0], list(nodes[nid][1]), *nodes[nid][2:]]
                self._own.add(nid)
            nodes[nid][1][change[1] : change[1] + change[2]] = change[3]
            return
        self._own.discard(nid)
        if len(change) == 2:
            nodes[nid] = change[1]
        else:
            nodes.pop(nid, None)


def entries(nodes: Nodes, ref: Any) -> dict[str, Any]:
    """The still encoded entries of a dict with string keys, or the parts of a handle."""
    if ref is None:
        return {}
    node = nodes[ref[0]]
    flat = node[1] or (node[2] if len(node) > 2 else [])
    return dict(zip(flat[::2], flat[1::2], strict=True))
