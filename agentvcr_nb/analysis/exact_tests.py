"""Fisher's exact test of many patterns at once, corrected for how many were tried.

A pattern is a set of runs. Its p-value is the chance that as many of them would fail if the failures were
dealt out at random. The correction adds up, over all patterns, the chance of a p-value as small as that.
This is Bonferroni's bound, except that a pattern counts only for the p-values that it can reach, and most
are too rare to reach a small one. It holds however the patterns depend on each other.

The bound is taken within each family of patterns, and then over the families, so that ten thousand phrases
do not drown ten tools.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

_ROUNDING = 1 + 1e-9


class Fisher:
    """One-sided tests among a number of runs, some of which fail."""

    def __init__(self, runs: int, failing: int) -> None:
        self.runs, self.failing = runs, failing
        self._log_factorials = np.concatenate([[0.0], np.cumsum(np.log(np.arange(1, runs + 1)))])
        self._tails: dict[int, np.ndarray] = {}

    def chances(self, size: int, runs: int, failing: int) -> np.ndarray:
        """The chance that `size` of `runs` hold 0, 1, 2... of the `failing` ones."""
        held = np.arange(max(0, size - (runs - failing)), min(size, failing) + 1)
        ways = self._log_ways(failing, held) + self._log_ways(runs - failing, size - held)
        return np.concatenate([np.zeros(held[0]), np.exp(ways - self._log_ways(runs, size))])

    def _log_ways(self, among: int, chosen: np.ndarray | int) -> np.ndarray:
        logs = self._log_factorials
        return logs[among] - logs[chosen] - logs[among - chosen]

    def tails(self, size: int) -> np.ndarray:
        """The p-value of a pattern of this size, by how many of its runs fail."""
        if size not in self._tails:
            self._tails[size] = np.cumsum(self.chances(size, self.runs, self.failing)[::-1])[::-1]
        return self._tails[size]

    def p_value_within(self, strata: Iterable[int], pattern: int, failed: int) -> float:
        """The p-value if failures are dealt out only within each stratum. Sets have a bit for each run."""
        chances = np.ones(1)
        for stratum in strata:
            counts = ((bits & stratum).bit_count() for bits in (pattern, stratum, failed))
            chances = np.convolve(chances, self.chances(*counts))
        return min(1.0, float(chances[(pattern & failed).bit_count() :].sum()))


class _Bound:
    """The most that the chance can be that any of some tests gives a value as small as a given one."""

    def __init__(self, tests: Sequence[tuple[np.ndarray, int]]) -> None:
        """`tests` has the rising values that a test can give, and how many such tests there are."""
        values = np.concatenate([[0.0], *(reached for reached, _ in tests)])
        mass = np.concatenate([[0.0], *(np.diff(reached, prepend=0) * count for reached, count in tests)])
        order = values.argsort(kind="stable")
        self._values, self.sums = values[order], np.minimum(np.cumsum(mass[order]), 1)

    def at(self, value: float) -> float:
        return float(self.sums[self._values.searchsorted(value * _ROUNDING, "right") - 1])

    def reachable(self) -> np.ndarray:
        return np.unique(self.sums[self._values.searchsorted(self._values * _ROUNDING, "right") - 1])


class Correction:
    """Turns a pattern's p-value into a bound on the chance that any of those tried would do as well."""

    def __init__(self, fisher: Fisher, sizes: Mapping[str, Counter[int]]) -> None:
        """`sizes` says, for each family, how many patterns there are of each size."""
        self._within = {
            family: _Bound([(fisher.tails(size)[::-1], count) for size, count in counts.items()])
            for family, counts in sizes.items()
        }
        self._across = _Bound([(bound.reachable(), 1) for bound in self._within.values()])

    def of(self, family: str, p_value: float) -> float:
        return max(p_value, self._across.at(self._within[family].at(p_value)))
