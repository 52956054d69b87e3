"""Rule 5: what happens to a call from the fork point on."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any, Literal

from ...data.step_kinds import HTTP, MEMORY, MODEL
from ...state.compare import differences
from ...state.previews import brief
from ...state.tracking.bytecode import same_code
from ...state.values.contents import MISSING
from ...tape.log import Entry, Identity, Log
from ..call import Call
from ..plan import Plan, matches
from ..recording.recorder import KeyedCall
from ..scope import Scope

Twin = tuple[Log, Entry]
LOST: Any = object()
"""A stub that a branch had, and that this process does not."""


@dataclass
class Verdict:
    serve: Twin | None = None
    stub: Any = MISSING
    reason: str = ""
    """Why it is blocked. With none of these three, it runs."""
    why: str = ""
    permission: str | None = None
    """The argument that lets an unsafe call run."""
    warning: str = ""


def _what(kind: str, name: str, key: str) -> tuple[str, str, str]:
    # A request's key has its URL, and its name keeps the old one after an edit.
    return kind, "" if kind == HTTP else name, key


class Boundary:
    def __init__(self, plan: Plan, own: str) -> None:
        assert plan.tape
        self._plan, self._parent, self._own = plan, plan.tape, own
        self.used: set[Identity] = set()
        self._twins: dict[tuple[str, str, str], list[Twin]] = defaultdict(list)
        self._read: dict[str, int] = {}
        self._approval = plan.approve
        self.differed = False
        """An effect has come out otherwise than in the recording."""
        self.calls, self.cost, self.unpriced = 0, 0.0, ""
        self._take(self._parent)
        self._refresh()

    def _take(self, log: Log) -> None:
        for entry in log.entries[self._read.get(log.id, 0) :]:
            head = entry.head
            again = (
                self._plan.resuming and log is self._parent and entry.settled and not entry.end.get("error")
            )
            plain_model = entry.kind == MODEL and not head.get("unsafe") and not again
            if not (head.get("entered") or head.get("given") or head.get("changed") or plain_model):
                self._twins[_what(entry.kind, entry.name, head["key"])].append((log, entry))
        self._read[log.id] = len(log.entries)

    def _refresh(self) -> None:
        for log in self._plan.tree() if self._plan.at is not None or self._plan.lenient else ():
            if log.id != self._own:
                self._take(log)

    def _unused(self, described: KeyedCall) -> list[Twin]:
        call, spent = described.call, self.used | self._plan.skip
        twins = self._twins.get(_what(call.kind, call.name, described.key), [])
        return [(log, entry) for log, entry in twins if log.identity(entry) not in spent]

    def approves(self, call: Call, key: str) -> bool:
        """Once only. A held call whose input the user has edited is known by the key that was asked."""
        held = self._approval
        if held is None or (held["kind"], held["name"], held["key"] or held["asked"]) != (
            call.kind,
            call.name,
            key,
        ):
            return False
        self._approval = None
        return True

    def decide(self, described: KeyedCall, scope: Scope, asked: str) -> Verdict:
        call, plan = described.call, self._plan
        # A request is part of the tool that makes it, and has that tool's leave.
        if call.entered or (call.kind == HTTP and not scope.guarded and (scope.in_call or not plan.free)):
            return Verdict()
        approved = self.approves(call, described.key if plan.approve and plan.approve["key"] else asked)
        if call.kind == MODEL and call.safe:
            twin = self._servable(described, scope.lane)
            return Verdict(serve=twin) if twin or approved else self._capped()
        if matches(plan.rerun, call.name):
            return Verdict(permission="rerun")
        if not call.safe and not self._servable(described, scope.lane):
            self._refresh()  # another kernel may have run it meanwhile
        if twin := self._servable(described, scope.lane):
            stale = (
                self.differed
                and f"{call.name} was served after an effect differed from the recording, so it may be stale."
            )
            return Verdict(serve=twin, warning=stale or "")
        stub = next((stub for name, stub in plan.stubs.items() if matches((name,), call.name)), MISSING)
        if stub is LOST and not approved:
            return Verdict(reason="stub", why="Its stub was a function in another process, and was not kept.")
        if stub is not MISSING and not approved:
            return Verdict(stub=stub)
        if call.safe:
            return Verdict(warning=self._overwritten(described))
        return self._unsafe(described, approved)

    def _servable(self, described: KeyedCall, lane: str) -> Twin | None:
        twins = sorted(self._unused(described), key=lambda twin: twin[1].lane != lane)
        fitting = (t for t in twins if t[1].settled and same_code(t[1].head.get("code"), described.code))
        return next((twin for twin in fitting if not self._failed_again(*twin)), None)

    def _failed_again(self, log: Log, entry: Entry) -> bool:
        """Whether an earlier try to go on ended at this call. Serving its error would hide that it is old."""
        return self._plan.resuming and entry.index in log.finish.get("failed", ())

    def _unsafe(self, described: KeyedCall, approved: bool) -> Verdict:
        call, twins = described.call, self._unused(described)
        cut = [(log, entry) for log, entry in twins if not entry.settled]
        if cut and not approved:
            why = f"It was in flight when run {cut[0][0].id} ended, so it may have taken effect."
            return Verdict(reason="unsettled", why=why)
        failed = [
            t for t in twins if self._failed_again(*t) and same_code(t[1].head.get("code"), described.code)
        ]
        if failed and not approved:
            why = f"It was tried in run {failed[-1][0].id} too, and failed: {failed[-1][1].end.get('error')}."
            return Verdict(reason="unsettled", why=why)
        self.settle(described)
        ran = any(entry.settled and not entry.end.get("error") for _, entry in twins)
        if approved or self._plan.free or matches(self._plan.allow, call.name):
            if call.kind == MODEL and not approved and (verdict := self._capped()).reason:
                return verdict
            warning = (
                f"{call.name} runs with arguments that it has run with before, because its code has changed."
            )
            return Verdict(permission="approve" if approved else "allow", warning=warning if ran else "")
        if call.kind == MODEL:
            return Verdict(reason="acts", why="The request lets the provider run tools of its own.")
        why = (
            "It has run with these arguments, but its code has changed since."
            if ran
            else self._nearest(described)
        )
        return Verdict(reason="unsafe", why=why)

    def settle(self, described: KeyedCall) -> None:
        """The user has decided about a call that was in flight."""
        cut = [log.identity(entry) for log, entry in self._unused(described) if not entry.settled]
        self._plan.skip.update(cut[:1])

    def reenters(self, described: KeyedCall) -> Literal["now", "later", "never"]:
        """When a tool that contains the fork point is free of the guard."""
        call, plan = described.call, self._plan
        if call.safe or matches(plan.rerun, call.name):
            return "now"
        succeeded = any(twin.settled and not twin.end.get("error") for _, twin in self._unused(described))
        return "later" if (plan.free or matches(plan.allow, call.name)) and not succeeded else "never"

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

    def _nearest(self, described: KeyedCall) -> str:
        call, log = described.call, self._parent
        named = [entry for entry in log.entries if entry.name == call.name]
        unused = [entry for entry in named if log.identity(entry) not in self.used]
        if any(log.identity(e) in self._plan.skip and e.head["key"] == described.key for e in unused):
            return "It failed last time, and may have got part of the way."
        if not unused:
            return "The recording has no further call of it." if named else "The recording has no call of it."
        found = list(differences(log.input(unused[0]), call.input))[:3]
        told = [f"no {c.path}" if c.change == "added" else f"{c.path}={brief(c.before)}" for c in found]
        return (
            f"The recording has {', '.join(told)}." if told else "The recording called it on something else."
        )

    def _overwritten(self, described: KeyedCall) -> str:
        call, plan = described.call, self._plan
        if call.kind != MEMORY:
            return ""
        for log in dict.fromkeys([self._parent, *plan.tree()]):
            for entry in log.entries if log.id != self._own else ():
                wrote = (
                    entry.kind == MEMORY and entry.head.get("unsafe") and log.identity(entry) not in self.used
                )
                if wrote and log.body(entry.started).get("data", {}).get("store") == call.data.get("store"):
                    return (
                        f"{call.name} reads the real store, which {entry.name} wrote to after the fork point "
                        f"(step {entry.index} of run {log.id}). It may see that write."
                    )
        return ""
