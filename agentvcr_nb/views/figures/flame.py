"""Where the time, the tokens or the money went."""

from __future__ import annotations

from collections import defaultdict
from typing import TYPE_CHECKING

from ...analysis.columns import columns
from ...analysis.flame_layout import Bar, Flame, layout
from ...analysis.nesting import ancestors_of, parents
from ...analysis.spend import counts, is_own, spend
from ...analysis.units import counted
from ...state.previews import clip
from ...traces.base import ReadableRun
from . import style
from .speakers import leading, speakers

if TYPE_CHECKING:
    import pandas as pd
    from plotly.graph_objects import Figure

_ROW_PX, _ROWS_IN_VIEW, _LETTERS_ACROSS, _CROWD = 28, 24, 100, 150
_SHARE_PX, _GAP_PX = 22, 60
_AXES = {
    "seconds": "seconds from the start",
    "steps": "steps (this run has no times)",
    "tokens": "tokens",
    "usd": "US dollars",
}


def flame(run: ReadableRun, by: str = "time") -> Figure:
    """A bar for each step, under the step that it ran inside. `customdata` holds the steps' indexes.

    Below them is the amount of each agent or role, if the run has several.
    """
    found = layout(run, by)
    if not found.bars:
        why = {"time": "This run has no steps.", "tokens": "No step reported tokens."}
        return style.empty(run, by, why.get(by, "No step has a known price. Try by='tokens'."))
    groups: dict[tuple[str, str], list[Bar]] = defaultdict(list)
    for bar in found.bars:
        groups[style.look(bar.kind, bar.served)].append(bar)
    # Plotly gives every bar a whole pixel. So a few tiny calls go on top, where they show,
    # and a crowd of them below, where they cannot paint over the calls that took the time.
    ranked = sorted(groups, key=lambda look: sum(bar.width for bar in groups[look]))
    traces = [
        _trace(run, found, *look, groups[look]) | {"legendrank": 99 - at} for at, look in enumerate(ranked)
    ]
    if len(found.bars) <= _CROWD:
        traces.reverse()
    failed = [bar for bar in found.bars if bar.errors]
    if failed:
        marker = {
            "symbol": "triangle-down",
            "size": 10,
            "color": style.ERROR,
            "line": {"color": style.EDGE, "width": 1},
        }
        places = {"x": [bar.start + bar.width / 2 for bar in failed], "y": [bar.row - 0.4 for bar in failed]}
        traces.append(
            {
                "type": "scatter",
                "mode": "markers",
                "name": "error",
                "marker": marker,
                "hoverinfo": "skip",
                "cliponaxis": False,
                **places,
            }
        )
    title = style.amount(found.total, found.unit)
    title += " from the first step to the last" if found.unit == "seconds" else " in all"
    frame = columns(run, priced=by == "cost")
    if by == "cost":
        unpriced = spend(frame).unpriced
        if unpriced:
            title += f", and {counted(unpriced, 'call')} not fully priced"
    rows = min(found.rows, _ROWS_IN_VIEW)
    if rows < found.rows:
        title += f"; pan down for {counted(found.rows - rows, 'more row')}"
    yaxis: dict[str, object] = {
        "visible": False,
        "range": [rows - 0.4, -0.7],
        "fixedrange": rows == found.rows,
    }
    height, below = _ROW_PX * rows + 8, {}
    shares = _shares(run, frame, found)
    if len(shares) > 1:
        own = _SHARE_PX * len(shares)
        yaxis["domain"] = [(own + _GAP_PX) / (height + own + _GAP_PX), 1]
        height += own + _GAP_PX
        traces.append(_shares_trace(shares, found))
        below = _shares_axes(shares, own / height)
    return style.figure(
        run,
        title,
        120 + height,
        traces,
        barmode="overlay",
        uniformtext={"minsize": 11, "mode": "hide"},
        xaxis=style.axis(
            _AXES[found.unit],
            range=[-found.total * 0.003, found.total * 1.003 or 1],
            exponentformat="none",
            separatethousands=True,
        ),
        yaxis=yaxis,
        **below,
    )


def _shares(run: ReadableRun, frame: pd.DataFrame, found: Flame) -> pd.DataFrame:
    """The `amount` of each agent or role, the largest first, and its largest `step`."""
    import numpy as np
    import pandas as pd

    if found.unit == "tokens":
        own = (counts(frame, "input_tokens") + counts(frame, "output_tokens")) * is_own(frame)
    elif found.unit == "usd":
        own = np.nan_to_num(frame["cost_usd"].to_numpy()) * is_own(frame)
    else:
        own = ~ancestors_of(parents(frame), np.ones(len(frame), bool)) * 1.0
        if found.unit == "seconds":
            own *= np.nan_to_num(frame["duration_s"].to_numpy())
    amounts = pd.Series(own)[own > 0]
    by_name = amounts.groupby(leading(speakers(run, frame)[own > 0].fillna("other steps"), amounts))
    shares = pd.DataFrame({"amount": by_name.sum(), "step": by_name.idxmax()})
    return shares.sort_values("amount", ascending=False)


