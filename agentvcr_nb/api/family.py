"""A run among its relatives: the tree of forks, what really ran in it, and two runs side by side."""

from ..analysis.diff import Diff
from ..data.step import Step
from ..state.compare import differences
from ..state.previews import brief, clip
from ..traces.base import ReadableRun
from .answers import Effects, Relative, RunComparison, Savings, ShownEffect, StepPair, StepRow
from .header import call_line, shown_edits
from .inspector import shown_change
from .run_view import RunView
from .search import is_a_side_effect, row

PAGE = 20
_MOST_RUNS = 200
_MOST_EFFECTS = 50
_MOST_CHANGES = 8


def relatives(view: RunView) -> list[Relative]:
    """Of a large tree, it lists the recording, the newest runs, this run and its parent."""
    runs = view.run.tree()
    return [
        Relative(
            id=run.id,
            name=run.name and clip(run.name),
            status=run.status,
            parent=run.parent,
            forked_at=run.forked_at,
            count=len(run),
            edits=shown_edits(run)[-3:],
        )
        for at, run in enumerate(runs)
        if at == 0 or at >= len(runs) - _MOST_RUNS or run.id in (view.run.id, view.run.parent)
    ]


def effects(view: RunView) -> Effects:
    ran = [(run.id, step) for run in view.run.tree() for step in run if is_a_side_effect(step)][::-1]
    held = view.held
    if held:
        ran.sort(key=lambda found: found[1].name != held.name)
    calls = [
        ShownEffect(run=run, step=step.index, call=call_line(step.name, step.input), outcome=_outcome(step))
        for run, step in ran[:_MOST_EFFECTS]
    ]
    return Effects(total=len(ran), calls=calls)


def _outcome(step: Step) -> str:
    if step.error:
        return clip(step.error)
    if step.duration_s is None:
        return "did not end, and may have taken effect"
    return brief(step.output)


def compare(view: RunView, other: RunView, start: int | None) -> RunComparison:
    if _is_older(view.run, other.run):
        a, b = view, other
    else:
        a, b = other, view
    key = other.run.id, other.version
    if view.memo.diff is None or view.memo.diff[0] != key:
        view.memo.diff = key, Diff(a.run, b.run)
    diff = view.memo.diff[1]
    if start is None:
        start = next((at for at, pair in enumerate(diff.rows) if pair.change != "same"), 0)
    return RunComparison(
        left=a.run.id,
        first=diff.first,
        start=start,
        total=len(diff.rows),
        saved=Savings(calls=diff.saved.calls, tokens=diff.saved.tokens, cost=diff.saved.cost_usd),
        pairs=[_pair(diff, at, a, b) for at in range(start, min(start + PAGE, len(diff.rows)))],
    )


def _is_older(run: ReadableRun, other: ReadableRun) -> bool:
    if other.parent == run.id:
        return True
    return run.started is not None and other.started is not None and run.started < other.started


def _pair(diff: Diff, at: int, a: RunView, b: RunView) -> StepPair:
    pair = diff.rows[at]
    i, j, changes = pair.a, pair.b, diff.changes(pair)
    # A held call is no step, so the diff lacks it. It belongs beside the call that the other run made next.
    previous = diff.rows[at - 1].b if at else -1
    follows_last_step = j is None and previous == len(b.run) - 1
    if b.held and i is not None and follows_last_step and b.held.name == pair.name:
        j, changes = len(b.steps) - 1, list(differences(a.run[i].input, b.held.input, "input"))
    shown = [shown_change(found) for found in changes[:_MOST_CHANGES]]
    return StepPair(a=_row_if_any(a, i), b=_row_if_any(b, j), change=pair.change, changes=shown)


def _row_if_any(view: RunView, index: int | None) -> StepRow | None:
    """A run that is still going may have grown since its view was refreshed."""
    if index is None or index >= len(view.steps):
        return None
    return row(view, index)
