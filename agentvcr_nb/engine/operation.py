"""The one operation: run a program under a plan. Record, replay, fork and resume differ only in the plan."""

import asyncio
import contextlib
import contextvars
import threading
from collections.abc import Callable
from typing import Any

from ..errors import VCRError
from ..secrets.vault import vault
from ..state.restoring.undo import Undo
from . import ending, live_objects, stored_plan
from .concurrency import event_loop
from .concurrency.pauses import Pause
from .guard import audit, open_handles
from .hooks.patches import Patches
from .plan import Plan
from .program import Program
from .recording.recorder import without_empty
from .rewind.variables import rewind
from .run import Run
from .scope import within
from .stop import Latch, Stop
from .waiting import Waits

Attach = Callable[[Run, Patches], None]
"""Puts the hooks in that bring a run its calls."""

active: list["Operation"] = []
_admitting = threading.RLock()


class Operation:
    def __init__(self, program: Program, plan: Plan, attach: Attach) -> None:
        """Restores the state and starts the run. On an error, all is as it was."""
        self.program, self.plan = program, plan
        self.result: Any = None
        self.error: BaseException | None = None
        self.on_close: list[Callable[[], None]] = []
        self._patches, self._undo = Patches(), Undo()
        self._greenlet: Any = None
        self._loop: Any = None
        self._task: asyncio.Task[None] | None = None
        self._paused = threading.Event()
        self._enlist()
        try:
            with within(None):
                self._open(attach)
        except BaseException:
            self._patches.undo()
            self._undo.roll_back()
            active.remove(self)
            raise

    def _enlist(self) -> None:
        """Recordings may overlap. A replay or a fork rewinds variables, so it runs alone."""
        with _admitting:
            for other in active:
                if self.plan.tape or other.plan.restore:
                    paused = hasattr(other, "run") and other.run.pauses.current
                    advice = (
                        "Go on with its resume(), or end it with abort()" if paused else "Wait for it to end"
                    )
                    raise VCRError(
                        f"Another run is {'paused' if paused else 'active'} in this process. {advice}."
                    )
            active.append(self)

    def _open(self, attach: Attach) -> None:
        plan, program = self.plan, self.program
        self._undo.note_variables(program.variables)
        vault.learn_source(program.spec.get("source", ""))
        notes = rewind(program, plan, plan.tape, self._undo) if plan.tape and plan.restore else []
        self.run = run = Run(plan)
        snapshots = run.recorder.snapshots
        tracker = snapshots.tracker
        tracker.roots.name(tracker.roots.space(program.variables), program.roots)
        for code in program.codes:
            tracker.roots.code(code, program.variables)
        if program.call:
            tracker.root["call"] = program.call
        delta = snapshots.start()
        remembered = live_objects.of(run.log.id)
        remembered.start = {shadow.nid: shadow.value for shadow in tracker.shadows.values()}
        remembered.seen = {key: type(shadow.value) for key, shadow in tracker.shadows.items()}
        if plan.stubs:
            live_objects.stubs[run.log.id] = plan.stubs
        if program.call:
            live_objects.functions[run.log.id] = program.call["function"]
        for shadow in tracker.shadows.values() if plan.restore else ():
            if not snapshots.is_own(shadow):
                self._undo.note_shadow(shadow)
        row = run.log.row
        head: dict[str, Any] = {"name": row.name, "parent": row.parent, "tree": row.tree, "at": row.forked_at}
        head.update(
            module=program.variables.get("__name__"), foreign=plan.foreign, skip=sorted(plan.skip) or None
        )
        run.recorder.begin(without_empty(head), stored_plan.stored(plan, program), delta)
        for note in notes:
            run.note(note)
        run.pauses.way = self._way_to_pause
        attach(run, self._patches)
        if plan.tape:
            audit.install()
            open_handles.install(run, self._patches)

    def between(self) -> None:
        """After a top-level statement, which may have defined a tool."""
        run = self.run
        with within(None), run.monitor.lock:
            if not run.ended and run.seeks_tools():
                run.recorder.look(None)
        run.check()

    # Running.

    def _execute(self) -> None:
        try:
            with within(self.run.scope):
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
                with within(self.run.scope):
                    self._arm()
                    self.result = await self.program.run(self.program, self.between)
            except BaseException as error:
                self.error = error

        # A task of its own, so that a stop can cancel it.
        task = asyncio.ensure_future(body())
        self.run.lanes.adopt(task, self.run.scope)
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
        """Lets lanes that the program did not wait for reach their recorded calls, and effects end."""
        run, player = self.run, self.run.player
        if player is None or isinstance(self.error, KeyboardInterrupt):
            return
        player.prefix.arrived("")
        while run.lanes.busy and (run.lanes.working or not run.monitor.blocks_a_loop):
            serving = not run.latch and player.prefix.next() is not None and not player.prefix.is_stalled()
            if not (serving or run.effects_open):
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
        self.run.latch_on(Latch("interrupted", error="Aborted at a breakpoint"))
        self.go_on()

    # The end.

    def served_its_error(self) -> bool:
        return any(
            key == id(self.error) and "source" in self.run.log.entries[i].head
            for key, _, i in self.run.failures
        )

    def close(self, result: Any, error: BaseException | None) -> None:
        run = self.run
        self.result, self.error = result, None if run.latch or isinstance(error, Stop) else error
        try:
            with within(None), run.monitor.lock:
                try:
                    with run.shield("end the run"):
                        ending.finish(run, self.program, result, error)
                finally:
                    run.ended = True
                    run.monitor.changed()
                    run.writer.close()
        finally:
            self._clean_up()

    def _clean_up(self) -> None:
        run = self.run
        tracker = run.recorder.snapshots.tracker
        live_objects.of(run.log.id).seen.update(
            (key, type(shadow.value)) for key, shadow in tracker.shadows.items()
        )
        run.editor.state_edits.armed, run.editor.state_edits.pending = [], False
        run.editor.state_edits.untrace_here()
        if run.log.row.status == "running":
            run.log.row.status = "error"
        if run.player:
            run.lanes.cancel()
        # What is still at work for a fork keeps the hooks, which stop its next call.
        with run.monitor.lock:
            lingering = run.player is not None and run.lanes.busy
            run.lanes.on_idle = self._patches.undo if lingering else None
        if not lingering:
            self._patches.undo()
        if self.plan.restore and (not self.plan.keep or run.log.row.status == "diverged"):
            self._undo.roll_back()
        self._undo = Undo()
        run.recorder.release()
        active.remove(self)
        run.notify()
        for callback in self.on_close:
            with contextlib.suppress(Exception):
                callback()
