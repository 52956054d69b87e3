"""The figure of a sweep, and the parts that other figures of pass rates share."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..state.previews import clip
from ..traces.base import ReadableRun
from ..views.figures import style

if TYPE_CHECKING:
    import pandas as pd
    from plotly.graph_objects import Figure


def rate_axis(title: str = "") -> dict[str, object]:
    return style.axis(title, range=[-0.05, 1.05], tickformat=".0%", zeroline=False)


def _outcomes(rows: pd.DataFrame) -> list[str]:
    """How the forks of each row came out, in words."""
    said = []
    for passed, failed, blocked in zip(rows.passed, rows.failed, rows.blocked, strict=True):
        outcome = f"{passed} of {passed + failed} passed"
        if blocked:
            outcome += f", {blocked} blocked"
        said.append(outcome)
    return said


def dots(rows: pd.DataFrame, titles: list[str], along: str, **places: object) -> dict[str, object]:
    """Pass rates with their intervals, along the axis `x` or `y`."""
    colour = style.look("llm_call")[1]
    above, below = (rows.ci_high - rows.pass_rate).tolist(), (rows.pass_rate - rows.ci_low).tolist()
    return {
        "type": "scatter",
        "mode": "markers",
        "name": "pass rate, with its 95% interval",
        "marker": {"color": colour, "size": 9},
        along: rows.pass_rate.tolist(),
        f"error_{along}": {
            "array": above,
            "arrayminus": below,
            "color": colour,
            "thickness": 1.2,
            "width": 3,
        },
        "hovertext": [style.hover(title, said) for title, said in zip(titles, _outcomes(rows), strict=True)],
        "hoverinfo": "text",
        **places,
    }


def of_sweep(run: ReadableRun, title: str, rows: pd.DataFrame) -> Figure:
    labels, places = [clip(str(label), 40) for label in rows.index], list(range(len(rows)))
    ticks = [style.hover(label, said) for label, said in zip(labels, _outcomes(rows), strict=True)]
    return style.figure(
        run,
        title,
        140 + 52 * len(rows),
        [dots(rows, labels, "x", y=places)],
        xaxis=rate_axis("pass rate"),
        yaxis=style.axis(tickvals=places, ticktext=ticks, range=[len(rows) - 0.5, -0.5], zeroline=False),
    )
