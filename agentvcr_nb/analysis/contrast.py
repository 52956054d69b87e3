"""What the failing runs share and the passing ones lack."""

import inspect
import math
import random
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, SupportsIndex

import pandas as pd

from ..engine import exceptions
from ..errors import VCRError
from ..state.previews import brief, clip
from ..traces.base import ReadableRun, RunHolder, readable
from ..traces.recorded import RecordedRun
from .columns import TEXT
from .markup import page, text
from .patterns import Gathering, Pattern, Statement
from .standouts import LEVEL, Standout, Weighing
from .tables import rows_frame
from .traits import Description
from .units import counted

_SIDE = 500
"""Of more failing or passing runs than this, a sample is read."""
_TASKS = 5
"""Fewer tasks than this are conditions to compare, and not a sample of tasks."""
_EXAMPLES = 3
_SIMILAR = 20
_ROWS_SHOWN = 10
_SIMILAR_SHOWN = 3
_COLUMNS = {"finding": TEXT, "kind": TEXT, "failing": "int64", "passing": "int64"}
_COLUMNS |= {"failing_share": "float64", "passing_share": "float64", "p_value": "float64"}
_COLUMNS |= {"p_same_task": "float64"}
_COLUMNS |= {"examples": "object", "similar": "object"}


class Contrast(pd.DataFrame):
    """The result of `vcr.contrast`: one row per finding. What is derived from it is a plain DataFrame."""

    _metadata = ["_having", "verdict", "failed", "passed", "tried", "notes"]  # noqa: RUF012
    _having: list[list[RunHolder]]
    verdict: str
    """`found`, `nothing` or `too few`."""
    failed: int
    passed: int
    """How many runs of each side were compared."""
    tried: int
    """How many different splits of the runs were tested. The p-values are corrected for them all."""
    notes: list[str]

    @property
    def df(self) -> pd.DataFrame:
        return pd.DataFrame(self)

    def runs(self, row: int) -> list[Any]:
        """The traces of the failing runs of which a finding is true, as `vcr.retest` takes them."""
        if not hasattr(row, "__index__") or not -len(self._having) <= row < len(self._having):
            raise VCRError(f"There is no finding {brief(row)} among {len(self._having)}.")
        return list(self._having[row])

    def _headline(self) -> str:
        sides = f"{self.failed:,} failing and {counted(self.passed, 'passing run')}"
        if self.verdict == "found":
            return f"{counted(len(self), 'finding')} in {sides}."
        if self.verdict == "nothing":
            return f"Nothing stands out in {sides}."
        if not (self.failed and self.passed):
            return f"There is nothing to compare: {sides}."
        return f"Too few runs: with {sides}, even a perfect split could be chance."

    def _shown(self) -> Iterator[tuple[str, str, str, str, str, list[str]]]:
        rows: Any = self.df.head(_ROWS_SHOWN).itertuples()
        for row in rows:
            places = (run if step is None else f"{run} step {step}" for run, step in row.examples)
            counts = f"{row.failing} of {self.failed}", f"{row.passing} of {self.passed}"
            details = [f"also: {words}" for words in row.similar[:_SIMILAR_SHOWN]]
            if not math.isnan(row.p_same_task):
                holds = "holds" if row.p_same_task <= LEVEL else "is not shown"
                details.insert(0, f"{holds} among the runs of one task (p = {row.p_same_task:.1g})")
            yield str(row.Index), row.finding, *counts, f"{row.p_value:.1g}", [*details, _see(places)]

    def _footnotes(self) -> list[str]:
        hidden = len(self) - _ROWS_SHOWN
        return [f"{hidden} more are in .df.", *self.notes] if hidden > 0 else self.notes

    def _is_as_made(self) -> bool:
        """Its user may have dropped or renamed a column in place."""
        return set(_COLUMNS) <= set(self.columns)

    def __repr__(self) -> str:
        if not self._is_as_made():
            return repr(self.df)
        lines = [self._headline()]
        for row, finding, failing, passing, p_value, details in self._shown():
            lines += [f"{row:>2}  {finding}", f"      {failing} failing, {passing} passing, p = {p_value}"]
            lines += [f"      {detail}" for detail in details]
        return "\n".join([*lines, *self._footnotes()]).encode("utf-8", "backslashreplace").decode()

    def _repr_html_(self) -> str:
        if not self._is_as_made():
            return page(self.df.to_html(border=0))
        rows = []
        for row, finding, *numbers, details in self._shown():
            below = "".join(f'<div class="quiet">{text(detail)}</div>' for detail in details)
            cells = "".join(f'<td class="number">{number}</td>' for number in numbers)
            rows.append(
                f'<tr><th class="quiet number">{text(row)}</th><td>{text(finding)}{below}</td>{cells}</tr>'
            )
        heads = "".join(f'<th class="number">{head}</th>' for head in ("failing", "passing", "p"))
        table = f"<table><tr><th></th><th>finding</th>{heads}</tr>{''.join(rows)}</table>" if rows else ""
        notes = (f'<p class="quiet">{text(note)}</p>' for note in self._footnotes())
        return page(f"<p><b>{text(self._headline())}</b></p>", table, *notes)

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[object, ...]:
        """Pickles as a plain DataFrame, because the runs that it holds cannot be pickled."""
        return pd.DataFrame, (self.df,)


