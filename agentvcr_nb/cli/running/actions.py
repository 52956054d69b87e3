"""Fork, blame, retest and contrast, in a process that has the agent's code."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, assert_never

import msgspec

from ... import sets
from ...analysis.spend import Spend
from ...api.reports.answers import Next, RunFacts
from ...api.reports.facts import facts, line
from ...api.reports.set_answers import (
    BlameReport,
    ContrastReport,
    ForkReport,
    RetestReport,
    RetestRow,
    Standout,
    Usage,
    WorkReport,
)
from ...api.run_view import RunView
from ...api.wire import cut, explain
from ...errors import VCRError
from ...experiments import forks
from ...formats.values.plain import plain
from ...runner import planning
from ...state.previews import clip
from ...stored_runs import load
from ...trace import Trace
from ...traces import annotations
from ...traces.base import readable
from .. import selection
from ..requests import Blame, Contrast, Fork, Rerun, Retest
from . import functions, spending
from .job import Job

_STEPS = 8
_MOST = 8
_MOST_ROWS = 200
_WORST_FIRST = ("broken", "blocked", "fails", "repaired", "passes")
_OF_MODEL_CALLS = ("model", "system", "system_append", "params", "role")


def perform(job: Job, traces: Sequence[Trace]) -> WorkReport:
    match request := job.request:
        case Fork():
            return _fork(job, request, traces[0])
        case Blame():
            return _blame(job, request, traces[0])
        case Retest():
            return _retest(job, request, traces)
        case Contrast():
            return _contrast(job, request, traces)
    assert_never(request)


def _given(source: object, *names: str) -> dict[str, Any]:
    values = {name: getattr(source, name, None) for name in names}
    return {
        name: value for name, value in values.items() if not (value is None or value is False or value == [])
    }


def _options(job: Job, request: Rerun, traces: Sequence[Trace]) -> dict[str, Any]:
    """What all forks take. The permissions come from the user's `Access`, and never from the request."""
    made = {tool: functions.stub(job, text, tool, traces) for tool, text in request.stub_with.items()}
    options = _given(request, "reuse", "max_calls", "max_cost")
    options |= _given(job.access, "allow", "rerun", "sandbox", "approve", "trust")
    return options | ({"stubs": request.stubs | made} if request.stubs or made else {})


def _carried(request: Rerun) -> dict[str, Any]:
    """What the next request would want too."""
    return {name: getattr(request, name) or None for name in ("check", "stubs", "stub_with", "reuse")}


def _repeated(request: Rerun) -> dict[str, Any]:
    """All that a request has set. Its caps and edits must hold for a suggested command too."""
    given = {}
    for field in msgspec.structs.fields(request):
        if (value := getattr(request, field.name)) not in (field.default, [], {}):
            given[field.name] = value
    return given


def _usage(spend: Spend) -> Usage:
    return Usage(spend.calls, spend.cost_usd)


def _notes(notes: Sequence[str]) -> list[str]:
    """Every report says by itself where it ran, and what it spent."""
    own = [note for note in notes if not note.startswith("Spent: ") and " ran one after another" not in note]
    return [cut(note, 400) for note in own[:_MOST]]


def _fork(job: Job, request: Fork, trace: Trace) -> ForkReport:
    options = _options(job, request, [trace]) | _given(
        request, "state", "input", "seed", "force", *_OF_MODEL_CALLS
    )
    if request.output is not msgspec.UNSET:
        options["output"] = request.output
    check = functions.check(job, request.check, [trace]) if request.check else None
    if check:
        forks.try_check(check, trace)
    branch = trace.fork(_fork_point(request, trace), **options)
    run, log = readable(branch), branch._recording().log
    passed, doubts = None, []
    try:
        if request.name:
            annotations.rename(run, request.name)
    except VCRError as error:
        doubts.append(f"It has no name: {error}")
    if check and run.status in ("ok", "error"):
        try:
            passed = bool(check(branch))
        except Exception as error:
            passed = False
            doubts.append(f"The check raised {explain(error)}, which counts as a failure.")
    view = RunView(branch)
    first = min(run.forked_at or 0, len(run))
    report = ForkReport(facts(view), passed, [line(view, at) for at in range(first, len(run))[:_STEPS]])
    report.run.warnings += doubts
    report.spent, report.saved = (
        spending.usage(spending.model_calls(log, served=is_so)) for is_so in (False, True)
    )
    report.next = [*_ways_on(job, request, trace, report.run), *_after_a_fork(report.run, job.runs[0])]
    return report


