"""Scores many runs."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from ..errors import VCRError, warn
from ..state.previews import brief, clip
from ..store.cells import Cell
from ..trace import Trace
from ..traces.annotations import add_computed, checked_score
from ..traces.base import readable
from . import loading, table

if TYPE_CHECKING:
    import pandas as pd


def score(runs: object, /, **functions: Callable[[Trace], object]) -> pd.DataFrame:
    """Scores each run with each function, keeps the scores, and gives the table of these runs.

    >>> vcr.score(vcr.runs(name="handle"), refunded=lambda t: "Refunded" in t.result, calls=len)

    None takes a score away. Where a function raises, you are warned and the other runs are scored.
    These scores do not keep a run from being pruned.
    """
    if not functions:
        raise VCRError("Say what to score: vcr.score(runs, name=function), with a function of a trace.")
    for name, function in functions.items():
        checked_score(name, None)
        if not callable(function):
            raise VCRError(
                f"{name}= takes a function of a trace, not {brief(function)}. "
                f"trace.score({name!r}, value) gives one run a value."
            )
    given, locations = loading.members(runs)
    traces = list(dict.fromkeys(loading.traces_in(given, locations)))
    failures: dict[str, list[tuple[str, Exception]]] = {name: [] for name in functions}
    for trace in traces:
        scores: dict[str, Cell] = {}
        for name, function in functions.items():
            try:
                value = function(trace)
            except Exception as error:
                failures[name].append((trace.id, error))
            else:
                scores.update([checked_score(name, value)])
        add_computed(readable(trace), scores)
    for name, failed in failures.items():
        if failed:
            _tell(name, failed, len(traces))
    return table.of_traces(traces, locations)


def _tell(name: str, failed: list[tuple[str, Exception]], count: int) -> None:
    run, error = failed[0]
    cause = f"On run {run} it raised {type(error).__name__}: {clip(str(error), 200)}"
    if len(failed) == count:
        raise VCRError(f"The function for {name} failed on every run. {cause}") from error
    warn(f"The function for {name} failed on {len(failed)} of {count} runs, which got no new score. {cause}")
