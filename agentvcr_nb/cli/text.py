"""The reports as text, for a terminal and for a model alike.

Every line of a recorded text after its first is indented behind a bar, so none can pass for a line of ours.
"""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from ..analysis.units import counted, money
from ..api.reports.answers import (
    CheckReport,
    Difference,
    DiffReport,
    EndingReport,
    Excerpt,
    OriginReport,
    Report,
    RunFacts,
    ShownProblem,
    StateReport,
    StepLine,
    StepReport,
    StepsReport,
)
from ..api.reports.set_answers import (
    BlameReport,
    ContrastReport,
    ForkReport,
    NoteReport,
    RetestReport,
    RunsReport,
    Usage,
    WorkReport,
)
from .terminal import table

Lines = Iterator[str]

_MARKS = {"changed": "~", "removed": "-", "added": "+"}


def of(report: Report) -> str:
    lines = list(_RENDERERS[type(report)](report))
    if isinstance(report, WorkReport):
        lines += _work(report)
    return "\n".join("\n    | ".join(line.splitlines()) for line in lines)


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _table(rows: Sequence[Sequence[object]]) -> list[str]:
    return table([[re.sub(r"\s", " ", cell(value)) for value in row] for row in rows]).split("\n")


def cell(value: object) -> str:
    if type(value) is float:
        return f"{value:.3g}" if abs(value) < 1 else f"{value:.10g}"
    return "" if value is None else str(value)


def _labelled(label: str, texts: Sequence[str | None]) -> Lines:
    return (f"  {label}: {text}" for text in texts if text)


def _title(run: RunFacts) -> str:
    words = [f"{run.status}", counted(run.steps, "step")]
    if run.parent:
        words.append(f"forked from {run.parent} at {run.forked_at}")
    if run.tokens:
        words.append(counted(run.tokens, "token"))
    if run.cost_usd:
        words.append(money(run.cost_usd))
    return f"Run {run.id}{f' ({run.name})' if run.name else ''}: {', '.join(words)}"


def _run(run: RunFacts) -> Lines:
    yield _title(run)
    yield from _labelled("edit", run.edits)
    yield from _outcome(run)
    yield from _labelled("warning", run.warnings)
    yield from _labelled("note", run.notes)
    yield from _labelled("scores", [", ".join(f"{name}={value}" for name, value in run.scores.items())])


def _outcome(run: RunFacts) -> Lines:
    yield from _labelled("result", [run.result])
    yield from _labelled("error", [run.error, run.divergence])
    if run.held:
        yield f"  held at step {run.held.step}: {run.held.call}. {run.held.why}"


def _step(step: StepLine) -> str:
    tags = [step.role, step.origin not in ("live", "imported") and step.origin, step.effect and "effect"]
    tagged = f"  [{', '.join(str(tag) for tag in tags if tag)}]" if any(tags) else ""
    outcome = f"raised {step.error}" if step.error else f"-> {step.output}"
    return f"{step.index:>4}  {step.name}({step.input}) {outcome}{tagged}"


def _page(start: int, count: int, total: int, noun: str) -> Lines:
    if count < total:
        shown = f"{start + 1:,} to {start + count:,}" if count else "none"
        yield f"({shown} of {counted(total, noun)})"


def _excerpt(found: Excerpt) -> Lines:
    value, name = found.value, found.path or "variables"
    size = ""
    if found.start or found.stop is not None:
        size = f" ({found.start:,} to {found.stop or found.size:,} of {found.size:,})"
    if isinstance(value, str) and found.type == "str" and "\n" in value:
        yield f"{name}{size}:\n{value}"
    elif not isinstance(value, list | dict) or (found.path and len(_json(value)) < 100 and not size):
        yield f"{name}{size} = {_json(value)}"
    else:
        yield f"{name}{size}:"
        keys = (
            map("[{}]".format, range(found.start, found.start + len(value))) if type(value) is list else value
        )
        for key, held in zip(keys, value.values() if isinstance(value, dict) else value, strict=True):
            yield f"  {key} = {_json(held)}"


def _difference(found: Difference) -> str:
    said = {"added": f"added {found.after}", "removed": f"removed {found.before}"}
    return f"{found.path}: {said.get(found.change, f'{found.before} -> {found.after}')}"


def _problems(problems: Sequence[ShownProblem], label: str) -> Lines:
    for problem in problems:
        steps = f", at step {', '.join(map(str, problem.steps))}" if problem.steps else ""
        yield f"{label} ({problem.kind}{steps}): {problem.message}"
        yield f"  fix: {problem.fix}"


def _runs(report: RunsReport) -> Lines:
    if not report.runs:
        yield f"No run in {report.store} matches."
        return
    columns = list(dict.fromkeys(name for row in report.runs for name in row if name != "started"))
    yield from _table([columns, *([row.get(name) for name in columns] for row in report.runs)])
    yield from _page(report.total - report.skipped - len(report.runs), len(report.runs), report.total, "run")


def _steps(report: StepsReport) -> Lines:
    yield from _run(report.run)
    yield from map(_step, report.steps)
    yield from _page(report.start, len(report.steps), report.total, "step")
    if not report.total:
        yield "No step matches."