def _fork_point(request: Fork, trace: Trace) -> int:
    log = trace._recording().log
    if request.at is not None:
        return request.at
    if not (log.held or log.failed_steps):
        raise VCRError(
            f"Say at which step to fork, from 0 to {len(trace)}. Run {trace.id} is not blocked, and no step "
            "of it ended it."
        )
    return planning.resume_point(log)


def _after_a_fork(branch: RunFacts, parent: str) -> Iterator[Next]:
    if branch.status in ("error", "diverged"):
        yield Next("why it ended as it did", "why", {"run": branch.id})
    other = None if parent == branch.parent else parent
    yield Next("how it differs from its parent", "diff", {"run": branch.id, "other": other})


def _ways_on(job: Job, request: Rerun, recorded: Trace, branch: RunFacts) -> Iterator[Next]:
    if (held := branch.held) is None:
        return
    again = {"run": branch.id, **_carried(request)}
    if held.reason == "cap":
        yield Next("go on from there", "fork", again)
    again = again | _given(request, "max_calls", "max_cost")
    if held.reason == "stale":
        yield Next(
            "take the recorded result all the same", "fork", again | {"reuse": [*request.reuse, held.name]}
        )
    if held.reason in ("unsafe", "stale", "stub", "unsettled"):
        yield Next(
            "go on with a made-up result, which you should check",
            "fork",
            again | _stubbing(request, held.name, recorded),
        )
    if not job.access.is_a_servers and held.reason in ("unsafe", "effect"):
        yield Next("really run it, once", "fork", again | {"approve": True})


def _stubbing(request: Rerun, tool: str, recorded: Trace) -> dict[str, Any]:
    """A stub in the shape of a recorded result. What repeated an argument there does so again."""
    step = next((step for step in recorded if step.name == tool and not step.error), None)
    output, given = (plain(step.output), plain(step.input)) if step else (None, None)
    arguments = (
        {name: value for name, value in given.items() if name.isidentifier()} if type(given) is dict else {}
    )
    if len(json.dumps(output)) > 300:
        output = "done"
    return {"stub_with": request.stub_with | {tool: _in_terms_of(output, arguments)}}


def _in_terms_of(value: object, arguments: dict[str, object]) -> str:
    if isinstance(value, dict):
        return (
            "{" + ", ".join(f"{key!r}: {_in_terms_of(held, arguments)}" for key, held in value.items()) + "}"
        )
    same = (name for name, given in arguments.items() if type(given) is type(value) and given == value)
    return repr(value) if value is None or type(value) is bool else next(same, repr(value))


def _blame(job: Job, request: Blame, trace: Trace) -> BlameReport:
    found = trace.blame(
        functions.check(job, request.check, [trace]),
        confidence=request.confidence,
        max_forks=request.max_forks,
        workers=job.access.workers,
        progress=False,
        **_options(job, request, [trace]),
        **_given(request, *_OF_MODEL_CALLS),
    )
    told = [text for text in repr(found).splitlines() if text not in found.notes]
    report = BlameReport(
        run=trace.id,
        verdict=found.verdict,
        summary=cut("\n".join([*told, *_notes(found.notes)]), 3000),
        step=found.step.index if found.step else None,
        confidence=round(float(found.confidence), 3),
        forks=len(found.forks),
        recovered=found.recovered.id if found.recovered else None,
        spent=_usage(found.spent),
        saved=_usage(found.saved),
    )
    if report.step is not None:
        report.next.append(Next("that step", "steps", {"run": job.runs[0], "step": report.step}))
    if report.recovered:
        report.next.append(Next("how a fork that passed differs", "diff", {"run": report.recovered}))
    asked = _repeated(request) | {"run": job.runs[0]}
    for blocked in found.forks["id"][found.forks["status"] == "blocked"][:1]:
        report.next += _unblocking(job, request, "blame", asked, blocked, trace)
    if report.verdict == "undecided" and report.forks >= request.max_forks:
        report.next.append(Next("anew, with more forks", "blame", asked | {"max_forks": 2 * report.forks}))
    if not report.next:
        report.next.append(Next("its steps", "steps", {"run": job.runs[0]}))
    return report


