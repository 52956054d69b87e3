"""The decision about one call: serve it, stand in for it, run it, or stop."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from types import FrameType
from typing import NoReturn

from ...data.json_values import map_text
from ...data.roles import voice_of
from ...data.step import Origin
from ...data.step_kinds import HTTP, MODEL
from ...errors import StoreError
from ...secrets.vault import MissingSecret
from ...state.codec.decode import Unavailable, as_recorded, copy_of
from ...state.compare import differences
from ...state.values.contents import MISSING
from ...tape.events import HoldReason, Permission, StartEvent
from ...tape.log import Entry, Log
from .. import confinement
from ..call import Call, KeyedCall, ModelTurn
from ..context import Context
from ..frames import site_of, user_frames
from ..live_objects import unstored
from ..outcomes import RecordedOutcome
from ..plan import matches
from ..recorder import Mark
from ..replay.player import Player
from ..run import Run, run_of
from ..staleness import changed_code, recorded_dependencies
from ..stop import Latch
from ..verdict import Verdict
from ..waiting import Waits
from .ticket import RunningCall, ServedCall

Admitted = RunningCall | ServedCall


@dataclass
class Begun:
    """What was noted at the start of a call that becomes a step only later."""

    keyed: KeyedCall
    frames: list[FrameType]
    mark: Mark
    has_ended: bool = False


def admit(call: Call, context: Context, begun: Begun | None = None) -> Waits[Admitted]:
    run = run_of(context)
    run.control.check()
    run.recorder.variables.pin(call)
    try:
        return (yield from _Admission(run, call, context, begun).decide())
    except BaseException:
        run.recorder.variables.unpin(call)
        raise
    finally:
        run.monitor.changed()


class _Admission:
    """One call on its way in. Before the fork point the player decides, and after it the boundary."""

    def __init__(self, run: Run, call: Call, context: Context, begun: Begun | None) -> None:
        self.run, self.context, self.begun = run, context, begun
        self.frames: list[FrameType] = (begun.frames if begun else []) or user_frames() + context.frames
        run.editor.state_edits.try_now(self.frames, context.lane)
        run.recorder.look(self.frames)
        self.asked = self.keyed = begun.keyed if begun else run.describe(call, has_just_looked=True)
        """The call as the agent made it, and as it is after any edit."""
        if isinstance(call, ModelTurn) and call.is_a_turn():
            with run.recorder.shield("tell a call's role"):
                agent, site = call.agent or context.agent or None, site_of(self.frames)
                self.asked.voice = voice_of(call.first_messages(), call.tools_offered(), site, agent)
        self.looked = len(run.log.events)
        self.given: object = MISSING
        """What `output=` gives for it."""
        self.recorded: Entry | None = None
        """Its step in the prefix, or the step at the fork point."""
        self.claimed = False
        """Whether the store is held for it, so that no other run can make the same effect meanwhile."""

    @property
    def call(self) -> Call:
        return self.keyed.call

    @property
    def _at(self) -> int:
        return self.recorded.index if self.recorded else len(self.run.log.entries)

    def decide(self) -> Waits[Admitted]:
        run, player = self.run, self.run.player
        if player:
            self.recorded = yield from player.place(self.asked, self.context)
        in_prefix = player is not None and self.recorded not in (None, player.prefix.target)
        if not in_prefix:
            if run.plan.arrive:
                run.plan.arrive(self.frames)
                run.control.stop(Latch("interrupted"))
            if not (self.begun and self.begun.has_ended):
                yield from run.pauses.before(self.asked, self.context, self.frames)
        if run.editor.edits:
            run.editor.state_edits.try_now(self.frames, self.context.lane)
            edited, self.given = run.editor.apply(self.asked, self._at, self.frames)
            if edited is not self.asked.call:
                self.keyed = run.describe(edited)
                self.keyed.voice = self.asked.voice
        # The state may have changed by an edit, or while the call waited for its turn.
        if run.editor.edits or self.looked != len(run.log.events):
            run.recorder.look(self.frames)
        if run.files and not self.begun:
            run.files.before_a_call(self.call, self.context.parent, self.recorded, is_served=in_prefix)
        if in_prefix and player and self.recorded:
            return (yield from self._in_prefix(player, self.recorded))
        return self._from_file() or self._decided()

    # Before the fork point.

    def _in_prefix(self, player: Player, recorded: Entry) -> Waits[Admitted]:
        run, prefix = self.run, player.prefix
        prefix.take(recorded.started)
        if prefix.enters(recorded):
            return self._entered(prefix.log, recorded)
        if prefix.serves(recorded):
            try:
                served = self._revive(prefix.log, recorded)
            except Unavailable as problem:
                may_run = self.call.safe or matches(run.plan.rerun, *self.call.names)
                if not may_run and confinement.is_sandboxed(self.call, run.plan):
                    prefix.forgo(recorded)
                    return self._run_it("sandbox")
                if self.call.found and not may_run and not confinement.has_written(prefix.log, recorded):
                    prefix.enter(recorded)
                    return self._entered(prefix.log, recorded)
                if not may_run:
                    self._hold("handle", f"It cannot be served: {problem}.")
                prefix.forgo(recorded)
                return self._run_it("rerun")
            changed = self._compare(prefix.log, recorded)
            head = self._head("replayed")
            head.changed = changed
            return self._serve(served, head, in_prefix=True)
        # It was in flight at the fork point. It keeps its place, and nothing of it runs before the rest.
        if not player.forks:
            head = self._head("replayed")
            head.source = prefix.log.identity(recorded)
            self._start(head)
            player.after_moment()
            yield from player.finish_prefix(None)
            yield from player.past_the_end(self.keyed, self.context)
            self._hold("unsettled", "The recording never finished it.")
        admitted: Admitted | None = self._from_file()
        verdict = Verdict()
        if admitted is None:
            with self._claiming():
                verdict = self._verdict()
                # A call that is to be held stops the run, so that waits until the prefix has been served.
                if not verdict.reason:
                    admitted = self._after_prefix(verdict)
        run.monitor.changed()
        yield from player.finish_prefix(None)
        return admitted or self._after_prefix(verdict)

    def _compare(self, log: Log, recorded: Entry) -> str | None:
        """Warns where a served call is not the recorded one. Gives the path at which its input differs."""
        call, note = self.call, self.run.recorder.note
        if cause := changed_code(log, recorded, self.keyed.code, self.keyed.depends_on):
            note(f"{call.name} was served from the recording, but {cause} since.")
        if self.keyed.key == recorded.head.key:
            return recorded.head.changed
        change = next(differences(log.input(recorded), as_recorded(call.input)), None)
        path = change.path if change else "target"
        note(f"Step {recorded.index} ({call.name}) was served as recorded, though its {path} has changed.")
        return path

    def _entered(self, log: Log, recorded: Entry) -> RunningCall:
        """The step holds other calls, or the fork point.

        Its code runs, and the calls inside it are served.
        """
        run, call = self.run, self.call
        assert run.boundary
        with self._claiming():
            free = self.context.free if call.entered else run.boundary.reenters(self.keyed, recorded)
            run.ledger.used.add(log.identity(recorded))
            head = self._head("replayed")
            head.sandboxed = free == "never" and confinement.is_sandboxed(call, run.plan)
            if free != "never" and not call.entered:
                head.effect = not call.safe
            else:
                head.source = log.identity(recorded)
            entry = self._start(head)
        running = self._running(entry, in_call=self.context.in_call)
        running.inner.free, running.inner.recorded = free, recorded.index
        if head.sandboxed:
            run.confined[entry.index] = self.keyed, self.context
        return running

    # From the fork point on.

    def _from_file(self) -> RunningCall | None:
        run, call = self.run, self.call
        if run.plan.imported is None or self.given is not MISSING:
            return None
        if call.kind == HTTP and not self.context.guarded:
            return None  # it is part of a tool that has permission to run
        try:
            answer = run.plan.imported.answer(
                call, self.context.lane, rerun=matches(run.plan.rerun, call.name)
            )
        except MissingSecret as missing:
            self._hold("secret", str(missing))
        if answer is None:
            return None
        run.ledger.used.add(answer.source)
        head = self._head(answer.origin)
        # The code that gave the answer is not known, so no change of code makes it another call.
        head.source, head.changed, head.code = answer.source, answer.changed, None
        return self._standing_in(head, functools.partial(_call_stub, answer.give, call))

    def _decided(self) -> Admitted:
        with self._claiming():
            return self._after_prefix(self._verdict())

    @contextlib.contextmanager
    def _claiming(self) -> Iterator[None]:
        """Makes one transaction of asking whether an effect has happened and of storing its start."""
        run, call = self.run, self.call
        if not (run.boundary and run.boundary.may_make_an_effect(call) and run.writer.commit(insist=True)):
            yield
            return
        run.boundary.refresh()  # most of the reading is done before others have to wait
        self.claimed, in_flight = True, run.control.effects_open
        try:
            with run.writer.alone():
                yield
        except StoreError as error:
            run.control.effects_open = in_flight
            run.control.stop(Latch("error", error=f"StoreError: {call.name} was not run. {error}"))

    def _verdict(self) -> Verdict:
        boundary, imported = self.run.boundary, self.run.plan.imported
        if self.given is not MISSING:
            if boundary:
                boundary.stand_in_for(self.keyed)
            if imported:
                imported.settle(self.call)
            return Verdict()
        self.run.editor.prove(self.keyed)
        if boundary and self.begun and self.begun.has_ended:
            return Verdict(stub=boundary.stub_for(self.call), permission="sandbox")
        verdict = (
            boundary.decide(self.keyed, self.context, self.asked.key, self.frames) if boundary else Verdict()
        )
        return imported.review(self.call, verdict) if imported else verdict

    def _after_prefix(self, verdict: Verdict) -> Admitted:
        run, call, given, stub = self.run, self.call, self.given, verdict.stub
        if verdict.reason:
            self._hold(verdict.reason, verdict.why)
        is_as_asked = self.keyed is self.asked and given is stub is MISSING and not verdict.serve
        if self.begun and not is_as_asked:
            self._hold("found", "It was found to be a tool only as it ran, too late to answer in its place.")
        if verdict.warning:
            run.recorder.note(verdict.warning)
        if verdict.serve:
            try:
                served = self._revive(*verdict.serve)
                return self._serve(served, self._head("reused"), in_prefix=False)
            except Unavailable as problem:
                is_harmless = call.found and not confinement.has_written(*verdict.serve)
                if is_harmless or confinement.is_sandboxed(call, run.plan):
                    return self._run_it("sandbox")
                if not call.safe:
                    self._hold("handle", f"It cannot be served: {problem}.")
        if not call.safe and not call.entered and verdict.permission != "sandbox":
            run.ledger.differed = True
        if given is MISSING and stub is MISSING:
            return self._run_it(verdict.permission)
        head = self._head("edited")
        head.given = True
        if given is not MISSING:
            return self._standing_in(head, lambda: given)
        if callable(stub):
            return self._standing_in(head, functools.partial(_call_stub, stub, call))
        return self._standing_in(head, lambda: copy_of(stub))

    def _run_it(self, permission: Permission | None) -> RunningCall:
        run, call = self.run, self.call
        effect = not call.safe and not call.entered and permission != "sandbox"
        # A fork makes an effect only once the store has its start. Else another fork could make it again.
        needs_a_record = effect and run.boundary is not None
        is_unclaimed = permission in ("allow", "approve") and not self.claimed
        if needs_a_record and (is_unclaimed or not run.writer.commit(insist=True)):
            self._hold(
                "unsafe", f"It would run without a record, and so might run twice. {run.writer.failure}"
            )
        edited = any(e.kind == "input" and e.landed and e.at == self._at for e in run.editor.edits)
        head = self._head("edited" if edited else "live")
        head.effect, head.allowed_by = effect, permission
        head.sandboxed = permission == "sandbox" and matches(run.plan.sandbox, *call.names)
        entry = self._start(head)
        if needs_a_record and run.writer.failure:
            run.control.stop(
                Latch("error", error=f"StoreError: {call.name} was not run. {run.writer.failure}")
            )
        if run.boundary and call.kind == MODEL:
            run.boundary.calls += 1
        if effect:
            run.control.effects_open += 1
        running = self._running(entry, in_call=self.context.in_call or not call.entered)
        if permission == "sandbox":
            running.inner.free, run.confined[entry.index] = "never", (self.keyed, self.context)
        elif not call.entered:
            running.inner.free, running.inner.opaque = "now", call.opaque
        return running

    # Making the step.

    def _revive(self, log: Log, recorded: Entry) -> RecordedOutcome:
        run_id, index = log.identity(recorded)
        kept = unstored.objects(run_id).results
        try:
            return RecordedOutcome(
                log,
                recorded,
                self.call,
                self._revealer(log, recorded),
                lambda nid: kept.get((index, nid), MISSING),
            )
        except MissingSecret as missing:
            self._hold("secret", str(missing))

    def _revealer(self, log: Log, recorded: Entry) -> Callable[[str], str]:
        """A tool may have put the id of the model's call into its result. This call has another."""
        new = self.call.call_id
        if new and (old := log.call_body(recorded).call_id) and old != new:
            return lambda text: self.run.reveal(new if text == old else text)
        return self.run.reveal

    def _head(self, origin: Origin) -> StartEvent:
        head = self.run.recorder.head_for(self.keyed, self.context)
        head.origin, head.unsafe = origin, not self.call.safe and not self.call.entered
        if self.asked.key != self.keyed.key:
            head.asked = self.asked.key
        return head

    def _start(self, head: StartEvent) -> Entry:
        run = self.run
        entry = run.recorder.start(head, self.keyed, self.context, self.begun.mark if self.begun else None)
        run.control.lanes.used.add(self.context.lane)
        run.writer.commit()
        return entry

    def _serve(self, served: RecordedOutcome, head: StartEvent, *, in_prefix: bool) -> ServedCall:
        log, recorded = served.log, served.entry
        assert self.run.player
        head.source, head.given = log.identity(recorded), recorded.head.given
        # The result is that of the old code, so a later fork must compare its own code with that.
        head.code, head.sandboxed = recorded.head.code, recorded.head.sandboxed
        if self.keyed.depends_on:
            then = recorded_dependencies(log, recorded)
            self.keyed.depends_on = {name: then.get(name, now) for name, now in self.keyed.depends_on.items()}
        if self.run.boundary and self.call.function:
            at_hand = self.run.recorder.variables.at_hand(self.call).values()
            reached = chain(at_hand, served.kept, *self.keyed.not_state.values())
            self.run.boundary.live_arguments.served(reached)
        if recorded.head.origin == "edited":
            head.origin = "edited"
        entry = self._start(head)
        self.run.player.served(log, recorded, entry)
        ticket = ServedCall(self.run, entry, self.call, self.context, self.asked.call)
        ticket.serve(served, in_prefix=in_prefix)
        return ticket

    def _standing_in(self, head: StartEvent, stand_in: Callable[[], object]) -> RunningCall:
        running = self._running(self._start(head), in_call=True)
        running.stand_in = stand_in
        # A stub may call the tool that it stands in for.
        running.inner.free, running.inner.inside = "now", None
        return running

    def _running(self, entry: Entry, *, in_call: bool) -> RunningCall:
        run, call = self.run, self.call
        if call.function and not call.entered and not entry.head.given and not self.begun:
            run.recorder.watch(call, self.context.lane)
        if not call.entered:
            run.recorder.footprints.open(entry, call)
            if run.files:
                run.files.tracked.opened(entry, is_opaque=call.opaque)
        recorded = self.recorded if self.recorded and self.recorded.name == call.name else entry
        inner = self.context.in_step(entry.index, recorded.index, entry.head.agent, (call.kind, call.name))
        inner.in_call = in_call
        if not in_call:
            run.editor.arm()
        return RunningCall(run, entry, call, self.context, self.asked.call, inner)

    def _hold(self, reason: HoldReason, why: str) -> NoReturn:
        latch = Latch("blocked", self.call, reason, why)
        latch.offers_the_sandbox = self.run.files is not None and confinement.suits_the_sandbox(
            self.call, self.run.plan
        )
        self.run.control.hold(latch, self.keyed, self.context, self.asked)


def _call_stub(stub: Callable[..., object], call: Call) -> object:
    """Passes the arguments by name where the stub's parameters have the tool's names, and else in order."""
    # Requests share their older parts, which the stub must not change.
    given = map_text(call.input, str) if call.json or call.kind == HTTP else call.input
    try:
        inspect.signature(stub).bind(**given)
    except TypeError:
        return stub(*given.values())
    except ValueError:
        pass
    return stub(**given)
