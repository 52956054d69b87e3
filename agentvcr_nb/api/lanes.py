"""The marks of the timeline. Where there are more steps than pixels, one mark stands for its neighbours."""

from typing import Any

from ..state.previews import clip
from .run_view import RunView
from .search import Filter, matches

_MOST_LANES = 8
_MOST_MARKS = 600
_KINDS = {"llm_call": "model", "tool_call": "tools", "memory_call": "memory", "http_call": "http"}


def lanes(reader: RunView) -> tuple[list[str], list[int]]:
    """The lanes' names, and each step's lane: by agent, else by thread, else by kind."""
    if "lanes" not in reader.memo:
        steps = reader.steps
        names = [step.agent or step.lane for step in steps]
        if len(set(names)) == 1:
            names = [step.lane for step in steps]
        if len(set(names)) == 1:
            names = [_KINDS.get(step.kind, step.kind) for step in steps]
        order = {name: min(at, _MOST_LANES - 1) for at, name in enumerate(dict.fromkeys(names))}
        shown = [clip(name, 40) for name in list(order)[:_MOST_LANES]]
        if len(order) > _MOST_LANES:
            shown[-1] = f"{len(order) - _MOST_LANES + 1:,} more"
        reader.memo["lanes"] = shown, [order[name] for name in names]
    return reader.memo["lanes"]


def marks(reader: RunView, filter: Filter | None, axis: str, window: list[float] | None) -> dict[str, Any]:
    """Each mark is `[index, lane, from, to, kind, look, failed, name]`, in steps or in seconds."""
    names, lane_of = lanes(reader)
    steps, count = reader.steps, len(reader.steps)
    starts = reader.starts if axis == "time" else range(count)
    ends = list(map(reader.end, range(count))) if axis == "time" else range(1, count + 1)
    low, high = window or (0, max(ends, default=0) or 1)
    seen = [i for i in matches(reader, filter) if starts[i] <= high and ends[i] >= low]
    spans = {i: (starts[i], ends[i]) for i in seen[:_MOST_MARKS]}
    if merged := len(seen) > _MOST_MARKS:
        width = (high - low) / (_MOST_MARKS // max(len(names), 2))
        bins: dict[tuple[int, int], int] = {}
        reach: dict[tuple[int, int], float] = {}
        for i in seen:
            key = lane_of[i], int((max(starts[i], low) - low) / width)
            if key not in bins or (
                not steps[bins[key]].error and (steps[i].error or steps[i].origin == "edited")
            ):
                bins[key] = i
            reach[key] = max(reach.get(key, 0), ends[i])
        spans = {
            i: (low + key[1] * width, max(low + (key[1] + 1) * width, reach[key])) for key, i in bins.items()
        }
    return {
        "lanes": names,
        "axis": axis,
        "window": [low, high],
        "merged": merged,
        "marks": [
            [
                *(i, lane_of[i], round(start, 5), round(end, 5)),
                *(steps[i].kind[:20], reader.look(steps[i]), int(steps[i].error is not None)),
                clip(steps[i].name, 40) if len(spans) <= 150 else "",
            ]
            for i, (start, end) in spans.items()
        ],
    }
