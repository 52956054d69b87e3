"""The size of the context and the cost, over the run."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...analysis.columns import columns
from ...analysis.spend import Spend, counts, is_own, is_served, spend
from ...analysis.units import counted, money
from ...state.previews import clip
from ...traces.base import ReadableRun
from . import style
from .speakers import leading, speakers

if TYPE_CHECKING:
    import numpy as np
    from plotly.graph_objects import Figure

_POINTS = 1000


def growth(run: ReadableRun) -> Figure:
    """Each model call's input tokens, a line for each agent or role, above the cost so far."""
    import numpy as np
    import pandas as pd

    frame = columns(run)
    rows = np.flatnonzero(is_own(frame))
    if not len(rows):
        return style.empty(run, "context and cost", "No step reported tokens.")
    sizes, cached = counts(frame, "input_tokens"), counts(frame, "cached_tokens")
    names = speakers(run, frame).take(rows)
    names = names.fillna("context" if names.isna().all() else "other calls")
    names = leading(names, pd.Series(sizes[rows], rows))
    groups = names.groupby(names, sort=False).groups
    traces = []
    for (name, own), colour in zip(groups.items(), style.SERIES, strict=False):
        steps, label = _peaks(own.to_numpy(), sizes), clip(str(name), 30)
        if len(groups) > 1:
            label += f" ({_used(spend(frame, np.isin(np.arange(len(frame)), own)))})"
        traces.append(_line(label, steps, sizes[steps], colour, "%{y:,} tokens"))
    if cached[rows].any() and len(traces) == 1:
        steps = _peaks(rows, sizes)
        traces.append(_line("cached", steps, cached[steps], style.TEAL, "%{y:,} tokens", dash="dot"))

    total = spend(frame)
    axes = {
        "yaxis": style.axis("input tokens", rangemode="tozero", nticks=5, tickformat=",d", fixedrange=True)
    }
    if total.cost_usd is not None:
        cost = np.nan_to_num(frame["cost_usd"].to_numpy()[rows])
        served = is_served(frame)[rows]
        kept = np.unique(np.linspace(0, len(rows) - 1, _POINTS).round().astype(int))
        if served.any():
            lines = [("cost, if all were paid", cost, "dot"), ("paid", cost * ~served, "solid")]
        else:
            lines = [("cost so far", cost, "solid")]
        for name, paid, dash in lines:
            line = _line(
                name, rows[kept], paid.cumsum()[kept], style.AMBER, "%{y:$.4f}", shape="hv", dash=dash
            )
            traces.append(line | {"yaxis": "y2"})
        axes["yaxis"]["domain"] = [0.46, 1]
        axes["yaxis2"] = style.axis(
            "US dollars", domain=[0, 0.36], rangemode="tozero", exponentformat="none", fixedrange=True
        )
    margin = max(len(frame) * 0.01, 0.3)
    lowest_axis = "y2" if "yaxis2" in axes else "y"
    xaxis = style.step_axis(-margin, len(frame) - 1 + margin, showgrid=False, anchor=lowest_axis)
    return style.figure(
        run, str(total), 216 + 110 * len(axes), traces, xaxis=xaxis, margin=style.TALL_TOP, **axes
    )


def _used(used: Spend) -> str:
    """A lower bound of the money would look like the whole of it, so the tokens stand in for that."""
    if used.cost_usd and not used.unpriced:
        return f"{counted(used.calls, 'call')}, {money(used.cost_usd)}"
    return f"{counted(used.calls, 'call')}, {counted(used.tokens, 'token')}"


def _peaks(steps: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The largest and the smallest of each stretch, so that thinning hides no spike."""
    import numpy as np

    if len(steps) <= _POINTS:
        return steps
    stretches = np.array_split(steps, _POINTS // 2)
    return np.unique([part[[sizes[part].argmin(), sizes[part].argmax()]] for part in stretches])


def _line(
    name: str, steps: np.ndarray, values: np.ndarray, colour: str, shown: str, **line: object
) -> dict[str, object]:
    return {
        "type": "scatter",
        "mode": "lines+markers" if len(steps) <= 30 else "lines",
        "name": style.plain(name),
        "x": steps.tolist(),
        "y": values.tolist(),
        "line": {"color": colour, "width": 2, **line},
        "marker": {"size": 5},
        "hovertemplate": f"step %{{x:,}}: {shown}<extra></extra>",
        "cliponaxis": False,
    }
