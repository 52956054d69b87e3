"""What `blame` found."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from ..analysis.columns import TEXT, typed
from ..analysis.markup import page, text
from ..analysis.tables import rows_frame
from ..state.previews import clip
from ..traces.base import ReadableRun
from . import blame_plot, forks, rates
from .forks import Fork
from .rates import Tally
from .scheduler import Scheduler

if TYPE_CHECKING:
    import pandas as pd
    from anywidget import AnyWidget
    from plotly.graph_objects import Figure

_SAID = {
    "passes": "The run passes the check, so no step is to blame.",
    "start": "The run fails from the start ({sure}): forks do not recover wherever they begin. Look at the "
    "prompt, the code, and the tool results, which forks are served as recorded. A model at temperature 0 "
    "repeats its mistake: try params={{'temperature': 1}}.",
    "spread": "No single step decides ({sure}): the chance to recover sinks over several steps.",
    "step": "Step {step} decides the outcome ({sure}).",
    "undecided": "Undecided.",
}


class Evidence(NamedTuple):
    """A fork, and where it stopped being the recorded run."""

    fork: Fork
    parted: int
    """The first step that it did not repeat. The run's length if there is none."""
    by_reply: bool
    """Whether another reply to that step made it part."""


class Finding:
    """The step that decides a run's outcome, or why there is none."""

    def __init__(
        self,
        run: ReadableRun,
        verdict: str,
        suspect: int | None,
        confidence: float,
        chances: dict[int, float],
        evidence: list[Evidence],
        runner: Scheduler,
        show: Callable[[dict[int, str]], AnyWidget],
    ) -> None:
        self._show, self._evidence = show, evidence
        self._run, self._suspect, self._chances, self._forks = run, suspect, chances, runner.forks
        self.verdict = verdict
        """`step`, `start`, `spread`, `undecided`, or `passes` for a run that is good."""
        self.step = run[suspect] if verdict == "step" and suspect is not None else None
        """The last step from which forks still recover, by getting another reply to it."""
        self.confidence = confidence
        """The probability of the likeliest answer, given the forks."""
        self.spent, self.saved = forks.spent(runner.forks), forks.saved(runner.forks)
        self.stopped = runner.stopped
        """Why it is undecided."""
        self.notes = runner.notes() if verdict != "passes" else []
        passed = [each for each in evidence if each.fork.passed]
        latest = max(
            passed,
            key=lambda each: (each.by_reply and each.parted == suspect, each.parted, each.fork.job.at),
            default=None,
        )
        self.recovered: Any = None if latest is None else runner.trace_of(latest.fork)
        """A fork that passed, and first differs at the step to blame, or else as late as any."""

    @property
    def df(self) -> pd.DataFrame:
        """One row per step that could decide: the forks from it, and the probability that it does.

        `same` counts the forks that asked again and got the recorded reply, `differed` those whose first
        other reply came there, and `mended` those of them that passed.
        """
        dtypes = {"step": "int64", "name": TEXT, **rates.COLUMNS, "probability": "float64"}
        dtypes |= dict.fromkeys(("same", "differed", "mended"), "int64")
        rows = []
        for at, chance in self._chances.items():
            tally = Tally.of(fork for fork in self._forks if fork.job.at == at)
            same = sum(each.fork.job.at <= at < each.parted for each in self._evidence)
            other = [bool(each.fork.passed) for each in self._evidence if each.by_reply and each.parted == at]
            rows.append((at, self._run[at].name, *tally.row(), chance, same, len(other), sum(other)))
        return rows_frame(dtypes, rows)

    @property
    def forks(self) -> pd.DataFrame:
        """One row per fork, in the order made. `vcr.load` opens a fork by its `id`.

        `parted` is the first step that it did not repeat, and is missing if it repeated them all.
        """
        steps = [each.parted if each.parted < len(self._run) else None for each in self._evidence]
        parted = typed(steps, "Int64", len(steps))
        return forks.frame(self._forks).drop(columns="variant").assign(parted=parted)

    def plot(self) -> Figure:
        """The pass rate of forks from each step, over the probability that the step decides."""
        return blame_plot.of_blame(self._run, self.df, self.step.index if self.step else None)

    def timeline(self) -> AnyWidget:
        """The run's timeline, with the step to blame selected and labelled."""
        if self._suspect is None:
            return self._show({})
        role = "suspect" if self.step is None else "to blame"
        return self._show({self._suspect: f"{role}, {math.floor(self.confidence * 100)}%"})

    def _lines(self) -> list[str]:
        sure = f"confidence {math.floor(self.confidence * 100)}%"
        lines = [_SAID[self.verdict].format(sure=sure, step=self._suspect)]
        if self._suspect is not None:
            step = self._run[self._suspect]
            if self.step is None:
                lines[0] += f" The likeliest is step {step.index} ({sure})."
            before, there, after = (
                Tally.of(each.fork for each in self._evidence if relation(each.parted, step.index))
                for relation in (operator.lt, operator.eq, operator.gt)
            )
            outcome = f"raised {step.error}" if step.error else f"-> {step.preview[1]}"
            lines.append(clip(f"{step.name} {outcome}", 200))
            earlier = f", {before} that parted before it" if before.judged else ""
            lines.append(
                f"Forks that passed: {there} that first differed at this step{earlier}, {after} that kept "
                "its reply."
            )
        elif self._forks:
            lines.append(f"Forks that passed: {Tally.of(self._forks)}.")
        if self.verdict == "start":
            edited = [edit.at for edit in self._run.edits if edit.kind != "stubs"]
            if edited:
                lines.append(f"Each fork also applies this branch's edits again, from step {min(edited)} on.")
        return lines

    def __repr__(self) -> str:
        return "\n".join([*self._lines(), *self.notes])

    def _repr_html_(self) -> str:
        first, *rest = map(text, self._lines())
        notes = (f'<p class="quiet">{text(note)}</p>' for note in self.notes)
        return page(f"<p><b>{first}</b></p>", *(f"<p>{line}</p>" for line in rest), *notes)
