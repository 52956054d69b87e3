"""Rule 5: what happens to a call from the fork point on."""

from types import FrameType

from ..data.step_kinds import HTTP, MEMORY, MODEL
from ..state.compare import differences
from ..state.previews import brief
from ..state.values.contents import MISSING
from ..tape.log import Entry, Log
from . import confinement
from .call import Call, KeyedCall
from .context import Context, Freedom
from .files.staleness import FileStaleness
from .footprints.world import World
from .modes import Mode
from .plan import Approval, Plan, matches
from .staleness import Staleness
from .twins import Twins
from .verdict import Ledger, Twin, Verdict

LOST = object()
"""A stub that a branch had, and that this process does not."""


def _is_tried_since(twin: Twin, approval: Approval) -> bool:
    """Whether the user cannot have known how this try came out when they approved."""
    log, entry = twin
    if not entry.head.effect or log.id == approval.run.id:
        return False
    # The clocks of two machines may differ, so a branch of the approved run counts whatever its time.
    return log.row.parent == approval.run.id or entry.head.time + entry.end.elapsed > approval.stopped


class Boundary:
    """Decides whether a call is served, stubbed, run or held."""

    def __init__(
        self, plan: Plan, ledger: Ledger, own: Log, written: set[str], files: FileStaleness | None
    ) -> None:
        """`own` is the run that it decides for, and `written` what that really writes to."""
        assert plan.tape
        self._plan, self._parent, self._ledger, self._own = plan, plan.tape, ledger, own
        self._twins = Twins(plan, ledger, own)
        self.world = World(own, self._twins.logs, written, plan.revealer())
        self._staleness = Staleness(plan, self.world, files)
        self.live_arguments = self._staleness.live_arguments
        self._files = files
        self._approval = plan.approve
        self.calls, self.cost = 0, 0.0
        """The live model calls so far, and their price."""
        self.unpriced = ""
        """Why the cost so far may be too low."""

    def may_make_an_effect(self, call: Call) -> bool:
        """Whether it may run only because no other run has made it. The store must then be held meanwhile."""
        if call.safe or call.entered or matches(self._plan.rerun, *call.names):
            return False
        return self._plan.allows(*call.names) or (
            self._approval is not None and self._approval.name == call.name
        )

    def refresh(self) -> None:
        self._twins.refresh()

    def take_approval(self, keyed: KeyedCall, asked: str) -> Approval | None:
        """Gives it once, for the call that the user has approved. `asked` is the key before any edit."""
        held = self._approval
        if held is None or (held.kind, held.name) != (keyed.call.kind, keyed.call.name):
            return None
        if held.key != (asked if held.edited else keyed.key):
            return None
        self._approval = None
        return held

    def decide(self, keyed: KeyedCall, context: Context, asked: str, frames: list[FrameType]) -> Verdict:
        call, plan = keyed.call, self._plan
        # A request is part of the tool that makes it, and has that tool's permission.
        is_free = call.kind == HTTP and not context.guarded
        if call.entered or (is_free and (context.in_call or plan.mode is not Mode.UNPAUSE)):
            return Verdict()
        approval = self.take_approval(keyed, asked)
        if call.kind == MODEL and call.safe:
            twin = self._servable(keyed, context.lane, frames)
            return Verdict(serve=twin) if twin or approval else self._capped()
        if matches(plan.rerun, *call.names):
            return Verdict(permission="rerun")
        twin = self._servable(keyed, context.lane, frames)
        if twin is None and not call.safe:
            self._twins.refresh()  # another kernel may have run it meanwhile
            twin = self._servable(keyed, context.lane, frames)
        # In a sandbox a command has no network, so its result does not stand for that of the real one.
        if twin and not (twin[1].head.sandboxed and (approval or matches(plan.allow, *call.names))):
            doubt = self._doubt(twin, keyed)
            if not (doubt and self._runs_confined(twin, call)):
                return Verdict(serve=twin, warning=doubt)
        if matches(plan.reuse, *call.names) and (twin := self._reusable(keyed, context.lane)):
            return Verdict(serve=twin)
        stub = self.stub_for(call)
        if stub is LOST and not approval:
            return Verdict(reason="stub", why="Its stub was a function in another process, and was not kept.")
        if stub is not MISSING and not approval:
            return Verdict(stub=stub)
        if call.safe:
            return Verdict(warning=self._overwritten(call))
        return self._unsafe(keyed, approval, frames)

    def stub_for(self, call: Call) -> object:
        """`MISSING` if there is none."""
        return next((stub for name, stub in self._plan.stubs.items() if matches((name,), call.name)), MISSING)

    def _may_confine(self, call: Call) -> bool:
        return confinement.may_confine(call, self._twins.named(call.name), self._plan)

    def _runs_confined(self, twin: Twin, call: Call) -> bool:
        """Whether running the call again is likely to come to its end."""
        if confinement.is_sandboxed(call, self._plan):
            return twin[1].head.sandboxed or twin[1].end.touched != "more"
        return confinement.was_harmless(twin[1]) and self._may_confine(call)

    def _has_a_result(self, twin: Twin) -> bool:
        return twin[1].settled and not self._failed_again(*twin)

    def _servable(self, keyed: KeyedCall, lane: str, frames: list[FrameType]) -> Twin | None:
        answers = filter(self._has_a_result, self._twins.equal(keyed, lane))
        return next((twin for twin in answers if not self._staleness.why(twin, keyed, frames)), None)

    def _reusable(self, keyed: KeyedCall, lane: str) -> Twin | None:
        return next(
            filter(self._has_a_result, self._twins.equal(keyed, lane) + self._twins.alike(keyed)), None
        )

    def _doubt(self, twin: Twin, keyed: KeyedCall) -> str:
        """A warning about a result that is served although it may be stale."""
        call = keyed.call
        if matches(self._plan.reuse, *call.names):
            return ""
        if path := self._staleness.other_variable(twin, call):
            return f"{call.name} was served, but it reads {path}, which differs from when it ran."
        if doubt := self._staleness.other_payload(twin, keyed, in_doubt=True) or keyed.unreadable:
            return f"{call.name} was served, but {doubt}."
        if host := self.world.host_with_other_requests(*twin):
            return f"{call.name} was served after {host} got other requests than then, so it may be stale."
        if self._files and (doubt := self._files.doubt(*twin)):
            return f"{call.name} was served, but {doubt}."
        if self._ledger.differed:
            return f"{call.name} was served after an effect differed from the recording, so it may be stale."
        return ""

    def _failed_again(self, log: Log, entry: Entry) -> bool:
        """Whether an earlier try to go on ended at this call. Serving its error would hide that it is old."""
        return self._plan.mode.goes_on and entry.index in log.failed_steps

    def _effects_like(self, keyed: KeyedCall) -> list[Twin]:
        return [twin for twin in self._twins.alike(keyed) if not confinement.was_harmless(twin[1])]

    def has_happened(self, keyed: KeyedCall) -> bool:
        """Whether the tree has made this effect, in a call that answers for none of this run's yet."""
        return bool(self._effects_like(keyed))

    def _unsafe(self, keyed: KeyedCall, approval: Approval | None, frames: list[FrameType]) -> Verdict:
        call = keyed.call
        twins = self._effects_like(keyed)
        for log, entry in twins:
            if entry.ended is None and entry.head.effect and log.row.status == "running":
                return Verdict(
                    reason="unsettled", why=f"Run {log.id} is making it now. Go on once that ends."
                )
        if approval and not any(_is_tried_since(twin, approval) for twin in twins):
            self._settle(keyed)
            return Verdict(permission="approve")
        allowed = self._plan.allows(*call.names)
        is_new = not twins or (allowed and self._is_the_one_retry(twins))
        if not (allowed and is_new) and confinement.is_sandboxed(call, self._plan):
            return Verdict(permission="sandbox")
        if not is_new:
            return self._hold_as_made(keyed, twins, frames)
        if not allowed and call.kind == MODEL:
            return Verdict(reason="acts", why="The request lets the provider run tools of its own.")
        if not allowed and self._may_confine(call):
            return Verdict(permission="sandbox")
        if not allowed and matches(self._plan.sandbox, *call.names):
            return Verdict(
                reason="unsafe", why="Another process or a library does its work, which no sandbox confines."
            )
        if not allowed:
            return Verdict(reason="unsafe", why=self._nearest(keyed))
        if call.kind == MODEL and (verdict := self._capped()).reason:
            return verdict
        self._ledger.skipped.update(log.identity(entry) for log, entry in twins)
        return Verdict(permission="allow")

    def _is_the_one_retry(self, twins: list[Twin]) -> bool:
        """Whether the only earlier try is the one whose error ended the tape."""
        parent = self._parent
        failed = {parent.identity(parent.entries[index]) for index in parent.failed_steps}
        return all(entry.settled and log.identity(entry) in failed for log, entry in twins)

    def _hold_as_made(self, keyed: KeyedCall, twins: list[Twin], frames: list[FrameType]) -> Verdict:
        if cut := [log for log, entry in twins if not entry.settled]:
            why = f"It was in flight when run {cut[0].id} ended, so it may have taken effect."
            return Verdict(reason="unsettled", why=why)
        if failed := [twin for twin in twins if self._failed_again(*twin)]:
            log, entry = failed[-1]
            why = f"It was tried in run {log.id} too, and failed: {entry.end.error}."
            return Verdict(reason="unsettled", why=why)
        log, entry = twin = next((twin for twin in twins if twin[1].head.key == keyed.key), twins[0])
        run, step = log.identity(entry)
        cause = self._staleness.why(twin, keyed, frames)
        why = f"It has run with these arguments (step {step} of run {run}), but {cause}."
        return Verdict(reason="stale", why=why)

    def stand_in_for(self, keyed: KeyedCall) -> None:
        """`output=` answers a call. A finished try of it still answers, should the call come again."""
        if not any(map(self._has_a_result, self._twins.equal(keyed, lane=""))):
            self._settle(keyed)

    def _settle(self, keyed: KeyedCall) -> None:
        """The user has decided about a call, so one earlier try of it no longer holds this branch back."""
        twins = self._twins.alike(keyed)
        cut = [twin for twin in twins if not twin[1].settled]
        # A try on another `self` stays, since the call on that one may still come.
        equal = [twin for twin in twins if twin[1].head.key == keyed.key]
        self._ledger.skipped.update(log.identity(entry) for log, entry in (cut or equal)[:1])

    def reenters(self, keyed: KeyedCall, recorded: Entry) -> Freedom:
        """Says when a tool that contains the fork point is free of the guard."""
        call, parent = keyed.call, self._parent
        if call.safe or matches(self._plan.rerun, *call.names):
            return "now"
        if recorded.succeeded or not self._plan.allows(*call.names):
            return "never"
        self._twins.refresh()
        tries = (log.identity(entry) for log, entry in self._twins.alike(keyed))
        return "later" if all(tried == parent.identity(recorded) for tried in tries) else "never"

    def _capped(self) -> Verdict:
        plan = self._plan
        if plan.max_calls is not None and self.calls >= plan.max_calls:
            return Verdict(reason="cap", why=f"max_calls={plan.max_calls} is reached.")
        if plan.max_cost is not None and self.unpriced:
            return Verdict(reason="cap", why=f"max_cost cannot be kept: {self.unpriced}. Use max_calls.")
        if plan.max_cost is not None and self.cost >= plan.max_cost:
            return Verdict(reason="cap", why=f"max_cost={plan.max_cost} is reached (${self.cost:.6f}).")
        return Verdict()

    def count_cost(self, entry: Entry) -> None:
        """A live model call has ended."""
        if self._plan.max_cost is None:
            return
        usd, gap = self._plan.price(entry)
        self.cost += usd or 0
        if gap or (usd is None and not entry.end.error):
            self.unpriced = f"the cost of {entry.head.model or entry.end.model or entry.name} is not known"
            if gap:
                self.unpriced += f" ({gap})"

    def _nearest(self, keyed: KeyedCall) -> str:
        """Says how the recording's next call of that name differs.

        A tape that was itself blocked lacks its later calls, which the tree's first run then has.
        """
        call, parent, ledger = keyed.call, self._parent, self._ledger
        first = self._twins.logs.get(parent.row.tree, parent)
        logs = [parent, first] if parent.held and first is not parent else [parent]
        named = [(log, entry) for log in logs for entry in log.entries if entry.name == call.name]
        # Where this branch has made a call of its own, the one that the recording made there is past.
        made = sum(entry.name == call.name for entry in self._own.entries)
        later = [twin for twin in named if twin[0] is parent] + [t for t in named if t[0] is not parent][
            made:
        ]
        unused = [(log, entry) for log, entry in later if log.identity(entry) not in ledger.used]
        if any(
            log.identity(entry) in ledger.skipped and entry.head.key == keyed.key for log, entry in unused
        ):
            return "It failed last time, and may have got part of the way."
        if not unused:
            return "The recording has no further call of it." if named else "The recording has no call of it."
        log, entry = unused[0]
        found = list(differences(log.input(entry), call.input))[:3]
        told = [f"no {c.path}" if c.change == "added" else f"{c.path}={brief(c.before)}" for c in found]
        return (
            f"The recording has {', '.join(told)}." if told else "The recording called it on something else."
        )

    def _overwritten(self, call: Call) -> str:
        """Warns of a read from a real store that the tree has written to after the fork point."""
        if call.kind != MEMORY:
            return ""
        for log in dict.fromkeys([self._parent, *self._plan.tree()]):
            if log.id == self._own.id:
                continue
            for entry in log.entries:
                wrote = (
                    entry.kind == MEMORY
                    and entry.head.unsafe
                    and log.identity(entry) not in self._ledger.used
                )
                if wrote and log.call_body(entry).data.get("store") == call.data.get("store"):
                    return (
                        f"{call.name} reads the real store, which {entry.name} wrote to after the fork point "
                        f"(step {entry.index} of run {log.id}). It may see that write."
                    )
        return ""
