"""A run in progress: it puts the parts of the engine together. No part knows of the whole."""

import contextlib
import os
import time
import uuid
from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar, cast

from ..errors import StoreError, warn
from ..store.writer import RunWriter
from ..tape.row import RunRow, this_process
from . import trace_context
from .boundary import Boundary
from .call import Call, KeyedCall, Outcome
from .concurrency.order import Order
from .concurrency.pauses import Pause, Pauses
from .concurrency.workers import Workers
from .context import Context, Freedom, within
from .control import Control
from .edits.editor import Editor
from .files.resource import Files
from .hooks.patches import Patches
from .modes import Mode
from .plan import Plan
from .recorder import Recorder
from .replay.draws import Draws
from .replay.player import Player
from .rewind.resource import Rewindable
from .rewind.variables import Variables
from .sandbox.confiner import Confiner
from .verdict import Ledger
from .waiting import Monitor

T = TypeVar("T")


class Failure(NamedTuple):
    """An exception that a step raised. It is known again by its id and its text, without being kept alive."""

    id: int
    text: str
    step: int


class CallListener:
    """Is told of each call. Its methods are called outside any context."""

    def recast(self, call: Call, context: Context) -> Call:
        """May describe the call of a marked or named function in another way."""
        return call

    def before(self, call: Call, context: Context) -> None:
        """The call is about to be admitted. Other steps may be made first."""

    def after(self, call: Call, outcome: Outcome, context: Context) -> None:
        """Its step has ended, and the agent is about to get the outcome."""


def _new_row(plan: Plan) -> RunRow:
    run_id = uuid.uuid4().hex[:12]
    tree = (plan.tape and plan.tape.row.tree) or run_id
    row = RunRow(run_id, plan.name, "running", plan.parent, tree, plan.at, time.time())
    row.made_by, row.owner = plan.made_by, this_process()
    if not plan.parent and (cause := trace_context.current()):
        row.cause_trace, row.cause_span = cause
    return row


def _store_failed(error: StoreError) -> None:
    with contextlib.suppress(Exception):
        warn(f"{error} The run goes on, and is kept in memory until it can be saved.")


def _freedom(plan: Plan) -> Freedom:
    if plan.tape is None:
        return "now"
    return "later" if plan.mode is Mode.UNPAUSE else "never"


class Run:
    """The parts that serve, decide about and record the calls of one run.

    A recording has no player or boundary.
    """

    def __init__(
        self,
        plan: Plan,
        variables: Variables,
        resources: Sequence[Rewindable],
        way_to_pause: Callable[[], Pause | None],
        files: Files | None,
        patches: Patches,
    ) -> None:
        self.files, self.patches = files, patches
        self.confiner = Confiner(files.tracked if files else None, is_wanted=bool(plan.sandbox))
        self.plan, self.pid, self.reveal = plan, os.getpid(), plan.revealer()
        self.monitor = Monitor()
        self.writer = RunWriter(_new_row(plan), plan.store, _store_failed)
        self.recorder = Recorder(self.writer, self.monitor.lock, variables, resources)
        self.log = self.recorder.log
        self.control = control = Control(
            self.recorder, self.monitor, self._is_early, has_tape=plan.tape is not None
        )
        self.ledger = Ledger(plan.skip)
        written = self.recorder.footprints.written
        self.boundary = (
            Boundary(plan, self.ledger, self.log, written, files.staleness if files else None)
            if plan.tape
            else None
        )
        self.player = Player(plan, plan.tape, control, self.ledger) if plan.tape else None
        if self.player and files:
            self.player.serve_files = files.serve
        self.draws = Draws(plan, self.log, self.reveal)
        self.editor = Editor(plan, control, self.player)
        self.order = Order(control, self.player, self.editor)
        self.workers = Workers(control, self.player, self.order, self.editor.state_edits)
        self.pauses = Pauses(plan, control, way_to_pause)
        self.context = Context(self, free=_freedom(plan))
        """That of the program's own code."""
        self.failures: deque[Failure] = deque(maxlen=256)
        self.listener = CallListener()
        self.confined: dict[int, tuple[KeyedCall, Context]] = {}
        """By their steps, the calls that run only for as long as they have no effect."""
        self._locals: dict[type, object] = {}

    def local(self, cls: type[T]) -> T:
        """The run's one instance of a class that takes no arguments."""
        if cls not in self._locals:
            self._locals.setdefault(cls, cls())  # of two threads that come together, one wins
        return cast(T, self._locals[cls])

    def describe(self, call: Call, *, has_just_looked: bool = False) -> KeyedCall:
        # A test's calls are matched by their whole arguments, in words that fit any machine.
        keyed = self.recorder.describe(call, has_just_looked=has_just_looked and not self.plan.rekey)
        if self.plan.rekey:
            self.plan.rekey(keyed, self.recorder.variables.snapshots.identity)
        return keyed

    def takes_calls_from(self, lane: str) -> bool:
        """After its end, a fork still takes the calls of what is at work for it, so as to stop them."""
        return not self.recorder.ended or (self.player is not None and self.control.lanes.is_at_work(lane))

    def is_past_prefix(self) -> bool:
        with self.monitor.lock:
            return self.player is None or self.player.is_past_prefix()

    def _is_early(self) -> bool:
        return self.player is not None and not self.player.reached and not self.player.is_past_prefix()

    def moved_on(self) -> None:
        """Called after a step's end, before the agent gets control back."""
        if self.files:
            self.files.moved_on()
        self.editor.arm()
        self.control.moved_on()

    def notify(self) -> None:
        """Tells the views that there is something new."""
        for watcher in list(self.log.watchers):
            with within(None), contextlib.suppress(Exception):
                watcher()


def run_of(context: Context) -> Run:
    return cast(Run, context.owner)
