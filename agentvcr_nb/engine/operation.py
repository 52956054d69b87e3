"""The one operation: run a program under a plan. Record, replay, fork and resume differ only in the plan."""

import asyncio
import contextlib
import contextvars
import threading
from collections.abc import Callable
from typing import Any

from ..errors import StoreError, VCRError, warn
from ..secrets.vault import vault
from ..session import session
from ..tape.bodies import CellSpec, ScriptSpec
from ..tape.events import BeginEvent
from ..tape.log import Log
from . import ending, stored_plan
from .concurrency import event_loop
from .concurrency.pauses import Pause
from .context import within
from .credentials import Logins
from .files.resource import Files
from .guard import databases, open_files
from .hooks.patches import Patches
from .interrupts import uninterrupted
from .live_objects import unstored
from .modes import Mode
from .plan import Plan
from .program import Program
from .rewind.caches import Caches
from .rewind.environment import Environment
from .rewind.folder import WorkingFolder
from .rewind.leftovers import Leftovers
from .rewind.resource import Rewindable
from .rewind.variables import Variables
from .run import Run
from .scope import Scope
from .stop import Latch, Stop
from .tools.finder import ToolFinder
from .waiting import Waits

PAUSE = "pause"
"""The store's claim on going on from a run's pause."""
Attach = Callable[[Scope, Patches], None]
"""Puts the hooks in that bring a run its calls."""


class _Active:
    """The operations of this process that have not ended."""

    def __init__(self) -> None:
        self.operations: list[Operation] = []
        self.lock = threading.RLock()


_active = session.part(_Active)


def paused(log: Log | None = None) -> "Operation | None":
    """The live run that waits at a breakpoint. With a log, it has to be that run."""
    return next((each for each in _active.operations if each.is_paused and log in (None, each.run.log)), None)


def resources(variables: Variables) -> list[Rewindable]:
    """All that a run rewinds, in the order in which it is restored.

    The environment can undo masks, so it is first.
    """
    return [
        Environment(),
        WorkingFolder(variables.plan.files.folder if variables.plan.files else None),
        variables,
        Caches(variables),
        Leftovers(variables),
        Logins(variables),
    ]


