"""The flame view, the call graph, and where the time and the money went."""

from ..analysis import flame_layout, graph_layout
from ..state.previews import clip
from .answers import Look, Mark, Marks, NameTotal, UsagePoint, UsageReport
from .arguments import Measure, Span
from .run_view import RunView

GRAPH_STRIDE = 30
_MOST_POINTS = 300
_MOST_NAMES = 30


def flame(view: RunView, by: Measure, window: Span | None) -> Marks:
    found = flame_layout.layout(view.run, by, window=window, max_bars=20_000 if view.whole else 600)
    marks = [
        Mark(
            index=int(bar.step),
            lane=bar.row,
            start=float(bar.start),
            end=float(bar.start + bar.width),
            kind=bar.kind,
            look=_look(view, bar),
            errors=bar.errors,
            name=bar.label,
        )
        for bar in found.bars
        if bar.step < len(view.steps)
    ]
    window = window or (0, found.total or 1)
    return Marks(lanes=[""] * found.rows, window=window, merged=True, marks=marks, unit=found.unit)


def _look(view: RunView, bar: flame_layout.Bar) -> Look:
    if bar.served:
        return "replayed"
    if bar.count > 1:
        return "live"
    return view.look(view.steps[bar.step])


def graph(view: RunView, part: int) -> graph_layout.Graph:
    """The parts overlap, so that the selected step is never at an edge."""
    start = max(part * GRAPH_STRIDE - GRAPH_STRIDE // 2, 0)
    return graph_layout.layout(view.run, start=start, steps=2 * GRAPH_STRIDE)


def usage(view: RunView) -> UsageReport:
    return UsageReport(calls=_usage_points(view), names=_totals_by_name(view))


def _usage_points(view: RunView) -> list[UsagePoint]:
    points, spent = [], 0.0
    for step, cost, tokens in zip(view.steps, view.costs, view.tokens, strict=True):
        spent += cost or 0
        if tokens or cost:
            points.append(UsagePoint(step.index, step.usage.input_tokens or 0, spent))
    size = len(points) // _MOST_POINTS + 1
    groups = [points[at : at + size] for at in range(0, len(points), size)]
    return [
        UsagePoint(group[0].index, max(point.context for point in group), group[-1].spent) for group in groups
    ]


def _totals_by_name(view: RunView) -> list[NameTotal]:
    own = _own_times(view)
    totals: dict[tuple[str, str], NameTotal] = {}
    for step, cost, tokens, time in zip(view.steps, view.costs, view.tokens, own, strict=True):
        key = step.kind, step.model or step.name
        if key not in totals:
            totals[key] = NameTotal(*key, calls=0, time=0.0, tokens=0, cost=None, slowest=step.index)
        total = totals[key]
        total.calls += 1
        total.time += time
        total.tokens += tokens
        if cost is not None:
            total.cost = (total.cost or 0) + cost
        if time > own[total.slowest]:
            total.slowest = step.index
    ranked = sorted(totals.values(), key=lambda total: (-(total.cost or 0), -total.time))[:_MOST_NAMES]
    for total in ranked:
        total.name = clip(total.name, 40)
    return ranked


def _own_times(view: RunView) -> list[float]:
    """Each step's duration, less the time during which any step inside it ran."""
    own = [step.duration_s or 0.0 for step in view.steps]
    covered: dict[int, float] = {}
    for step in view.steps:
        if step.parent is not None:
            start, end = max(view.starts[step.index], covered.get(step.parent, 0)), view.end(step.index)
            own[step.parent] = max(own[step.parent] - max(end - start, 0), 0)
            covered[step.parent] = max(start, end)
    return own
