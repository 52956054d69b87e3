"""A finished fork of an experiment: how it came out, and what it used."""

from __future__ import annotations

import inspect
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ..analysis import prices
from ..analysis.columns import TEXT
from ..analysis.spend import Spend
from ..analysis.tables import rows_frame
from ..analysis.units import counted
from ..data.step_kinds import MODEL
from ..engine import exceptions
from ..engine.staleness import changed_code
from ..errors import VCRError
from ..state.codec.fingerprint import fingerprint
from ..state.previews import brief, clip
from ..tape.log import Entry, Log
from ..traces.base import ReadableRun, RunHolder, readable
from .jobs import Job
from .refusals import BAD_REQUEST, caused_by_the_fork

if TYPE_CHECKING:
    import pandas as pd

Check = Callable[[Any], object]
_NOTES = 5


@dataclass(frozen=True)
class Fork:
    """The outcome of one `Job`. It holds no run, so an experiment can keep hundreds."""

    job: Job
    id: str
    status: str
    passed: bool | None
    """None for a fork that did not get to its end, which says nothing of the agent."""
    result: str
    fingerprint: str
    """A hash of the whole result, of which `result` is only a preview."""
    detail: str
    """Why it stopped or failed."""
    warnings: list[str]
    spent: Spend
    saved: Spend
    duration_s: float | None
    has_changed: bool = True
    """Whether any of its calls was not simply served."""
    stubbed_although_changed: tuple[str, ...] = ()
    """The tools with new code for which a stub stood in."""


def _verdict(check: Check | None, trace: RunHolder) -> bool:
    if check is None:
        return readable(trace).status == "ok"
    return bool(check(trace))


def try_check(check: Check | None, trace: RunHolder) -> bool:
    """Runs the check on the recording, so that a faulty one is found before anything is paid for."""
    if check is not None and not callable(check):
        raise VCRError(f"check= takes a function of a trace that is true of a good run, not {brief(check)}.")
    if inspect.iscoroutinefunction(check):
        raise VCRError("check= takes a plain function, and this one is async.")
    run = readable(trace)
    try:
        return _verdict(check, trace)
    except Exception as error:
        # A bad run may well lack the key or the step that the check looks at.
        if run.status != "ok" or isinstance(error, LookupError):
            return False
        raise VCRError(
            f"check raised {exceptions.describe(error)} on run {run.id}. It gets a Trace, and must return "
            "true for a good run and false for a bad one. No fork was made."
        ) from error


def judge(job: Job, parent: Log, log: Log, trace: RunHolder, check: Check | None) -> Fork:
    run = readable(trace)
    passed, notes = None, run.warnings
    detail = str(run.blocked or run.divergence or run.error or "").partition("\n")[0]
    if refused := caused_by_the_fork(log):
        detail = f"The provider refused what the fork sent at step {refused.index}: {refused.end.error}"
    elif _provider_failed(log, run):
        detail = f"The provider did not answer: {detail}"
    elif run.status in ("ok", "error"):
        try:
            passed = _verdict(check, trace)
        except Exception as error:
            passed = False
            if run.status == "ok":
                detail = f"check raised {exceptions.describe(error)}"
                notes = [*notes, f"{detail}, which counts as a failure."]
    calls = [entry for entry in log.entries if entry.kind == MODEL and not entry.head.given]
    live = _total(_of_call(entry) for entry in calls if not entry.head.source)
    served = _total(_of_call(entry) for entry in calls if entry.head.source)
    result = run.result
    shown = brief(result, 200) if run.status == "ok" else ""
    return Fork(
        job,
        log.id,
        run.status,
        passed,
        shown,
        fingerprint(result),
        detail,
        notes,
        live,
        served,
        run.duration_s,
        bool(log.held) or any(not (e.head.source or e.head.entered) or e.head.changed for e in log.entries),
        tuple(_stubbed_although_changed(log, parent)),
    )


def _stubbed_although_changed(log: Log, parent: Log) -> Iterator[str]:
    stubbed = {entry.name: entry for entry in log.entries if entry.head.given and not entry.head.source}
    for then in parent.entries if stubbed else ():
        now = stubbed.pop(then.name, None)
        if now and changed_code(parent, then, now.head.code, log.call_body(now).depends_on):
            yield then.name


def _provider_failed(log: Log, run: ReadableRun) -> bool:
    """Whether the run's last failure was a rate limit or an outage, which says nothing of the agent.

    A request that is refused for its content is the agent's fault, unless the fork has caused that.
    """
    failed = [run[index] for index in log.failed_steps[-1:]]
    sent = [step.data for step in failed if step.kind == MODEL and step.origin in ("live", "edited")]
    return any("url" in data and data.get("status") not in BAD_REQUEST for data in sent)


def spent(forks: list[Fork]) -> Spend:
    return _total(fork.spent for fork in forks)


def saved(forks: list[Fork]) -> Spend:
    return _total(fork.saved for fork in forks)


def _of_call(entry: Entry) -> Spend:
    usage, price = entry.usage, prices.of_entry(entry)
    asked, answered = usage.input_tokens or 0, usage.output_tokens or 0
    if price.usd is None and not price.gap:
        return Spend(1, 0, asked, answered)
    return Spend(1, 0, asked, answered, price.usd, int(price.gap is not None))


def _total(parts: Iterable[Spend]) -> Spend:
    listed = list(parts)
    names = ("calls", "input_tokens", "output_tokens", "unpriced")
    sums = {name: sum(getattr(part, name) for part in listed) for name in names}
    cost = sum(part.cost_usd or 0.0 for part in listed)
    return Spend(cost_usd=None if sums["unpriced"] and not cost else cost, **sums)


def notes(forks: list[Fork]) -> Iterator[str]:
    """What stopped forks, and what they warned of, the most common first."""
    stops = (fork.detail or f"Ended as {fork.status}." for fork in forks if fork.passed is None)
    for told in (stops, (warning for fork in forks for warning in fork.warnings)):
        for text, count in Counter(told).most_common(_NOTES):
            yield f"{counted(count, 'fork')}: {clip(text, 300)}"
    errors = Counter(fork.detail for fork in forks if fork.status == "error" and fork.passed is not None)
    for text, count in errors.most_common(2):
        yield f"{counted(count, 'fork')} raised {clip(text, 300)}"


def frame(forks: list[Fork], *, with_runs: bool = False) -> pd.DataFrame:
    dtypes = {"variant": TEXT, "at": "int64", "id": TEXT, "status": TEXT, "passed": "boolean"}
    dtypes |= {"result": TEXT, "detail": TEXT, "calls": "int64", "cost_usd": "float64"}
    dtypes |= {"saved_calls": "int64", "saved_usd": "float64", "duration_s": "float64"}
    rows = (
        (
            *(f.job.variant, f.job.at, f.id, f.status, f.passed, f.result or None, f.detail or None),
            *(f.spent.calls, f.spent.cost_usd, f.saved.calls, f.saved.cost_usd, f.duration_s),
        )
        for f in forks
    )
    made = rows_frame(dtypes, rows)
    if with_runs:
        made.insert(0, "run", [fork.job.run for fork in forks])
    return made
