"""The call graph, with the data that flowed between calls and the run's branches."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ...analysis.columns import columns
from ...analysis.graph_layout import Edge, Graph, GraphNode, layout
from ...analysis.nesting import parents
from ...analysis.spend import counts, is_own, spend
from ...analysis.units import counted, money, seconds
from ...state.previews import brief
from ...traces.base import ReadableRun
from . import style

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

_ROW_PX, _STEPS_IN_VIEW = 40, 36
_CURRENT = style.pale(style.BLUE, 0.08)
_LINES = {
    "call": ("ran inside", {"color": style.pale(style.QUIET, 0.4), "width": 1}),
    "data": ("data", {"color": style.QUIET, "width": 1.5}),
    "fork": ("fork", {"color": style.AMBER, "width": 1.5, "dash": "dot"}),
}


def graph(run: ReadableRun, *, start: int | None = None, steps: int = 1000) -> Figure:
    """Steps from left to right, a band for each branch. `customdata` holds (step, run id)."""
    found = layout(run, start=start, steps=steps)
    if not found.nodes:
        return style.empty(run, "call graph", "There are no steps to show.")
    left, width = found.start, min(max(found.stop - found.start, 4), _STEPS_IN_VIEW)
    if start is None and run.forked_at:
        left = max(left, min(run.forked_at - width // 4, found.stop - width))
    notes = []
    if found.start or found.stop < len(run):
        notes.append(f"steps {found.start:,} to {found.stop - 1:,} of {len(run):,}; start= shows others")
    if found.stop - found.start > width:
        notes.append("drag to move along")
    if found.hidden_runs:
        notes.append(f"{counted(found.hidden_runs, 'older run')} not shown")
    runs = {kin.id: kin for kin in run.tree()} | {run.id: run}
    ticks = {
        row: f"{style.plain(found.rows[row])}  <br><span style='font-size:10px'>{style.plain(said)}  </span>"
        for band in found.bands
        for row, said in _amounts(runs[band.run], [node for node in found.nodes if node.run == band.run])
    }
    rows, top = len(found.rows), -0.5
    if len(found.bands) == 1:  # a lone band has no title, so its first row is left out
        rows, top = rows - 1, 0.4
    return style.figure(
        run,
        str(spend(columns(run))),
        136 + _ROW_PX * rows,
        [*_spans(found), *_edges(found), *_nodes(runs, found)],
        dragmode="pan",
        margin=style.TALL_TOP,
        xaxis=style.step_axis(left - 0.6, left + width - 0.4, *notes, showgrid=False),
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
                "font": {
                    "color": style.BLUE if band.current else style.QUIET,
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


def _amounts(run: ReadableRun, nodes: list[GraphNode]) -> Iterator[tuple[int, str]]:
    """For each row, what its steps took. An agent has the money of the shown steps inside it."""
    import numpy as np

    frame = columns(run)
    own, parent = is_own(frame), parents(frame)
    cost = np.nan_to_num(frame["cost_usd"].to_numpy()) * own
    tokens = (counts(frame, "input_tokens") + counts(frame, "output_tokens")) * own
    time = np.nan_to_num(frame["duration_s"].to_numpy())
    rows: dict[int, list[int]] = defaultdict(list)
    for node in sorted(nodes, key=lambda node: -node.step):
        steps = rows[node.row]
        if node.step < len(frame):  # A held call may be no step.
            steps.append(node.step)
            if parent[node.step] >= 0:
                cost[parent[node.step]] += cost[node.step]
                tokens[parent[node.step]] += tokens[node.step]
    for row, steps in rows.items():
        said = [counted(len(steps), "call") if steps else "held"]
        if time[steps].any():
            said.append(seconds(time[steps].sum()))
        if cost[steps].any():
            said.append(money(cost[steps].sum()))
        elif tokens[steps].any():
            said.append(counted(tokens[steps].sum(), "token"))
        yield row, " · ".join(said)


def _spans(found: Graph) -> Iterator[dict[str, object]]:
    """A band from each agent to the last step inside it. A line to each of them would bury the data."""
    agents = [node for node in found.nodes if node.until is not None]
    if agents:
        yield {
            "type": "scatter",
            "mode": "lines",
            "name": "while it ran",
            "x": [x for node in agents for x in (node.step, node.until, None)],
            "y": [y for node in agents for y in (node.row, node.row, None)],
            "line": {"color": style.pale(style.QUIET), "width": 8},
            "hoverinfo": "skip",
            "legendrank": 2000,
        }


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


def _nodes(runs: dict[str, ReadableRun], found: Graph) -> Iterator[dict[str, object]]:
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
            edge_line = {"width": 0}
        yield {
            "type": "scatter",
            "mode": "markers+text",
            "name": name,
            "x": [node.step for node in nodes],
            "y": [node.row for node in nodes],
            "text": [str(node.step) if node.step < 1000 else "" for node in nodes],
            "textfont": {"size": 10, "color": style.INK if pale else style.ON_COLOUR},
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
        return "held", style.CLEAR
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
