"""Gives the values of two runs shapes that are equal where only fresh ids and times differ.

`state/fresh.py` says what looks fresh. With both runs at hand, more can be told: an id is fresh only if the
other run never saw it and no edit made it. So if both runs list two orders and each picks another, the
ids of those orders are a real difference.
"""

import hashlib
import pickle
import re
from collections.abc import Iterator
from typing import Any

from ..data.state import Handle, Inert
from ..state import fresh
from ..state.paths import suffix
from ..state.values import kinds
from ..traces.base import ReadableRun
from .values import leaves, parts

Shape = tuple[str, tuple[str, ...]]
"""A value as text with its ids and fresh times cut out, and those ids."""


class Freshness:
    """Tells whether two values differ only in fresh ids and times.

    Take the `shape` of every value of both runs first, since `key` needs to know which ids each run has seen.
    """

    def __init__(self, a: ReadableRun, b: ReadableRun) -> None:
        # A fork's clock readings come from its ancestors' tapes.
        windows = [_window(kin) for run in (a, b) for kin in _lineage(run)]
        self._windows = [window for window in windows if window]
        edited = [[edit.before, edit.after] for run in (a, b) for edit in run.edits]
        self._edited = {
            m[0] for _, leaf in leaves(edited) for m in fresh.CANDIDATES.finditer(_spelled(leaf) or "")
        }
        self._ids: tuple[set[str], set[str]] = (set(), set())
        self._twins: tuple[dict[str, str], dict[str, str]] = ({}, {})

    def shape(self, value: object, side: int | None = None) -> Shape:
        """`side` is 0 or 1, for the run that holds the value."""
        lines = sorted(map(self._cut, _lines(value)), key=lambda line: line[0])
        ids = tuple(found for _, held in lines for found in held)
        if side is not None:
            self._ids[side].update(ids)
        return "\0\n".join(text for text, _ in lines), ids

    def key(self, shape: Shape) -> tuple[str | None, ...]:
        """What two shapes must have in common to be alike: their text, and the ids that both runs saw."""
        text, ids = shape
        return text, *(found if all(found in seen for seen in self._ids) else None for found in ids)

    def alike(self, a: Shape, b: Shape) -> bool:
        """Whether two shapes differ only in fresh ids.

        Ask in the order of the steps, because two ids that first meet here stand for each other from then on.
        """
        if self.key(a) != self.key(b):
            return False
        forth, back = self._twins
        for x, y in zip(a[1], b[1], strict=True):
            if x not in forth and y not in back:
                forth[x], back[y] = y, x
        return all(x == y or forth.get(x) == y for x, y in zip(a[1], b[1], strict=True))

    def only_fresh(self, a: object, b: object) -> bool:
        """Whether two values that differ do so only in what is fresh."""
        x, y = self.shape(a), self.shape(b)
        return (fresh.ID_MARK in x[0] or fresh.TIME_MARK in x[0]) and self.alike(x, y)

    def _cut(self, line: str) -> Shape:
        ids: list[str] = []

        def blank(match: re.Match[str]) -> str:
            if match[0] in self._edited:
                return match[0]
            if match["id"]:
                ids.append(match[0])
            return fresh.blanked(match, self._windows)

        return fresh.CANDIDATES.sub(blank, line), tuple(ids)


def _lines(value: object) -> Iterator[str]:
    first: dict[int, tuple[str, object]] = {}
    for path, part in parts(value):
        where = "".join(map(suffix, path))
        if fresh.is_stopwatch(where, part):
            yield where
            continue
        spelled = _spelled(part)
        if spelled is None:
            # A container is named by the path at which it was first met, so that sharing shows.
            spelled, _ = first.setdefault(id(part), (where, part))
        yield f"{where}={type(part).__name__} {spelled}"


def _spelled(part: Any) -> str | None:
    """A leaf as text, or None for a value that has parts."""
    kind = kinds.kind_of(type(part))
    if type(part) is int and part.bit_length() > 4096:
        return hex(part)
    if kind in (kinds.ATOM, kinds.SCALAR) or type(part) in (Handle, Inert):
        return str(part)
    if kind == kinds.ENUM:
        return part._name_
    if kind != kinds.OPAQUE:
        return None
    try:
        return hashlib.sha256(pickle.dumps(part)).hexdigest()
    except Exception:
        return f"unlike any other: {id(part)}"


def _lineage(run: ReadableRun) -> list[ReadableRun]:
    """The run and its ancestors."""
    others = {kin.id: kin for kin in run.tree()} if run.parent else {}
    found = [run]
    while run.parent is not None and run.parent in others:
        run = others.pop(run.parent)
        found.append(run)
    return found


def _window(run: ReadableRun) -> fresh.Window | None:
    if run.started is None:
        return None
    start = run.started.timestamp()
    last = run[len(run) - 1].timestamp if len(run) else None
    return start, max(start + (run.duration_s or 0), last.timestamp() if last else 0)
