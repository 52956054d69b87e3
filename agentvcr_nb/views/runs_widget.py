"""The table of runs and the grid of a retest. A run in either opens in a timeline."""

from collections.abc import Callable, Iterable

import pandas as pd
import traitlets

from ..analysis import markup
from ..analysis.units import counted
from ..api.answers.runs import RetestCell, RetestVariant
from ..api.questions.parts import AskPart
from ..api.questions.runs import AskRetest, AskRuns
from ..api.retest_grid import Retested
from ..api.run_list import RunList
from ..errors import VCRError
from ..state.previews import clip
from ..traces.base import RunHolder, readable
from . import reloading, static
from .lasting import LastingWidget
from .messages import Request

_STATIC_ROWS, _STATIC_CELLS = 30, 240
"""The most that a summary has, since a notebook holds it up to three times."""


class _TableWidget(LastingWidget):
    """It has no run of its own. `load` opens one by its id."""

    _mode = traitlets.Unicode("runs").tag(sync=True)

    def __init__(self, load: Callable[[str], RunHolder]) -> None:
        self._load = load
        self._static: str | None = None
        super().__init__(None, "", load=load)

    def _answer(self, request: Request) -> object:
        if isinstance(request.question, AskPart):
            return request.question.script()
        return super()._answer(request)

    def _as_html(self) -> str:
        if self._static is None:
            self._static = self._static_table()
        return self._static

    def _static_table(self) -> str:
        raise NotImplementedError

    def _advice(self, run: str) -> str:
        try:
            call = reloading.load_call(readable(self._load(run)))
        except VCRError:
            call = None
        lines = [f"trace = {call or f'vcr.load({run!r})'}"]
        return reloading.as_html("This brings any of them back by its id, and makes no call:", lines)


class RunsWidget(_TableWidget):
    """Shows the rows of `vcr.runs()`."""

    _table = traitlets.Unicode("runs").tag(sync=True)

    def __init__(self, frame: pd.DataFrame, load: Callable[[str], RunHolder]) -> None:
        self._list = RunList(frame)
        super().__init__(load)

    def _answer(self, request: Request) -> object:
        if isinstance(request.question, AskRuns):
            return self._list.answer(request.question)
        return super()._answer(request)

    def _static_table(self) -> str:
        page = self._list.answer(AskRuns("", 0), _STATIC_ROWS)
        columns = page.columns[1:]
        titles = ["id", "name", *(column.title for column in columns)]
        shown = page.rows[: max(_STATIC_CELLS // len(titles), 5)]
        rows = [[row.id, row.name or "", *(clip(cell, 60) for cell in row.cells)] for row in shown]
        numbers = {at for at, column in enumerate(columns, 2) if column.is_number}
        table = static.table(titles, [*rows, *_rest(page.total - len(rows))], numbers)
        return static.page(
            f"{counted(page.total, 'run')}, with times in UTC", self._advice(shown[0].id), table
        )


class RetestWidget(_TableWidget):
    """Shows a retest as a grid of runs by variants."""

    _table = traitlets.Unicode("retest").tag(sync=True)

    def __init__(self, frame: pd.DataFrame, load: Callable[[str], RunHolder], notes: Iterable[str]) -> None:
        self._grid = Retested(frame, load, notes)
        super().__init__(load)

    def _answer(self, request: Request) -> object:
        if isinstance(request.question, AskRetest):
            return self._grid.answer(request.question)
        return super()._answer(request)

    def _static_table(self) -> str:
        grid = self._grid.answer(AskRetest("", 0), _STATIC_ROWS)
        titles = ["id", "run", *(clip(variant.name, 60) for variant in grid.variants)]
        shown = grid.rows[: max(_STATIC_CELLS // len(titles), 5)]
        rows = [[row.id, clip(f"{row.name or ''} {row.about}", 60), *map(_said, row.cells)] for row in shown]
        totals = ["all", "", *map(_tally, grid.variants)]
        table = static.table(titles, [*rows, *_rest(grid.total - len(rows)), totals], ())
        notes = "".join(f"<p>{markup.text(note)}</p>" for note in grid.notes)
        return static.page(f"Retest: {grid.facts}", self._advice(shown[0].id), table, notes)


def _rest(count: int) -> list[list[str]]:
    return [[f"... {counted(count, 'more run')}"]] if count else []


def _tally(variant: RetestVariant) -> str:
    said = [f"{count:,} {outcome}" for outcome, count in variant.outcomes]
    if variant.p_value is not None:
        said.append(f"p = {variant.p_value:.2g}")
    return ", ".join(said)


def _said(cell: RetestCell | None) -> str:
    """It has the id of the fork, by which that is loaded."""
    return " ".join(filter(None, [cell.outcome, cell.passed, cell.fork])) if cell else ""
