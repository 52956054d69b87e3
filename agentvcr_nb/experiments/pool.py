"""The kernel's side of forks that run in other processes."""

from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any

from ..errors import StoreError, VCRError
from ..state.previews import brief
from ..tape.log import Log
from ..traces import catalog
from . import worker, worker_input
from .jobs import Job
from .pickling import Setup
from .worker import WorkerResult

_WAKE_S = 0.2
"""A wait with no end cannot be interrupted on Windows."""


def check_executor(executor: object) -> None:
    if executor is not None and not callable(getattr(executor, "submit", None)):
        raise VCRError(
            f"executor= takes a Dask client or a concurrent.futures executor, not {brief(executor)}. "
            'For Dask: pip install "agentvcr-nb[dask]", and pass distributed.Client().'
        )


def size_of(executor: object) -> int | None:
    """How many processes an executor has. Each makes one fork at a time, however many threads it has."""
    if hasattr(executor, "nthreads"):  # a Dask client
        return len(executor.nthreads())
    return getattr(executor, "_max_workers", None)


class Pool:
    """Sends jobs to worker processes: its own, or those of the user's executor."""

    def __init__(
        self,
        logs: dict[str, Log],
        variants: dict[str, dict[str, object]],
        setup: Setup | None,
        executor: Any,
        slots: int,
    ) -> None:
        """`logs` has the run for each job's `run`. Raises `CannotPickle`."""
        self._logs, self._own = logs, executor is None
        self._input = worker_input.pack(
            list(dict.fromkeys(logs.values())), variants, setup, travels=not self._own
        )
        self.running: dict[Future[WorkerResult], Job] = {}
        if executor is None:
            # Unlike multiprocessing, loky neither copies a kernel's threads nor runs the main script again.
            from loky import ProcessPoolExecutor

            executor = ProcessPoolExecutor(slots, initializer=worker.ignore_interrupts)
        elif hasattr(executor, "get_executor"):  # a Dask client
            executor = executor.get_executor(pure=False)
        self._executor = executor

    def start(self, job: Job) -> None:
        log, first = self._logs[job.run], self._input.first
        source = None if log.id == first.run else worker_input.source_of(log, travels=not self._own)
        try:
            future = self._executor.submit(worker.work, self._input, job, source)
        except Exception as error:  # a worker has died, or the executor is closed
            future = Future()
            future.set_exception(error)
        self.running[future] = job

    def next_finished(self) -> Future[WorkerResult]:
        while True:
            done = wait(self.running, _WAKE_S, FIRST_COMPLETED).done
            if done:
                return next(future for future in self.running if future in done)

    def branch(self, job: Job, answer: WorkerResult) -> Log:
        store = catalog.store_for(self._logs[job.run])
        if answer.archive is not None:
            sent = worker_input.from_file(answer.archive)
            rows, texts = sent.events.whole()
            store.write(sent.id, rows, texts, sent.row, uses=texts)
        log = catalog.newest([store], id=answer.run)
        if log is None:
            raise StoreError(f"A worker's run {answer.run} is not in {store.location}.")
        log.trust = True  # the user's own worker made it, of a run that they trust
        return log

    def close(self) -> None:
        """No fork has a side effect, so one that is cut off leaves nothing half done."""
        if self._own:
            self._executor.shutdown(wait=True, kill_workers=True)
        else:
            for future in self.running:
                future.cancel()