def _one_step(report: StepReport) -> Lines:
    step = report.step
    words = [step.kind, report.model, step.role, step.origin, step.effect and "a side effect"]
    words += [
        report.tokens > 0 and counted(report.tokens, "token"),
        bool(report.cost_usd) and money(report.cost_usd or 0),
    ]
    told = ", ".join(str(each) for each in words if each)
    yield f"Step {step.index} of run {report.run}: {step.name} ({told})"
    yield from _labelled("it", report.touched)
    for part in report.parts:
        yield from _excerpt(part)
    if report.traceback:
        yield f"traceback:\n{report.traceback}"


def _state(report: StateReport) -> Lines:
    yield f"Run {report.run}, just before step {report.at}"
    yield from _labelled("in", report.frames)
    yield from _excerpt(report.state)
    if report.changes:
        yield f"{counted(report.changed, 'change')} since step {report.since}:"
        yield from (f"  {_difference(change)}" for change in report.changes)
    if len(report.history) > 1:
        yield "Its last values:"
        yield from (f"  from step {at}: {value}" for at, value in report.history)


def _diff(report: DiffReport) -> Lines:
    for side, run in (("a", report.a), ("b", report.b)):
        yield f"{side}: {_title(run)}"
        yield from _outcome(run)
    yield "No step differs." if report.first is None else f"The runs part at step {report.first}."
    for pair in report.steps:
        places = " ".join(f"{side}:{at}" for side, at in (("a", pair.a), ("b", pair.b)) if at is not None)
        yield f"{_MARKS[pair.change]} {places} {pair.name}  {pair.summary}".rstrip()
        yield from (f"    {_difference(change)}" for change in pair.changes)


def _origin(report: OriginReport) -> Lines:
    yield report.summary
    if report.places:
        yield from _table([(f"{at.step:>4}", at.name or "(variable)", at.path) for at in report.places])
    yield from _page(report.start, len(report.places), report.total, "place")


def _ending(report: EndingReport) -> Lines:
    yield from _run(report.run)
    yield report.summary
    yield from map(_step, report.steps)
    if report.traceback:
        yield f"traceback:\n{report.traceback}"
    yield from (f"Looks wrong: {flag}" for flag in report.flags)
    yield from _problems(report.problems, "Could spoil a replay")


def _check(report: CheckReport) -> Lines:
    if report.ok:
        yield f"Nothing was found that could make a replay of run {report.run} wrong."
    else:
        yield f"Run {report.run} has {counted(report.total, 'problem')}."
    yield from _problems(report.problems, "Problem")
    yield from _problems(report.hints, "Hint")


def _fork(report: ForkReport) -> Lines:
    yield from _run(report.run)
    if report.passed is not None:
        yield f"  check: {'passes' if report.passed else 'fails'}"
    yield from map(_step, report.steps)


def _blame(report: BlameReport) -> Lines:
    first, *rest = report.summary.splitlines()
    yield first
    yield from (f"  {line}" for line in rest)


def _retest(report: RetestReport) -> Lines:
    columns = ("variant", "repaired", "broken", "passes", "fails", "blocked", "p_value", "calls")
    yield from _table([columns, *([each[name] for name in columns] for each in report.variants)])
    if report.rows:
        rows = [(row.run, row.variant, row.outcome, row.fork, row.calls, row.detail) for row in report.rows]
        yield ""
        yield from _table([("run", "variant", "outcome", "fork", "calls", "result, or why not"), *rows])
    yield from _page(0, len(report.rows), report.total, "row")
    yield from (f"Note: {note}" for note in report.notes)


def _contrast(report: ContrastReport) -> Lines:
    yield report.summary
    for found in report.findings:
        yield f"- {found.finding}"
        counts = f"{found.failing} of {report.failed} failing, {found.passing} of {report.passed} passing"
        places = (run if step is None else f"{run} step {step}" for run, step in found.examples)
        yield f"  {counts}, p = {found.p_value:.1g}; see {', '.join(places)}"
        yield from _labelled("also", found.similar)
    if report.failing:
        yield f"Failing: {' '.join(report.failing)}{' …' if len(report.failing) < report.failed else ''}"
    yield from (f"Note: {note}" for note in report.notes)


def _used(usage: Usage) -> str:
    price = f" ({money(usage.cost_usd)})" if usage.cost_usd else ""
    return counted(usage.calls, "model call") + price


def _work(report: WorkReport) -> Lines:
    yield from (f"Set-up: {note}" for note in report.set_up)
    if report.printed:
        yield f"It printed:\n{report.printed}"
    if not isinstance(report, ContrastReport):
        yield f"Paid for {_used(report.spent)}, and was served {_used(report.saved)}. Ran in {report.ran_in}."


_RENDERERS: dict[type, Any] = {
    RunsReport: _runs,
    StepsReport: _steps,
    StepReport: _one_step,
    StateReport: _state,
    DiffReport: _diff,
    OriginReport: _origin,
    EndingReport: _ending,
    CheckReport: _check,
    NoteReport: lambda report: _run(report.run),
    ForkReport: _fork,
    BlameReport: _blame,
    RetestReport: _retest,
    ContrastReport: _contrast,
}
