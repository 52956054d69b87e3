"""The figure of a blame."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..traces.base import ReadableRun
from ..views.figures import style
from .plots import dots, rate_axis

if TYPE_CHECKING:
    import pandas as pd
    from plotly.graph_objects import Figure


def of_blame(run: ReadableRun, rows: pd.DataFrame, blamed: int | None) -> Figure:
    title = "do forks from a step recover?"
    tried = rows[rows.n > 0]
    if tried.empty:
        return style.empty(run, title, "No fork was made.")
    chances: dict[str, object] = {
        "type": "bar",
        "name": "probability that the step decides",
        "x": rows.step.tolist(),
        "y": rows.probability.tolist(),
        "marker": {
            "color": [style.ERROR if step == blamed else style.QUIET for step in rows.step],
            "opacity": 0.3,
        },
        "hovertemplate": "step %{x} decides: %{y:.0%}<extra></extra>",
    }
    rates = dots(tried, [f"forks from step {step}" for step in tried.step], "y", x=tried.step.tolist())
    axes = {"xaxis": style.step_axis(-1, len(run)), "yaxis": rate_axis()}
    return style.figure(run, title, 340, [chances, rates], **axes)
