"""Writes a run's events: for calls that run, and for calls that are served from another run."""

import asyncio
import contextlib
import dataclasses
import operator
import os
import time
from collections import Counter
from collections.abc import Callable, Sequence
from threading import RLock
from types import FrameType
from typing import NamedTuple

from msgspec.structs import asdict, replace

from ..data.bill import as_text, bill_of
from ..data.chat import Usage
from ..data.check import ProblemKind
from ..data.roles import voice_of
from ..data.step import Origin
from ..data.step_kinds import AGENT, MODEL
from ..secrets.vault import vault
from ..state.codec.encode import document
from ..state.codec.nodes import Delta
from ..state.values.bulk import in_bulk
from ..state.values.contents import Globals
from ..store.writer import RunWriter
from ..tape.bodies import BeginBody, CallBody, Draw, DrawsBody, OutcomeBody
from ..tape.events import (
    BeginEvent,
    DrawsEvent,
    EndEvent,
    Event,
    HeldEvent,
    NoteEvent,
    OpenEvent,
    ProblemEvent,
    StartEvent,
)
from ..tape.fields import Record
from ..tape.log import Entry, Log
from ..tape.requests import KeyedRequest, RequestEncoder
from . import exceptions
from .burden import Burden, cpu_seconds
from .call import Call, KeyedCall, ModelTurn, Outcome, OutcomeSummary
from .context import Context
from .footprints.recording import WRITES, Footprints, extent_of
from .keys import keyed_call
from .outcomes import OutcomeDraft, is_used_up_by_reading
from .rewind.resource import Rewindable
from .rewind.variables import Variables
from .stop import Latch, explain

# The clock that user code sees is patched while a run is active.
now = time.time
_MOST_PROBLEMS = 200
_counts = operator.attrgetter(*(field.name for field in dataclasses.fields(Usage)))


def _bill(call: Call, outcome: Outcome, summary: OutcomeSummary) -> str:
    """A request that was refused, or that got no reply, has none."""
    url, reply = call.data.get("url"), outcome.value
    if not isinstance(url, str) or not isinstance(reply, dict) or outcome.data.get("status", 200) >= 300:
        return ""
    cut = bool(outcome.left or outcome.error or summary.error)
    return as_text(bill_of(url, call.model, summary.model, reply, cut=cut))


def _note_the_voice(body: CallBody, keyed: KeyedCall) -> None:
    """Stores what the request itself does not tell of its role."""
    if keyed.voice and isinstance(keyed.call, ModelTurn):
        body.site = keyed.voice.site
        if voice_of(keyed.call.first_messages(), (), "", None).system != keyed.voice.system:
            body.asked_system = keyed.voice.system


def _rounded(seconds: float) -> float:
    """`round(seconds, 6)` goes by way of text, which takes ten times as long."""
    return round(seconds * 1e6) / 1e6


def timestamp() -> float:
    return _rounded(now())


def _since(entry: Entry, until: float | None = None) -> float:
    return max(0.0, _rounded((until or now()) - entry.head.time))


class Mark(NamedTuple):
    """A moment at which a step may later be said to have started."""

    time: float
    changes: int
    """How many changes of state had been seen."""


class _Shield:
    def __init__(self, recorder: "Recorder", doing: str) -> None:
        self._recorder, self._doing = recorder, doing

    def __enter__(self) -> None:
        return None

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if not isinstance(error, Exception):
            return False
        self._recorder.fault(f"The recorder failed to {self._doing}", error)
        return True


