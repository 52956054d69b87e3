"""Finds the step after which a failed run no longer recovers, by forking it."""

from bisect import bisect_left
from collections.abc import Callable, Collection

from anywidget import AnyWidget

from ..data.step_kinds import MODEL
from ..errors import VCRError
from ..runner import options
from ..tape.log import Log
from ..traces import roles
from ..traces.base import RunHolder, readable
from ..traces.recorded import RecordedRun
from . import forks, jobs, permits
from .finding import Evidence, Finding
from .forks import Check, Fork
from .inquiry import Belief, Inquiry, cleared
from .jobs import Job
from .parting import Recording
from .scheduler import Means, Scheduler
from .search import Sample, Search

_EDITS = ("model", "system", "system_append", "params", "role")
_TAKEN = ("stubs", "rerun", "reuse", "sandbox", "secrets", "force", "trust", *_EDITS)
_VARIANT = "resampled"


def blame(
    run: RecordedRun,
    as_trace: Callable[[Log], RunHolder],
    show: Callable[[dict[int, str]], AnyWidget],
    check: Check,
    *,
    confidence: float,
    max_forks: int,
    **given: object,
) -> Finding:
    log = run.log
    means = Means.take(given, _TAKEN, "belongs to one step, and blame forks many. Leave it out.")
    # Each fork is chosen from those before it, so forks made side by side tell less.
    if means.workers is None and means.executor is None:
        means.workers = 1
    if not isinstance(confidence, float) or not 0.5 < confidence < 1:
        raise VCRError(f"confidence= takes a number above 0.5 and below 1, not {confidence!r}.")
    permits.check_count("max_forks", max_forks)
    permits.check_harmless(log, given)
    role = None
    if given.get("role") is not None:
        role = given["role"] = roles.resolve(log, given["role"])
    jobs.prepare(log, Job(_VARIANT, 0), given)
    if check is None:
        raise VCRError("blame needs a check: a function of a trace that is true of a good run.")
    given["reuse"] = _served_as_recorded(log, given)
    runner = Scheduler(log, {_VARIANT: given}, check, as_trace, means)
    if forks.try_check(check, as_trace(log)):
        return Finding(run, "passes", None, 1.0, {}, [], runner, show)

    rerun = options.read(given).rerun
    calls = [entry for entry in log.entries if not entry.head.given]
    steps = [entry.index for entry in calls if entry.kind == MODEL or entry.name in rerun]
    if not steps:
        raise VCRError(
            f"Run {log.id} has no model call, so every fork would repeat it. Mark a model that runs in this "
            "process with @vcr.llm, or name safe tools that may answer otherwise with rerun=."
        )
    suspects = [
        at
        for at, step in enumerate(steps)
        if role is None or run[step].role == role or run[step].name in rerun
    ]
    if not suspects:
        raise VCRError(f"Run {log.id} has no call of the role {role!r} that a fork would make again.")
    sorts = [(run[step].role or run[step].name, bool(run[step].text)) for step in steps]
    inquiry = Inquiry(Search(range(len(steps), 0, -1), sorts), suspects, confidence, max_forks)
    reader = _Reader(run, steps, runner)

    def choose(done: list[Fork], running: Collection[Job]) -> Job | None:
        at = inquiry.choose(reader.samples(done), [steps.index(job.at) for job in running])
        return None if at is None else Job(_VARIANT, steps[at])

    runner.run(choose, None)

    samples = reader.samples(runner.forks)
    belief = inquiry.weigh(samples)
    verdict, suspect, sure = _conclusion(inquiry, belief, samples, suspects)
    if verdict != "undecided":
        runner.stopped = None
    elif belief.is_settled:
        other = run[steps[belief.answer]]
        runner.stopped = (
            f"the forks that recover first differ at step {other.index}, whose role is {other.role!r} and "
            f"not {role!r}. Leave out role= to blame it"
        )
    else:
        runner.stopped = runner.stopped or inquiry.gives_up(samples)
    chances = {steps[at]: float(belief.chances[at]) for at in suspects}
    evidence = [reader.evidence(fork) for fork in runner.forks]
    return Finding(
        run, verdict, None if suspect is None else steps[suspect], sure, chances, evidence, runner, show
    )


def _conclusion(
    inquiry: Inquiry, belief: Belief, samples: list[Sample], suspects: list[int]
) -> tuple[str, int | None, float]:
    """The verdict, the position that is blamed or suspected, and the confidence."""
    answer, search = belief.answer, inquiry.search
    if belief.is_settled and answer >= search.count:
        return "start" if answer == search.start else "spread", None, belief.confidence
    if answer not in suspects or not samples or answer in cleared(samples):
        return "undecided", None, belief.confidence
    return "step" if belief.is_settled else "undecided", answer, belief.confidence


def _served_as_recorded(log: Log, given: dict[str, object]) -> list[str]:
    """A stale safe tool would run again, and the model call before it would be blamed for its old result."""
    safe = {entry.name for entry in log.entries if entry.kind != MODEL and not entry.head.unsafe}
    return [*options.read(given).reuse, *sorted(safe)]


class _Reader:
    """Compares each fork with the recording, once."""

    def __init__(self, run: RecordedRun, steps: list[int], runner: Scheduler) -> None:
        self._recording, self._steps, self._runner = Recording(run), steps, runner
        self._read: dict[str, Evidence] = {}

    def evidence(self, fork: Fork) -> Evidence:
        if fork.id not in self._read:
            branch = self._runner.trace_of(fork)
            at, by_reply = fork.job.at, False
            if branch is not None:
                at, by_reply = self._recording.parting(readable(branch), at)
            self._read[fork.id] = Evidence(fork, at, by_reply and at in self._steps)
        return self._read[fork.id]

    def samples(self, done: list[Fork]) -> list[Sample]:
        steps = self._steps
        return [
            Sample(
                steps.index(each.fork.job.at),
                bisect_left(steps, each.parted),
                each.fork.passed,
                each.by_reply,
            )
            for each in map(self.evidence, done)
        ]
