"""Rule 5, first question: has this call happened? Finds the earlier calls of the tree that are like it."""

from collections import defaultdict
from collections.abc import Iterable

from ..data.step_kinds import HTTP, MODEL
from ..state.codec.decode import as_recorded
from ..state.codec.nodes import Document
from ..state.values import kinds
from ..tape.log import Entry, Log
from . import refactoring
from .call import Arguments, KeyedCall
from .plan import Plan
from .verdict import Ledger, Twin


def _what(kind: str, name: str, key: str) -> tuple[str, str, str]:
    # A request's key has its URL, and its name keeps the old one after an edit.
    return kind, "" if kind == HTTP else name, key


class Twins:
    """Every call that the other runs of a tree have made."""

    def __init__(self, plan: Plan, ledger: Ledger, own: Log) -> None:
        assert plan.tape
        self._plan, self._parent, self._ledger, self._own = plan, plan.tape, ledger, own
        self.logs: dict[str, Log] = {}
        """The tape first, and then the runs that had effects, oldest first."""
        self._by_key: dict[tuple[str, str, str], list[Twin]] = defaultdict(list)
        self._of_tools: dict[str, list[Twin]] = defaultdict(list)
        """By name, the unsafe calls of Python functions."""
        self._inputs: dict[Twin, Arguments] = {}
        self._effects: dict[str, list[int]] = defaultdict(lambda: [0])
        """For each run and step, a sum that stands for the unsafe calls before it, in any order."""
        self._take(self._parent)
        self.refresh()

    def refresh(self) -> None:
        """Reads what other kernels have done meanwhile."""
        for log in self._plan.other_runs():
            if log.id != self._own.id:
                self._take(log)

    def _new_entries(self, log: Log) -> list[Entry]:
        sums = self._effects[log.id]
        new = log.entries[len(sums) - 1 :]
        for entry in new:
            sums.append(sums[-1] + entry.head.unsafe * hash((entry.name, entry.head.key)))
        return new

    def _take(self, log: Log) -> None:
        self.logs[log.id] = log
        for entry in self._new_entries(log):
            head = entry.head
            # Model calls are live, except that going on does not pay again for those that were finished.
            is_paid_for = self._plan.mode.goes_on and log is self._parent and entry.succeeded
            is_live = entry.kind == MODEL and not head.unsafe and not is_paid_for
            if head.entered or head.given or head.changed or is_live:
                continue
            for key in (head.key, *head.effect_keys):
                self._by_key[_what(entry.kind, entry.name, key)].append((log, entry))
            if head.unsafe and head.code:
                self._of_tools[entry.name].append((log, entry))

    def named(self, name: str) -> list[Twin]:
        """All unsafe calls of the Python tools of that name."""
        return self._of_tools.get(name, [])

    def _under(self, keyed: KeyedCall, keys: Iterable[str]) -> list[Twin]:
        call = keyed.call
        return [twin for key in keys for twin in self._by_key.get(_what(call.kind, call.name, key), ())]

    def _unused(self, twins: Iterable[Twin]) -> list[Twin]:
        return [(log, entry) for log, entry in twins if not self._ledger.is_spent(log.identity(entry))]

    def equal(self, keyed: KeyedCall, lane: str) -> list[Twin]:
        """The unused calls with its very key. First come its lane's, then those after the same effects."""
        self._new_entries(self._own)
        so_far = self._effects[self._own.id][-1]

        def distance(twin: Twin) -> tuple[bool, bool]:
            log, entry = twin
            return entry.lane != lane, self._effects[log.id][entry.index] != so_far

        found = (twin for twin in self._under(keyed, [keyed.key]) if twin[1].head.key == keyed.key)
        return sorted(self._unused(found), key=distance)

    def alike(self, keyed: KeyedCall) -> list[Twin]:
        """The unused calls that are the same effect: they have its name and the arguments that were passed.

        Their code, their defaults and their `self` may be others.
        """
        found = self._under(keyed, (keyed.key, *keyed.effect_keys))
        nodes = keyed.stored.nodes if isinstance(keyed.stored, Document) else []
        has_objects = any(node.kind == kinds.OBJECT for node in nodes)
        unsure = [
            (log, entry)
            for log, entry in self._of_tools.get(keyed.call.name, ())
            if has_objects or entry.head.code != keyed.code or log.begin.matching == 1
        ]
        if unsure := self._unused(unsure):
            passed = as_recorded(keyed.call.passed())
            found += [twin for twin in unsure if self._was_passed(twin, passed, keyed)]
        return self._unused(dict.fromkeys(found))

    def _was_passed(self, twin: Twin, passed: Arguments, keyed: KeyedCall) -> bool:
        """Compares the arguments themselves, where their keys cannot tell."""
        log, entry = twin
        if twin not in self._inputs:
            self._inputs[twin] = log.input(entry)
        recorded = self._inputs[twin]
        # Format 1 does not say which arguments were defaults. Any that has a default today may have been.
        if entry.head.code != keyed.code or log.begin.matching == 1:
            return refactoring.fits_another_signature(recorded, passed)
        return refactoring.has_other_fields_only(recorded, passed)
