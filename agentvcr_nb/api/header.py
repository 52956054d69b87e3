"""A run as a whole: its totals, and why it stopped."""

from itertools import islice

from ..data.run import Edit, Held
from ..state.previews import brief, brief_arguments, clip
from ..traces.base import ReadableRun
from . import lineage
from .answers.branches import RunHeader, RunRemark, ShownEdit, ShownHold, ShownOrigin
from .editing import sandbox
from .files.edits import described
from .run_view import RunView
from .wire import cut

_MOST = 20


def header(view: RunView) -> RunHeader:
    run, steps = view.run, view.steps
    priced = [cost for cost in view.costs if cost is not None]
    unpriced = {at for at, cost in enumerate(view.costs) if cost is None and view.tokens[at]}
    result = run.result if view.status == "ok" else None
    divergence = run.divergence
    tools = sandbox.tools_of(view)
    branch = lineage.branch_of(run)
    return RunHeader(
        id=run.id,
        name=run.name and clip(run.name),
        status=view.status,
        version=view.version,
        count=len(steps),
        recorded=len(run),
        focus=view.focus(),
        parent=run.parent,
        forked_at=run.forked_at,
        epoch=view.epoch,
        span=max(map(view.end, range(len(steps))), default=0),
        duration=run.duration_s,
        tokens=sum(view.tokens),
        cost=sum(priced) if priced else None,
        unpriced=len(unpriced | view.partly_priced),
        errors=sum(step.error is not None for step in steps),
        kinds=list(dict.fromkeys(step.kind for step in steps))[:_MOST],
        origins=list(dict.fromkeys(step.origin for step in steps)),
        agents=list(dict.fromkeys(step.agent for step in steps if step.agent))[:_MOST],
        result=None if result is None else brief(result, 300),
        error=run.error and cut(run.error, 1000),
        divergence=cut(str(divergence), 2000) if divergence else None,
        warnings=[cut(warning, 500) for warning in run.warnings[:_MOST]],
        edits=shown_edits(run),
        held=_shown_hold(view, view.held) if view.held else None,
        has_files=view.files is not None,
        tools=[clip(name) for name in tools[:_MOST]],
        sandboxed=sandbox.covers(view, tools),
        origin=_shown_origin(branch),
        title=branch.name and clip(branch.name),
        remarks=_remarks(run),
    )


def _shown_origin(branch: lineage.Branch) -> ShownOrigin | None:
    parent = branch.runs[-1].parent
    if parent is None:
        return None
    name = branch.origin and lineage.branch_of(branch.origin).name
    return ShownOrigin(parent, clip(name) if name else None, branch.forked_at, branch.approvals)


def _remarks(run: ReadableRun) -> tuple[RunRemark, ...]:
    scores = [each for each in run.scores if each.step is None][-_MOST:]
    notes = [each for each in run.notes if each.step is None][-_MOST:]
    return (
        *(RunRemark(clip(s.name), _score_text(s.value), clip(s.who), s.when.timestamp()) for s in scores),
        *(RunRemark(None, cut(n.text, 1000), clip(n.who), n.when.timestamp()) for n in notes),
    )


def _score_text(value: object) -> str:
    return f"{value:.6g}" if isinstance(value, float) else clip(str(value))


def _shown_hold(view: RunView, held: Held) -> ShownHold:
    sequels = lineage.sequels(view.run)
    if view.status != "paused":
        sequels.sort(key=lineage.is_an_approval)
    first_line, _, ways = held.message.partition("\n")
    why = held.why or first_line  # an earlier release stored the reason only as a part of that line
    return ShownHold(
        step=min(held.step, len(view.steps) - 1),
        kind=held.kind,
        call=clip(held.name) if held.kind == "llm_call" else call_line(held.name, held.input),
        reason=held.reason,
        why=cut(why, 1000),
        ways=cut(ways, 2000),
        offers_sandbox=sandbox.is_offered(held),
        sequel=sequels[-1].id if sequels else None,
        is_settled=any(view.status == "paused" or lineage.is_an_approval(run) for run in sequels),
    )


def call_line(name: str, arguments: object) -> str:
    shown = brief_arguments(arguments, 300) if type(arguments) is dict else brief(arguments, 300)
    return f"{clip(name)}({shown})"


def shown_edits(run: ReadableRun) -> list[ShownEdit]:
    return [shown_edit(edit) for edit in run.edits[-_MOST:]]


def shown_edit(edit: Edit) -> ShownEdit:
    if edit.kind != "files":
        return ShownEdit(edit.at, edit.kind, clip(edit.path), brief(edit.before), brief(edit.after))
    first, *others = islice(described(clip(edit.path, 300), edit.before, edit.after), 2)
    return ShownEdit(edit.at, edit.kind, first.path, first.before, first.after, first.change, bool(others))
