"""Applies a plan's edits as their steps come, and reports those that did nothing."""

from types import FrameType
from typing import TYPE_CHECKING, Any

from ...data.json_values import map_text
from ...data.step_kinds import MODEL
from ...state.codec.decode import copy_of
from ...state.values.contents import MISSING
from ...tape.edits import OVERRIDES, ScheduledEdit
from ..plan import matches
from ..recording.recorder import KeyedCall
from ..scope import leads_to
from .state_edits import StateEdits, land

if TYPE_CHECKING:
    from ..run import Run


class Editor:
    def __init__(self, run: "Run") -> None:
        self._run, self.edits = run, run.plan.edits
        self.state_edits = StateEdits(run.fault)
        self._waiting = [edit for edit in self.edits if edit.kind == "state" and not edit.where.get("late")]
        named = ((edit.path.rpartition(".")[2], edit) for edit in self._waiting)
        run.recorder.snapshots.edited = [(name, edit.after, edit.before) for name, edit in named]
        self._unproved = [
            e for e in self.edits if not e.inherited and e.kind != "seed" and e.at == run.plan.at
        ]
        prefix = run.player.prefix if run.player else None
        self._recorded = (
            {entry.head["key"] for entry in prefix.log.entries} if prefix and self._unproved else set()
        )
        self._after = {id(e): self._last_moment_before(e, e.where.get("lane")) for e in self._waiting}
        self._after_all = {id(edit): self._last_moment_before(edit, None) for edit in self._waiting}
        self.state_edits.pending = bool(self._waiting and prefix and prefix.concurrent)

    def _last_moment_before(self, edit: ScheduledEdit, lane: str | None) -> int | None:
        """None for an edit past the fork point, where the tape says nothing."""
        player, at = self._run.player, self._run.plan.at
        if player is None or (at is not None and edit.at > at):
            return None
        log = player.prefix.log
        limit = log.entries[edit.at].started if edit.at < len(log.entries) else len(log.events.heads)
        before = (
            m
            for m in player.prefix.moments
            if m.position < limit and (lane is None or leads_to(m.lane, lane))
        )
        return max((moment.position for moment in before), default=-1)

    def arm(self) -> None:
        """Called whenever the agent is about to get control back."""
        if not self.edits:
            return
        run = self._run
        due = run.player.prefix.next() if run.player else None
        self.state_edits.in_own_lane = {
            key for key, last in self._after_all.items() if due and last is not None and due.position <= last
        }
        for edit in list(self._waiting):
            after = self._after[id(edit)]
            if len(run.log.entries) == edit.at if after is None else due is None or due.position > after:
                self._waiting.remove(edit)
                self.state_edits.armed = [*self.state_edits.armed, edit]
        self.state_edits.pending &= bool(self._waiting)
        self.state_edits.trace_here()

    def apply(self, described: KeyedCall, at: int, frames: list[FrameType]) -> tuple[KeyedCall, Any]:
        """The call of step `at` as edited, and the output that stands in for it or `MISSING`."""
        call, given = described.call, MISSING
        if self.state_edits.armed:
            self.state_edits.armed = [edit for edit in self.state_edits.armed if edit.at > at]
            if not self.state_edits.wanted:
                self.state_edits.untrace_here()
        for edit in self.edits:
            if edit.kind in OVERRIDES:
                if edit.at <= at and call.kind == MODEL:
                    call, edit.landed = call.overridden(edit.kind, map_text(edit.after, str)), True
            elif edit.at != at:
                continue
            elif edit.kind == "state" and edit.where.get("late"):
                land(edit, frames)
            elif edit.kind in ("input", "output") and self._fits(edit, described):
                edit.landed = True
                if edit.kind == "input":
                    call = call.edited(edit.path, copy_of(edit.after))
                else:
                    given = copy_of(edit.after)
        return described if call is described.call else self._run.recorder.describe(call), given

    def _fits(self, edit: ScheduledEdit, described: KeyedCall) -> bool:
        same_call = edit.where["key"] == described.key
        return edit.where["name"] == described.call.name and (same_call or not edit.inherited)

    def misses(self, at: int, described: KeyedCall) -> ScheduledEdit | None:
        """A new edit of step `at` that is meant for another call."""
        new = (e for e in self.edits if e.at == at and e.kind in ("input", "output") and not e.inherited)
        return next((edit for edit in new if not self._fits(edit, described)), None)

    def prove(self, described: KeyedCall) -> None:
        """Called with each call from the fork point on that no `output=` stands in for."""
        if not self._unproved or described.call.entered:
            return
        if described.key in self._recorded:
            if described.call.kind != MODEL:
                return
            for edit in self._unproved:
                if edit.landed:
                    late = " It may have been built into the prompt before: edit that, or fork earlier."
                    self._run.note(
                        f"{_named(edit)} changed nothing in the next request.{late * (edit.kind == 'state')}"
                    )
        self._unproved = []

    def _is_known(self, pattern: str) -> bool:
        logs = filter(None, (self._run.log, self._run.plan.tape))
        return any(matches((pattern,), entry.name) for log in logs for entry in log.entries)

    def close(self, *, reached: int) -> None:
        self.state_edits.armed, self.state_edits.pending = [], False
        self.state_edits.untrace_here()
        for edit in self.edits:
            replaced = edit.inherited and any(
                e.at <= edit.at and not e.inherited for e in self.edits if e is not edit
            )
            if edit.kind in ("state", "input", "output") and not edit.landed and edit.at <= reached:
                why = (
                    "the path never had its recorded value"
                    if edit.kind == "state"
                    else "that call did not come"
                )
                if not (replaced and edit.kind != "state"):
                    self._run.note(f"{_named(edit)} did not land: {why}.")
            elif edit.kind == "stubs" and not edit.inherited and not self._is_known(edit.path):
                self._run.note(f"The stub of {edit.path} was never used: no call has that name.")
            elif edit.kind in ("model", "system", "params") and not (
                edit.landed or edit.inherited or self._run.latch
            ):
                self._run.note(f"{_named(edit)} did not land: no model call followed.")


def _named(edit: ScheduledEdit) -> str:
    return f"The edit of {edit.path or edit.kind} at step {edit.at}"
