"""Rule 5: what happens to a call from the fork point on."""

from collections import defaultdict

from ..data.step_kinds import HTTP, MEMORY, MODEL
from ..state.compare import differences
from ..state.previews import brief
from ..state.tracking.bytecode import same_code
from ..state.values.contents import MISSING
from ..tape.log import Entry, Log
from .call import Call, KeyedCall
from .context import Context, Freedom
from .modes import Mode
from .plan import Plan, matches
from .verdict import Ledger, Twin, Verdict

LOST = object()
"""A stub that a branch had, and that this process does not."""


def _what(kind: str, name: str, key: str) -> tuple[str, str, str]:
    # A request's key has its URL, and its name keeps the old one after an edit.
    return kind, "" if kind == HTTP else name, key


class Boundary:
    """Knows every call that the tree has made, and decides whether a new one is served, run or held."""

    def __init__(self, plan: Plan, ledger: Ledger, own: str) -> None:
        """`own` is the id of the run that it decides for."""
        assert plan.tape
        self._plan, self._parent, self._ledger, self._own = plan, plan.tape, ledger, own
        self._twins: dict[tuple[str, str, str], list[Twin]] = defaultdict(list)
        self._read: dict[str, int] = {}
        """How many steps of each run are among the twins."""
        self._approval = plan.approve
        self.calls, self.cost = 0, 0.0
        """The live model calls so far, and their price."""
        self.unpriced = ""
        """A model whose price is not known."""
        self._take(self._parent)
        self._refresh()

    def _take(self, log: Log) -> None:
        for entry in log.entries[self._read.get(log.id, 0) :]:
            head = entry.head
            # Model calls are live, except that going on does not pay again for those that were finished.
            is_paid_for = self._plan.mode.goes_on and log is self._parent and entry.succeeded
            is_live = entry.kind == MODEL and not head.unsafe and not is_paid_for
            if not (head.entered or head.given or head.changed or is_live):
                self._twins[_what(entry.kind, entry.name, head.key)].append((log, entry))
        self._read[log.id] = len(log.entries)

    def _refresh(self) -> None:
        for log in self._plan.other_runs():
            if log.id != self._own:
                self._take(log)

    def _unused(self, keyed: KeyedCall) -> list[Twin]:
        twins = self._twins.get(_what(keyed.call.kind, keyed.call.name, keyed.key), [])
        return [(log, entry) for log, entry in twins if not self._ledger.is_spent(log.identity(entry))]

    def approves(self, keyed: KeyedCall, asked: str) -> bool:
        """True once, for the call that the user has approved. `asked` is the call's key before any edit."""
        held = self._approval
        if held is None or (held.kind, held.name) != (keyed.call.kind, keyed.call.name):
            return False
        if held.key != (asked if held.edited else keyed.key):
            return False
        self._approval = None
        return True

    def decide(self, keyed: KeyedCall, context: Context, asked: str) -> Verdict:
        call, plan = keyed.call, self._plan
        # A request is part of the tool that makes it, and has that tool's permission.
        is_free = call.kind == HTTP and not context.guarded
        if call.entered or (is_free and (context.in_call or plan.mode is not Mode.UNPAUSE)):
            return Verdict()
        approved = self.approves(keyed, asked)
        if call.kind == MODEL and call.safe:
            twin = self._servable(keyed, context.lane)
            return Verdict(serve=twin) if twin or approved else self._capped()
        if matches(plan.rerun, call.name):
            return Verdict(permission="rerun")
        if not call.safe and not self._servable(keyed, context.lane):
            self._refresh()  # another kernel may have run it meanwhile
        if twin := self._servable(keyed, context.lane):
            verdict = Verdict(serve=twin)
            if self._ledger.differed:
                verdict.warning = (
                    f"{call.name} was served after an effect differed from the recording, so it may be stale."
                )
            return verdict
        stub = next((stub for name, stub in plan.stubs.items() if matches((name,), call.name)), MISSING)
        if stub is LOST and not approved:
            return Verdict(reason="stub", why="Its stub was a function in another process, and was not kept.")
        if stub is not MISSING and not approved:
            return Verdict(stub=stub)
        if call.safe:
            return Verdict(warning=self._overwritten(call))
        return self._unsafe(keyed, approved)

    def _servable(self, keyed: KeyedCall, lane: str) -> Twin | None:
        twins = sorted(self._unused(keyed), key=lambda twin: twin[1].lane != lane)
        fitting = (
            (log, entry) for log, entry in twins if entry.settled and same_code(entry.head.code, keyed.code)
        )
        return next((twin for twin in fitting if not self._failed_again(*twin)), None)

    def _failed_again(self, log: Log, entry: Entry) -> bool:
        """Whether an earlier try to go on ended at this call. Serving its error would hide that it is old."""
        return self._plan.mode.goes_on and entry.index in log.failed_steps

    def _unsafe(self, keyed: KeyedCall, approved: bool) -> Verdict:
        call, twins = keyed.call, self._unused(keyed)
        cut = [log for log, entry in twins if not entry.settled]
        if cut and not approved:
            why = f"It was in flight when run {cut[0].id} ended, so it may have taken effect."
            return Verdict(reason="unsettled", why=why)
        failed = [t for t in twins if self._failed_again(*t) and same_code(t[1].head.code, keyed.code)]
        if failed and not approved:
            log, entry = failed[-1]
            return Verdict(
                reason="unsettled", why=f"It was tried in run {log.id} too, and failed: {entry.end.error}."
            )
        self.settle(keyed)
        ran = any(entry.succeeded for _, entry in twins)
        if approved or self._plan.allows(call.name):
            if call.kind == MODEL and not approved and (verdict := self._capped()).reason:
                return verdict
            verdict = Verdict(permission="approve" if approved else "allow")
            if ran:
                verdict.warning = (
                    f"{call.name} runs with arguments that it has run with before, "
                    "because its code has changed."
                )
            return verdict
        if call.kind == MODEL:
            return Verdict(reason="acts", why="The request lets the provider run tools of its own.")
        if ran:
            return Verdict(
                reason="unsafe", why="It has run with these arguments, but its code has changed since."
            )
        return Verdict(reason="unsafe", why=self._nearest(keyed))

    def settle(self, keyed: KeyedCall) -> None:
        """The user has decided about a call that was in flight."""
        cut = [log.identity(entry) for log, entry in self._unused(keyed) if not entry.settled]
        self._ledger.skipped.update(cut[:1])

    def reenters(self, keyed: KeyedCall) -> Freedom:
        """Says when a tool that contains the fork point is free of the guard."""
        call = keyed.call
        if call.safe or matches(self._plan.rerun, call.name):
            return "now"
        succeeded = any(twin.succeeded for _, twin in self._unused(keyed))
        return "later" if self._plan.allows(call.name) and not succeeded else "never"

    def _capped(self) -> Verdict:
        plan = self._plan
        if plan.max_calls is not None and self.calls >= plan.max_calls:
            return Verdict(reason="cap", why=f"max_calls={plan.max_calls} is reached.")
        if plan.max_cost is not None and self.unpriced:
            return Verdict(
                reason="cap", why=f"max_cost cannot be kept: the price of {self.unpriced} is not known."
            )
        if plan.max_cost is not None and self.cost >= plan.max_cost:
            return Verdict(reason="cap", why=f"max_cost={plan.max_cost} is reached (${self.cost:.6f}).")
        return Verdict()

    def count_cost(self, entry: Entry) -> None:
        """A live model call has ended."""
        if self._plan.max_cost is None:
            return
        model = entry.end.model or entry.head.model
        cost = self._plan.price(model, entry.usage, entry.name)
        self.cost += cost or 0
        if cost is None and not entry.end.error:
            self.unpriced = model or entry.name

    def _nearest(self, keyed: KeyedCall) -> str:
        """Says how the recording's next call of that name differs."""
        call, log, ledger = keyed.call, self._parent, self._ledger
        named = [entry for entry in log.entries if entry.name == call.name]
        unused = [entry for entry in named if log.identity(entry) not in ledger.used]
        if any(log.identity(entry) in ledger.skipped and entry.head.key == keyed.key for entry in unused):
            return "It failed last time, and may have got part of the way."
        if not unused:
            return "The recording has no further call of it." if named else "The recording has no call of it."
        found = list(differences(log.input(unused[0]), call.input))[:3]
        told = [f"no {c.path}" if c.change == "added" else f"{c.path}={brief(c.before)}" for c in found]
        return (
            f"The recording has {', '.join(told)}." if told else "The recording called it on something else."
        )

    def _overwritten(self, call: Call) -> str:
        """Warns of a read from a real store that the tree has written to after the fork point."""
        if call.kind != MEMORY:
            return ""
        for log in dict.fromkeys([self._parent, *self._plan.tree()]):
            if log.id == self._own:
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
