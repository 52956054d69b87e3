"""What all of a server's forks may spend together."""

from collections.abc import Sequence
from typing import TypeVar

from msgspec.structs import replace

from ...analysis import prices
from ...analysis.units import counted, money
from ...api.reports.set_answers import Usage
from ...errors import StoreError
from ...store import locate
from ...tape.log import Entry
from ...traces import catalog
from ..requests import Rerun
from ..running import spending
from ..running.job import Job

Capped = TypeVar("Capped", bound=Rerun)


class Budget:
    """One job at a time gets all that is left, and is then charged for what the store says it has paid."""

    def __init__(self, max_calls: int | None, max_cost: float | None) -> None:
        self._max_calls, self._max_cost = max_calls, max_cost
        self._calls, self._cost = 0, 0.0
        self._is_cost_known = True

    def capped(self, request: Capped) -> Capped:
        """With nothing left, a request can still do what is free."""
        calls = None if self._max_calls is None else max(self._max_calls - self._calls, 0)
        cost = None if self._max_cost is None else max(self._max_cost - self._cost, 0)
        if cost is not None and not (cost and self._is_cost_known):
            calls = 0
        caps = {"max_calls": (calls, request.max_calls), "max_cost": (cost or None, request.max_cost)}
        lowest = {
            name: min((cap for cap in pair if cap is not None), default=None) for name, pair in caps.items()
        }
        return replace(request, **lowest)

    def charge(self, paid: Sequence[Entry], reported: Usage) -> None:
        """A call that was cut off is taken to cost as much as the dearest one."""
        known = [prices.of_entry(entry) for entry in paid]
        dearest = max((price.usd or 0 for price in known), default=0)
        cost = 0.0
        for entry, price in zip(paid, known, strict=True):
            was_cut_off = not entry.settled and price.usd is None
            cost += dearest if was_cut_off else price.usd or 0
            if (was_cut_off and not dearest) or (entry.succeeded and (price.gap or price.usd is None)):
                self._is_cost_known = False
        self._calls += max(len(paid), reported.calls)
        self._cost += max(cost, reported.cost_usd or 0)

    def forfeit(self, request: Rerun) -> None:
        """For a job of which it is not known what it has paid, or will pay."""
        self._calls += request.max_calls or 0
        self._is_cost_known = False

    def __str__(self) -> str:
        left = []
        if self._max_calls is not None:
            left.append(
                f"{max(self._max_calls - self._calls, 0):,} of {counted(self._max_calls, 'model call')}"
            )
        if self._max_cost is not None and self._is_cost_known:
            left.append(f"{money(max(self._max_cost - self._cost, 0))} of {money(self._max_cost)}")
        elif self._max_cost is not None:
            left.append("no money, since the price of a call is not known (--max-calls needs no prices)")
        return f"Budget left: {', and '.join(left)}."


class Meter:
    """Finds what a job has paid for, however it has ended. Each step is stored before its call is made."""

    def __init__(self, job: Job) -> None:
        self._store = locate.open_store(job.store)
        rows = [row for run in job.runs for row in self._store.rows(id=run)]
        self._trees = {row.tree for row in rows}
        before = [row for tree in self._trees for row in self._store.rows(tree=tree)]
        self._known, self._owners = {row.id for row in before}, {row.owner for row in before}

    def paid(self, pid: int) -> list[Entry]:
        """By the process that was started for the job, or by a kernel that it has asked."""
        rows = (
            row for tree in self._trees for row in self._store.rows(tree=tree) if row.id not in self._known
        )
        own = [row for row in rows if row.owner in self._owners or row.owner.startswith(f"{pid} ")]
        if any(row.is_live for row in own):
            raise StoreError("A fork of the job is still running.")
        logs = (catalog.open_log(self._store, row) for row in own)
        return [entry for log in logs for entry in spending.model_calls(log, served=False)]
