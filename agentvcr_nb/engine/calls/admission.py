"""The one seam's decision: serve this call, run it, or stop."""

from types import FrameType
from typing import TYPE_CHECKING, Any, NoReturn

from ...data.step_kinds import HTTP, MODEL
from ...secrets.vault import MissingSecret
from ...state.codec.decode import Unavailable
from ...state.compare import differences
from ...state.tracking.bytecode import same_code
from ...state.values.contents import MISSING
from ...tape.log import Entry, Log
from .. import live_objects
from ..boundary.rules import Verdict
from ..call import Call
from ..frames import user_frames
from ..plan import matches
from ..recording.outcomes import RecordedOutcome
from ..replay.divergence import as_recorded
from ..scope import Scope
from ..stop import Latch
from ..waiting import Waits
from .ticket import Ticket

if TYPE_CHECKING:
    from ..run import Run


def admit(call: Call, scope: Scope) -> Waits[Ticket]:
    run = scope.run
    run.check()
    run.recorder.pin(call)
    try:
        return (yield from _Admission(run, call, scope).decide())
    except BaseException:
        run.recorder.unpin(call)
        raise
    finally:
        run.monitor.changed()


class _Admission:
    def __init__(self, run: "Run", call: Call, scope: Scope) -> None:
        self.run, self.scope, self.pinned = run, scope, call
        self.frames: list[FrameType] = user_frames() + scope.frames
        run.editor.state_edits.try_now(self.frames, scope.lane)
        run.recorder.look(self.frames)
        self.asked = self.described = run.recorder.describe(call)
        self.looked = len(run.log.events)
        self.given: Any = MISSING
        self.recorded: Entry | None = None
        self.marks: dict[str, Any] = {}

    def decide(self) -> Waits[Ticket]:
        run, player = self.run, self.run.player
        if player:
            self.recorded = yield from player.place(self.asked, self.scope)
        before = player is not None and self.recorded not in (None, player.prefix.target)
        if not before:
            if run.plan.arrive:
                run.plan.arrive(self.frames)
                run.stop(Latch("interrupted"))
            yield from run.pauses.before(self.asked, self.scope, self.frames)
        at = self.recorded.index if self.recorded else len(run.log.entries)
        if run.editor.edits:
            run.editor.state_edits.try_now(self.frames, self.scope.lane)
            self.described, self.given = run.editor.apply(self.asked, at, self.frames)
        if run.editor.edits or self.looked != len(run.log.events):
            run.recorder.look(self.frames)
        if before:
            return (yield from self._in_prefix())
        return self._from_file() or self._after_prefix(self._verdict())

    def _in_prefix(self) -> Waits[Ticket]:
        run, recorded, player = self.run, self.recorded, self.run.player
        assert player and recorded and run.boundary
        prefix, call = player.prefix, self.described.call
        prefix.take(recorded.started)
        if prefix.enters(recorded):
            return self._entered(recorded)
        if prefix.serves(recorded):
            try:
                served = self._revive(prefix.log, recorded)
            except Unavailable as problem:
                if not (call.safe or matches(run.plan.rerun, call.name)):
                    self._hold("handle", f"It cannot be served: {problem}.")
                prefix.forgo(recorded)
                return self._run_it("rerun")
            self._compare(prefix.log, recorded)
            return self._serve(served, "replayed", in_prefix=True)
        # It was in flight at the fork point. It keeps its place, and nothing of it runs before the rest.
        if not player.forks:
            self._start("replayed", source=prefix.log.identity(recorded))
            player.after_moment()
            yield from player.finish_prefix(None)
            yield from player.past_the_end(self.described, self.scope)
            self._hold("unsettled", "The recording never finished it.")
        ticket = self._from_file()
        verdict = Verdict() if ticket else self._verdict()
        ticket = ticket or (None if verdict.reason else self._after_prefix(verdict))
        run.monitor.changed()
        yield from player.finish_prefix(None)
        return ticket or self._after_prefix(verdict)

    def _compare(self, log: Log, recorded: Entry) -> None:
        call = self.described.call
        if not same_code(recorded.head.get("code"), self.described.code):
            self.run.note(f"{call.name} was served from the recording, but its code has changed since.")
        self.marks["code"] = recorded.head.get("code")
        if recorded.head.get("changed"):
            self.marks["changed"] = recorded.head["changed"]
        if self.described.key != recorded.head["key"]:
            change = next(differences(log.input(recorded), as_recorded(call.input)), None)
            self.marks["changed"] = path = change.path if change else "target"
            self.run.note(
                f"Step {recorded.index} ({call.name}) was served as recorded, though its {path} has changed."
            )

    def _entered(self, recorded: Entry) -> Ticket:
        run, call = self.run, self.described.call
        assert run.boundary and run.player
        permission = self.scope.permission if call.entered else run.boundary.reenters(self.described)
        identity = run.player.prefix.log.identity(recorded)
        run.boundary.used.add(identity)
        runs = permission != "never" and not call.entered
        ticket = self._start("replayed", effect=runs and not call.safe, source=None if runs else identity)
        return self._enter(ticket, permission=permission, recorded=recorded.index, in_call=self.scope.in_call)

    def _from_file(self) -> Ticket | None:
        run = self.run
        if not (run.plan.imported and run.boundary) or self.given is not MISSING:
            return None
        if self.described.call.kind == HTTP and not self.scope.guarded:
            return None  # it is part of a tool that has leave to run
        try:
            answer = run.plan.imported.answer(run, self.described.call, self.scope.lane)
        except MissingSecret as missing:
            self._hold("secret", str(missing))
        if answer is None:
            return None
        run.boundary.used.add(answer.source)
        # The code that gave the answer is not known, so no change of code makes it another call.
        ticket = self._start(answer.origin, source=answer.source, changed=answer.changed, code=None)
        ticket.stand_in(MISSING, answer.give)
        return self._enter(ticket, permission="now", inside=None, in_call=True)

    def _verdict(self) -> Verdict:
        boundary, imported = self.run.boundary, self.run.plan.imported
        if self.given is not MISSING:
            if boundary:
                boundary.settle(self.described)
            if imported:
                imported.settle(self.run, self.described.call)
            return Verdict()
        self.run.editor.prove(self.described)
        verdict = boundary.decide(self.described, self.scope, self.asked.key) if boundary else Verdict()
        return imported.review(self.run, self.described.call, verdict) if imported else verdict

    def _after_prefix(self, verdict: Verdict) -> Ticket:
        run, call = self.run, self.described.call
        if verdict.reason:
            self._hold(verdict.reason, verdict.why)
        if verdict.warning:
            run.note(verdict.warning)
        if verdict.serve:
            try:
                return self._serve(self._revive(*verdict.serve), "reused", in_prefix=False)
            except Unavailable as problem:
                if not call.safe:
                    self._hold("handle", f"It cannot be served: {problem}.")
        if run.boundary and not call.safe and not call.entered:
            run.boundary.differed = True
        if self.given is MISSING and verdict.stub is MISSING:
            return self._run_it(verdict.permission)
        ticket = self._start("edited", given=True)
        ticket.stand_in(self.given, verdict.stub)
        return self._enter(ticket, permission="now", inside=None, in_call=True)

    def _run_it(self, permission: str | None) -> Ticket:
        run, call = self.run, self.described.call
        effect = not call.safe and not call.entered
        edited = any(e.kind == "input" and e.landed and e.at == self._at for e in run.editor.edits)
        if effect and run.boundary and not run.writer.commit(insist=True):
            self._hold(
                "unsafe", f"It would run without a record, and so might run twice. {run.writer.failure}"
            )
        ticket = self._start("edited" if edited else "live", effect=effect, leave=permission)
        if effect and run.boundary and run.writer.failure:
            run.stop(Latch("error", error=f"StoreError: {call.name} was not run. {run.writer.failure}"))
        if run.boundary and call.kind == MODEL:
            run.boundary.calls += 1
        if call.entered:
            return self._enter(ticket, in_call=self.scope.in_call)
        run.effects_open += effect
        return self._enter(ticket, permission="now", in_call=True, opaque=call.opaque)

    @property
    def _at(self) -> int:
        return self.recorded.index if self.recorded else len(self.run.log.entries)

    def _revive(self, log: Log, recorded: Entry) -> RecordedOutcome:
        run_id, index = log.identity(recorded)
        kept = live_objects.of(run_id).results
        anchors = self.run.recorder.anchors(self.described.call)
        try:
            return RecordedOutcome(
                log, recorded, anchors, self.run.reveal, lambda nid: kept.get((index, nid), MISSING)
            )
        except MissingSecret as missing:
            self._hold("secret", str(missing))

    def _serve(self, served: RecordedOutcome, origin: str, *, in_prefix: bool) -> Ticket:
        log, recorded = served.log, served.entry
        assert self.run.player
        origin = "edited" if recorded.origin == "edited" else origin
        ticket = self._start(origin, source=log.identity(recorded), given=recorded.head.get("given"))
        self.run.player.served(log, recorded, ticket.entry)
        ticket.serve(served, in_prefix=in_prefix)
        return ticket

    def _start(self, origin: str, **marks: Any) -> Ticket:
        run, call = self.run, self.described.call
        asked = self.asked.key if self.asked.key != self.described.key else None
        unsafe = not call.safe and not call.entered
        marks = {
            "origin": origin != "live" and origin,
            "asked": asked,
            "unsafe": unsafe,
            **self.marks,
            **marks,
        }
        entry = run.recorder.start(self.described, self.scope, **marks)
        run.lanes.used.add(self.scope.lane)
        run.commit()
        return Ticket(run, entry, call, self.scope, self.pinned)

    def _enter(self, ticket: Ticket, **changes: Any) -> Ticket:
        run, call = self.run, ticket.call
        if call.function and not call.entered and not ticket.entry.head.get("given"):
            run.recorder.watch(ticket.entry, call)
        recorded = self.recorded if self.recorded and self.recorded.name == call.name else None
        entry = ticket.entry
        ticket.inner = self.scope.in_step(
            entry.index, (recorded or entry).index, entry.head.get("agent"), (call.kind, call.name)
        )
        for name, value in changes.items():
            setattr(ticket.inner, name, value)
        if not ticket.inner.in_call:
            run.editor.arm()
        return ticket

    def _hold(self, reason: str, why: str) -> NoReturn:
        self.run.hold(
            Latch("blocked", self.described.call, reason, why), self.described, self.scope, self.asked
        )
