"""Makes forks in a worker process: one of ours, or one of a cluster that has other work too."""

import asyncio
import contextlib
import functools
import os
import signal
import sys
import tempfile
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest
from types import ModuleType

from ..engine import exceptions
from ..engine.live_objects import unstored
from ..errors import StoreError, VCRError
from ..runner import planning
from ..secrets.vault import vault
from ..settings import settings
from ..state.values import usercode
from ..store import locate
from ..tape.log import Log
from ..tape.row import this_process
from ..traces import catalog
from . import jobs
from .jobs import Job
from .pickling import CannotPickle
from .worker_input import Source, WorkerInput, as_file, from_file

_one_at_a_time = threading.Lock()


@dataclass(frozen=True)
class WorkerResult:
    """What a worker sends back for one job: the branch that it made, or why it made none."""

    run: str = ""
    archive: bytes | None = None
    """The branch, from a worker that cannot reach the store."""
    unfit: str = ""
    """Why this worker cannot make the fork. Nothing live has run."""


def ignore_interrupts() -> None:
    """Jupyter interrupts the kernel's children too. The kernel ends them itself."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def work(worker_input: WorkerInput, job: Job, source: Source | None) -> WorkerResult:
    """With no `source`, the job is for the first run."""
    global _bench
    if worker_input.kernel == this_process():
        return WorkerResult(
            unfit="the executor's workers are threads of the kernel, and a fork needs a process"
        )
    with _one_at_a_time:
        if _bench is None or _bench.worker_input.token != worker_input.token:
            if _bench:
                _bench.loop.close()
            _bench = _Bench(worker_input)
        return _bench.fork(job, source or worker_input.first)


def _in_the_store(source: Source) -> Log | None:
    if source.store is None:
        return None
    with contextlib.suppress(StoreError):
        store = locate.open_store(source.store)
        if not locate.exists(store):
            return None
        log = catalog.newest([store], id=source.run)
        # Under another user's key, the store is not this worker's to write to.
        if log and log.events.signed_by_user() == source.signed:
            return log
    return None


class _Bench:
    """The notebook, as one worker has rebuilt it."""

    def __init__(self, worker_input: WorkerInput) -> None:
        self.worker_input = worker_input
        self.loop = asyncio.new_event_loop()
        """All forks share it: an async client's connections belong to the loop that opened them."""
        self._main = ModuleType("__main__")
        self._variants: dict[str, dict[str, object]] = {}
        self._in_the_store = functools.lru_cache(maxsize=2)(_in_the_store)
        self._unfit = ""
        try:
            with self._as_the_kernel():
                self._furnish()
        except CannotPickle as problem:
            self._unfit = str(problem)
        except (Exception, SystemExit) as error:
            self._unfit = f"a worker failed to set itself up ({exceptions.describe(error)})"

    def _furnish(self) -> None:
        worker_input, main = self.worker_input, vars(self._main)
        main["display"] = lambda *shown, **options: None
        for name, value in worker_input.secrets:
            vault.add(name, value)
        for module in worker_input.adopted:
            usercode.adopt(module)
        self._variants, stubs = worker_input.variables.unpack(main)
        unstored.stubs.update(stubs)
        missing = [name for name in worker_input.needed if name not in main]
        if missing:
            raise CannotPickle(
                f"{', '.join(missing[:5])} cannot be copied to a worker, and setup= did not make it"
            )
        with self._tape(worker_input.first) as tape:
            replay = self._run(jobs.prepare_replay(tape, next(iter(self._variants.values()))))
        # The replay must go as in the kernel. Otherwise a fork could fail for want of something in the
        # worker, and that would count against the agent.
        for here, there in zip_longest(
            jobs.course(replay, addresses=not worker_input.has_setup), worker_input.course
        ):
            if here != there:
                error = f" ({replay.error})" if replay.error else ""
                raise CannotPickle(
                    f"a replay differs in a worker, where {here}{error}; in the kernel {there}"
                )

    @contextlib.contextmanager
    def _tape(self, source: Source) -> Iterator[Log]:
        """The run to fork, from the store or else from its copy. The kernel has checked its trust."""
        if shared := self._in_the_store(source):
            shared.trust = True
            yield shared
            return
        if source.archive is None:
            raise CannotPickle("a worker cannot find the run in the store")
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            settings.store = folder
            log = from_file(source.archive)
            log.trust = True
            try:
                yield log
            finally:
                # Without this, the process would keep a deleted store open for each fork.
                store = locate.open_store()
                locate.forget(store)
                catalog.of_this_process.stores.pop(store.location, None)

    def _run(self, prepared: planning.PlannedRun) -> Log:
        prepared[0].idle_loop = lambda: self.loop
        return jobs.run(prepared)

    def fork(self, job: Job, source: Source) -> WorkerResult:
        if self._unfit:
            return WorkerResult(unfit=self._unfit)
        with self._as_the_kernel(), self._tape(source) as tape:
            try:
                branch = self._run(jobs.prepare(tape, job, self._variants[job.variant]))
            except VCRError as error:
                return WorkerResult(unfit=f"a worker cannot start a fork ({error})")
            if self._in_the_store(source) and not branch.unsaved_note:
                return WorkerResult(branch.id)
            return WorkerResult(branch.id, as_file(branch))

    @contextlib.contextmanager
    def _as_the_kernel(self) -> Iterator[None]:
        worker_input = self.worker_input
        main, path, own = sys.modules["__main__"], sys.path[:], dict(vars(settings))
        sys.modules["__main__"] = self._main
        sys.path += [entry for entry in worker_input.path if entry not in path]
        vars(settings).update(vars(worker_input.settings))
        try:
            with contextlib.chdir(worker_input.folder if os.path.isdir(worker_input.folder) else "."):
                yield
        finally:
            sys.modules["__main__"], sys.path[:] = main, path
            vars(settings).update(own)


_bench: _Bench | None = None
