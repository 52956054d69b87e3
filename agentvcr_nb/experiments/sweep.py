"""Many forks of one step, and how often each variant passes."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from typing import Any, SupportsIndex

import pandas as pd
from plotly.graph_objects import Figure

from ..analysis.columns import TEXT
from ..analysis.markup import page, text
from ..analysis.tables import rows_frame
from ..errors import EditError
from ..tape.log import Log
from ..traces.base import At, ReadableRun, RunHolder
from ..traces.recorded import RecordedRun
from . import forks, jobs, permits, plots, rates
from .forks import Check, Fork
from .jobs import Job
from .rates import Tally
from .result_table import ResultTable
from .scheduler import Means, Scheduler
from .variants import SHARED, merged, read

_CONTROL = "control"
_COLUMNS = {"variant": TEXT, **rates.COLUMNS, "p_value": "float64", "results": "int64", "calls": "int64"}
_COLUMNS |= {"cost_usd": "float64", "saved_calls": "int64", "saved_usd": "float64"}


class Sweep(ResultTable):
    """The result of `trace.sweep`, with one row per variant. What is derived from it is a plain DataFrame."""

    _metadata = ["_title", "_of", *ResultTable._metadata]  # noqa: RUF012
    _title: str
    _of: ReadableRun

    def plot(self) -> Figure:  # type: ignore[override]
        """Each variant's pass rate, with its interval."""
        return plots.of_sweep(self._of, self._title, self.df)

    def __repr__(self) -> str:
        return "\n".join([self.df.to_string(float_format="{:.3g}".format), *self.notes])

    def _repr_html_(self) -> str:
        table = self.df.to_html(float_format="{:.3g}".format, na_rep="", border=0)
        return page(table, *(f'<p class="quiet">{text(note)}</p>' for note in self.notes))

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[object, ...]:
        """Pickles as a plain DataFrame, because the run that it holds cannot be pickled."""
        return pd.DataFrame, (self.df,)


def sweep(
    run: RecordedRun,
    as_trace: Callable[[Log], RunHolder],
    at: At,
    variants: Mapping[Any, Mapping[str, object]] | None,
    *,
    n: int,
    check: Check | None,
    control: bool,
    **given: object,
) -> Sweep:
    log, at = run.log, run.index(at)
    means = Means.take(given, SHARED, "would edit the control too. Put it into a variant.")
    permits.check_count("n", n)
    permits.check_harmless(log, given)
    edits = read(variants, control, _CONTROL)
    arguments = {label: merged(given, edit) for label, edit in edits.items()}
    for label, own in arguments.items():
        try:
            permits.check_harmless(log, own)
            jobs.prepare(log, Job(label, at), own)
        except EditError as error:
            raise EditError(f"In the variant {label!r}: {error}") from None
    trace = as_trace(log)
    forks.try_check(check, trace)

    def choose(done: list[Fork], running: Collection[Job]) -> Job | None:
        """The variants take turns, so that a sweep which ends early has as many forks of each."""
        made = Counter(job.variant for job in [*running, *(fork.job for fork in done)])
        label = min(arguments, key=lambda label: made[label])
        return Job(label, at) if made[label] < n else None

    runner = Scheduler(log, arguments, check, as_trace, means)
    runner.run(choose, n * len(arguments))
    result = Sweep(_table(runner.forks, edits))
    result._of, result._title = run, f"pass rate of forks at step {at}"
    result.forks, result.notes, result.stopped = forks.frame(runner.forks), runner.notes(), runner.stopped
    result.spent, result.saved = forks.spent(runner.forks), forks.saved(runner.forks)
    return result


def _table(made: list[Fork], edits: dict[str, Mapping[str, object]]) -> pd.DataFrame:
    groups = {label: [fork for fork in made if fork.job.variant == label] for label in edits}
    control = next((label for label, own in edits.items() if not own), None)
    rows = []
    for label, group in groups.items():
        tally, spent, saved = Tally.of(group), forks.spent(group), forks.saved(group)
        p_value = None
        if control is not None and label != control:
            p_value = tally.p_value(Tally.of(groups[control]))
        results = len({fork.fingerprint for fork in group if fork.status == "ok"})
        rows.append(
            (label, *tally.row(), p_value, results, spent.calls, spent.cost_usd, saved.calls, saved.cost_usd)
        )
    return rows_frame(_COLUMNS, rows).set_index("variant")