def _see(places: Iterator[str]) -> str:
    return f"see {', '.join(places)}"


def contrast(traces: Sequence[RunHolder], check: Callable[[Any], object]) -> Contrast:
    failing, passing, notes = _judged(traces, check)
    if max(len(failing), len(passing)) > _SIDE:
        notes.append(f"Of {len(failing):,} failing and {len(passing):,} passing runs, a sample was read.")
        failing, passing = (_sample(side) for side in (failing, passing))
    compared = [*failing, *passing]
    failed = (1 << len(failing)) - 1
    patterns: list[Pattern] = []
    found: list[Standout] = []
    verdict = "too few"
    if failing and passing:
        gathering = gathered(compared)
        patterns, tasks = gathering.patterns(), list(gathering.tasks.values())
        weighing = Weighing(patterns, len(compared), failed)
        found = weighing.standouts()
        if found:
            verdict = "found"
            notes.append(
                f"p is corrected for the {counted(len(patterns), 'split')} tried. A finding need not be a "
                "cause: vcr.retest shows whether a change repairs the runs."
            )
            if _TASKS <= len(tasks) <= 0.8 * len(compared):
                for each in found:
                    each.p_same_task = weighing.p_value_within(tasks, each.pattern)
                notes.append(
                    f"The runs repeat {len(tasks)} tasks, so a finding may only mark the hard ones. "
                    "Those that also hold among the runs of one task are likelier to be real."
                )
            if any(weighing.may_be_the_label(each.pattern) for each in found):
                notes.append("A field that splits the runs perfectly may only record their outcome.")
        else:
            verdict = "too few" if weighing.has_too_few_runs else "nothing"
            notes += _nearest(weighing, len(patterns), len(failing), len(passing))
        notes += _relatives(compared)
    result = Contrast(rows_frame(_COLUMNS, (_row(each, compared, len(failing)) for each in found)))
    result._having = [[failing[run] for run in _positions(each.pattern.runs & failed)] for each in found]
    result.verdict, result.tried, result.notes = verdict, len(patterns), notes
    result.failed, result.passed = len(failing), len(passing)
    return result


def gathered(traces: Sequence[RunHolder]) -> Gathering:
    gathering = Gathering()
    for run in map(readable, traces):
        gathering.add(Description(run))
    return gathering


