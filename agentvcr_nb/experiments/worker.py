"""Makes forks in a worker process: one of ours, or one of a cluster that has other work too."""

import asyncio
import contextlib
import os
import signal
import sys
import tempfile
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from types import ModuleType
from typing import Any

from ..engine import memory, raised
from ..engine.log import Log
from ..model.errors import StoreError, VCRError
from ..model.settings import settings
from ..recordings import catalog, planning
from ..state import usercode
from ..state.secrets import vault
from ..store import locate
from ..store.rows import this_process
from . import jobs
from .jobs import Job
from .parcel import Uncopyable
from .shipment import Shipment, as_file, from_file

_one_at_a_time = threading.Lock()


@dataclass(frozen=True)
class Answer:
    run: str = ""
    archive: bytes | None = None
    """The branch, from a worker that cannot reach the store."""
    unfit: str = ""
    """Why this worker cannot make the fork. Nothing live has run."""


def ignore_interrupts() -> None:
    """Jupyter interrupts the kernel's children too. The kernel ends them itself."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def work(shipment: Shipment, job: Job) -> Answer:
    global _bench
    if shipment.kernel == this_process():
        return Answer(unfit="the executor's workers are threads of the kernel, and a fork needs a process")
    with _one_at_a_time:
        if _bench is None or _bench.shipment.token != shipment.token:
            if _bench:
                _bench.loop.close()
            _bench = _Bench(shipment)
        return _bench.fork(job)


class _Bench:
    """The notebook, as one worker has rebuilt it."""

    def __init__(self, shipment: Shipment) -> None:
        self.shipment = shipment
        self.loop = asyncio.new_event_loop()
        """One for all forks: an async client's connections belong to the loop that opened them."""
        self._main = ModuleType("__main__")
        self._variants: dict[str, dict[str, Any]] = {}
        self._shared: Log | None = None
        self._unfit = ""
        try:
            with self._as_the_kernel():
                self._furnish()
        except Uncopyable as problem:
            self._unfit = str(problem)
        except (Exception, SystemExit) as error:
            self._unfit = f"a worker failed to set itself up ({raised.describe(error)})"

    def _furnish(self) -> None:
        shipment, main = self.shipment, vars(self._main)
        main["display"] = lambda *shown, **options: None
        for name, value in shipment.secrets:
            vault.add(name, value)
        for module in shipment.adopted:
            usercode.adopt(module)
        self._variants, memory.stubs[shipment.run] = shipment.parcel.unpack(main)
        if missing := [name for name in shipment.needed if name not in main]:
            raise Uncopyable(
                f"{', '.join(missing[:5])} cannot be copied to a worker, and setup= did not make it"
            )
        self._shared = self._in_the_store()
        with self._tape() as tape:
            replay = self._run(jobs.prepare_replay(tape, next(iter(self._variants.values()))))
        # Else a fork would fail for want of something in the worker, and count against the agent.
        for here, there in zip_longest(
            jobs.course(replay, addresses=not shipment.has_setup), shipment.course
        ):
            if here != there:
                error = f" ({replay.finish['error']})" if replay.finish.get("error") else ""
                raise Uncopyable(f"a replay differs in a worker, where {here}{error}; in the kernel {there}")

    def _in_the_store(self) -> Log | None:
        if self.shipment.store is None:
            return None
        with contextlib.suppress(StoreError):
            store = locate.open_store(self.shipment.store)
            log = catalog.newest([store], id=self.shipment.run) if locate.exists(store) else None
            # Under another user's key, the store is not this worker's to write to.
            if log and log.events.signed_by_user() == self.shipment.signed:
                return log
        return None

    @contextlib.contextmanager
    def _tape(self) -> Iterator[Log]:
        """Trusted, because the kernel has checked that."""
        if self._shared:
            self._shared.trust = True
            yield self._shared
            return
        if self.shipment.archive is None:
            raise Uncopyable("a worker cannot find the run in the store")
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            settings.store = folder
            log = from_file(self.shipment.archive)
            log.trust = True
            try:
                yield log
            finally:
                # Or the process would keep a deleted store open for each fork.
                location = locate.open_store().location
                locate._open.pop(Path(location), None)
                catalog._stores.pop(location, None)

    def _run(self, prepared: planning.Prepared) -> Log:
        prepared[0].idle_loop = lambda: self.loop
        return jobs.run(prepared)

    def fork(self, job: Job) -> Answer:
        if self._unfit:
            return Answer(unfit=self._unfit)
        with self._as_the_kernel(), self._tape() as tape:
            try:
                branch = self._run(jobs.prepare(tape, job, self._variants[job.variant]))
            except VCRError as error:
                return Answer(unfit=f"a worker cannot start a fork ({error})")
            return Answer(branch.id, None if self._shared and not branch.unsaved_note else as_file(branch))

    @contextlib.contextmanager
    def _as_the_kernel(self) -> Iterator[None]:
        shipment = self.shipment
        main, path, own = sys.modules["__main__"], sys.path[:], dict(vars(settings))
        sys.modules["__main__"] = self._main
        sys.path += [entry for entry in shipment.path if entry not in path]
        vars(settings).update(vars(shipment.settings))
        try:
            with contextlib.chdir(shipment.folder if os.path.isdir(shipment.folder) else "."):
                yield
        finally:
            sys.modules["__main__"], sys.path[:] = main, path
            vars(settings).update(own)


_bench: _Bench | None = None
