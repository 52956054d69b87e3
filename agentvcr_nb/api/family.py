"""A run among its relatives: the tree of forks, what really ran in it, and two runs side by side."""

from typing import Any

from ..analysis.diff import Diff
from ..state.compare import differences
from ..state.previews import brief, clip
from .header import call_line, edit_lines
from .inspector import change
from .run_view import RunView
from .search import row

_PAGE = 20
_MOST_RUNS = 200
_MOST_EFFECTS = 50
_MOST_CHANGES = 8


def relatives(reader: RunView) -> list[dict[str, Any]]:
    runs = reader.run.tree()
    return [
        {
            "id": run.id,
            "name": run.name and clip(run.name),
            "status": run.status,
            "parent": run.parent,
            "forkedAt": run.forked_at,
            "count": len(run),
            "edits": edit_lines(run)[-3:],
        }
        for at, run in enumerate(runs)
        if at == 0 or at >= len(runs) - _MOST_RUNS or run.id in (reader.run.id, reader.run.parent)
    ]


def effects(reader: RunView) -> dict[str, Any]:
    """Those with the held call's name come first, since it may repeat them. Otherwise the newest do."""
    ran = [(run.id, step) for run in reader.run.tree() for step in run if step.effect][::-1]
    held = reader.held and reader.held.name
    ran.sort(key=lambda found: found[1].name != held)
    return {
        "total": len(ran),
        "calls": [
            {
                "run": run,
                "step": step.index,
                "call": call_line(step.name, step.input),
                "outcome": clip(step.error)
                if step.error
                else "did not end, and may have taken effect"
                if step.duration_s is None
                else brief(step.output),
            }
            for run, step in ran[:_MOST_EFFECTS]
        ],
    }


def compare(reader: RunView, other: RunView, start: int | None) -> dict[str, Any]:
    """The older run is on the left. With no `start`, the rows begin at the first difference."""
    began, other_began = reader.run.started, other.run.started
    older = other.run.parent == reader.run.id or (began and other_began and began < other_began)
    a, b = (reader, other) if older else (other, reader)
    if reader.memo.get("diff", (None,))[0] != (other.run.id, other.version):
        reader.memo["diff"] = (other.run.id, other.version), Diff(a.run, b.run)
    diff: Diff = reader.memo["diff"][1]
    if start is None:
        start = next((at for at, pair in enumerate(diff.rows) if pair.change != "same"), 0)

    saved = diff.saved
    return {
        "left": a.run.id,
        "first": diff.first,
        "start": start,
        "total": len(diff.rows),
        "saved": {"calls": saved.calls, "tokens": saved.tokens, "cost": saved.cost_usd},
        "pairs": [_pair(diff, at, a, b) for at in range(start, min(start + _PAGE, len(diff.rows)))],
    }


def _pair(diff: Diff, at: int, a: RunView, b: RunView) -> dict[str, Any]:
    pair = diff.rows[at]
    i, j, changes = pair.a, pair.b, diff.changes(pair)
    # A held call is no step, so the diff lacks it. It belongs beside the call that the other run made next.
    follows_last = (diff.rows[at - 1].b if at else -1) == len(b.run) - 1
    if b.held and i is not None and j is None and follows_last and b.held.name == pair.name:
        j, changes = len(b.steps) - 1, list(differences(a.run[i].input, b.held.input, "input"))
    return {
        "a": None if i is None or i >= len(a.steps) else row(a, i),
        "b": None if j is None or j >= len(b.steps) else row(b, j),
        "change": pair.change,
        "changes": [change(found) for found in changes[:_MOST_CHANGES]],
    }