def _judged(
    traces: Sequence[RunHolder], check: Callable[[Any], object]
) -> tuple[list[RunHolder], list[RunHolder], list[str]]:
    """The failing runs, the passing ones, and notes on the rest."""
    if not callable(check) or inspect.iscoroutinefunction(check):
        raise VCRError(
            f"check takes a plain function of a trace that is true of a good run, not {brief(check)}."
        )
    sides: tuple[list[RunHolder], list[RunHolder]] = [], []
    unfinished, raised = Counter[str](), Counter[str]()
    for trace in {_identity(readable(trace)): trace for trace in traces}.values():
        run = readable(trace)
        if run.status not in ("ok", "error"):
            unfinished[run.status] += 1
            continue
        try:
            passed = bool(check(trace))
        except Exception as error:
            # A bad run may well lack the result, the key or the step that the check looks at.
            if run.status == "ok" and run.result is not None and not isinstance(error, LookupError):
                raise VCRError(
                    f"check raised {exceptions.describe(error)} on run {run.id}. It gets a Trace, and must "
                    "return true for a good run and false for a bad one."
                ) from error
            raised[clip(exceptions.describe(error), 200)] += 1
            passed = False
        sides[passed].append(trace)
    notes = [
        f"Left out: {counted(count, 'run')} with the status {status}." for status, count in unfinished.items()
    ]
    for problem, count in raised.most_common(3):
        notes.append(f"check raised {problem} on {counted(count, 'run')}, which counts as a failure.")
    return *sides, notes


def _identity(run: ReadableRun) -> object:
    """A run that is given twice counts once. The ids of other tools' runs need not be unique."""
    return run.id if isinstance(run, RecordedRun) else id(run)


def _sample(side: list[RunHolder]) -> list[RunHolder]:
    chosen = random.Random(0).sample(range(len(side)), min(_SIDE, len(side)))
    return [side[at] for at in sorted(chosen)]


def _positions(runs: int) -> Iterator[int]:
    return (at for at in range(runs.bit_length()) if runs >> at & 1)


def _row(standout: Standout, compared: list[RunHolder], failed: int) -> tuple[object, ...]:
    pattern = standout.pattern
    statement, *equal = pattern.statements
    having = [run for run in _positions(pattern.runs) if run < failed]
    failing, passing = len(having), pattern.runs.bit_count() - len(having)
    examples = [(readable(compared[run]).id, statement.holders.get(run)) for run in having[:_EXAMPLES]]
    others = [*equal, *(folded.statements[0] for folded in standout.folded)]
    return (
        *(str(statement), pattern.family, failing, passing),
        *(failing / failed, passing / (len(compared) - failed), standout.p_value, standout.p_same_task),
        *(examples, _varied(statement, others)),
    )


def _varied(shown: Statement, others: list[Statement]) -> list[str]:
    """The kinds take turns, since ten wordings of one phrase would hide the tool that goes with it."""
    seen = Counter([shown.trait.kind])
    turns = []
    for other in others:
        turns.append(seen[other.trait.kind])
        seen[other.trait.kind] += 1
    kept = [shown]
    for at in sorted(range(len(others)), key=turns.__getitem__):
        if len(kept) <= _SIMILAR and not any(others[at].repeats(earlier) for earlier in kept):
            kept.append(others[at])
    return list(map(str, kept[1:]))


def _nearest(weighing: Weighing, tried: int, failed: int, passed: int) -> Iterator[str]:
    for best in weighing.ranked()[:1]:
        failing = (best.pattern.runs & ((1 << failed) - 1)).bit_count()
        yield (
            f"The nearest, which may be chance (p = {best.p_value:.2g}, above {LEVEL}, with "
            f"{counted(tried, 'split')} tried): {best.pattern.statements[0]}, in {failing} of {failed} "
            f"failing and {best.pattern.runs.bit_count() - failing} of {passed} passing."
        )


def _relatives(compared: list[RunHolder]) -> Iterator[str]:
    runs = [readable(trace) for trace in compared]
    parents = {run.parent for run in runs}
    origins = Counter(run.parent or run.id for run in runs if run.parent or run.id in parents)
    if related := sum(count for count in origins.values() if count > 1):
        yield (
            f"{related} of the runs are forks of one run, or that run. They share their early steps, which "
            "then count many times."
        )