class Recorder:
    """Turns calls, outcomes and changes of state into events. It decides nothing. Hold `lock` to use it."""

    def __init__(
        self, writer: RunWriter, lock: "RLock", variables: Variables, resources: Sequence[Rewindable]
    ) -> None:
        """`variables` is one of the `resources`. Its tracker stores the snapshots of all of them."""
        self.writer, self.lock, self.variables, self.resources = writer, lock, variables, resources
        self.log = Log(writer.row, writer.events)
        self.footprints = Footprints(self.log)
        self.burden = Burden()
        self.ended = False
        self.draws: list[Draw] = []
        """Those that wait for the next event."""
        self.after_look: list[Callable[[], None]] = []
        self._requests = RequestEncoder()
        self._delta: Delta = []
        """The changes of state that wait for the next event that has a state."""
        self._changes_written = 0
        self._saw_all = False
        """Whether the last look has come to its end."""
        self._voices: dict[int, int] = {}
        """The number of each voice, by its hash."""
        self._turns: Counter[str | None] = Counter()
        self._slots: dict[int, tuple[str, int]] = {}
        """For each open step of a side lane: the lane, and the slot that it is drawn at."""
        self._watched: set[int] = set()
        """The ids of the calls whose changes the resources follow."""
        self._faults: set[str] = set()
        self._problems: set[tuple[str, int | None, str]] = set()

    def write(
        self, head: Event, body: Record | None = None, *, state: bool = False, as_of: Mark | None = None
    ) -> None:
        if self.draws:
            draws, self.draws = self.draws, []
            self.writer.add(DrawsEvent(), DrawsBody(draws))
        delta = None
        if state:
            cut = max(0, as_of.changes - self._changes_written) if as_of else len(self._delta)
            delta, self._delta = self._delta[:cut], self._delta[cut:]
            self._changes_written += cut
        start = cpu_seconds() if delta else 0.0
        self.writer.add(head, body, delta)
        if delta:
            self.burden.seconds += cpu_seconds() - start
        if state:
            self.burden.weigh(self.variables.snapshots.tracker.shadows.values(), self.writer.state_bytes)
        self.log.catch_up()

    # Warnings.

    def note(self, text: str) -> None:
        """A warning that is kept with the run, and shown at its end."""
        with self.lock:
            if not self.ended and vault.mask(text) not in self.log.notes:
                self.write(NoteEvent(text))

    def problem(
        self,
        kind: ProblemKind,
        message: str,
        fix: str,
        step: int | None = None,
        *,
        wrote: str = "",
        before: str = "",
        is_a_hint: bool = False,
    ) -> None:
        """Notes for `trace.check()` what could make a replay wrong. The arguments are `ProblemEvent`'s."""
        with self.lock:
            is_new = (message, step, wrote) not in self._problems and len(self._problems) < _MOST_PROBLEMS
            if is_new and not self.ended:
                self._problems.add((message, step, wrote))
                self.write(
                    ProblemEvent(
                        kind=kind,
                        step=step,
                        message=message,
                        fix=fix,
                        wrote=wrote,
                        before=before,
                        is_a_hint=is_a_hint,
                    )
                )

    def fault(self, what: str, error: Exception) -> None:
        if os.environ.get("AGENTVCR_DEBUG"):
            raise error
        if what not in self._faults:
            self._faults.add(what)
            with contextlib.suppress(Exception):
                self.note(f"{what}, so this trace is incomplete: {exceptions.describe(error)}")
                self.problem("incomplete", f"{what}.", "Record again with AGENTVCR_DEBUG=1 to see the cause.")

    def shield(self, doing: str) -> _Shield:
        """Rule 1: in its `with`, a fault in the recorder is a warning, and never the agent's crash."""
        return _Shield(self, doing)

    # State.

    def _snapshot(self, frames: list[FrameType] | None) -> None:
        tracker = self.variables.snapshots.tracker
        for resource in self.resources:
            resource.snapshot(tracker.root, frames)
        start = cpu_seconds()
        self._delta += tracker.scan()
        self.burden.seconds += cpu_seconds() - start

    def look(self, frames: list[FrameType] | None) -> None:
        """Takes in what has changed. With None, the user's frames are taken to be as they were."""
        try:
            self._saw_all = False
            self._snapshot(frames)
            self._saw_all = True
            for callback in self.after_look:
                callback()
        except Exception as error:
            self.fault("A snapshot of the state failed", error)

    def executes(self, table: Globals | None, names: Sequence[str]) -> None:
        """Code that names these is about to run in a module's `table`, or with None in a dict of its own."""
        if table is not None and not self.variables.follows(table, names):
            self.look(None)
            for name in self.variables.follow_too(table, names, lambda: self.look(None)):
                message = f"{name} is used by code that was given to exec, and cannot be rewound."
                self.problem("handle", message, "Name it in the recorded cell.")
        self.variables.executes(table, names)

    def mark(self) -> Mark:
        return Mark(timestamp(), self._changes_written + len(self._delta))

    def withhold(self, draws: list[Draw]) -> None:
        """These belong to a step that has not been written yet."""
        taken = set(map(id, draws))
        self.draws = [draw for draw in self.draws if id(draw) not in taken]

    def begin(self, head: BeginEvent, body: BeginBody) -> None:
        with in_bulk():
            self.variables.follow_the_program()
            self._snapshot([])
            self.variables.started(self.log.id)
            self._snapshot([])
            self.write(head, body, state=True)
        self.writer.commit()

    def release(self) -> None:
        """Lets go of the agent's objects."""
        self.variables.release()
        self._requests, self.after_look = RequestEncoder(), []

    # Calls.

    def describe(self, call: Call, *, has_just_looked: bool = False) -> KeyedCall:
        """Straight after a look, a large argument is known from the state, and is not read again."""
        if call.json:
            return keyed_call(call, self._requests.prepare(call.input), self.variables, {})
        if not (has_just_looked and self._saw_all):
            return keyed_call(call, document(call.input), self.variables, {})
        start = cpu_seconds()
        stored, in_state, digests = self.variables.snapshots.digests.referring(call.input)
        keyed = keyed_call(call, stored, self.variables, digests)
        self.burden.seconds += cpu_seconds() - start
        keyed.in_state = in_state
        return keyed

    def head_for(self, keyed: KeyedCall, context: Context) -> StartEvent:
        """The head of the next step, to which the caller adds how the call was admitted."""
        call = keyed.call
        return StartEvent(
            index=len(self.log.entries),
            time=timestamp(),
            kind=call.kind,
            name=call.name,
            parent=context.parent,
            lane=context.lane,
            key=keyed.key,
            effect_keys=keyed.effect_keys,
            code=keyed.code,
            entered=call.entered,
            found=call.found is not None,
            model=call.model or None,
        )

    def _body(self, keyed: KeyedCall) -> CallBody:
        call, stored = keyed.call, keyed.stored
        body = CallBody(
            preview=call.preview(),
            data=call.data,
            depends_on=keyed.depends_on,
            found=call.found,
            call_id=call.call_id,
        )
        if call.besides:
            body.besides = document(call.besides)
        if call.signature is not None:
            parameters = call.signature.parameters.values()
            body.takes = [f"**{p.name}" if p.kind == p.VAR_KEYWORD else p.name for p in parameters]
        if isinstance(stored, KeyedRequest):
            body.request = stored.stored
        else:
            body.arguments, body.in_state = stored, list(keyed.in_state.items())
        return body

    def start(self, head: StartEvent, keyed: KeyedCall, context: Context, as_of: Mark | None = None) -> Entry:
        call = keyed.call
        if as_of:
            head.time = as_of.time
        head.agent = call.agent or (call.name if call.kind == AGENT else context.agent) or None
        if call.kind == MODEL:
            self._turns[head.agent] += 1
        if self._turns[head.agent] and call.kind != AGENT:
            head.turn = self._turns[head.agent] - 1
        if context.lane:
            head.slot = self._slot(head.index, context.lane)
        if self._slots:
            self.variables.overlap()
        body = self._body(keyed)
        if keyed.voice:
            if hash(keyed.voice) not in self._voices:
                _note_the_voice(body, keyed)
            head.voice = self._voices.setdefault(hash(keyed.voice), len(self._voices))
        self.write(head, body, state=True, as_of=as_of)
        if isinstance(keyed.stored, KeyedRequest):
            self._requests.keep(keyed.stored, head.index)
        self.writer.row.steps = head.index + 1
        if head.effect:
            self.writer.row.effects += 1
        return self.log.entries[-1]

    def _slot(self, index: int, lane: str) -> int:
        """A small number to draw the lane at, which no other lane with an open step has."""
        taken = dict(self._slots.values())
        slot = taken.get(lane) or min(set(range(1, len(taken) + 2)) - set(taken.values()))
        self._slots[index] = (lane, slot)
        return slot

    def hold(self, keyed: KeyedCall, context: Context, latch: Latch, asked: KeyedCall | None = None) -> None:
        """Writes the call that the run stops before. `asked` is that call before any edit."""
        assert latch.reason
        head = HeldEvent(**asdict(self.head_for(keyed, context)), reason=latch.reason)
        if latch.step is not None:
            head.index = latch.step
        if asked and asked.key != keyed.key:
            head.asked = asked.key
        body = self._body(keyed)
        _note_the_voice(body, keyed)
        body.message, body.why = explain(latch, head.index), latch.why
        self.write(head, body, state=True)

    def watch(self, call: Call, lane: str) -> None:
        """The user's function is about to run, so what it changes belongs to its outcome."""
        self._watched.add(id(call))
        for resource in self.resources:
            resource.step_starts(call, lane)

    def unwatch(self, call: Call, draft: OutcomeDraft | None = None) -> None:
        if id(call) in self._watched:
            self._watched.remove(id(call))
            with in_bulk():
                for resource in self.resources:
                    resource.step_ends(call, draft)

    def conclude(self, call: Call, outcome: Outcome) -> OutcomeDraft:
        """Encodes a call's result, and what it has changed."""
        draft = None
        try:
            if is_watched := id(call) in self._watched:
                self.look(None)
            seen = self.variables.snapshots.tracker.shadows if is_watched and self._saw_all else {}
            draft = OutcomeDraft(outcome, seen)
        finally:
            self.unwatch(call, draft)
        draft.drain()
        return draft

    def opened(self, entry: Entry) -> None:
        self.write(OpenEvent(index=entry.index, elapsed=_since(entry)))

    def end(
        self, entry: Entry, call: Call, outcome: Outcome, draft: OutcomeDraft | None
    ) -> dict[int, object]:
        """Gives the handles in the outcome. `draft` is that of a call which has been concluded before."""
        head = EndEvent(
            index=entry.index, elapsed=_since(entry, draft.time if draft else None), left=outcome.left
        )
        try:
            touched = self.footprints.take(entry)
            summary, draft = call.summary(outcome), draft or self.conclude(call, outcome)
        finally:
            self.close(entry, call)
        body, error = draft.body, outcome.error
        body.preview, body.touched, head.touched = summary.preview, touched, extent_of(touched)
        head.error, head.model, head.first_token_s = summary.error, summary.model, summary.first_token_s
        head.usage = _counts(summary.usage) if summary.usage else ()
        if call.kind == MODEL and not entry.head.given:
            head.bill = _bill(call, outcome, summary)
        if error:
            head.error = exceptions.describe(error)
            head.cancelled = isinstance(error, asyncio.CancelledError)
            head.cut = head.cancelled or isinstance(error, KeyboardInterrupt)
            body.data["traceback"] = exceptions.formatted(error)
        self.write(head, body)
        handles = draft.handles()
        # A found tool whose result cannot be served runs again, with the requests inside it served.
        may_run_again = call.found and not any(touch.how in (*WRITES, "command") for touch in touched)
        if handles and call.function and not (call.safe or call.entered or entry.head.given or may_run_again):
            self._report_handles(entry, draft.new_handles())
        return handles

    def _report_handles(self, entry: Entry, handles: list[object]) -> None:
        for handle in handles[:1]:
            told = f"{entry.name} returned a live {type(handle).__name__}, which cannot be served"
            if is_used_up_by_reading(handle):
                fix = f"Have {entry.name} return a list, or yield the items itself."
                self.problem("handle", f"{told}. A replay stops there.", fix, entry.index)
            else:
                fix = f"Have {entry.name} return plain data. If it may run again, give it safe=True."
                self.problem("handle", f"{told} after a restart.", fix, entry.index)

    def close(self, entry: Entry, call: Call) -> None:
        """The step is no longer open, whether or not its end is written."""
        self._slots.pop(entry.index, None)
        self.footprints.close(entry)
        self.unwatch(call)

    def end_as(self, entry: Entry, recorded: Entry, body: OutcomeBody) -> None:
        """Ends a served step as the recorded one ended."""
        self.write(replace(recorded.end, index=entry.index, elapsed=_since(entry)), body)

    def start_as(self, log: Log, recorded: Entry, parent: Entry, origin: Origin) -> Entry:
        """Copies a step that lies inside a served one.

        Nothing runs, but the branch can then be forked there.
        """
        index, body = len(self.log.entries), log.call_body(recorded)
        if body.in_state:  # this run's state never had those values
            body.arguments, body.in_state = log.arguments(recorded), []
        if body.request:
            request = self._requests.prepare(log.request(recorded))
            self._requests.keep(request, index)
            body.request = request.stored
        if recorded.kind == MODEL:
            self._turns[recorded.head.agent] += 1
        head = replace(
            recorded.head, index=index, time=timestamp(), parent=parent.index, effect=False, voice=None
        )
        head.origin = "edited" if recorded.head.origin == "edited" else origin
        head.source, head.copied = log.identity(recorded), True
        self.writer.row.steps = index + 1
        self.write(head, body, state=True)
        return self.log.entries[-1]
