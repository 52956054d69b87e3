"""Keeps what was read of large plain data for the next run, which then only checks that it is unchanged.

A *tree* is all that lies under one wide dict or list, if that is only dicts, lists and scalars, and nothing
else in the state has been met in it. So it can be numbered and written by itself.
"""

import threading
from dataclasses import dataclass
from operator import attrgetter

from ...session import session
from ...settings import settings
from ..codec.nodes import Delta, Put, Puts
from ..codec.plain import is_plain
from ..codec.shadow import Shadow, Via
from ..values import contents, kinds
from ..values.addresses import identical
from .blocks import Blocks
from .tracker import Tracker

_WIDE = 200
_FEWEST_NODES = 1000
_ROUND = 1000
"""A tree's numbers start at a multiple of this, so a few more variables before it do not move them."""
_KEPT = 16
_PLAIN = frozenset({dict, list})
_label_of = attrgetter("label")


class _IsNotPlain(Exception):
    pass


@dataclass
class _Tree:
    made_from: tuple[object, ...]
    """All but the values on which its nodes depend."""
    top_items: list[object]
    shadows: dict[int, Shadow]
    labels: list[object]
    blocks: Blocks
    puts: Puts

    def fits(self, made_from: tuple[object, ...], top_items: list[object]) -> bool:
        if made_from != self.made_from or not identical(top_items, self.top_items):
            return False
        self.blocks.changed()
        return self.blocks.is_intact and self.labels == list(map(_label_of, self.shadows.values()))


class _Spare:
    """The trees that no run is using, by their paths. The newest is last."""

    def __init__(self) -> None:
        self.trees: dict[tuple[object, ...], _Tree] = {}
        self.lock = threading.Lock()


class _Reader(Tracker):
    """Reads one tree. It knows no other value, so no node of the tree can refer to one."""

    def _add(self, value: object, kind: str, via: Via) -> Shadow:
        shadow = super()._add(value, kind, via)
        if type(value) not in _PLAIN or shadow.kind == kinds.HANDLE:
            raise _IsNotPlain
        return shadow

    def tree(self, top: Shadow, first: int, made_from: tuple[object, ...]) -> _Tree | None:
        self.shadows, self.count = {}, first
        self._unread.clear()
        puts = []
        try:
            if is_plain(top):
                self._plain_items(top, is_a_dict=top.kind == kinds.DICT)
            else:
                self.node(top)
            while self._unread:
                shadow = self._unread.popleft()
                puts.append(Put(shadow.nid, self.first_node(shadow)))
        except _IsNotPlain:
            return None
        if self._single or len(puts) < _FEWEST_NODES:
            return None
        labels = list(map(_label_of, self.shadows.values()))
        return _Tree(made_from, top.items, self.shadows, labels, self._blocks, Puts(puts))


class ReusingTracker(Tracker):
    """Takes in the trees of the first scan as wholes. `release` leaves them for the next tracker."""

    def __init__(self, *, opens_libraries: bool) -> None:
        super().__init__(opens_libraries=opens_libraries)
        self._trees: dict[tuple[object, ...], _Tree] = {}

    def take_in(self, shadow: Shadow, delta: Delta) -> None:
        value = shadow.value
        is_wide = self._scans == 1 and type(value) in _PLAIN and len(value) >= _WIDE
        if is_wide and not (shadow.kind == kinds.HANDLE or shadow.label or self.is_a_librarys(shadow)):
            self._take_in_a_tree(shadow, delta)
        super().take_in(shadow, delta)

    def _take_in_a_tree(self, shadow: Shadow, delta: Delta) -> None:
        items, path = contents.read(shadow.value, shadow.kind)[0], tuple(shadow.path)
        if settings.secret_paths or _PLAIN.isdisjoint(map(type, items)):
            return
        if not self.shadows.keys().isdisjoint(id(item) for item in items if type(item) in _PLAIN):
            return
        first = -(-self.count // _ROUND) * _ROUND
        made_from = first, id(shadow.value), shadow.kind, settings.max_value_bytes, settings.max_items
        with (spare := session.part(_Spare)).lock:
            tree = spare.trees.pop(path, None)
        if tree is None or not tree.fits(made_from, items):
            top = Shadow(shadow.value, shadow.nid, shadow.kind, shadow.via, items=items)
            tree = _Reader().tree(top, first, made_from)
        if tree and self.shadows.keys().isdisjoint(tree.shadows):
            self._trees[path], self.count = tree, first + len(tree.shadows)
            self.shadows.update(tree.shadows)
            self._more_blocks.append(tree.blocks)
            delta.append(tree.puts)  # type: ignore[arg-type]

    def release(self) -> None:
        """It must not scan again."""
        trees, self._trees, self._more_blocks = self._trees, {}, []
        with (spare := session.part(_Spare)).lock:
            spare.trees |= {
                path: tree for path, tree in trees.items() if tree.blocks.is_intact and tree.puts.line
            }
            spare.trees = dict(list(spare.trees.items())[-_KEPT:])
