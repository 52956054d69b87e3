"""Today's code, and each variant, over many recorded runs: which does it repair, and which does it break?"""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

from ..analysis.units import counted
from ..errors import EditError, StepError, VCRError
from ..runner import todays_values
from ..runner.todays_values import Today
from ..tape.bodies import CellSpec
from ..tape.log import Log
from ..traces.base import RunHolder
from ..traces.recorded import RecordedRun
from . import forks, jobs, permits, variants
from .forks import Check, Fork
from .jobs import Job
from .retest_table import Retest, Row, table
from .scheduler import Means, Scheduler

_TODAY = "today"
_NAMED = 5


def retest(
    runs: Sequence[RecordedRun],
    as_trace: Callable[[Log], RunHolder],
    edits: Mapping[Any, Mapping[str, object]] | None,
    *,
    check: Check,
    at: object,
    n: int,
    control: bool,
    **given: object,
) -> Retest:
    means = Means.take(given, variants.SHARED, "would edit today's code too. Put it into a variant.")
    permits.check_count("n", n)
    if check is None:
        raise VCRError("retest needs a check: a function of a trace that is true of a good run.")
    if not runs:
        raise VCRError("There is no run to retest. vcr.runs() lists the stored ones.")
    logs = [run.log for run in runs]
    arguments = {
        label: variants.merged(given, own) for label, own in variants.read(edits, control, _TODAY).items()
    }
    for own in (given, *arguments.values()):
        permits.check_harmless(logs, own)
    passed = {log.id: forks.try_check(check, as_trace(log)) for log in logs}

    # Everything is planned once before any fork starts, so that no mistake is found after a payment.
    rows = [Row(run.id, label, passed[run.id]) for run in runs for label in arguments]
    _plan_all(runs, rows, arguments, lambda run: _step_of(run, at, as_trace))
    planned = {row.run for row in rows if row.at is not None}
    trusting = next(iter(arguments.values()))
    today = todays_values.find(
        [(log, jobs.prepare_replay(log, trusting)[0]) for log in logs if log.id in planned]
    )
    for own in arguments.values():
        own[jobs.TODAY] = today.settings

    runner = Scheduler([log for log in logs if log.id in planned], arguments, check, as_trace, means)
    runner.goes_on_unpaid = True
    queue = _Queue(rows, n)
    runner.run(queue.choose, n * len(queue.rows))
    queue.take(runner.forks)
    notes = [*_notes(logs, rows, today), *runner.notes()]
    result = table(rows, {run.id: run for run in runs}, runner.trace_of, notes)
    result.spent, result.saved = forks.spent(runner.forks), forks.saved(runner.forks)
    result.forks, result.stopped = forks.frame(runner.forks, with_runs=True), runner.stopped
    return result


def _step_of(run: RecordedRun, at: Any, as_trace: Callable[[Log], RunHolder]) -> int:
    """A function that finds no such step has all of the run tested."""
    if callable(at):
        at = at(as_trace(run.log))
    return 0 if at is None else run.index(at)


def _plan_all(
    runs: Sequence[RecordedRun],
    rows: list[Row],
    arguments: dict[str, dict[str, object]],
    step_of: Callable[[RecordedRun], int],
) -> None:
    """A row that cannot be planned gets the reason. A variant that fits no run at all is an error."""
    by_id, refusals = {run.id: run for run in runs}, dict[str, VCRError]()
    steps: dict[str, int] = {}
    for row in rows:
        run = by_id[row.run]
        try:
            if run.id not in steps:
                steps[run.id] = step_of(run)
            jobs.prepare(run.log, Job(row.variant, steps[run.id]), arguments[row.variant])
        except VCRError as error:
            row.refusal = str(error)
            refusals.setdefault(row.variant, error)
        else:
            row.at = steps[run.id]
    for label, refusal in refusals.items():
        if all(row.refusal for row in rows if row.variant == label):
            if isinstance(refusal, EditError) and not isinstance(refusal, StepError) and label != _TODAY:
                raise EditError(f"In the variant {label!r}: {refusal}") from None
            raise refusal


class _Queue:
    """Gives every row one fork before any gets its second. A fork that asked no model is not repeated."""

    def __init__(self, rows: list[Row], n: int) -> None:
        self.rows = {(row.run, row.variant): row for row in rows if row.at is not None}
        self._n, self._taken = n, 0

    def take(self, done: list[Fork]) -> None:
        for fork in done[self._taken :]:
            self.rows[fork.job.run, fork.job.variant].forks.append(fork)
        self._taken = len(done)

    def choose(self, done: list[Fork], running: Collection[Job]) -> Job | None:
        self.take(done)
        busy = {(job.run, job.variant) for job in running}
        waiting = (
            row
            for key, row in self.rows.items()
            if key not in busy and (not row.forks or (row.forks[0].spent.calls and len(row.forks) < self._n))
        )
        row = min(waiting, key=lambda row: len(row.forks), default=None)
        return None if row is None or row.at is None else Job(row.variant, row.at, run=row.run)


def _listed(names: Collection[str]) -> str:
    more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
    return ", ".join(list(names)[:_NAMED]) + more


def _notes(logs: list[Log], rows: list[Row], today: Today) -> Iterator[str]:
    """What the table does not show, and could be mistaken for."""
    if steps := sorted({row.at for row in rows if row.at}):
        where = f"step {steps[0]}" if len(steps) == 1 else f"at= (steps {steps[0]} to {steps[-1]})"
        yield f"The steps before {where} were served as recorded, whatever has changed. They were not tested."
    if today.settings:
        yield f"Today's value was used for {_listed(dict.fromkeys(each.path for each in today.settings))}."
    for path, reason in list(today.left_out.items())[:_NAMED]:
        yield (
            f"{path} differs today, but each run got its recorded value, since {reason}. "
            f'To test another, give a variant {{"state": {{{path!r}: ...}}}}.'
        )
    made = [fork for row in rows for fork in row.forks]
    if untested := dict.fromkeys(name for fork in made for name in fork.stubbed_although_changed):
        yield f"The change in {_listed(untested)} was not tested, since a stub stood in for it."
    if made and not any(fork.has_changed for fork in made):
        yield "Every step was served, so no change reached a call. If you edited a module, reload it first."
    specs = (log.begin_body().program for log in logs)
    if any(
        isinstance(spec, CellSpec) and re.search(r"^(async def|def|class) ", spec.source, re.M)
        for spec in specs
    ):
        yield "A recorded cell runs as it was recorded, with the functions that it defines itself."
    if branches := sum(log.row.parent is not None for log in logs):
        yield f"{counted(branches, 'run')} of these {len(logs)} branched from another, and kept its edits."
    if (
        any(fork.spent.calls for fork in made)
        and len({row.passed_before for row in rows}) == 1
        and len(logs) > 1
    ):
        kind, luck = ("passed", "fail") if rows[0].passed_before else ("failed", "pass")
        yield f"All of these runs had {kind}. Asked again, some may {luck} by chance, so there is no p_value."
