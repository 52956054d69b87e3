"""A run in progress: its parts, and the latch that stops it."""

import contextlib
import os
import time
import uuid
from collections import deque
from collections.abc import Callable
from typing import Any, NoReturn

from ..errors import StoreError, warn
from ..secrets.vault import MissingSecret, vault
from ..store.writer import RunWriter
from ..tape.row import RunRow, this_process
from . import exceptions, trace_context
from .boundary.rules import Boundary
from .concurrency.lanes import Lanes
from .concurrency.order import Order
from .concurrency.pauses import Pauses
from .edits.editor import Editor
from .frames import user_frames
from .plan import Plan
from .recording.recorder import KeyedCall, Recorder
from .replay.draws import Draws
from .replay.player import Player
from .scope import Scope, within
from .stop import Latch, Stop, explain
from .waiting import Monitor


def revealer(plan: Plan) -> Any:
    names = plan.tape.secrets if plan.tape else {}
    given = {
        mask: plan.secrets[key] for mask, name in names.items() for key in (name, mask) if key in plan.secrets
    }
    for name, value in plan.secrets.items():
        mask = vault.add(name, value)
        # Where several secrets had one name, the value itself says which one it is.
        if mask in names:
            given = {other: held for other, held in given.items() if held != value}

    def reveal(text: str) -> str:
        try:
            return vault.reveal(text, given)
        except MissingSecret as missing:
            raise MissingSecret(missing.mask, names.get(missing.mask)) from None

    return reveal


class _Shield:
    def __init__(self, run: "Run", doing: str) -> None:
        self._run, self._doing = run, doing

    def __enter__(self) -> None:
        return None

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> bool:
        if not isinstance(error, Exception):
            return False
        self._run.fault(f"The recorder failed to {self._doing}", error)
        return True


class Run:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.pid = plan, os.getpid()
        self.monitor = Monitor()
        self.latch: Latch | None = None
        self.ended = False
        self.effects_open = 0
        self.failures: deque[tuple[int, str, int]] = deque(maxlen=256)
        """The id and text of an exception, and the step that raised it."""
        self.attached: dict[str, Any] = {}
        """What adapters keep for this run."""
        self.on_finish: dict[Any, Callable[[], None]] = {}
        """Called before the run ends, unless taken out: to end a stream that was left open, for one."""
        self.seeks_tools: Callable[[], bool] = bool
        self.reveal = revealer(plan)
        self._faults: set[str] = set()
        self._cancelled = False
        run_id = uuid.uuid4().hex[:12]
        tree = (plan.tape and plan.tape.row.tree) or run_id
        row = RunRow(
            run_id,
            plan.name,
            "running",
            plan.parent,
            tree,
            plan.at,
            time.time(),
            made_by=plan.made_by,
            owner=this_process(),
        )
        if not plan.parent and (cause := trace_context.current()):
            row.cause_trace, row.cause_span = cause
        self.writer = RunWriter(row, plan.store, self._store_failed)
        self.recorder = Recorder(self.writer, self.fault)
        self.log = self.recorder.log
        self.boundary = Boundary(plan, run_id) if plan.tape else None
        self.player = Player(self, plan.tape) if plan.tape else None
        self.draws = Draws(plan.tape, plan.tree() if plan.at is not None or plan.lenient else [], self.reveal)
        self.editor, self.lanes, self.order, self.pauses = (
            Editor(self),
            Lanes(self),
            Order(self),
            Pauses(self),
        )
        self.scope = Scope(self, permission="now" if not plan.tape else "later" if plan.free else "never")
        self._passing = plan.tape.held.head if plan.tape and plan.tape.held and not plan.lenient else None

    def is_past_prefix(self) -> bool:
        with self.monitor.lock:
            return self.player is None or (self.player.forks and self.player.prefix.next() is None)

    def passes_once(self, described: KeyedCall) -> bool:
        """A run that goes on from an unwound pause does not pause at the same call again."""
        passing, self._passing = self._passing, None
        return passing is not None and passing["name"] == described.call.name

    def commit(self) -> None:
        self.writer.commit()

    def moved_on(self) -> None:
        """After a step's end, or any other moment, before the agent goes on."""
        self.editor.arm()
        if self.latch:
            self._cancel()
        self.monitor.changed()

    def notify(self) -> None:
        for watcher in list(self.log.watchers):
            with within(None), contextlib.suppress(Exception):
                watcher()

    def note(self, text: str) -> None:
        with self.monitor.lock:
            if vault.mask(text) not in self.log.notes and not self.ended:
                self.recorder.write({"e": "note", "text": text})

    def fault(self, what: str, error: Exception) -> None:
        if os.environ.get("AGENTVCR_DEBUG"):
            raise error
        if what not in self._faults:
            self._faults.add(what)
            with contextlib.suppress(Exception):
                self.note(f"{what}, so this trace is incomplete: {exceptions.describe(error)}")

    def shield(self, doing: str) -> "_Shield":
        """Rule 1: in its `with`, a fault in the recorder is a warning, never the agent's crash."""
        return _Shield(self, doing)

    def _store_failed(self, error: StoreError) -> None:
        with contextlib.suppress(Exception):
            warn(f"{error} The run goes on, and is kept in memory until it can be saved.")

    def check(self) -> None:
        if self.latch or (self.ended and self.player):
            raise Stop

    def hold(
        self, latch: Latch, described: KeyedCall, scope: Scope, asked: KeyedCall | None = None
    ) -> NoReturn:
        """Stops before a call, which the trace then shows as `blocked`."""
        if not self.latch and not self.ended:
            with self.shield("record the held call"):
                self.recorder.look(user_frames() + scope.frames)
                marks = {"reason": latch.reason, "asked": asked and asked.key != described.key and asked.key}
                self.recorder.hold(described, scope, marks, explain(latch, len(self.log.entries)))
        self.stop(latch)

    def stop(self, latch: Latch) -> NoReturn:
        self.latch_on(latch)
        raise Stop

    def latch_on(self, latch: Latch) -> None:
        with self.monitor.lock:
            if not self.latch and not self.ended:
                player = self.player
                latch.early = (
                    player is not None
                    and not player.reached
                    and (not player.forks or player.prefix.next() is not None)
                )
                self.latch = latch
                self._cancel()
                self.monitor.changed()

    def _cancel(self) -> None:
        # A payment that is cancelled halfway has an outcome that nobody knows, so those finish first.
        if not self._cancelled and not self.effects_open:
            self._cancelled = True
            self.lanes.cancel()