class Operation:
    """Rewinds the state, puts the hooks in, runs the program as a `Run`, and takes all that back."""

    def __init__(self, program: Program, plan: Plan, attach: Attach) -> None:
        """Restores the state and starts the run. On an error, all is as it was."""
        self.program, self.plan = program, plan
        self.result: object = None
        self.error: BaseException | None = None
        self.on_close: list[Callable[[], None]] = []
        self._patches = Patches()
        self._variables = Variables(program, plan)
        self._resources = resources(self._variables)
        self._files: Files | None = None
        self.left_unrestored = ""
        """Says which of the user's files could not be put back."""
        self._greenlet: Any = None
        self._loop: asyncio.AbstractEventLoop | None = None
        self._task: asyncio.Task[None] | None = None
        self._paused = threading.Event()
        self._is_closed = False
        self._surroundings = contextlib.ExitStack()
        self._enlist()
        vault.begin_run(self)
        try:
            with within(None):
                self._surroundings.enter_context(program.surroundings())
                self._open(attach)
        except BaseException:
            self._patches.roll_back()
            self._roll_back()
            if self._files and (failure := self._files.tracked.close(keep=False)):
                warn(failure)
            self._surroundings.close()
            _active.operations.remove(self)
            vault.end_run(self)
            raise

    @property
    def is_paused(self) -> bool:
        return hasattr(self, "run") and self.run.pauses.current is not None

    def _enlist(self) -> None:
        """Recordings may overlap. A replay or a fork rewinds variables, so it runs alone."""
        with _active.lock:
            for other in _active.operations:
                if not (self.plan.tape or other.plan.mode.restores_state):
                    continue
                if other.is_paused:
                    raise VCRError(
                        "Another run is paused in this process. "
                        "Go on with its resume(), or end it with abort()."
                    )
                raise VCRError("Another run is active in this process. Wait for it to end.")
            _active.operations.append(self)

    def _open(self, attach: Attach) -> None:
        plan, program = self.plan, self.program
        if isinstance(program.spec, CellSpec | ScriptSpec):
            vault.learn_source(program.spec.source)
        notes = []
        if plan.files:  # they come first, since they may have the secrets that the variables need
            self._files = Files(plan, plan.files)
        if plan.tape and plan.mode.restores_state:
            notes = [note for resource in self._resources for note in resource.restore(plan.tape)]
        if plan.mode is Mode.UNPAUSE and not self._claim_the_pause():
            plan.mode = Mode.GO_ON
            notes.append("This pause has gone on before, or was aborted. So a new unsafe call is held.")
        self.run = run = Run(
            plan, self._variables, self._resources, self._way_to_pause, self._files, self._patches
        )
        if plan.stubs:
            unstored.stubs[run.log.id] = plan.stubs
        row = run.log.row
        head = BeginEvent(
            id=row.id,
            time=row.started,
            name=row.name,
            parent=row.parent,
            tree=row.tree,
            forked_at=row.forked_at,
            module=program.module,
            foreign=plan.is_foreign,
            skip=sorted(plan.skip),
            matching=plan.matching,
        )
        run.recorder.begin(head, stored_plan.stored(plan, program))
        for note in notes:
            run.recorder.note(note)
        if self._files:
            self._files.begin(run.control, run.player.prefix if run.player else None)
        attach(Scope(run.context), self._patches)
        ToolFinder(run, self._patches)
        if plan.imported:
            plan.imported.begin(run.log, run.ledger, run.reveal, run.recorder.note)
        handles = self._variables.snapshots.handles
        open_files.watch(handles, self._patches, everywhere=plan.tape is not None)
        if plan.tape:
            databases.guard_kept_methods(handles, self._patches)

    def _claim_the_pause(self) -> bool:
        """Going on from a pause lets every call run, so it happens once."""
        plan, tape = self.plan, self.plan.tape
        assert tape and plan.store
        # A file brings its runs along, but not its store's claims.
        if any(log.row.parent == tape.id and "free" in log.begin_body().modes for log in plan.tree()):
            return False
        return plan.store.claim(tape.row, PAUSE)

    def _roll_back(self) -> None:
        for resource in reversed(self._resources):
            resource.roll_back()

    def between(self) -> None:
        """Called after a top-level statement, which may have defined a tool."""
        recorder = self.run.recorder
        with within(None), recorder.lock:
            if not recorder.ended and self.plan.tools:
                recorder.look(None)
        self.run.control.check()

    # Running.

    def _execute(self) -> None:
        try:
            with within(self.run.context):
                self._arm()
                self.result = self.program.run(self.program, self.between)
        except BaseException as error:
            self.error = error
        try:
            self.run.monitor.drive(self._settle())
        finally:
            self.close(self.result, self.error)

    async def _aexecute(self) -> None:
        async def body() -> None:
            try:
                with within(self.run.context):
                    self._arm()
                    self.result = await self.program.run(self.program, self.between)
            except BaseException as error:
                self.error = error

        # A task of its own, so that a stop can cancel it.
        task = asyncio.ensure_future(body())
        self.run.workers.adopt(task, self.run.context)
        try:
            await task
            await self.run.monitor.adrive(self._settle())
        except asyncio.CancelledError as cancelled:
            self.error = self.error or cancelled
        finally:
            self.close(self.result, self.error)

    def _arm(self) -> None:
        with within(None), self.run.monitor.lock:
            self.run.editor.arm()

    def _settle(self) -> Waits[None]:
        """Waits until the lanes that are left have made their recorded calls, and effects have ended."""
        run, player = self.run, self.run.player
        if player is None or isinstance(self.error, KeyboardInterrupt):
            return
        player.prefix.arrived("")
        control = run.control
        while control.lanes.busy and (control.lanes.working or not run.monitor.blocks_a_loop):
            serving = (
                not control.latch and player.prefix.next() is not None and not player.prefix.is_stalled()
            )
            if not (serving or control.effects_open):
                break
            yield

    def start(self) -> None:
        """Runs until the program ends or pauses."""
        if self.program.is_async:
            event_loop.complete(self.astart(), self.program.idle_loop)
        elif self.plan.breaks:
            import greenlet

            self._greenlet = greenlet.greenlet(self._execute)
            self._greenlet.gr_context = contextvars.copy_context()
            self._loop = asyncio._get_running_loop()
            self._greenlet.switch()
        else:
            self._execute()

    async def astart(self) -> None:
        if not self.program.is_async:
            return self.start()
        self._task = asyncio.ensure_future(self._aexecute())
        await self._until_paused()

    async def _until_paused(self) -> None:
        assert self._task
        try:
            while not self._task.done() and not self._paused.is_set():
                await asyncio.wait([self._task], timeout=0.02 if self.plan.breaks else None)
        except asyncio.CancelledError:
            self._task.cancel()
            await asyncio.wait([self._task])
            raise
        if self._task.done():
            self._task.result()

    def _way_to_pause(self) -> Pause | None:
        import greenlet

        if self._task is not None:
            blocks = self.run.monitor.blocks_a_loop and asyncio._get_running_loop() is self._task.get_loop()
            return None if blocks else Pause(None, self._paused.set)
        here = greenlet.getcurrent() is self._greenlet and asyncio._get_running_loop() is self._loop
        return Pause(lambda: self._greenlet.parent.switch(), self._paused.set) if here else None

    def go_on(self) -> None:
        if self._task:
            return event_loop.complete(self.ago_on(), self.program.idle_loop)
        import greenlet

        self._release()
        self._greenlet.parent = greenlet.getcurrent()
        self._greenlet.switch()

    async def ago_on(self) -> None:
        if not self._task:
            return self.go_on()
        self._release()
        await self._until_paused()

    def _release(self) -> None:
        pause = self.run.pauses.current
        assert pause
        self._paused.clear()
        pause.over.set()

    def abort(self) -> None:
        self.run.control.latch_on(Latch("interrupted", error="Aborted at a breakpoint"))
        self.go_on()

    # The end.

    def served_its_error(self) -> bool:
        """Whether the exception that ended the run came from the tape."""
        failures, entries = self.run.failures, self.run.log.entries
        return any(each.id == id(self.error) and entries[each.step].head.source for each in failures)

    def close(self, result: object, error: BaseException | None) -> None:
        """Ends the run. Only the first call counts."""
        with uninterrupted():
            if not self._is_closed:
                self._is_closed = True
                self._close(result, error)

    def interrupted(self, interrupt: KeyboardInterrupt) -> None:
        """Ends a run whose interrupt came just before its program started, or just after that ended."""
        if not self.is_paused and not (self._task and not self._task.done()):
            self.close(None, interrupt)

    def _close(self, result: object, error: BaseException | None) -> None:
        run = self.run
        self.result = result
        self.error = None if run.control.latch or isinstance(error, Stop) else error
        try:
            with within(None), run.monitor.lock:
                try:
                    with run.recorder.shield("end the run"):
                        ending.finish(run, self.program, result, error)
                finally:
                    run.recorder.ended = True
                    run.monitor.changed()
                    run.writer.close()
        finally:
            self._clean_up()

    def _clean_up(self) -> None:
        run, row = self.run, self.run.log.row
        self._variables.remember_seen(row.id)
        run.editor.state_edits.disarm()
        if row.status == "running":
            row.status = "error"
        if run.player:
            run.control.lanes.cancel()
        # What is still at work for a fork keeps the hooks, which stop its next call.
        with run.monitor.lock:
            lingering = run.player is not None and run.control.lanes.busy
            run.workers.on_idle = self._patches.roll_back if lingering else None
        if not lingering:
            self._patches.roll_back()
        if is_rolled_back := not self.plan.mode.keeps_state or row.status == "diverged":
            self._roll_back()
        with within(None), run.monitor.lock:
            run.confiner.end()
            self.left_unrestored = self._files.close(row.status) if self._files else ""
        if self._files and is_rolled_back:  # the folder to go back to may have been missing until now
            next(each for each in self._resources if isinstance(each, WorkingFolder)).roll_back()
        if self.plan.mode is Mode.UNPAUSE and run.log.stopped_early and self.plan.store and self.plan.tape:
            with within(None), contextlib.suppress(StoreError):
                self.plan.store.give_back(self.plan.tape.row, PAUSE)
        run.recorder.release()
        self._surroundings.close()
        _active.operations.remove(self)
        vault.end_run(self)
        run.notify()
        for callback in self.on_close:
            with contextlib.suppress(Exception):
                callback()
