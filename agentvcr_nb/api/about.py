"""What stands beside a run's steps: its notes and scores, and what `check()` has found."""

from itertools import accumulate

from ..data.check import Problem
from ..data.notes import Note, Score
from ..state.previews import brief, clip
from ..traces.annotations import LONGEST_NOTE
from ..traces.recorded import RecordedRun
from . import outline, speakers
from .answers.steps import About, Remark, ShownCheck, ShownProblem
from .run_view import RunView
from .wire import cut

_MOST_NAMES = 20
_REMARK_BYTES = 300_000
"""The newest notes and scores are sent, up to about this size."""
_MOST_PROBLEMS = 50


def about(view: RunView) -> About:
    found = remarks(view)
    sizes = accumulate(len(remark.text) + 100 for remark in reversed(found))
    older = 0 if view.whole else sum(size > _REMARK_BYTES for size in sizes)
    return About(
        models=list(dict.fromkeys(clip(step.model) for step in view.steps if step.model))[:_MOST_NAMES],
        roles=speakers.roles(view)[:_MOST_NAMES],
        speakers=[name for name in dict.fromkeys(speakers.speakers(view)) if name != speakers.NOBODY][:50],
        nested=bool(outline.insides(view)),
        reordered=outline.is_reordered(view),
        remarks=found[older:],
        older_remarks=older,
        check=_check(view),
    )


def remarks(view: RunView) -> list[Remark]:
    """They are read anew each time, since they can be added to a run that has ended."""
    # An exported run has a mask of the user's own, which `value` applies.
    mask = getattr(view.run, "value", lambda held: held)

    def remark(source: Note | Score, name: str | None, text: str) -> Remark:
        return Remark(source.step, name, text, clip(mask(source.who)), source.when.timestamp())

    found = [remark(note, None, cut(mask(note.text), LONGEST_NOTE)) for note in view.run.notes]
    found += [remark(score, clip(mask(score.name)), _shown(mask(score.value))) for score in view.run.scores]
    return sorted(found, key=lambda each: each.when)


def _shown(value: object) -> str:
    if type(value) is float:
        return f"{value:.6g}"
    return clip(value) if type(value) is str else brief(value)


def _check(view: RunView) -> ShownCheck | None:
    if not isinstance(view.run, RecordedRun):
        return None
    found = view.run.check()
    return ShownCheck(
        total=len(found.problems),
        problems=[_problem(each) for each in found.problems[:_MOST_PROBLEMS]],
        hints=[_problem(each) for each in found.hints[:_MOST_PROBLEMS]],
    )


def _problem(found: Problem) -> ShownProblem:
    return ShownProblem(found.kind, list(found.steps[:1000]), cut(found.message, 2000), cut(found.fix, 2000))
