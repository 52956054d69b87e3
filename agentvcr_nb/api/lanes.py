"""The marks of the timeline. Where there are too many steps to send, like neighbours share a mark."""

from collections.abc import Sequence

from ..state.previews import clip
from .answers.steps import Mark, Marks
from .arguments import Axis, Filter, Span
from .run_view import RunView
from .search import matches
from .speakers import roles, speakers

_MOST_LANES = 8
MOST_MARKS = 600
MOST_MERGED = 400
_MOST_NAMED = 150
"""With more marks than this, none is wide enough for its name."""
_KINDS = {"llm_call": "model", "tool_call": "tools", "memory_call": "memory", "http_call": "http"}
_DRAWN_KINDS = {*_KINDS, "agent", "message"}
"""Any other kind has one and the same colour."""


_Group = tuple[float, float, int, float, int, float]
"""Steps that are drawn as one bar: its start and end, the longest step's index and length, the number of
steps, and their lengths together. A class would take several times as long for 100,000 of them."""


def lanes(view: RunView) -> tuple[list[str], list[int]]:
    """The lanes' names, and each step's lane: by agent, else by thread, else by role, else by kind."""
    if view.memo.lanes is None:
        steps = view.steps
        names = [step.agent or step.lane for step in steps]
        if len(set(names)) == 1:
            names = [step.lane for step in steps]
        if len(set(names)) == 1 and len(roles(view)) > 1:
            names = speakers(view)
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
    groups = [(starts[i], ends[i], i, ends[i] - starts[i], 1, ends[i] - starts[i]) for i in seen]
    if merged:
        groups = _merged(view, groups, high - low)
    found = []
    for start, end, i, _, size, filled in groups:
        step = view.steps[i]
        found.append(
            Mark(
                index=i,
                lane=lane_of[i],
                start=round(start, 5),
                end=round(end, 5),
                kind=step.kind[:20],
                look=view.look(step),
                errors=0 if step.error is None else size,
                name=clip(step.model or step.name, 40) if len(groups) <= _MOST_NAMED and size == 1 else "",
                count=size,
                share=round(filled / (end - start), 2) if filled < end - start else 1,
            )
        )
    return Marks(lanes=names, window=(low, high), merged=merged, marks=found, axis=axis)


def _merged(view: RunView, singles: list[_Group], width: float) -> list[_Group]:
    """Only steps that look the same are merged, so a bar has the colour of every step in it.

    A bar reaches from its first step to its last. Bins on a grid would beat against a steady loop, and
    show phases that it does not have.
    """
    _, lane_of = lanes(view)
    alike: dict[tuple[object, ...], list[_Group]] = {}
    for single in sorted(singles):
        step = view.steps[single[2]]
        kind = step.kind if step.kind in _DRAWN_KINDS else ""
        alike.setdefault((lane_of[step.index], kind, view.look(step), step.error is None), []).append(single)
    rows, reach = list(alike.values()), (width or 1) / MOST_MARKS
    while sum(map(len, rows)) > max(MOST_MERGED, len(rows)):
        rows, reach = [_joined(row, reach) for row in rows], reach * 2
    return sorted(group for row in rows for group in row)


def _joined(row: list[_Group], reach: float) -> list[_Group]:
    """Joins neighbours for as long as the bar stays within `reach`. A longer step keeps its own."""
    found = []
    start, end, longest, length, size, filled = row[0]
    for next_start, next_end, next_longest, next_length, next_size, next_filled in row[1:]:
        if end - start > reach or next_end - start > reach:
            found.append((start, end, longest, length, size, filled))
            start, end, length, size, filled = next_start, next_end, -1, 0, 0
        if next_length > length:
            longest, length = next_longest, next_length
        end, size, filled = max(end, next_end), size + next_size, filled + next_filled
    return [*found, (start, end, longest, length, size, filled)]
