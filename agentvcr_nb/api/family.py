"""A run among its relatives: the tree of forks, what really ran in it, and two runs side by side."""

from collections.abc import Iterator

from ..analysis.diff import Diff
from ..data.step import Step
from ..data.step_kinds import MODEL
from ..errors import EditError
from ..state.compare import differences
from ..state.previews import brief, clip
from ..traces.base import ReadableRun
from . import lineage
from .answers.branches import Effects, Relative, RunComparison, RunTotals, Savings, ShownEffect, StepPair
from .answers.steps import StepRow
from .editing import documents
from .editing.message_places import parts_of
from .header import call_line, shown_edits
from .inspector import shown_change
from .run_view import RunView
from .search import is_a_side_effect, row
from .wire import cut

PAGE = 20
_MOST_RUNS = 200
_MOST_EFFECTS = 50
_MOST_CHANGES = 8
_LONGEST_REPLY = 200_000


def relatives(view: RunView) -> list[Relative]:
    """A stopped run that another goes on from is left out, unless it is in view.

    Of a large tree, it lists the recording, the newest branches, this one and its origin.
    """
    runs = {run.id: run for run in view.run.tree()}
    branches = [lineage.branch_of(run, _ancestors(run, runs)) for run in runs.values()]
    ends = {stop.id: branch.runs[0].id for branch in branches for stop in branch.runs[1:]}
    ends.pop(view.run.id, None)
    listed = [branch for branch in branches if branch.runs[0].id not in ends]
    own = next(branch for branch in listed if branch.runs[0].id == view.run.id)
    kept = {view.run.id, ends.get(origin := own.runs[-1].parent or "", origin)}
    return [
        _relative(branch, ends)
        for at, branch in enumerate(listed)
        if at == 0 or at >= len(listed) - _MOST_RUNS or branch.runs[0].id in kept
    ]


def _ancestors(run: ReadableRun, runs: dict[str, ReadableRun]) -> Iterator[ReadableRun]:
    for _ in runs:
        if run.parent is None or run.parent not in runs:
            return
        run = runs[run.parent]
        yield run


def _relative(branch: lineage.Branch, ends: dict[str, str]) -> Relative:
    """`ends` has the run that stands for each one that is left out."""
    run, parent = branch.runs[0], branch.runs[-1].parent
    result = run.result if run.status == "ok" else None
    return Relative(
        id=run.id,
        name=branch.name and clip(branch.name),
        status=run.status,
        parent=parent and ends.get(parent, parent),
        forked_at=branch.forked_at,
        count=len(run),
        edits=shown_edits(run)[-3:],
        approvals=branch.approvals,
        result=None if result is None else brief(result),
    )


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
        totals=(_totals(a), _totals(b)),
    )


def _totals(view: RunView) -> RunTotals:
    run, priced = view.run, [cost for cost in view.costs if cost is not None]
    unpriced = any(cost is None and tokens for cost, tokens in zip(view.costs, view.tokens, strict=True))
    name, steps = lineage.branch_of(run).name, view.steps[: len(run)]
    result = run.result if view.status == "ok" else run.error
    return RunTotals(
        name=name and clip(name),
        status=view.status,
        steps=len(steps),
        calls=sum(step.kind == MODEL for step in steps),
        tokens=sum(view.tokens),
        cost=sum(priced) if priced else None,
        unpriced=unpriced or bool(view.partly_priced),
        duration=run.duration_s,
        errors=sum(step.error is not None for step in steps),
        result=None if result is None else _in_full(result),
    )


def _in_full(value: object) -> str:
    """A text as it is, and any other value as JSON."""
    if isinstance(value, str):
        return cut(value, _LONGEST_REPLY)
    try:
        shown = documents.picture(value)
    except EditError:
        return brief(value, 2000)
    if isinstance(shown, str):  # it has no parts
        return brief(value, 2000)
    return cut(documents.write(shown), _LONGEST_REPLY)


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
    made = StepPair(a=_row_if_any(a, i), b=_row_if_any(b, j), change=pair.change, changes=shown)
    if pair.change != "same" and (replies := (_reply(a, i), _reply(b, j)))[0] != replies[1]:
        made.replies = replies
    return made


def _reply(view: RunView, index: int | None) -> str | None:
    """A model's tool calls follow its text, each as a block of code."""
    if (
        index is None
        or index >= len(view.steps)
        or view.look(step := view.steps[index]) in ("held", "running")
    ):
        return None
    if step.error:
        return cut(step.error, _LONGEST_REPLY)
    if step.kind != MODEL:
        return _in_full(step.output)
    asked = step.tool_calls
    text, *arguments = parts_of({"role": "assistant", "content": step.text or "", "tool_calls": asked})
    calls = (f"```\n{call['name']}({given})\n```" for call, given in zip(asked, arguments, strict=True))
    return cut("\n\n".join(filter(None, [text, *calls])), _LONGEST_REPLY)


def _row_if_any(view: RunView, index: int | None) -> StepRow | None:
    """A run that is still going may have grown since its view was refreshed."""
    if index is None or index >= len(view.steps):
        return None
    return row(view, index)
