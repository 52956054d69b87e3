"""The flame view, the call graph, and where the time and the money went."""

from collections import defaultdict
from itertools import accumulate

from ..analysis import flame_layout, graph_layout
from ..state.previews import clip
from .answers.steps import Look, Mark, Marks, NameTotal, UsagePoint, UsageReport
from .arguments import Measure, Span
from .run_view import RunView
from .speakers import speakers

GRAPH_STRIDE = 30
_MOST_POINTS = 1000
_MOST_NAMES = 30
_MOST_AGENTS = 12


def flame(view: RunView, by: Measure, window: Span | None) -> Marks:
    found = flame_layout.layout(view.run, by, window=window, max_bars=20_000 if view.whole else 600)
    marks = [
        Mark(
            index=bar.widest if bar.count > 1 else int(bar.step),
            lane=bar.row,
            start=float(bar.start),
            end=float(bar.start + bar.width),
            kind=bar.kind,
            look=_look(view, bar),
            errors=bar.errors,
            name=bar.label,
            count=bar.count,
        )
        for bar in found.bars
        if max(bar.step, bar.widest) < len(view.steps)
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
    own = _own_times(view)
    by_speaker: dict[tuple[str, str], list[int]] = defaultdict(list)
    for index, name in enumerate(speakers(view)):
        by_speaker["agent", name].append(index)
    agents = _ranked(view, own, by_speaker, _MOST_AGENTS)
    for total, indexes in agents:
        total.parts = _by_name(view, own, indexes)
    everything = list(range(len(view.steps)))
    return UsageReport(
        calls=_usage_points(view, [indexes for _, indexes in agents]),
        names=_by_name(view, own, everything),
        agents=[total for total, _ in agents],
        total=_total(view, own, "", "Total", everything),
    )


def _usage_points(view: RunView, agents: list[list[int]]) -> list[UsagePoint]:
    def context(index: int) -> int:
        return view.steps[index].usage.input_tokens or 0

    spent = list(accumulate(cost or 0 for cost in view.costs))
    used = [[i for i in indexes if view.tokens[i] or view.costs[i]] for indexes in agents]
    size = sum(map(len, used)) // _MOST_POINTS + 1
    points = []
    for agent, indexes in enumerate(used):
        kept = {max(indexes[at : at + size], key=context) for at in range(0, len(indexes), size)}
        points += [UsagePoint(i, context(i), spent[i], agent) for i in kept.union(indexes[-1:])]
    return sorted(points, key=lambda point: point.index)


def _by_name(view: RunView, own: list[float], indexes: list[int]) -> list[NameTotal]:
    groups: dict[tuple[str, str], list[int]] = defaultdict(list)
    for index in indexes:
        step = view.steps[index]
        groups[step.kind, step.model or step.name].append(index)
    return [total for total, _ in _ranked(view, own, groups, _MOST_NAMES)]


def _ranked(
    view: RunView, own: list[float], groups: dict[tuple[str, str], list[int]], most: int
) -> list[tuple[NameTotal, list[int]]]:
    """The total and the steps of each group, the dearest first. The last takes the rest, so they add up."""
    ranked = [(_total(view, own, *key, indexes), indexes) for key, indexes in groups.items()]
    ranked.sort(key=lambda pair: (-(pair[0].cost or 0), -pair[0].tokens, -pair[0].time))
    if len(ranked) > most:
        rest = sorted(index for _, indexes in ranked[most - 1 :] for index in indexes)
        ranked[most - 1 :] = [(_total(view, own, "", f"{len(ranked) - most + 1:,} others", rest), rest)]
    for total, _ in ranked:
        total.name = clip(total.name, 40)
    return ranked


def _total(view: RunView, own: list[float], kind: str, name: str, indexes: list[int]) -> NameTotal:
    costs = [cost for index in indexes if (cost := view.costs[index]) is not None]
    counted = [index for index in indexes if view.tokens[index]]
    return NameTotal(
        kind=kind,
        name=name,
        calls=len(indexes),
        time=sum(own[index] for index in indexes),
        tokens=sum(view.tokens[index] for index in counted),
        cost=sum(costs) if costs else None,
        slowest=max(indexes, key=own.__getitem__, default=0),
        output_tokens=sum(view.steps[index].usage.output_tokens or 0 for index in counted),
        unpriced=sum(view.costs[index] is None or index in view.partly_priced for index in counted),
    )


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