def _unblocking(
    job: Job, request: Rerun, tool: str, asked: dict[str, Any], fork: str, recorded: Trace
) -> Iterator[Next]:
    held = load(fork, store=job.store).blocked
    if held and held.reason in ("unsafe", "stale", "stub"):
        why = f"again with a made-up result for {clip(held.name)}, which you should check"
        yield Next(why, tool, asked | _stubbing(request, held.name, recorded))


def _retest(job: Job, request: Retest, traces: Sequence[Trace]) -> RetestReport:
    variants = {label: _given(edits, *_OF_MODEL_CALLS) for label, edits in request.variants.items()}
    found = sets.retest(
        traces,
        variants or None,
        check=functions.check(job, request.check, traces),
        at=request.at,
        n=request.n,
        workers=job.access.workers,
        progress=False,
        **_options(job, request, traces),
    )
    rows = [
        RetestRow(row["run"], row["variant"], row["outcome"], row["fork"], row["calls"], _detail(row))
        for row in selection.records(found.df, list(found.columns))
    ]
    rows.sort(key=lambda row: _WORST_FIRST.index(row.outcome))
    summary = found.summary.reset_index()
    report = RetestReport(
        variants=selection.records(summary, list(summary.columns)),
        total=len(rows),
        rows=rows[: min(request.rows, _MOST_ROWS) if job.access.is_a_servers else request.rows],
        notes=_notes([note for note in found.notes if ": Blocked at step " not in note]),  # the rows say it
        spent=_usage(found.spent),
        saved=_usage(found.saved),
    )
    first = {row.outcome: row for row in reversed(rows) if row.fork}
    if blocked := first.get("blocked"):
        asked = _repeated(request) | {"variants": variants or None}
        recorded = next(trace for trace in traces if trace.id == blocked.run)
        report.next += _unblocking(job, request, "retest", asked, blocked.fork or "", recorded)
        report.next.append(Next("why the first blocked one stopped", "why", {"run": blocked.fork}))
    for outcome, what in (
        ("broken", "that it breaks"),
        ("fails", "that still fails"),
        ("repaired", "that it repairs"),
    ):
        if row := first.get(outcome):
            report.next.append(Next(f"what changed in the first run {what}", "diff", {"run": row.fork}))
    if not report.next:
        report.next.append(Next("the forks", "runs", {"where": "parent != None", "forks": True}))
    return report


def _detail(row: dict[str, Any]) -> str | None:
    text = row["detail"] or row["result"]
    return text and clip(text, 200)


def _contrast(job: Job, request: Contrast, traces: Sequence[Trace]) -> ContrastReport:
    judge, verdicts = functions.check(job, request.check, traces, with_scores=True), dict[str, bool]()

    def check(trace: Trace) -> bool:
        verdicts[trace.id] = False
        verdicts[trace.id] = bool(judge(trace))
        return verdicts[trace.id]

    found = sets.contrast(traces, check)
    findings = [
        Standout(
            finding=clip(row["finding"], 300),
            failing=row["failing"],
            passing=row["passing"],
            p_value=row["p_value"],
            examples=[tuple(example) for example in row["examples"]],
            similar=[clip(words, 200) for words in row["similar"][:3]],
        )
        for row in selection.records(found.df.head(_MOST), list(found.columns))
    ]
    summary = repr(found).partition("\n")[0]
    failing, passing = (
        [run for run, verdict in verdicts.items() if verdict is side] for side in (False, True)
    )
    report = ContrastReport(found.verdict, summary, found.failed, found.passed, findings, _notes(found.notes))
    report.failing = failing[: 2 * _MOST]
    run, step = (
        findings[0].examples[0] if findings and findings[0].examples else (next(iter(failing), None), None)
    )
    if run:
        report.next.append(Next("a failing run", "steps", {"run": run, "step": step}))
    if run and passing:
        report.next.append(Next("that run beside a passing one", "diff", {"run": run, "other": passing[0]}))
    asked = _given(request, "runs", "where", "check")
    report.next.append(Next("after a fix: what it repairs and breaks", "retest", asked))
    return report
