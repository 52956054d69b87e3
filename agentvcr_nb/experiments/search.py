"""Weighs the explanations of a failed run, and picks the fork that tells them apart most cheaply.

Think of the pass rate of forks as a curve over the steps at which they start. If one step decides, the
curve is high up to that step and low after it. If none does, it sinks over several steps. If the run is
lost from the start, it is low everywhere. Each such curve, at several heights, is a hypothesis, and
Bayes' rule weighs them. A bisection would go wrong for good at the first unlucky fork.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import product

import numpy as np

Counts = Mapping[int, tuple[float, float]]
"""By position among the candidate steps: how many forks from there passed, and how many failed."""

_PRIOR = {"step": 0.8, "start": 0.1, "spread": 0.1}
# Each of these tables gives the values that a rate may have, with their prior weights.
_AVOIDS = {0.98: 5, 0.8: 2, 0.55: 2, 0.3: 1}
"""How often the model avoids the mistake when it is asked again."""
_RECOVERS = {0.003: 6, 0.05: 3, 0.25: 1}
"""How often a fork from after the mistake passes, as a share of the rate before it."""
_SURVIVES = {1.0: 4, 0.8: 3, 0.5: 2, 0.25: 1, 0.1: 0.6}
"""How often a whole run gets by without another slip."""
_LOST = {0.003: 3, 0.03: 1}
"""How often a fork passes if the run is lost from the start."""
_NARROWEST = 4
"""A fall over fewer steps is put down to the worst of them."""
_TRIED = 48
"""How many positions are considered for the next fork."""


class Search:
    """The hypotheses about where a run fails, each with its prior probability."""

    def __init__(self, costs: Sequence[float]) -> None:
        """`costs` has the model calls of a fork from each candidate step."""
        self._costs = np.asarray(costs, float)
        count = self.count = len(costs)
        self.start, self.spread = count, count + 1
        """The numbers of the two answers that name no step. They follow those of the positions."""
        ends = np.unique(np.linspace(0, count - 1, 12).round().astype(int)).tolist()
        slopes = [(a, b) for a, b in product(ends, ends) if b - a + 1 >= min(_NARROWEST, max(count, 2))]
        groups = {
            "step": _curves([(at, at, at) for at in range(count)]),
            "spread": _curves([(self.spread, first, last) for first, last in slopes]),
            "start": np.array([(self.start, 0, 0, rate, 1, 1, weight) for rate, weight in _LOST.items()]),
        }
        for name, rows in groups.items():
            rows[:, -1] *= _PRIOR[name] / (rows[:, -1].sum() or 1)
        table = np.concatenate(list(groups.values()))
        self._answers = table[:, 0].astype(int)
        self._first, self._last, self._avoids, self._recovers, self._survives, self._prior = table[:, 1:].T
        self._rates = lru_cache(2 * _TRIED)(self._rates_at)

    def _rates_at(self, at: int) -> np.ndarray:
        ahead = np.clip((self._last + 1 - at) / (self._last + 1 - self._first), 0, 1)
        spared = self._survives ** (1 - at / self.count)
        return self._avoids * (self._recovers + (1 - self._recovers) * ahead) * spared

    def _weights(self, counts: Counts) -> np.ndarray:
        logs = np.log(self._prior)
        for at, (passed, failed) in counts.items():
            rates = self._rates(at)
            logs = logs + passed * np.log(rates) + failed * np.log1p(-rates)
        weights = np.exp(logs - logs.max())
        return weights / weights.sum()

    def _by_answer(self, weights: np.ndarray) -> np.ndarray:
        return np.bincount(self._answers, weights, self.count + 2)

    def chances(self, counts: Counts) -> np.ndarray:
        """The probability of each position, then of `start` and of `spread`."""
        return self._by_answer(self._weights(counts))

    def next(self, counts: Counts, running: Sequence[int] = ()) -> int:
        """Where a fork tells most about the answer, for each model call that it makes."""
        weights = self._weights(counts)
        # A running fork is taken to come out as expected, so that the next one asks something else.
        for at in running:
            expected, rates = weights @ self._rates(at), self._rates(at)
            weights = weights * rates**expected * (1 - rates) ** (1 - expected)
            weights /= weights.sum()
        chances = self._by_answer(weights)

        def worth(at: int) -> float:
            passes = self._by_answer(weights * self._rates(at))
            told = _entropy(passes.sum()) - chances @ _entropy(passes / np.maximum(chances, 1e-300))
            # A fork also takes time, however few calls it makes.
            return float(told / (self._costs[at] + self._costs.mean() / 2))

        return max(self._worth_trying(chances[: self.count]), key=worth)

    def _worth_trying(self, chances: np.ndarray) -> list[int]:
        if self.count <= _TRIED:
            return list(range(self.count))
        cuts = np.searchsorted(np.cumsum(chances), np.linspace(0, chances.sum(), _TRIED // 3))
        even = np.linspace(0, self.count, _TRIED // 3).astype(int)
        return np.unique(np.clip([*cuts, *(cuts + 1), *even], 0, self.count - 1)).tolist()


def _curves(shapes: list[tuple[int, int, int]]) -> np.ndarray:
    """Each answer, with the first and last step of its fall, at each height."""
    heights = product(_AVOIDS.items(), _RECOVERS.items(), _SURVIVES.items())
    levels = [(a, r, s, wa * wr * ws) for (a, wa), (r, wr), (s, ws) in heights]
    return np.array([(*shape, *level) for shape in shapes for level in levels], float).reshape(-1, 7)


def _entropy(rate: np.ndarray) -> np.ndarray:
    rate = np.clip(rate, 1e-12, 1 - 1e-12)
    return -rate * np.log(rate) - (1 - rate) * np.log1p(-rate)
