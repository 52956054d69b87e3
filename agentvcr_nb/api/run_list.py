"""A table of runs with any columns: searched, filtered, sorted, and sent a page at a time."""

from datetime import UTC, tzinfo
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from ..errors import VCRError
from .answers.runs import ListedRun, RunPage, RunsColumn
from .questions.runs import AskRuns
from .run_columns import Column, Mask
from .wire import cut

PAGE = 12
_MOST_COLUMNS = 100
_FIRST = ("status",)
_LAST = (
    *("notes", "result", "error", "steps", "duration_s", "cost_usd", "input_tokens", "output_tokens"),
    *("started", "parent", "forked_at", "pinned"),
)
"""A whole table is wider than a notebook, so its fields and scores go between these, where they show."""


def lists_runs(frame: pd.DataFrame) -> bool:
    """Whether each row is still a run, with more than its id. A count by group has an `id` column too."""
    titles = list(frame.columns)
    if frame.empty or len(titles) < 2 or titles.count("id") != 1:
        return False
    return pd.api.types.infer_dtype(frame["id"]) == "string" and not frame["id"].hasnans


class RunList:
    """A frame of runs as it was when the list was made."""

    def __init__(self, frame: pd.DataFrame) -> None:
        # An index with a name was made by `groupby` or `set_index`, and says something.
        is_unnamed = all(name is None or name in frame.columns for name in frame.index.names)
        frame = pd.DataFrame(frame, copy=True).reset_index(drop=is_unnamed)
        found = [Column(cut(str(title), 60), values) for title, values in frame.items()]
        by_title = {column.title: column for column in found}
        self._ids, self._names = by_title["id"], by_title.get("name")
        shown = [c for c in found if c not in (self._ids, self._names) and not _says_nothing(c)]
        if by_title.keys() >= {"status", "steps", "started", "parent", "pinned"}:
            shown.sort(key=_rank)
        self._columns = [self._names or self._ids, *shown[:_MOST_COLUMNS]]
        self._own_sort: tuple[int, bool] | None = None
        """A table that is still oldest first is turned round. Any other order is the user's, and stays."""
        started = by_title.get("started")
        if started in self._columns and started.kind == "time" and started.values.is_monotonic_increasing:
            self._own_sort = self._columns.index(started), True
        self._last: tuple[object, tuple[Mask, str | None]] | None = None

    def __len__(self) -> int:
        return len(self._ids.values)

    def answer(self, question: AskRuns, size: int = PAGE) -> RunPage:
        zone = _zone(question.zone)
        asked = question.text, question.filters, zone
        if self._last is None or self._last[0] != asked:
            self._last = asked, self._matches(*asked)
        passing, problem = self._last[1]
        order, sort = np.arange(len(self)), question.sort or self._own_sort
        if sort:
            order = self._column(sort[0]).order(descending=sort[1]).to_numpy()
        order = order[passing[order]]
        start = min(question.start, max(len(order) - 1, 0) // size * size)
        columns = [
            RunsColumn(column.title, column.kind == "number", column.total(passing), column.choices)
            for column in self._columns
        ]
        columns[0].title = "run"
        return RunPage(
            total=len(order),
            unfiltered=len(self),
            start=start,
            columns=columns,
            sort=sort,
            rows=[self._row(int(row), zone) for row in order[start : start + size]],
            problem=problem,
        )

    def _column(self, at: int) -> Column:
        if at >= len(self._columns):
            raise VCRError(f"There is no column {at}: the table has {len(self._columns)}, counted from 0.")
        return self._columns[at]

    def _matches(
        self, text: str, filters: tuple[tuple[int, str], ...], zone: tzinfo
    ) -> tuple[Mask, str | None]:
        passing, problem = np.ones(len(self), bool), None
        searched = {self._ids, *(column for column in self._columns if column.kind == "text")}
        for word in text.split():
            passing &= np.logical_or.reduce([column.holds(word) for column in searched])
        for at, condition in filters:
            try:
                passing &= self._column(at).passes(condition, zone)
            except VCRError as error:
                problem = str(error)
        return passing, problem

    def _row(self, row: int, zone: tzinfo) -> ListedRun:
        name = self._names.cell(row) if self._names else ""
        cells = [column.cell(row, zone) for column in self._columns[1:]]
        return ListedRun(id=self._ids.values[row], name=cut(name, 80) or None, cells=cells)


def _says_nothing(column: Column) -> bool:
    return column.is_empty or (column.title == "pinned" and column.kind == "flag" and not column.values.any())


def _rank(column: Column) -> int:
    if column.title in _LAST:
        return 1 + _LAST.index(column.title)
    return -1 if column.title in _FIRST else 0


def _zone(name: str) -> tzinfo:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        return UTC
