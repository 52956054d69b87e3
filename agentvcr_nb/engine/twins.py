"""Rule 5, first question: has this call happened? Finds the earlier calls of the tree that are like it."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Self

from ..data.step_kinds import HTTP, MODEL
from ..state.codec.decode import as_recorded
from ..tape.log import Entry, Log
from . import refactoring
from .call import Arguments, KeyedCall
from .plan import Plan
from .verdict import Ledger, Twin


def _what(kind: str, name: str, key: str) -> tuple[str, str, str]:
    # A request's key has its URL, and its name keeps the old one after an edit.
    return kind, "" if kind == HTTP else name, key


class _Index:
    """The calls of one run that can answer for another call. It keeps up as the run grows."""

    def __init__(self, *, with_replies: bool = False) -> None:
        """Model calls are live, so their replies count only `with_replies`."""
        self._with_replies = with_replies
        self.by_key: dict[tuple[str, str, str], list[Entry]] = defaultdict(list)
        self.of_tools: dict[str, list[Entry]] = defaultdict(list)
        """By name, the unsafe calls of Python functions."""
        self.is_of_format_1 = False
        """Whether those were recorded under its rules."""
        self.effects = [0]
        """For each step, a sum that stands for the unsafe calls before it, in any order."""

    def catch_up(self, log: Log) -> Self:
        for entry in log.entries[len(self.effects) - 1 :]:
            head = entry.head
            self.effects.append(self.effects[-1] + head.unsafe * hash((entry.name, head.key)))
            is_live = entry.kind == MODEL and not head.unsafe and not (self._with_replies and entry.succeeded)
            if head.entered or head.given or head.changed or is_live:
                continue
            for key in (head.key, *head.effect_keys):
                self.by_key[_what(entry.kind, entry.name, key)].append(entry)
            if head.unsafe and head.code:
                self.of_tools[entry.name].append(entry)
                self.is_of_format_1 = log.begin.matching == 1
        return self


def _index_of(log: Log) -> _Index:
    return _Index().catch_up(log)


class Twins:
    """Every call that the other runs of a tree have made."""

    def __init__(self, plan: Plan, ledger: Ledger, own: Log) -> None:
        assert plan.tape
        self._plan, self._parent, self._ledger, self._own = plan, plan.tape, ledger, own
        self.logs: dict[str, Log] = {plan.tape.id: plan.tape}
        """The tape first, and then the runs that had effects, oldest first."""
        self._indexes = {plan.tape.id: _Index(with_replies=plan.mode.reuses_replies).catch_up(plan.tape)}
        self._own_index = _Index()
        self._inputs: dict[Twin, Arguments] = {}
        self._ended: list[Log] = []
        """The other runs that had ended before they were last read."""
        self._read(plan.earlier_runs)

    def refresh(self) -> None:
        """Reads what other kernels have done meanwhile."""
        self._read(self._plan.other_runs())

    def _read(self, others: list[Log]) -> None:
        if others == self._ended:
            return
        self._ended = [log for log in others if log.row.status not in ("running", "paused")]
        left_out = self._own.id, self._parent.id
        for log in others:
            if (run := log.id) not in left_out:
                self.logs[run], self._indexes[run] = log, log.kept(_index_of)

    def named(self, name: str) -> list[Twin]:
        """All unsafe calls of the Python tools of that name."""
        indexes = self._indexes.items()
        return [(self.logs[run], entry) for run, index in indexes for entry in index.of_tools.get(name, ())]

    def _under(self, keyed: KeyedCall, keys: Iterable[str]) -> list[Twin]:
        wanted = [_what(keyed.call.kind, keyed.call.name, key) for key in keys]
        return [
            (self.logs[run], entry)
            for what in wanted
            for run, index in self._indexes.items()
            if what in index.by_key
            for entry in index.by_key[what]
        ]

    def _unused(self, twins: Iterable[Twin]) -> list[Twin]:
        return [(log, entry) for log, entry in twins if not self._ledger.is_spent(log.identity(entry))]

    def equal(self, keyed: KeyedCall, lane: str) -> list[Twin]:
        """The unused calls with its very key. First come its lane's, then those after the same effects."""
        so_far = self._own_index.catch_up(self._own).effects[-1]

        def distance(twin: Twin) -> tuple[bool, bool]:
            log, entry = twin
            return entry.lane != lane, self._indexes[log.id].effects[entry.index] != so_far

        found = (twin for twin in self._under(keyed, [keyed.key]) if twin[1].head.key == keyed.key)
        return sorted(self._unused(found), key=distance)

    def alike(self, keyed: KeyedCall) -> list[Twin]:
        """The unused calls that are the same effect: they have its name and the arguments that were passed.

        Their code, their defaults and their `self` may be others.
        """
        found = self._under(keyed, (keyed.key, *keyed.effect_keys))
        unsure = [
            (self.logs[run], entry)
            for run, index in self._indexes.items()
            for entry in index.of_tools.get(keyed.call.name, ())
            if keyed.has_objects or entry.head.code != keyed.code or index.is_of_format_1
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
