"""The figure of a retest."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from ..analysis.units import counted
from ..state.previews import clip
from ..traces.base import ReadableRun
from ..views.figures import style

if TYPE_CHECKING:
    import pandas as pd
    from plotly.graph_objects import Figure

_COLOURS = {
    "repaired": "#1a7f37",
    "passes": "#a6d9b4",
    "blocked": "#9aa3b0",
    "fails": "#f2b8bc",
    "broken": "#d1242f",
}


def of_retest(run: ReadableRun, summary: pd.DataFrame) -> Figure:
    places = list(range(len(summary)))
    bars: list[dict[str, object]] = [
        {
            "type": "bar",
            "orientation": "h",
            "name": outcome,
            "x": summary[outcome].tolist(),
            "y": places,
            "marker": {"color": colour},
            "text": [str(count or "") for count in summary[outcome]],
            "textposition": "inside",
            "insidetextanchor": "middle",
            "textangle": 0,
            "hovertemplate": f"%{{x}} {outcome}<extra></extra>",
        }
        for outcome, colour in _COLOURS.items()
    ]
    ticks = [
        style.hover(
            clip(str(label), 40), counted(calls, "model call"), None if math.isnan(p) else f"p = {p:.2g}"
        )
        for label, calls, p in zip(summary.index, summary["calls"], summary["p_value"], strict=True)
    ]
    return style.figure(
        run,
        "what the change repairs and breaks",
        140 + 64 * len(summary),
        bars,
        barmode="stack",
        xaxis=style.axis("runs", tickformat=",d"),
        yaxis=style.axis(tickvals=places, ticktext=ticks, range=[len(summary) - 0.5, -0.5], zeroline=False),
    )
