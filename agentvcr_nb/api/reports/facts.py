"""The widget's header, rows and changes as the parts that reports are made of."""

from ...state.previews import brief, clip
from ..answers.steps import ShownChange
from ..header import header
from ..run_view import RunView
from ..search import row
from ..wire import cut
from .answers import Difference, HeldCall, RunFacts, StepLine

_MOST = 8
_CONTEXT = 40
_LONGEST_CHANGE = 400


def facts(view: RunView) -> RunFacts:
    found, run = header(view), view.run
    held = None
    if found.held and view.held:
        shown = found.held
        held = HeldCall(view.held.step, clip(view.held.name), shown.call, shown.reason, shown.why)
    scores = {clip(score.name, 40): score.value for score in run.scores if score.step is None}
    return RunFacts(
        id=found.id,
        name=found.name,
        status=found.status,
        steps=found.recorded,
        parent=found.parent,
        forked_at=found.forked_at,
        tokens=found.tokens,
        cost_usd=found.cost,
        result=found.result,
        error=found.error,
        held=held,
        divergence=found.divergence,
        edits=[
            f"at {edit.at}, {' '.join(filter(None, (edit.kind, edit.path)))}: {edit.before} -> {edit.after}"
            for edit in found.edits[-_MOST:]
        ],
        warnings=found.warnings[:_MOST],
        notes=[_at_step(note.step, cut(note.text, 300)) for note in run.notes[-_MOST:]],
        scores={name: _score(value) for name, value in list(scores.items())[-2 * _MOST :]},
    )


def _at_step(step: int | None, text: str) -> str:
    return text if step is None else f"step {step}: {text}"


def _score(value: object) -> object:
    return value if isinstance(value, bool | int | float) else brief(value)


def line(view: RunView, index: int) -> StepLine:
    found, role = row(view, index), view.steps[index].role
    return StepLine(
        index=index,
        kind=clip(found.kind, 40),
        name=found.name,
        role=role and clip(role, 40),
        origin=found.look,
        input=found.asked,
        output=found.answered,
        error=found.error,
        effect=found.effect,
    )


def difference(change: ShownChange) -> Difference:
    """Of two long texts, only the words around their differences are kept."""
    before, after = change.before, change.after
    if change.words and any(op != "same" for op, _ in change.words):
        before, after = _side(change, "removed"), _side(change, "added")
    return Difference(clip(change.path, 200), change.change, before, after)


def _side(change: ShownChange, own: str) -> str:
    pieces = []
    for op, words in change.words or ():
        if op == "same" and len(words) > 2 * _CONTEXT:
            pieces.append(f"{words[:_CONTEXT]} … {words[-_CONTEXT:]}")
        elif op in ("same", own):
            pieces.append(words)
    return repr(cut("".join(pieces), _LONGEST_CHANGE))
