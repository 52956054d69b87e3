"""Runs an experiment's forks: side by side where workers can, and else one after another in the kernel."""

import dataclasses
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NoReturn, cast

from ..analysis.units import counted
from ..engine import exceptions
from ..engine.live_objects import unstored
from ..errors import VCRError
from ..state.previews import brief
from ..tape.log import Log
from ..traces import catalog
from ..traces.base import RunHolder
from . import forks, jobs, permits, pool
from .budget import Budget
from .forks import Check, Fork
from .jobs import Job
from .pickling import CannotPickle, Setup
from .pool import Pool
from .progress import progress_bar

if TYPE_CHECKING:
    from tqdm import tqdm

Choose = Callable[[list[Fork], Collection[Job]], Job | None]
"""Picks the next fork, given those that are done and those that are running. None means none for now."""
_WORKERS = 4
_SEEDED = "The run has a seed, which its forks inherit: they may be one sample, repeated."


@dataclass
class Means:
    """The arguments that say how an experiment runs, and not what it asks."""

    workers: int | None = None
    executor: object = None
    setup: Setup | None = None
    max_calls: int | None = None
    max_cost: float | None = None
    progress: bool = True

    def __post_init__(self) -> None:
        if self.workers is not None:
            permits.check_count("workers", self.workers)
        pool.check_executor(self.executor)
        if not (self.setup is None or callable(self.setup) or isinstance(self.setup, str)):
            raise VCRError(f"setup= takes a function or Python source, not {brief(self.setup)}.")

    @classmethod
    def take(cls, given: dict[str, Any], others: tuple[str, ...], advice: str) -> "Means":
        """Takes its arguments out of `given`. The `others` stay, and any more are refused."""
        own = [field.name for field in dataclasses.fields(cls)]
        permits.check_names(given, (*others, *own), advice)
        return cls(**{name: given.pop(name) for name in own if name in given})


class Scheduler:
    """Makes the forks that an experiment chooses, within its budget, and judges each."""

    def __init__(
        self,
        logs: Log | list[Log],
        variants: dict[str, dict[str, object]],
        check: Check | None,
        as_trace: Callable[[Log], RunHolder],
        means: Means,
    ) -> None:
        listed = [logs] if isinstance(logs, Log) else logs
        self._logs = {"": listed[0], **{log.id: log for log in listed}}
        """By a job's `run`."""
        self._variants, self._means = variants, means
        self.goes_on_unpaid = False
        """Once the budget is spent, forks are still made, and may make no model call."""
        self._check, self._as_trace = check, as_trace
        self._budget = Budget(means.max_calls, means.max_cost)
        self._pool: Pool | None = None
        self._slots = 1
        self._ran_out = ""
        self._bar: tqdm[NoReturn]
        self.forks: list[Fork] = []
        self.stopped: str | None = None
        """Why it ended early."""
        self.ran = "one after another in the kernel"

    def run(self, choose: Choose, planned: int | None) -> None:
        """Whatever ends it early, the forks that are done are kept."""
        with progress_bar(planned, shown=self._means.progress) as self._bar:
            self._run(choose, planned)

    def _run(self, choose: Choose, planned: int | None) -> None:
        try:
            self._open_pool(planned)
            if self._pool:
                self._side_by_side(self._pool, choose)
            if not self._pool:  # there was none, or its workers proved unfit
                self._in_the_kernel(choose)
        except KeyboardInterrupt:
            self.stopped = "it was interrupted. Calls of forks that were cut off are not counted"
        except VCRError as error:
            if not self.forks:
                raise
            self.stopped = str(error).rstrip(".")
        finally:
            self._close_pool()

    def _open_pool(self, planned: int | None) -> None:
        means = self._means
        slots = means.workers or pool.size_of(means.executor) or _WORKERS
        slots = min(slots, planned or slots)
        if slots > 1 or means.executor is not None:
            try:
                self._pool = Pool(self._logs, self._variants, means.setup, means.executor, slots)
            except CannotPickle as problem:
                self.ran += f", because {problem}"
            else:
                where = "worker processes" if means.executor is None else "the executor's workers"
                self._slots, self.ran = slots, f"{slots} at a time in {where}"

    def _close_pool(self) -> None:
        if self._pool:
            self._pool.close()
        self._pool, self._slots = None, 1

    def _next(self, choose: Choose, running: Collection[Job]) -> Job | None:
        """The job to start now, with its share of the budget. None if no job may start."""
        if len(running) >= self._slots or self.stopped:
            return None
        job = choose(self.forks, running)
        if job is None:
            return None
        if self._budget.reached and self.goes_on_unpaid:
            self._ran_out = self._budget.reached
            return dataclasses.replace(job, caps=self._budget.nothing())
        if self._budget.reached:
            self.stopped = self._budget.reached
            return None
        caps = self._budget.share(running, self._slots)
        if caps is None:
            return None
        return dataclasses.replace(job, caps=caps)

    def _in_the_kernel(self, choose: Choose) -> None:
        while job := self._next(choose, ()):
            self._keep(job, jobs.run(jobs.prepare(self._logs[job.run], job, self._variants[job.variant])))

    def _side_by_side(self, workers: Pool, choose: Choose) -> None:
        unfit, running = "", workers.running
        while True:
            if not unfit:
                while job := self._next(choose, running.values()):
                    workers.start(job)
            if not running:
                break
            future = workers.next_finished()
            job = running.pop(future)
            try:
                answer = future.result()
            except Exception as error:
                # What has killed a worker is not tried again in the kernel.
                self.stopped = f"a worker failed ({exceptions.describe(error).splitlines()[0]})"
                continue
            if answer.unfit:
                unfit = answer.unfit
            else:
                branch = workers.branch(job, answer)
                own = cast(dict[str, object], self._variants[job.variant].get("stubs") or {})
                unstored.stubs[branch.id] = {**unstored.stubs.get(self._logs[job.run].id, {}), **own}
                self._keep(job, branch)
        if unfit:
            self.ran = f"one after another in the kernel, because {unfit}"
            if self.forks:
                self.ran = f"in workers for {counted(len(self.forks), 'fork')}, then {self.ran}"
            self._close_pool()

    def _keep(self, job: Job, branch: Log) -> None:
        fork = forks.judge(job, self._logs[job.run], branch, self._as_trace(branch), self._check)
        self.forks.append(fork)
        self._budget.charge(fork.spent)
        passed, calls = sum(bool(f.passed) for f in self.forks), sum(f.spent.calls for f in self.forks)
        self._bar.set_postfix_str(f"{passed} passed, {counted(calls, 'model call')}", refresh=False)
        self._bar.update()

    def trace_of(self, fork: Fork) -> RunHolder | None:
        """Loads a fork's branch. Branches are not kept, since a hundred long runs would fill the kernel."""
        log = catalog.newest([catalog.store_for(self._logs[fork.job.run])], id=fork.id)
        if log is None:
            return None
        log.trust = True
        return self._as_trace(log)

    def notes(self) -> list[str]:
        notes = []
        if self.stopped:
            notes.append(f"Stopped early: {self.stopped}.")
        if self._ran_out and any(fork.passed is None for fork in self.forks):
            notes.append(f"{self._ran_out}. From then on, a run that needed a model call was blocked.")
        notes += forks.notes(self.forks)
        if any(edit.kind == "seed" for log in self._logs.values() for edit in log.stored_edits()):
            notes.append(_SEEDED)
        notes.append(f"{counted(len(self.forks), 'fork')} ran {self.ran}.")
        notes.append(f"Spent: {forks.spent(self.forks)}. Saved over full runs: {forks.saved(self.forks)}.")
        return notes
