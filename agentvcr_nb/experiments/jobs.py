"""One fork of an experiment, made in this process, whether that is the kernel or a worker."""

import contextlib
import io
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ..errors import VCRWarning
from ..runner import launch, options, planning
from ..tape.log import Log
from ..traces import catalog

TODAY = "today's settings"
"""Among a variant's arguments, this makes its forks retests. It is no argument of `fork`."""


@dataclass(frozen=True)
class Job:
    """A fork that is still to be made: which variant, and at which step."""

    variant: str
    at: int
    caps: dict[str, float] = field(default_factory=dict)
    """Its share of the experiment's `max_calls` and `max_cost`."""
    run: str = ""
    """The id of the run to fork, where the experiment has several."""


def prepare(log: Log, job: Job, arguments: dict[str, Any]) -> planning.PlannedRun:
    """Plans the job's fork. Where the variant has a cap of its own, the lower one holds."""
    caps = dict(job.caps)
    for name, cap in job.caps.items():
        if arguments.get(name) is not None:
            caps[name] = min(cap, arguments[name])
    given = {**arguments, **caps}
    settings = given.pop(TODAY, None)
    with _quietly():
        if settings is None:
            return planning.fork(log, job.at, options.read(given))
        return planning.retest(log, job.at, options.read(given), settings)


def prepare_replay(log: Log, arguments: dict[str, Any]) -> planning.PlannedRun:
    """A run that is free and is not stored. Today's code may not replay, so for a retest it is a retest."""
    if TODAY in arguments:
        shared = {
            name: arguments[name] for name in (TODAY, "secrets", "stubs", "sandbox") if name in arguments
        }
        program, plan = prepare(log, Job("", 0, {"max_calls": 0}), shared)
        plan.store = None
        return program, plan
    with _quietly():
        return planning.replay(log, options.Options(secrets=arguments.get("secrets")))


def run(prepared: planning.PlannedRun) -> Log:
    """Makes the run, and sees to it that `vcr.last()` stays the one that the user made."""
    newest = catalog.of_this_process.newest
    try:
        with _quietly():
            return launch.run(*prepared)
    finally:
        catalog.of_this_process.newest = newest


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """Hides a fork's prints and warnings. Each branch keeps its warnings, and the result lists them."""
    with (
        warnings.catch_warnings(action="ignore", category=VCRWarning),
        contextlib.redirect_stdout(io.StringIO()),
    ):
        yield


def course(replay: Log, *, addresses: bool) -> list[str]:
    """How a replay went, to tell whether two processes run the same agent."""
    lines = []
    for entry in replay.entries:
        line = f"step {entry.index} is {entry.name}"
        url = replay.call_body(entry).data.get("url") if addresses else None
        if url:
            line += f" at {url}"
        lines.append(line)
    ending = f"it ends as {replay.row.status}"
    error = (replay.error or "").partition(":")[0]
    if error:
        ending += f" with {error}"
    return [*lines, ending]
