"""What `blame` found."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ..analysis.columns import TEXT
from ..analysis.markup import page, text
from ..analysis.tables import rows_frame
from ..state.previews import clip
from ..traces.base import ReadableRun
from . import forks, plots, rates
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


class Finding:
    """The step that decides a run's outcome, or why there is none."""

    def __init__(
        self,
        run: ReadableRun,
        verdict: str,
        suspect: int | None,
        confidence: float,
        chances: dict[int, float],
        runner: Scheduler,
        show: Callable[[dict[int, str]], AnyWidget],
    ) -> None:
        self._show = show
        self._run, self._suspect, self._chances, self._forks = run, suspect, chances, runner.forks
        self.verdict = verdict
        """`step`, `start`, `spread`, `undecided`, or `passes` for a run that is good."""
        self.step = run[suspect] if verdict == "step" and suspect is not None else None
        """The last step from which forks still recover."""
        self.confidence = confidence
        """The probability of the likeliest answer, given the forks."""
        self.spent, self.saved = forks.spent(runner.forks), forks.saved(runner.forks)
        self.stopped = runner.stopped
        """Why it is undecided."""
        self.notes = runner.notes() if verdict != "passes" else []
        passed = [fork for fork in runner.forks if fork.passed]
        latest = max(passed, key=lambda fork: (fork.job.at == suspect, fork.job.at), default=None)
        self.recovered: Any = None if latest is None else runner.trace_of(latest)
        """A fork that passed, from the step to blame or else from the latest one: `diff` the run with it."""

    @property
    def df(self) -> pd.DataFrame:
        """One row per step that could decide: the forks from it, and the probability that it does."""
        dtypes = {"step": "int64", "name": TEXT, **rates.COLUMNS, "probability": "float64"}
        rows = (
            (at, self._run[at].name, *Tally.of(f for f in self._forks if f.job.at == at).row(), chance)
            for at, chance in self._chances.items()
        )
        return rows_frame(dtypes, rows)

    @property
    def forks(self) -> pd.DataFrame:
        """One row per fork, in the order made. `vcr.load` opens a fork by its `id`."""
        return forks.frame(self._forks).drop(columns="variant")

    def plot(self) -> Figure:
        """The pass rate of forks from each step, over the probability that the step decides."""
        return plots.of_blame(self._run, self.df, self.step.index if self.step else None)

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
            upto = Tally.of(fork for fork in self._forks if fork.job.at <= step.index)
            after = Tally.of(fork for fork in self._forks if fork.job.at > step.index)
            outcome = f"raised {step.error}" if step.error else f"-> {step.preview[1]}"
            lines.append(clip(f"{step.name} {outcome}", 200))
            lines.append(f"Forks that passed: {upto} from this step or before it, {after} from after it.")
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
