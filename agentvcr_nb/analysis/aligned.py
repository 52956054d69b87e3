"""Pairs the steps of two runs, and finds where they part."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING, Literal

from ..data.state import Change
from ..traces.base import ReadableRun, RunHolder, readable
from .align import Pair, align
from .columns import TEXT, columns
from .comparison import Comparison, NumberedStep
from .nesting import overlaps
from .spend import Spend, is_served, spend
from .tables import rows_frame

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, slots=True)
class Row:
    """A step of each run, or a step of one that the other lacks."""

    a: int | None
    b: int | None
    kind: str
    name: str
    change: Literal["same", "changed", "removed", "added"]
    """`removed` is only in the first run, and `added` only in the second."""
    parts: tuple[str, ...] = ()
    """Which of `input`, `output` and `error` differ."""


class AlignedRuns:
    """Two runs, aligned step by step. Fresh ids and times are no difference."""

    def __init__(self, a: RunHolder | ReadableRun, b: RunHolder | ReadableRun) -> None:
        self.a, self.b = a, b
        self._comparison = Comparison(readable(a), readable(b))
        self.rows = [self._row(i, j) for i, j in _pairs(self._comparison)]

    @cached_property
    def first(self) -> int | None:
        """The index of the first step that differs, or None."""
        row = self._first_row
        if row is None:
            return None
        if row.a is None:
            return row.b
        return row.a

    @cached_property
    def saved(self) -> Spend:
        """The calls, tokens and money that the second run was served from the tape."""
        frame = columns(readable(self.b))
        return spend(frame, is_served(frame))

    def changes(self, row: Row) -> list[Change]:
        """What differs in a row, except in old messages that an earlier row has shown."""
        return [change for change, old in self._changes(row) if not old]

    @property
    def df(self) -> pd.DataFrame:
        """One row per aligned pair, with its first new difference. `a` and `b` are step indexes."""
        dtypes = {"a": "Int64", "b": "Int64", "kind": TEXT, "name": TEXT, "change": TEXT, "path": TEXT}
        rows = []
        for row in self.rows:
            # A new difference is preferred to one in an old message.
            shown, _ = min(self._changes(row), key=lambda found: found[1], default=(None, False))
            detail = (shown.path, shown.before, shown.after) if shown else (None, None, None)
            rows.append((row.a, row.b, row.kind, row.name, row.change, *detail))
        return rows_frame({**dtypes, "before": "object", "after": "object"}, rows)

    @cached_property
    def _first_row(self) -> Row | None:
        """The row at which the runs part.

        If a step had the same input and only ended differently, the cause is sought in the steps inside it.
        """
        found = None
        for row in self.rows:
            if row.change == "same":
                continue
            if found is not None and not self._inside(row, found):
                break
            found = row
            if row.change != "changed" or "input" in row.parts:
                break
        return found

    def _inside(self, row: Row, outer: Row) -> bool:
        """Whether the row's step ran inside that of `outer`."""
        if row.a is None:
            run, at, goal = self.b, row.b, outer.b
        else:
            run, at, goal = self.a, row.a, outer.a
        while at is not None and goal is not None and at > goal:
            above = readable(run)[at].parent
            at = above if above is not None and above < at else None
        return at == goal

    def _changes(self, row: Row) -> list[tuple[Change, bool]]:
        if row.a is None or row.b is None or row.change == "same":
            return []
        return list(self._comparison.changes(self._comparison.a[row.a], self._comparison.b[row.b]))

    def _row(self, i: int | None, j: int | None) -> Row:
        comparison = self._comparison
        if i is None:
            assert j is not None
            step = comparison.b[j].step
            return Row(i, j, step.kind, step.name, "added")
        step = comparison.a[i].step
        if j is None:
            return Row(i, j, step.kind, step.name, "removed")
        parts = comparison.parts(comparison.a[i], comparison.b[j])
        return Row(i, j, step.kind, step.name, "changed" if parts else "same", parts)


def _pairs(comparison: Comparison) -> list[Pair]:
    x, y = ([comparison.levels(reading) for reading in run] for run in (comparison.a, comparison.b))
    if not (x and y):
        return align((x, y))
    order = _order_like(comparison.b, [keys[0] for keys in y], [keys[0] for keys in x])
    levels = [([keys[n] for keys in x], [y[j][n] for j in order]) for n in range(len(x[0]))]
    return [(i, None if j is None else order[j]) for i, j in align(*levels)]


def _order_like(run: list[NumberedStep], keys: list[Hashable], wanted: list[Hashable]) -> list[int]:
    """The run's indexes, with the calls that ran side by side put in the other run's order.

    The order in which such calls start is chance, and should not show as a difference.
    """
    places: dict[Hashable, list[int]] = {}
    for at, key in reversed(list(enumerate(wanted))):
        places.setdefault(key, []).append(at)
    place = [places[key].pop() if places.get(key) else None for key in keys]
    batches: list[list[int]] = []
    for at, reading in enumerate(run):
        earlier = (run[other].step for other in reversed(batches[-1] if batches else []))
        if any(other.parent == reading.step.parent and overlaps(other, reading.step) for other in earlier):
            batches[-1].append(at)
        else:
            batches.append([at])
    order = []
    for batch in batches:
        known = iter(sorted((at for at in batch if place[at] is not None), key=lambda at: place[at] or 0))
        order += [at if place[at] is None else next(known) for at in batch]
    return _lanes_merged(order, [reading.step.lane for reading in run], place)


def _lanes_merged(order: list[int], lanes: list[str], place: list[int | None]) -> list[int]:
    """How threads take turns between two steps of the main one is chance too. Each keeps its own order."""
    merged: list[int] = []
    for _, stretch in groupby(order, lambda at: lanes[at] == "main"):
        reached: dict[str, int] = {}
        keys: dict[int, int] = {}
        last = 0
        for at in stretch:
            known = place[at]
            if known is None:  # It stays behind the step before it.
                known = reached.get(lanes[at], last)
            keys[at] = reached[lanes[at]] = last = max(known, reached.get(lanes[at], 0))
        merged += sorted(keys, key=keys.__getitem__)
    return merged
