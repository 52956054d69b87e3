"""Applies a plan's edits as their steps come, and reports those that did nothing."""

from functools import cached_property
from types import FrameType

from ...data.json_values import map_text
from ...data.roles import Roles
from ...data.step_kinds import MODEL
from ...secrets.vault import vault
from ...state.codec.decode import copy_of
from ...state.values.contents import MISSING
from ...tape.edits import OVERRIDES, ScheduledEdit
from ..call import Call, KeyedCall
from ..context import Context, leads_to, within
from ..control import Control
from ..frames import user_frames
from ..modes import Mode
from ..plan import Plan, matches
from ..replay.player import Player
from .state_edits import StateEdits, land


class Editor:
    """Knows when each edit is due.

    A state edit is armed once all that comes before its step has been served.
    """

    def __init__(self, plan: Plan, control: Control, player: Player | None) -> None:
        self._plan, self._control, self._recorder = plan, control, control.recorder
        self._prefix = prefix = player.prefix if player else None
        self.edits = plan.edits
        self.state_edits = StateEdits(self._recorder.fault)
        self._waiting = [edit for edit in self.edits if edit.kind == "state" and not edit.where.late]
        """The state edits that are not armed yet."""
        self._recorder.variables.snapshots.edited = [
            (edit.path.rpartition(".")[2], edit.after, edit.before) for edit in self._waiting
        ]
        # The table of a retest says by itself which runs a change has not touched.
        to_prove = [] if plan.mode is Mode.RETEST else self.edits
        self._unproved = [
            e for e in to_prove if not e.inherited and e.kind not in ("seed", "files") and e.at == plan.at
        ]
        """The new edits that have not been seen to change any call yet."""
        self._roles_reached: dict[int, list[str]] = {}
        self._follow_ups: dict[int, tuple[Call, object]] = {}
        self._recorded_keys = (
            {entry.head.key for entry in prefix.log.entries} if prefix and self._unproved else set()
        )
        self._after_its_lane = {id(e): self._last_moment_before(e, e.where.lane) for e in self._waiting}
        self._after_all_lanes = {id(edit): self._last_moment_before(edit, None) for edit in self._waiting}
        self.state_edits.pending = bool(self._waiting and prefix and prefix.concurrent)

    @cached_property
    def _roles(self) -> Roles:
        return self._plan.roles()

    def _last_moment_before(self, edit: ScheduledEdit, lane: str | None) -> int | None:
        """None for an edit past the fork point, where the tape says nothing."""
        prefix, at = self._prefix, self._plan.at
        if prefix is None or (at is not None and edit.at > at):
            return None
        log = prefix.log
        limit = log.entries[edit.at].started if edit.at < len(log.entries) else len(log.events)
        before = (
            m for m in prefix.moments if m.position < limit and (lane is None or leads_to(m.lane, lane))
        )
        return max((moment.position for moment in before), default=-1)

    def arm(self) -> None:
        """Called whenever the agent is about to get control back."""
        if not self.edits:
            return
        due, state_edits = self._prefix.next() if self._prefix else None, self.state_edits
        state_edits.only_in_own_lane = {
            key
            for key, last in self._after_all_lanes.items()
            if due and last is not None and due.position <= last
        }
        for edit in list(self._waiting):
            after = self._after_its_lane[id(edit)]
            if after is None:
                is_due = len(self._recorder.log.entries) == edit.at
            else:
                is_due = due is None or due.position > after
            if is_due:
                self._waiting.remove(edit)
                state_edits.armed = [*state_edits.armed, edit]
        if not self._waiting:
            state_edits.pending = False
        state_edits.trace_here()

    def land_for_a_framework(self, context: Context) -> None:
        """Lands the state edits of the next step, before a framework builds its request from the state."""
        if not self.state_edits.armed:
            return
        with within(None), self._recorder.lock, self._recorder.shield("land an edit"):
            for edit in self.state_edits.armed:
                lane = context.lane if edit.where.lane is None else edit.where.lane
                if leads_to(context.lane, lane) and self._is_next(context, edit.at):
                    land(edit, user_frames() + context.frames)

    def _is_next(self, context: Context, at: int) -> bool:
        """Frameworks give each call a task of its own, so an edit is armed before earlier calls are made."""
        recorded = self._prefix.log.entries[:at] if self._prefix else []
        made = sum(entry.parent == context.parent for entry in self._recorder.log.entries)
        return made >= sum(entry.parent == context.recorded for entry in recorded)

    def follow_up(self, call: Call, output: object) -> None:
        """A call asks for what an edit has made up, so `output` stands in for it."""
        if self.edits:
            self._follow_ups[id(call)] = call, output

    def apply(self, keyed: KeyedCall, at: int, frames: list[FrameType]) -> tuple[Call, object]:
        """The call of step `at` as edited, and the output that stands in for it or `MISSING`."""
        call, given = self._follow_ups.pop(id(keyed.call), (keyed.call, MISSING))
        state_edits = self.state_edits
        if state_edits.armed:
            state_edits.armed = [edit for edit in state_edits.armed if edit.at > at]
            if not state_edits.wanted:
                state_edits.untrace_here()
        for edit in self.edits:
            if edit.kind in OVERRIDES:
                if edit.at <= at and call.kind == MODEL and self._reaches(edit, keyed):
                    call, edit.landed = call.overridden(edit.kind, map_text(edit.after, str)), True
            elif edit.at != at:
                continue
            elif edit.kind == "state" and edit.where.late:
                land(edit, frames)
            elif edit.kind in ("input", "output") and edit.is_for(keyed.call.name, keyed.key):
                edit.landed = True
                if edit.kind == "input":
                    call = call.edited(edit.path, copy_of(edit.after))
                else:
                    given = copy_of(edit.after)
        return call, given

    def _reaches(self, edit: ScheduledEdit, keyed: KeyedCall) -> bool:
        """Whether the edit is for the call's role.

        One that names none is for all, and warns of the second.
        """
        if edit.kind == "seed" or keyed.voice is None:
            return not edit.path
        voice = keyed.voice
        role = self._roles.of(
            voice._replace(system=vault.mask(voice.system), opening=vault.mask(voice.opening))
        )
        if not edit.path and not edit.inherited:
            reached = self._roles_reached.setdefault(id(edit), [])
            if role not in reached and len(reached) < 2:
                reached.append(role)
                if len(reached) == 2:
                    self._recorder.note(
                        f"{edit.kind}= reached more than one role: {reached[0]!r} and {role!r}. "
                        f"To edit only one, pass role={reached[0]!r} or role={role!r}."
                    )
        return edit.path in ("", role)

    def prove(self, keyed: KeyedCall) -> None:
        """Warns if the first model request after the edits is a recorded one, as are all before it."""
        if not self._unproved or keyed.call.entered:
            return
        if keyed.key not in self._recorded_keys:
            self._unproved = []
            return
        if keyed.call.kind != MODEL:
            return
        unproved, self._unproved = self._unproved, []
        for edit in unproved:
            if self._is_for_another_role(edit, keyed):
                self._unproved.append(edit)
            elif edit.landed:
                warning = f"{_named(edit)} changed nothing in the next request."
                if edit.kind == "state":
                    warning += " It may have been built into the prompt before: edit that, or fork earlier."
                self._recorder.note(warning)

    def _is_for_another_role(self, edit: ScheduledEdit, keyed: KeyedCall) -> bool:
        return edit.kind in OVERRIDES and bool(edit.path) and not self._reaches(edit, keyed)

    def close(self, *, reached: int) -> None:
        """Warns of the edits that did not land. `reached` is the last step that the run came to."""
        self.state_edits.disarm()
        for edit in self.edits:
            if warning := self._unused(edit, reached):
                self._recorder.note(warning)

    def _unused(self, edit: ScheduledEdit, reached: int) -> str | None:
        if edit.kind == "stubs":
            if not edit.inherited and not self._is_known(edit.path):
                return f"The stub of {edit.path} was never used: no call has that name."
        elif edit.landed:
            return None
        elif edit.kind == "state" and edit.at <= reached:
            return f"{_named(edit)} did not land: the path never had its recorded value."
        elif edit.kind in ("input", "output") and edit.at <= reached:
            # A new edit at or before an inherited one may well have made another call of it.
            if not (
                edit.inherited and any(other.at <= edit.at and not other.inherited for other in self.edits)
            ):
                return f"{_named(edit)} did not land: that call did not come."
        elif edit.kind in OVERRIDES and not (edit.kind == "seed" or edit.inherited or self._control.latch):
            return (
                f"{_named(edit)} did not land: no model call {'of that role ' if edit.path else ''}followed."
            )
        return None

    def _is_known(self, pattern: str) -> bool:
        logs = filter(None, (self._recorder.log, self._plan.tape))
        return any(matches((pattern,), entry.name) for log in logs for entry in log.entries)


def _named(edit: ScheduledEdit) -> str:
    if edit.kind in OVERRIDES and edit.path:
        return f"The edit of {edit.kind} for {edit.path!r} at step {edit.at}"
    return f"The edit of {edit.path or edit.kind} at step {edit.at}"
