"""The call graph, with the data that flowed between calls and the run's branches."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ...analysis.graph_layout import Edge, Graph, GraphNode, layout
from ...analysis.units import counted
from ...state.previews import brief
from ...traces.base import ReadableRun
from . import style

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

_ROW_PX, _STEPS_IN_VIEW = 32, 36
_CURRENT = "#f1f5fc"
_LINES = {
    "call": ("ran inside", {"color": "#c5cbd6", "width": 1}),
    "data": ("data", {"color": "#7d8798", "width": 1.5}),
    "fork": ("fork", {"color": style.INK, "width": 1.5, "dash": "dot"}),
}


def graph(run: ReadableRun, *, start: int | None = None, steps: int = 1000) -> Figure:
    """Steps from left to right, a band for each branch. `customdata` holds (step, run id)."""
    found = layout(run, start=start, steps=steps)
    if not found.nodes:
        return style.empty(run, "call graph", "There are no steps to show.")
    left, width = found.start, min(max(found.stop - found.start, 4), _STEPS_IN_VIEW)
    if start is None and run.forked_at:
        left = max(left, min(run.forked_at - width // 4, found.stop - width))
    notes = ["call graph"]
    if found.start or found.stop < len(run):
        notes.append(f"steps {found.start:,} to {found.stop - 1:,} of {len(run):,}; start= shows others")
    if found.stop - found.start > width:
        notes.append("drag to move along")
    if found.hidden_runs:
        notes.append(f"{counted(found.hidden_runs, 'older run')} not shown")
    ticks = {at: style.plain(label) + "  " for at, label in enumerate(found.rows) if label}
    rows, top = len(found.rows), -0.5
    if len(found.bands) == 1:  # a lone band has no title, so its first row is left out
        rows, top = rows - 1, 0.4
    return style.figure(
        run,
        " · ".join(notes),
        136 + _ROW_PX * rows,
        [*_edges(found), *_nodes(run, found)],
        dragmode="pan",
        margin={"l": 16, "r": 24, "t": 88, "b": 48},
        xaxis=style.step_axis(left - 0.6, left + width - 0.4, showgrid=False),
        yaxis=style.axis(
            range=[len(found.rows) - 0.4, top],
            tickvals=list(ticks),
            ticktext=list(ticks.values()),
            tickfont={"color": style.INK},
            fixedrange=True,
            griddash="dot",
            zeroline=False,
        ),
        annotations=[
            {
                "text": style.plain(band.title),
                "y": band.row,
                "x": 0,
                "xref": "paper",
                "xanchor": "left",
                "showarrow": False,
                "bgcolor": _CURRENT if band.current else style.PAPER,
                "font": {
                    "color": style.INK if band.current else style.QUIET,
                    "weight": 600 if band.current else 400,
                },
            }
            for band in found.bands
            if len(found.bands) > 1
        ],
        shapes=[
            {
                "type": "rect",
                "xref": "paper",
                "x0": 0,
                "x1": 1,
                "y0": band.row - 0.4,
                "y1": band.row + band.rows - 0.5,
                "layer": "below",
                "line": {"width": 0},
                "fillcolor": _CURRENT,
            }
            for band in found.bands
            if band.current and len(found.bands) > 1
        ],
    )


def _edges(found: Graph) -> Iterator[dict[str, object]]:
    for kind, (name, line) in _LINES.items():
        points = [
            point
            for edge in found.edges
            if edge.kind == kind
            for point in [*_route(found, edge), (None, None)]
        ]
        if points:
            x, y = zip(*points, strict=True)
            yield {
                "type": "scatter",
                "mode": "lines",
                "name": name,
                "x": x,
                "y": y,
                "line": line,
                "hoverinfo": "skip",
                "legendrank": 2000,
            }


def _route(found: Graph, edge: Edge) -> list[tuple[float, float]]:
    source, target = found.nodes[edge.source], found.nodes[edge.target]
    a, b = (source.step, source.row), (target.step, target.row)
    if edge.kind == "call":
        return [a, (target.step, source.row), b]
    if edge.kind == "fork":
        return [a, (target.step - 0.5, source.row), (target.step - 0.5, target.row), b]
    if target.step - source.step == 1:
        return [a, b]
    # The line runs between the rows, so that it does not seem to touch the steps that it passes.
    lane = source.row + (0.5 if target.row > source.row else -0.5)
    return [a, (source.step + 0.4, lane), (target.step - 0.4, lane), b]


def _nodes(run: ReadableRun, found: Graph) -> Iterator[dict[str, object]]:
    runs = {kin.id: kin for kin in run.tree()} | {run.id: run}
    inflow: dict[GraphNode, list[str]] = defaultdict(list)
    for edge in found.edges:
        if edge.kind == "data":
            inflow[found.nodes[edge.target]].append(
                f"from step {found.nodes[edge.source].step}: {edge.label}"
            )
    groups: dict[tuple[str, str], list[GraphNode]] = defaultdict(list)
    for node in found.nodes:
        groups[_look(node)].append(node)
    for (name, colour), nodes in groups.items():
        pale = nodes[0].held or (nodes[0].served and not nodes[0].error)
        if nodes[0].held:
            edge_line = {"color": style.ERROR, "width": 2}
        else:
            edge_line = {"color": style.PAPER, "width": 1.5}
        yield {
            "type": "scatter",
            "mode": "markers+text",
            "name": name,
            "x": [node.step for node in nodes],
            "y": [node.row for node in nodes],
            "text": [str(node.step) if node.step < 1000 else "" for node in nodes],
            "textfont": {"size": 10, "color": style.INK if pale else style.PAPER},
            "marker": {
                "size": 24,
                "symbol": "diamond" if nodes[0].edited else "circle",
                "color": colour,
                "line": edge_line,
            },
            "customdata": [(node.step, node.run) for node in nodes],
            "hoverinfo": "text",
            "hovertext": [_hover(runs[node.run], node, inflow[node]) for node in nodes],
        }


def _look(node: GraphNode) -> tuple[str, str]:
    """A node's legend entry and its colour."""
    if node.held:
        return "held", style.PAPER
    if node.error:
        name, colour = "error", style.ERROR
    else:
        name, colour = style.look(node.kind, node.served)
    if node.edited:
        name += ", edited"
    return name, colour


def _hover(run: ReadableRun, node: GraphNode, inflow: list[str]) -> str:
    if node.held and run.blocked:
        return style.hover(
            f"{node.step}  {node.label}", brief(run.blocked.input), f"{run.status}: it has not run"
        )
    return style.describe(run[node.step], *inflow[:4])
