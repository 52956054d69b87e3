"""The steps in which two runs differ."""

from collections.abc import Iterator

from .. import family
from ..answers.branches import StepPair
from ..run_view import RunView
from .answers import DifferentSteps, DiffReport, Next
from .facts import difference, facts

_PAGE = 8
_MOST_CHANGES = 3


def diff(view: RunView, ref: str, other: RunView, other_ref: str, start: int) -> DiffReport:
    whole = family.compare(view, other, start)
    a, b = (view, other) if whole.left == view.run.id else (other, view)
    report = DiffReport(facts(a), facts(b), whole.first, [], None)
    for at, pair in _pairs(view, other, start, whole.total):
        # A step that only carries an older difference along in its messages has no changes of its own.
        if pair.changes or pair.change in ("added", "removed"):
            if len(report.steps) == _PAGE:
                report.stop = at
                break
            report.steps.append(_different(pair))
    if report.stop is not None:
        asked = {"run": ref, "other": other_ref, "start": report.stop}
        report.next.append(Next("the next differences", "diff", asked))
    for first in report.steps[:1]:
        for side, step in ((a, first.a), (b, first.b)):
            if step is not None:
                asked = {"run": ref if side is view else other_ref, "step": step}
                report.next.append(
                    Next(f"the first of these in full, in {'a' if side is a else 'b'}", "steps", asked)
                )
    return report


def _pairs(view: RunView, other: RunView, start: int, total: int) -> Iterator[tuple[int, StepPair]]:
    while start < total:
        pairs = family.compare(view, other, start).pairs
        yield from enumerate(pairs, start)
        start += max(len(pairs), 1)


def _different(pair: StepPair) -> DifferentSteps:
    step = pair.a or pair.b
    assert step
    is_alone = pair.a is None or pair.b is None
    return DifferentSteps(
        a=pair.a.index if pair.a else None,
        b=pair.b.index if pair.b else None,
        name=step.name,
        change=pair.change if is_alone else "changed",
        summary=f"{step.asked} -> {step.error or step.answered}" if is_alone else "",
        changes=[difference(change) for change in pair.changes[:_MOST_CHANGES]],
    )
