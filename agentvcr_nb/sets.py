"""The functions that take many runs."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Never

from .runner.options import Names
from .stored_runs import traces_of
from .trace import Trace, _given
from .traces.base import At

if TYPE_CHECKING:
    import pandas as pd

    from .analysis.contrast import Contrast
    from .experiments.pickling import Setup
    from .experiments.retest_table import Retest


def retest(
    runs: pd.DataFrame | Iterable[Trace | str],
    variants: Mapping[Any, Mapping[str, object]] | None = None,
    *,
    check: Callable[[Trace], object],
    at: At | Callable[[Trace], At | None] | None = None,
    n: int = 1,
    control: bool = True,
    role: str | None = None,
    stubs: Mapping[str, object] | None = None,
    rerun: Names = (),
    reuse: Names = (),
    sandbox: Names = (),
    secrets: Mapping[str, str] | None = None,
    force: bool = False,
    trust: bool = False,
    max_calls: int | None = None,
    max_cost: float | None = None,
    workers: int | None = None,
    executor: object = None,
    setup: Setup | None = None,
    progress: bool = True,
    **unknown: Never,
) -> Retest:
    """Runs today's code, and each variant, over recorded runs. Has no side effect.

    A model request that is unchanged is served, so a run that the change does not touch is free.
    Gives a DataFrame with each run's `outcome`, and with `.summary`, `.notes`, `.plot()` and `.diff(row)`.

    >>> vcr.retest(runs, check=lambda t: t.result == "ok", stubs={"issue_refund": fake_refund})

    runs: a table from `vcr.runs()`, filtered with pandas, or traces, or ids
    variants: label -> arguments of `fork`. Today's code alone has the label `today`.
    check: true of a good run
    at: a step, or a function that gives one for a trace. All before it is served, whatever has changed.
    n: how many forks a run gets if the change touches it. Most of them decide its outcome.
    max_calls, max_cost: caps for all forks together. With 0, it shows for free which runs are touched.
    The other options are those of `Trace.sweep`.
    """
    from .experiments.retest import retest as run_again

    options = _given(retest, locals(), "check", "at", "n", "control")
    recordings = [trace._recording() for trace in dict.fromkeys(traces_of(runs))]
    return run_again(recordings, Trace._of, variants, check=check, at=at, n=n, control=control, **options)


def contrast(runs: pd.DataFrame | Iterable[Trace | str], check: Callable[[Trace], object]) -> Contrast:
    """What the failing runs share and the passing ones lack. It makes no call.

    >>> vcr.contrast(runs, lambda t: t.result == "ok")
    """
    from .analysis.contrast import contrast as compare

    return compare(list(traces_of(runs)), check)
