"""A retest's rows as a grid of runs by variants."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from numbers import Real
from typing import Any

import pandas as pd

from ..analysis.units import counted, money
from ..errors import VCRError
from ..state.previews import brief, brief_arguments, clip
from ..traces.base import ReadableRun, RunHolder, readable
from .answers.runs import RetestCell, RetestGrid, RetestRow, RetestVariant
from .questions.runs import AskRetest
from .run_list import PAGE
from .wire import cut

OUTCOMES = ("broken", "repaired", "blocked", "fails", "passes")
"""In the order in which a reader wants them."""
_MOST_VARIANTS = 50
_MOST_NOTES = 10


def is_a_retest(frame: pd.DataFrame) -> bool:
    """Whether pandas has left enough of a retest to draw its grid."""
    needed = ["run", "variant", "outcome"]
    if frame.empty or not frame.columns.is_unique or not set(needed) <= set(frame.columns):
        return False
    return bool(frame[needed].notna().all(axis=None)) and all(isinstance(o, str) for o in frame["outcome"])


class Retested:
    """A retest's frame as it was when this was made. `load` opens a run by its id."""

    def __init__(self, frame: pd.DataFrame, load: Callable[[str], RunHolder], notes: Iterable[str]) -> None:
        self._load, self._notes = load, [cut(str(note), 1000) for note in notes]
        self._cells: dict[str, dict[str, RetestCell]] = {}
        by_variant: dict[str, Counter[str]] = {}
        for row in pd.DataFrame(frame).astype(object).where(frame.notna(), None).to_dict("records"):
            variant, cell = str(row["variant"]), _cell(row)
            self._cells.setdefault(str(row["run"]), {})[variant] = cell
            by_variant.setdefault(variant, Counter())[cell.outcome] += 1
        self._variants = dict(list(by_variant.items())[:_MOST_VARIANTS])
        if len(by_variant) > _MOST_VARIANTS:
            self._notes.append(f"The grid has the first {_MOST_VARIANTS} of {len(by_variant):,} variants.")
        self._p_values = _p_values(frame)
        self._outcomes = {
            run: {cell.outcome for cell in cells.values()} for run, cells in self._cells.items()
        }
        self._order = sorted(self._cells, key=lambda run: min(map(_rank, self._outcomes[run])))
        sums = {
            name: pd.to_numeric(frame[name], errors="coerce").sum(min_count=1) for name in _amounts(frame)
        }
        size = f"{counted(len(self._cells), 'run')} by {counted(len(by_variant), 'variant')}"
        self._facts = " · ".join(filter(None, [size, _spending(sums)]))

    def answer(self, question: AskRetest, size: int = PAGE) -> RetestGrid:
        wanted = question.outcome
        found = [run for run in self._order if not wanted or wanted in self._outcomes[run]]
        runs_with = Counter(outcome for outcomes in self._outcomes.values() for outcome in outcomes)
        return RetestGrid(
            total=len(found),
            facts=self._facts,
            notes=self._notes[:_MOST_NOTES],
            outcomes=_ranked(runs_with),
            variants=[
                RetestVariant(clip(name, 200), _ranked(counts), self._p_values.get(name))
                for name, counts in self._variants.items()
            ],
            rows=[self._row(run) for run in found[question.start : question.start + size]],
        )

    def _row(self, run: str) -> RetestRow:
        cells = [self._cells[run].get(variant) for variant in self._variants]
        try:
            opened = readable(self._load(run))
            return RetestRow(run, opened.name and clip(opened.name), _about(opened), cells)
        except VCRError:  # It was pruned since, and a click on it says so.
            return RetestRow(run, None, "", cells)


def _amounts(frame: pd.DataFrame) -> list[str]:
    return [name for name in ("calls", "cost_usd", "saved_calls", "saved_usd") if name in frame]


def _about(run: ReadableRun) -> str:
    """Its fields, such as the arguments of its call, or else its result."""
    fields = {each.name: each.value for each in run.annotated.read() if each.kind == "field"}
    return brief_arguments(fields, 200) if fields else brief(run.result, 200)


def _p_values(frame: pd.DataFrame) -> dict[str, float]:
    summary = getattr(frame, "summary", None)
    if not isinstance(summary, pd.DataFrame) or "p_value" not in summary:
        return {}
    return {str(variant): float(value) for variant, value in summary["p_value"].dropna().items()}


def _cell(row: Mapping[Any, object]) -> RetestCell:
    fork, forks = row.get("fork"), _number(row.get("n"))
    return RetestCell(
        outcome=clip(str(row["outcome"]), 20),
        fork=None if fork is None else str(fork),
        passed=f"{row.get('passed')}/{forks:.0f}" if forks > 1 else "",
        facts=_spending(row),
        detail=cut(str(row.get("detail") or ""), 600),
    )


def _spending(amounts: Mapping[Any, object]) -> str:
    said: list[str] = []
    for calls, usd, verb in (("calls", "cost_usd", "made"), ("saved_calls", "saved_usd", "served")):
        count, cost = _number(amounts.get(calls)), _number(amounts.get(usd))
        if count >= 0:
            price = f" ({money(cost)})" if cost > 0 else ""
            amount = f"{int(count):,}" if said else counted(int(count), "model call")
            said.append(f"{amount} {verb}{price}")
    return ", ".join(said)


def _number(value: object) -> float:
    """Anything else is NaN, of which no comparison is true."""
    return float(value) if isinstance(value, Real) else math.nan


def _rank(outcome: str) -> int:
    return OUTCOMES.index(outcome) if outcome in OUTCOMES else len(OUTCOMES)


def _ranked(counts: Counter[str]) -> list[tuple[str, int]]:
    return sorted(counts.items(), key=lambda item: _rank(item[0]))
