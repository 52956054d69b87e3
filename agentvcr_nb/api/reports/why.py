"""Where a value came from, why a run ended as it did, and what could make its replay wrong."""

import re
from decimal import Decimal
from typing import NoReturn

from ...analysis.provenance import Provenance
from ...analysis.summary import summarize
from ...data.check import Problem
from ...errors import VCRError
from ...state.previews import clip
from ...traces.recorded import RecordedRun
from ..run_view import RunView
from ..wire import cut
from .answers import CheckReport, EndingReport, Next, OriginReport, Place, RunFacts, ShownProblem
from .facts import facts, line
from .steps import end_of

_PAGE = 20
_MOST = 5
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,30})(\.\d{1,30})?")


def _no_timeline(tags: dict[int, str]) -> NoReturn:
    raise VCRError("A report has no timeline.")


def origin(view: RunView, ref: str, text: str, start: int) -> OriginReport:
    """A text that spells a number is sought as that number, which finds it inside texts too."""
    value: object = text
    if _NUMBER.fullmatch(text):
        value = float(text) if Decimal(text) % 1 else int(Decimal(text))
    found = Provenance(view.run, value, _no_timeline)
    rows = found.df
    places = [
        Place(int(step), clip(name) if type(name) is str else None, part, clip(path, 200))
        for step, _, name, part, path in rows.iloc[start : start + _PAGE].itertuples(index=False)
    ]
    step = found.step.index if found.step else None
    summary = repr(found).partition("\n")[0]
    report = OriginReport(view.run.id, summary, found.source, step, len(rows), start, places)
    if start + _PAGE < len(rows):
        asked = {"run": ref, "value": text, "start": start + _PAGE}
        report.next.append(Next("the next places", "why", asked))
    if step is not None:
        report.next.append(Next("the step at which it first appears", "steps", {"run": ref, "step": step}))
    elif places:
        asked = {"run": ref, "at": places[0].step, "path": places[0].path}
        report.next.append(Next("the variable that holds it", "state", asked))
    else:
        report.next.append(Next("seek it as a part of a word too", "steps", {"run": ref, "search": text}))
    return report


def _shown(problem: Problem) -> ShownProblem:
    steps = list(problem.steps[:_PAGE])
    return ShownProblem(problem.kind, steps, cut(problem.message, 500), cut(problem.fix, 500))


def check(view: RunView, ref: str, start: int) -> CheckReport:
    if not isinstance(view.run, RecordedRun):
        raise VCRError("This run was imported, so it has no code to replay, and nothing to check.")
    found = view.run.check()
    problems = [_shown(problem) for problem in found.problems[start : start + 2 * _MOST]]
    hints = [_shown(hint) for hint in found.hints[:_MOST]]
    report = CheckReport(view.run.id, found.ok, len(found.problems), problems, hints)
    if start + len(problems) < report.total:
        report.next.append(Next("the next problems", "check", {"run": ref, "start": start + len(problems)}))
    for step in [step for problem in problems for step in problem.steps if step < len(view.run)][:1]:
        report.next.append(Next("the first step that is concerned", "steps", {"run": ref, "step": step}))
    if not report.next:
        report.next.append(Next("its steps", "steps", {"run": ref}))
    return report


def ending(view: RunView, ref: str) -> EndingReport:
    run, found = view.run, facts(view)
    step = _fatal_step(view)
    last = len(view.steps) - 1 if step is None else min(step, len(view.steps) - 1)
    report = EndingReport(
        run=found,
        summary=_sentence(view, found, step),
        step=step,
        steps=[line(view, index) for index in range(max(last + 1 - _MOST, 0), last + 1)],
        traceback=None,
        flags=[cut(str(flag), 300) for flag in summarize(run).flags[:_MOST]],
        problems=[],
    )
    if isinstance(run, RecordedRun):
        report.traceback = end_of(run.log.finish_body().traceback)
        report.problems = [_shown(problem) for problem in run.check().problems[:_MOST]]
    if last >= 0:
        which = "its last step" if step is None else "the step at which it stopped"
        report.next.append(Next(which, "steps", {"run": ref, "step": last}))
    if run.parent:
        report.next.append(Next("how it differs from its parent", "diff", {"run": ref}))
    elif not view.is_imported:
        at = len(run) if step is None else min(step, len(run))
        report.next.append(Next("the variables there", "state", {"run": ref, "at": at}))
    return report


def _fatal_step(view: RunView) -> int | None:
    """None if the run ended well, or failed in its own code."""
    run = view.run
    if stop := view.held or run.divergence:
        return stop.step
    if view.status not in ("error", "interrupted"):
        return None
    if isinstance(run, RecordedRun) and view.status == "error":
        return next(iter(run.log.failed_steps), None)
    cut_off = (step.index for step in reversed(view.steps) if step.error or step.duration_s is None)
    return next(cut_off, None)


def _sentence(view: RunView, found: RunFacts, step: int | None) -> str:
    if found.held:
        return f"It is {found.status} at step {step}, before {found.held.call}, which has not run."
    if found.divergence:
        return f"It left its recording at step {step}, before the fork point."
    if found.status == "running":
        return "It is still running."
    if found.status == "ok":
        failed = [each.index for each in view.steps if each.error]
        if failed:
            return (
                f"It came to its end, although {len(failed):,} of its steps failed, first step {failed[0]}."
            )
        return "It came to its end, and no step failed."
    how = "was interrupted" if found.status == "interrupted" else "failed"
    if step is not None:
        return f"It {how} in step {step}, {clip(view.steps[step].name)}."
    return f"It {how} in the agent's own code, outside any step."
