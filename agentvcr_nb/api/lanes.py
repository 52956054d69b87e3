"""The marks of the timeline. Where there are more steps than pixels, one mark stands for its neighbours."""

from collections.abc import Sequence

from ..state.previews import clip
from .answers import Mark, Marks
from .arguments import Axis, Filter, Span
from .run_view import RunView
from .search import matches

_MOST_LANES = 8
MOST_MARKS = 600
_MOST_NAMED = 150
"""With more marks than this, none is wide enough for its name."""
_KINDS = {"llm_call": "model", "tool_call": "tools", "memory_call": "memory", "http_call": "http"}


def lanes(view: RunView) -> tuple[list[str], list[int]]:
    """The lanes' names, and each step's lane: by agent, else by thread, else by kind."""
    if view.memo.lanes is None:
        steps = view.steps
        names = [step.agent or step.lane for step in steps]
        if len(set(names)) == 1:
            names = [step.lane for step in steps]
        if len(set(names)) == 1:
            names = [_KINDS.get(step.kind, step.kind) for step in steps]
        order = {name: min(at, _MOST_LANES - 1) for at, name in enumerate(dict.fromkeys(names))}
        shown = [clip(name, 40) for name in list(order)[:_MOST_LANES]]
        if len(order) > _MOST_LANES:
            shown[-1] = f"{len(order) - _MOST_LANES + 1:,} more"
        view.memo.lanes = shown, [order[name] for name in names]
    return view.memo.lanes


def marks(view: RunView, filter: Filter | None, axis: Axis, window: Span | None) -> Marks:
    names, lane_of = lanes(view)
    count = len(view.steps)
    starts: Sequence[float]
    ends: Sequence[float]
    if axis == "time":
        starts, ends = view.starts, list(map(view.end, range(count)))
    else:
        starts, ends = range(count), range(1, count + 1)
    low, high = window or (0, max(ends, default=0) or 1)
    seen = [i for i in matches(view, filter) if starts[i] <= high and ends[i] >= low]
    merged = len(seen) > MOST_MARKS
    if merged:
        spans = _merged_spans(view, seen, starts, ends, (low, high))
    else:
        spans = {i: (starts[i], ends[i]) for i in seen}
    found = []
    for i, (start, end) in spans.items():
        step = view.steps[i]
        found.append(
            Mark(
                index=i,
                lane=lane_of[i],
                start=round(start, 5),
                end=round(end, 5),
                kind=step.kind[:20],
                look=view.look(step),
                errors=0 if step.error is None else 1,
                name=clip(step.name, 40) if len(spans) <= _MOST_NAMED else "",
            )
        )
    return Marks(lanes=names, window=(low, high), merged=merged, marks=found, axis=axis)


def _merged_spans(
    view: RunView, seen: list[int], starts: Sequence[float], ends: Sequence[float], window: Span
) -> dict[int, Span]:
    """Cuts each lane into bins of equal width. Gives the step that stands for each bin, with its span.

    That is the bin's first step, unless a later one failed or was edited: those must stay in sight.
    """
    names, lane_of = lanes(view)
    steps, (low, high) = view.steps, window
    width = (high - low) / (MOST_MARKS // max(len(names), 2))
    chosen: dict[tuple[int, int], int] = {}
    reach: dict[tuple[int, int], float] = {}
    for i in seen:
        key = lane_of[i], int((max(starts[i], low) - low) / width)
        stands_out = steps[i].error or steps[i].origin == "edited"
        if key not in chosen or (stands_out and not steps[chosen[key]].error):
            chosen[key] = i
        reach[key] = max(reach.get(key, 0), ends[i])
    return {
        i: (low + at * width, max(low + (at + 1) * width, reach[lane, at]))
        for (lane, at), i in chosen.items()
    }
