"""The flame view, the call graph, and where the time and the money went."""

from dataclasses import asdict
from typing import Any

from ..analysis import flame_layout, graph_layout
from ..state.previews import clip
from .run_view import RunView

GRAPH_STRIDE = 30
_MOST_POINTS = 300
_MOST_NAMES = 30


def flame(reader: RunView, by: str, window: list[float] | None) -> dict[str, Any]:
    """In the shape of `lanes.marks`, with a nameless lane for each row."""
    span = (window[0], window[1]) if window else None
    found = flame_layout.layout(reader.run, by, window=span, max_bars=20_000 if reader.whole else 600)
    return {
        "lanes": [""] * found.rows,
        "unit": found.unit,
        "window": window or [0, found.total or 1],
        "merged": True,
        "marks": [
            [
                *(int(bar.step), bar.row, float(bar.start), float(bar.start + bar.width), bar.kind),
                "replayed"
                if bar.served
                else reader.look(reader.steps[bar.step])
                if bar.count == 1
                else "live",
                *(bar.errors, bar.label),
            ]
            for bar in found.bars
            if bar.step < len(reader.steps)
        ],
    }


def graph(reader: RunView, part: int) -> dict[str, Any]:
    """The parts overlap, so that the selected step is never at an edge."""
    start = max(part * GRAPH_STRIDE - GRAPH_STRIDE // 2, 0)
    return asdict(graph_layout.layout(reader.run, start=start, steps=2 * GRAPH_STRIDE))


def usage(reader: RunView) -> dict[str, Any]:
    steps, own = reader.steps, _own_times(reader)
    points, spent = [], 0.0
    totals: dict[tuple[str, str], dict[str, Any]] = {}
    for step, cost, tokens, time in zip(steps, reader.costs, reader.tokens, own, strict=True):
        spent += cost or 0
        if tokens or cost:
            points.append((step.index, step.usage.input_tokens or 0, spent))
        empty = {"calls": 0, "time": 0.0, "tokens": 0, "cost": None, "top": step.index}
        total = totals.setdefault((step.kind, step.model or step.name), empty)
        total["calls"] += 1
        total["time"] += time
        total["tokens"] += tokens
        total["cost"] = total["cost"] if cost is None else (total["cost"] or 0) + cost
        total["top"] = step.index if time > own[total["top"]] else total["top"]
    size = len(points) // _MOST_POINTS + 1
    groups = [points[at : at + size] for at in range(0, len(points), size)]
    ranked = sorted(totals.items(), key=lambda item: (-(item[1]["cost"] or 0), -item[1]["time"]))
    return {
        "calls": [(group[0][0], max(context for _, context, _ in group), group[-1][2]) for group in groups],
        "names": [
            {"kind": kind, "name": clip(name, 40), **total} for (kind, name), total in ranked[:_MOST_NAMES]
        ],
    }


def _own_times(reader: RunView) -> list[float]:
    """Each step's duration, less the time during which any step inside it ran."""
    own = [step.duration_s or 0.0 for step in reader.steps]
    covered: dict[int, float] = {}
    for step in reader.steps:
        if step.parent is not None:
            start, end = max(reader.starts[step.index], covered.get(step.parent, 0)), reader.end(step.index)
            own[step.parent] = max(own[step.parent] - max(end - start, 0), 0)
            covered[step.parent] = max(start, end)
    return own
