"""The result of a retest."""

import math
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, SupportsIndex, get_args

import pandas as pd
from plotly.graph_objects import Figure

from ..analysis.columns import TEXT
from ..analysis.diff import Diff, diff
from ..analysis.markup import page, text
from ..analysis.tables import rows_frame
from ..errors import VCRError
from ..traces.base import ReadableRun, RunHolder
from ..views import runs as runs_view
from . import forks
from .forks import Fork
from .rates import Tally, paired_p_value
from .result_table import ResultTable
from .retest_plot import of_retest

Outcome = Literal["repaired", "broken", "passes", "fails", "blocked"]
_OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)
_COLUMNS = {"run": TEXT, "variant": TEXT, "outcome": TEXT, "calls": "int64", "saved_calls": "int64"}
_COLUMNS |= {"fork": TEXT, "cost_usd": "float64", "saved_usd": "float64", "n": "int64", "passed": "int64"}
_COLUMNS |= {"result": TEXT, "detail": TEXT}
_SUMMARY = {
    "variant": TEXT,
    **dict.fromkeys(map(str, _OUTCOMES), "int64"),
    "p_value": "float64",
    "calls": "int64",
}
_SUMMARY |= {"cost_usd": "float64", "saved_calls": "int64", "saved_usd": "float64"}
_SHOWN_ROWS = 20


@dataclass
class Row:
    """One run under one variant."""

    run: str
    variant: str
    passed_before: bool
    at: int | None = None
    """Where its forks start. None if they cannot, and `refusal` then says why."""
    refusal: str = ""
    forks: list[Fork] = field(default_factory=list)

    @property
    def passes(self) -> bool | None:
        """What most forks did. It is None if the blocked ones could tip that. A tie changes nothing."""
        tally = Tally.of(self.forks)
        if tally.judged == 0 or 0 < tally.blocked >= abs(tally.passed - tally.failed):
            return None
        return self.passed_before if tally.passed == tally.failed else tally.passed > tally.failed

    @property
    def outcome(self) -> Outcome:
        if self.passes is None:
            return "blocked"
        if self.passes:
            return "passes" if self.passed_before else "repaired"
        return "broken" if self.passed_before else "fails"

    @property
    def example(self) -> Fork | None:
        """The first fork that came out as the row did."""
        return next((fork for fork in self.forks if fork.passed is self.passes), None)


class Retest(ResultTable):
    """The result of `vcr.retest`, with one row per run and variant.

    What is derived from it is a plain DataFrame, whose labels `diff` still takes.
    """

    _metadata = ["_rows", "_runs", "_open", "summary", *ResultTable._metadata]  # noqa: RUF012
    _rows: list[Row]
    _runs: Mapping[str, ReadableRun]
    _open: Callable[[Fork], RunHolder | None]
    summary: pd.DataFrame
    """One row per variant: how many runs had each outcome, the `p_value` of a paired test, and the money."""

    def diff(self, row: int | str, variant: str | None = None) -> Diff:  # type: ignore[override]
        """A row's run beside its fork. `row` is the row's label, or the id of its run or of its fork."""
        found = [
            each
            for label, each in enumerate(self._rows)
            if row in (label, each.run, each.example and each.example.id) and variant in (None, each.variant)
        ]
        if len(found) != 1:
            advice = "Name the variant too." if found else f"The labels are 0 to {len(self._rows) - 1}."
            raise VCRError(f"{row!r} is not one row of this retest. {advice}")
        fork = found[0].example and self._open(found[0].example)
        if not fork:
            raise VCRError(f"This row has no fork. {found[0].refusal}".strip())
        return diff(fork._holding(self._runs[found[0].run]), fork)

    def plot(self) -> Figure:  # type: ignore[override]
        """For each variant, how many runs had each outcome."""
        return of_retest(next(iter(self._runs.values())), self.summary)

    def _changed(self) -> pd.DataFrame:
        """The rows that a reader wants first."""
        rows = self.df
        if "outcome" in rows and len(rows) > _SHOWN_ROWS:
            rows = rows[~rows["outcome"].isin(["passes", "fails"])]
        return rows.drop(columns=["cost_usd", "saved_usd", "n", "passed"], errors="ignore")

    def __repr__(self) -> str:
        rows = self._changed()
        listed = [rows.to_string(max_rows=_SHOWN_ROWS, max_colwidth=40, na_rep=""), ""] if len(rows) else []
        return "\n".join([self.summary.to_string(float_format="{:.3g}".format), "", *listed, *self.notes])

    def _repr_html_(self) -> str:
        summary = self.summary.to_html(float_format="{:.3g}".format, na_rep="", border=0)
        rows = self._changed().to_html(max_rows=_SHOWN_ROWS, na_rep="", border=0)
        return page(summary, rows, *(f'<p class="quiet">{text(note)}</p>' for note in self.notes))

    def _load(self, run: str) -> RunHolder:
        made = {fork.id: fork for row in self._rows for fork in row.forks}
        opened = self._open(made.get(run) or next(iter(made.values())))
        if opened is None:
            raise VCRError(f"Run {run} is not in the store any more.")
        return opened if run in made else opened._holding(self._runs[run])

    def _repr_mimebundle_(self, **kwargs: Any) -> object:
        return runs_view.retest_bundle(self, self._load, self.notes)

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[object, ...]:
        """Pickles as a plain DataFrame, because the runs that it holds cannot be pickled."""
        return pd.DataFrame, (self.df,)


def table(
    rows: list[Row],
    runs: Mapping[str, ReadableRun],
    open: Callable[[Fork], RunHolder | None],
    notes: list[str],
) -> Retest:
    result = Retest(rows_frame(_COLUMNS, map(_cells, rows)))
    result._rows, result._runs, result._open, result.notes = rows, runs, open, notes
    labels = dict.fromkeys(row.variant for row in rows)
    totals = (_totals(label, [row for row in rows if row.variant == label]) for label in labels)
    result.summary = rows_frame(_SUMMARY, totals).set_index("variant")
    return result


def _cells(row: Row) -> tuple[object, ...]:
    spent, saved, example = forks.spent(row.forks), forks.saved(row.forks), row.example
    detail = example.detail if example else row.refusal or "No fork was made."
    return (
        *(row.run, row.variant, row.outcome, spent.calls, saved.calls, example and example.id),
        *(spent.cost_usd, saved.cost_usd, len(row.forks), Tally.of(row.forks).passed),
        *((example and example.result) or None, detail or None),
    )


def _totals(label: str, rows: list[Row]) -> tuple[object, ...]:
    counts, made = Counter(row.outcome for row in rows), [fork for row in rows for fork in row.forks]
    spent, saved = forks.spent(made), forks.saved(made)
    # Among runs that were picked for failing, chance can only repair.
    is_one_sided = len({row.passed_before for row in rows}) == 1
    p_value = math.nan if is_one_sided else paired_p_value(counts["repaired"], counts["broken"])
    money = spent.calls, spent.cost_usd, saved.calls, saved.cost_usd
    return label, *(counts[outcome] for outcome in _OUTCOMES), p_value, *money
