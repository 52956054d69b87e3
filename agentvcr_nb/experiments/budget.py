"""Shares an experiment's caps among forks that run side by side, so that together they keep them."""

from collections.abc import Collection

from ..analysis.spend import Spend
from ..runner.options import Options
from .jobs import Job

_AMPLE = 2
"""A fork starts beside others only if its share is this many times the most that a fork has used.
A smaller share might cut it short while the experiment has plenty left."""


def _amounts(spend: Spend) -> dict[str, float]:
    return {"max_calls": spend.calls, "max_cost": spend.cost_usd or 0.0}


class Budget:
    """What is left of an experiment's `max_calls` and `max_cost`."""

    def __init__(self, max_calls: int | None, max_cost: float | None) -> None:
        Options(max_calls=max_calls, max_cost=max_cost)  # raises for a cap that a fork would refuse
        given = {"max_calls": max_calls, "max_cost": max_cost}
        self._caps: dict[str, float] = {name: cap for name, cap in given.items() if cap is not None}
        self._left = dict(self._caps)
        self._needed: dict[str, float] = {}
        self._unpriced = False

    def charge(self, spent: Spend) -> None:
        self._unpriced |= bool(spent.unpriced)
        for name in self._left:
            amount = _amounts(spent)[name]
            self._left[name] -= amount
            self._needed[name] = max(self._needed.get(name, 0), amount)

    @property
    def reached(self) -> str | None:
        """Why no further fork may start, or None."""
        if self._unpriced and "max_cost" in self._caps:
            return "max_cost cannot be kept: a call's full price is not known. Use max_calls"
        for name, left in self._left.items():
            if left <= 0:
                return f"{name}={self._caps[name]} is reached"
        return None

    def nothing(self) -> dict[str, float]:
        """The caps for a fork that may only be served."""
        return {**dict.fromkeys(self._caps, 0), "max_calls": 0}

    def share(self, running: Collection[Job], slots: int) -> dict[str, float] | None:
        """The caps for one more fork, or None if it must wait. The first runs alone, to show its needs."""
        shares = {}
        for name, left in self._left.items():
            free = left - sum(job.caps[name] for job in running)
            ample = _AMPLE * self._needed.get(name, 0)
            if not ample:  # no fork has shown its needs yet
                ample = left
            if running and free < ample:
                return None
            share = min(free, max(ample, free / (slots - len(running))))
            shares[name] = int(share) if name == "max_calls" else share
        return shares
