"""Pass rates, and how far they can be trusted."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from .forks import Fork

_Z = 1.959964
COLUMNS = {
    **dict.fromkeys(("n", "passed", "failed", "blocked"), "int64"),
    **dict.fromkeys(("pass_rate", "ci_low", "ci_high"), "float64"),
}


@dataclass(frozen=True)
class Tally:
    """How many of some forks passed, failed, or did not get to their end."""

    passed: int
    failed: int
    blocked: int = 0

    @classmethod
    def of(cls, forks: Iterable[Fork]) -> Self:
        outcomes = [fork.passed for fork in forks]
        return cls(*map(outcomes.count, (True, False, None)))

    @property
    def judged(self) -> int:
        return self.passed + self.failed

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval of the pass rate. Unlike the normal one, it is not empty at 0 of 5."""
        if not self.judged:
            return math.nan, math.nan
        middle = self.passed + _Z**2 / 2
        half = _Z * math.sqrt(self.passed * self.failed / self.judged + _Z**2 / 4)
        low, high = ((middle + sign * half) / (self.judged + _Z**2) for sign in (-1, 1))
        # Rounding would leave these two ends a little off.
        if not self.passed:
            low = 0.0
        if not self.failed:
            high = 1.0
        return low, high

    def row(self) -> tuple[float, ...]:
        """The values for `COLUMNS`."""
        rate = self.passed / self.judged if self.judged else math.nan
        return self.judged + self.blocked, self.passed, self.failed, self.blocked, rate, *self.interval

    def p_value(self, other: Self) -> float:
        """Fisher's exact test, two-sided: how often noise alone would set the two this far apart."""
        if not self.judged or not other.judged:
            return math.nan
        passes = self.passed + other.passed
        ways = [
            math.comb(self.judged, own) * math.comb(other.judged, passes - own)
            for own in range(min(passes, self.judged) + 1)
        ]
        return sum(count for count in ways if count <= ways[self.passed]) / sum(ways)

    def __str__(self) -> str:
        return f"{self.passed} of {self.judged}"


def paired_p_value(repaired: int, broken: int) -> float:
    """McNemar's exact test, two-sided: how often chance would split the changed runs this unevenly."""
    changed = repaired + broken
    return min(1.0, 2 * sum(math.comb(changed, k) for k in range(min(repaired, broken) + 1)) / 2**changed)