def _shares_trace(shares: pd.DataFrame, found: Flame) -> dict[str, object]:
    total = shares["amount"].sum()
    # The time between calls is nobody's, and calls side by side each count in full.
    of = " of the time in calls" if found.unit == "seconds" else ""
    said = [f"{style.amount(amount, found.unit)}, {amount / total:.0%}" for amount in shares["amount"]]
    said[0] += of
    return {
        "type": "bar",
        "orientation": "h",
        "name": "by agent",
        "showlegend": False,
        "x": shares["amount"].tolist(),
        "y": list(range(len(shares))),
        "width": 0.6,
        "customdata": shares["step"].tolist(),
        "marker": {"color": style.pale(style.QUIET, 0.55)},
        "text": [style.plain(text) for text in said],
        "textposition": "outside",
        "textfont": {"color": style.INK, "size": 11},
        "constraintext": "none",
        "cliponaxis": False,
        "hoverinfo": "skip",
        "xaxis": "x2",
        "yaxis": "y2",
    }


def _shares_axes(shares: pd.DataFrame, top: float) -> dict[str, object]:
    names = [style.plain(clip(str(name), 24)) + "  " for name in shares.index]
    fixed = {"fixedrange": True, "showgrid": False, "zeroline": False}
    ticks = {"tickvals": list(range(len(names))), "ticktext": names, "range": [len(names) - 0.5, -0.5]}
    return {
        "xaxis2": {"visible": False, "anchor": "y2", "range": [0, shares["amount"].max() * 2], **fixed},
        "yaxis2": style.axis(anchor="x2", domain=[0, top]) | ticks | fixed,
    }


def _trace(run: ReadableRun, found: Flame, name: str, colour: str, bars: list[Bar]) -> dict[str, object]:
    # A dark edge parts neighbours, but would wipe out a thin bar. That gets an edge of its own colour,
    # except in a crowd, where the edges would add up to time that was never spent.
    thin = [bar.width < found.total / 150 for bar in bars]
    edge = 1.0 if len(found.bars) <= _CROWD else 0.0
    sliver = found.total * 1e-6 or 1e-6  # the width of a step that took nothing
    if name != "agent" and any(bar.width for bar in bars) and all(bar.count == 1 for bar in found.bars):
        name += f" ({style.plain(style.amount(sum(bar.width for bar in bars), found.unit))})"
    return {
        "type": "bar",
        "orientation": "h",
        "name": name,
        "base": [bar.start for bar in bars],
        "x": [bar.width or sliver for bar in bars],
        "y": [bar.row for bar in bars],
        "width": 0.88,
        "customdata": [bar.step if bar.count == 1 else bar.widest for bar in bars],
        "marker": {
            "color": colour,
            "line": {
                "width": [edge if t else 1 for t in thin],
                "color": [colour if t else style.EDGE for t in thin],
            },
        },
        "text": [style.plain(_label(bar, found)) for bar in bars],
        "textposition": "inside",
        "insidetextanchor": "start",
        "textangle": 0,
        "textfont": {"color": style.INK if bars[0].served else style.ON_COLOUR, "size": 11},
        "hoverinfo": "text",
        "hovertext": [_hover(run, found, bar) for bar in bars],
    }


def _label(bar: Bar, found: Flame) -> str:
    """Plotly hides a label that is too long. In a crowd it is left whole, for zooming in."""
    label = f"{bar.step} {bar.label}" if bar.count == 1 else bar.label
    room = int(_LETTERS_ACROSS * bar.width / (found.total or 1))
    with_amount = f"{label} · {style.amount(bar.width, found.unit)}"
    if room >= len(with_amount):
        return with_amount
    if room > 5:
        return clip(label, room)
    if len(found.bars) > _CROWD:
        return label
    return str(bar.step)


def _hover(run: ReadableRun, found: Flame, bar: Bar) -> str:
    share = f"{style.amount(bar.width, found.unit)}, {bar.width / (found.total or 1):.0%} of the run"
    if bar.count == 1:
        return style.describe(run[bar.step], share)
    errors = counted(bar.errors, "error") if bar.errors else None
    return style.hover(bar.label, f"from step {bar.step:,}", share, errors)
