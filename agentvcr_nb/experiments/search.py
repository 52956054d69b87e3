"""Weighs the explanations of a failed run, and picks the fork that tells them apart most cheaply.

Think of the pass rate of forks as a curve over the steps at which they start. If one step decides, the
curve is high up to that step and low after it. If none does, it sinks over several steps. If the run is
lost from the start, it is low everywhere. Each such curve, at several heights, is a hypothesis, and
Bayes' rule weighs them. A bisection would go wrong for good at the first unlucky fork.

A fork tells more than whether it passed. While it gets the recorded replies again it is still the recorded
run, so its outcome belongs to the step at which it parts. And a curve can fall only at a step that is
answered otherwise, so each reply that comes again speaks against a fall there.
"""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import product

import numpy as np

_PRIOR = {"step": 0.8, "start": 0.1, "spread": 0.1}
# Each of these tables gives the values that a rate may have, with their prior weights.
_AVOIDS = {0.98: 5, 0.8: 2, 0.55: 2, 0.3: 1.5, 0.15: 0.7}
"""How often the model avoids the mistake when it is asked again."""
_RECOVERS = {0.003: 6, 0.05: 3, 0.25: 1}
"""How often a fork from after the mistake passes, as a share of the rate before it."""
_SURVIVES = {1.0: 4, 0.8: 3, 0.5: 2, 0.25: 1, 0.1: 0.6}
"""How often a whole run gets by without another slip."""
_LOST = {0.003: 3, 0.03: 1}
"""How often a fork passes if the run is lost from the start."""
_VERBATIM = np.array([0.01, 0.5, 0.97])
"""How often a step's reply comes word for word when the model means the same. The weights are learnt."""
_SURPRISE = 0.3
"""The share of those weights that stays even, since any step may be unlike the others."""
_NARROWEST = 4
"""A fall over fewer steps is put down to the worst of them."""
_TRIED = 48
"""How many positions are considered for the next fork."""


@dataclass(frozen=True)
class Sample:
    """What one fork showed. Positions count the steps that a fork may answer otherwise."""

    start: int
    parted: int
    """The first position at which it was no longer the recorded run. The number of positions if none."""
    passed: bool | None
    """None for a fork that did not get to its end."""
    by_reply: bool = True
    """Whether the reply at that position made it part, and not something else before it."""


class Search:
    """The hypotheses about where a run fails, each with its prior probability."""

    def __init__(self, costs: Sequence[float], sorts: Sequence[Hashable] | None = None) -> None:
        """`costs` has the model calls of a fork from each position.

        Positions of one sort, such as the tool calls of one role, tend to come word for word equally often.
        """
        self._costs = np.asarray(costs, float)
        count = self.count = len(costs)
        numbers: dict[Hashable, int] = {}
        self._sorts = np.array([numbers.setdefault(sort, len(numbers)) for sort in sorts or [0] * count])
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
        columns = np.ascontiguousarray(table[:, 1:].T)
        self._first, self._last, self._avoids, self._recovers, self._survives, self._prior = columns
        self._rates = lru_cache(3 * _TRIED)(self._rates_at)

    def _rates_at(self, at: int) -> tuple[np.ndarray, np.ndarray]:
        """By hypothesis: how often a fork from here gets past the mistake, and how often past other slips."""
        ahead = np.clip((self._last + 1 - at) / (self._last + 1 - self._first), 0, 1)
        clean = self._avoids * (self._recovers + (1 - self._recovers) * ahead)
        return clean, self._survives ** (1 - at / self.count)

    def _wording(self, samples: Sequence[Sample]) -> tuple[np.ndarray, np.ndarray]:
        """For each position, the weights of `_VERBATIM`: given its sort, and given its own replies too."""
        same, other = np.zeros((2, self.count + 1, 1))
        for sample in samples:
            same[sample.start : sample.parted] += 1
            other[sample.parted] += 1
        logs = (same * np.log(_VERBATIM) + other * np.log1p(-_VERBATIM))[:-1]
        fits, seen = np.exp(logs - logs.max(axis=1, keepdims=True)), (same + other)[:-1] > 0
        even = 1 / len(_VERBATIM)
        usual = np.full(fits.shape, even)
        for _ in range(5):
            totals = np.full((self._sorts.max() + 1, len(_VERBATIM)), even)
            np.add.at(totals, self._sorts, _shares(usual * fits) * seen)
            usual = _shares(totals)[self._sorts]
        usual = (1 - _SURPRISE) * usual + _SURPRISE * even
        return usual, _shares(usual * fits)

    def _weights(self, samples: Sequence[Sample], possible: np.ndarray | None) -> np.ndarray:
        logs = np.log(self._prior)
        # The chance that no reply from `start` to `parted` gets past the mistake is a ratio of two rates.
        powers = Counter(sample.start for sample in samples)
        powers.subtract(sample.parted for sample in samples)
        for at, power in powers.items():
            if power:
                logs = logs + power * np.log1p(-self._rates(at)[0])
        usual, _ = self._wording(samples)
        for at in {sample.parted for sample in samples} - {self.count}:
            logs = logs + self._log_chance_of_parting(at, samples, usual[at])
        if unexplained := sum(sample.parted == self.count and bool(sample.passed) for sample in samples):
            logs = logs + unexplained * np.log(self._rates(self.count)[0])
        if possible is not None:
            logs = np.where(np.append(possible, [True, True])[self._answers], logs, -np.inf)
        return _shares(np.exp(logs - logs.max()))

    def _log_chance_of_parting(self, at: int, samples: Sequence[Sample], usual: np.ndarray) -> np.ndarray:
        """A reply differs because it avoids the mistake, or else because it is only worded otherwise."""
        (clean, spared), (later, _) = self._rates(at), self._rates(at + 1)
        avoids = (clean - later) / (1 - later)
        verbatim = _VERBATIM[:, None]
        reworded = (1 - avoids) * (1 - verbatim)
        passes = (avoids + reworded * later) * spared
        outcomes = Counter(sample.passed for sample in samples if sample.parted == at)
        same = sum(sample.start <= at < sample.parted for sample in samples)
        logs = np.log(usual)[:, None] + same * np.log(verbatim)
        for passed, chances in ((True, passes), (False, avoids + reworded - passes)):
            if outcomes[passed]:
                logs = logs + outcomes[passed] * np.log(chances)
        most = logs.max(axis=0)
        return most + np.log(np.exp(logs - most).sum(axis=0))

    def _by_answer(self, weights: np.ndarray) -> np.ndarray:
        return np.bincount(self._answers, weights, self.count + 2)

    def chances(self, samples: Sequence[Sample], possible: np.ndarray | None = None) -> np.ndarray:
        """The probability of each position, then of `start` and of `spread`.

        Each sample must have an outcome. `possible` says which positions may be the answer.
        """
        return self._by_answer(self._weights(samples, possible))

    def next(
        self,
        samples: Sequence[Sample],
        starts: Sequence[int],
        possible: np.ndarray | None = None,
        running: Sequence[int] = (),
    ) -> int:
        """At which of `starts` a fork tells most about the answer, for each model call that it makes."""
        weights = self._weights(samples, possible)
        # A running fork is taken to come out as expected, so that the next one asks something else.
        for at in running:
            rates = np.multiply(*self._rates(at))
            expected = weights @ rates
            weights = _shares(weights * rates**expected * (1 - rates) ** (1 - expected))
        chances = self._by_answer(weights)
        tried = self._worth_trying(chances, starts)
        repeats = self._wording(samples)[1] @ _VERBATIM
        # A fork also takes time, however few calls it makes.
        worth = self._information(weights, chances, tried, repeats) / (
            self._costs[tried] + self._costs.mean() / 2
        )
        return tried[int(worth.argmax())]

    def _information(
        self, weights: np.ndarray, chances: np.ndarray, tried: list[int], repeats: np.ndarray
    ) -> np.ndarray:
        """What a fork from each position is expected to tell, by where it parts and by whether it passes."""
        likely = chances > 1e-6
        rates = [self._rates(at) for at in [*tried, self.count]]
        clean = np.array([self._by_answer(weights * each)[likely] for each, _ in rates]) / chances[likely]
        passes = np.array([self._by_answer(weights * a * b)[likely] for a, b in rates]) / chances[likely]
        # For each stretch from one tried position to the next, and each answer: how a fork leaves it.
        stays = np.multiply.reduceat(repeats, tried)[:, None] * (1 - clean[:-1]) / (1 - clean[1:])
        recovers = np.clip(passes[:-1] - stays * passes[1:], 0, 1 - stays)
        told = []
        for first in range(len(tried)):
            reaches = np.cumprod(np.vstack([np.ones(likely.sum()), stays[first:]]), axis=0)
            ways = [
                reaches[:-1] * recovers[first:],
                reaches[:-1] * (1 - stays - recovers)[first:],
                reaches[-1:],
            ]
            outcomes = np.vstack(ways)
            told.append(_entropy(outcomes @ chances[likely]) - _entropy(outcomes) @ chances[likely])
        return np.array(told)

    def _worth_trying(self, chances: np.ndarray, starts: Sequence[int]) -> list[int]:
        if len(starts) <= _TRIED:
            return list(starts)
        likely = chances[list(starts)]
        cuts = np.searchsorted(np.cumsum(likely), np.linspace(0, likely.sum(), _TRIED // 3))
        even = np.linspace(0, len(starts), _TRIED // 3).astype(int)
        return [starts[at] for at in np.unique(np.clip([*cuts, *(cuts + 1), *even], 0, len(starts) - 1))]


def _curves(shapes: list[tuple[int, int, int]]) -> np.ndarray:
    """Each answer, with the first and last step of its fall, at each height."""
    heights = product(_AVOIDS.items(), _RECOVERS.items(), _SURVIVES.items())
    levels = np.array([(a, r, s, wa * wr * ws) for (a, wa), (r, wr), (s, ws) in heights])
    falls = np.array(shapes, float).reshape(-1, 3)
    return np.hstack([falls.repeat(len(levels), axis=0), np.tile(levels, (len(falls), 1))])


def _shares(weights: np.ndarray) -> np.ndarray:
    return weights / weights.sum(axis=-1, keepdims=True)


def _entropy(chances: np.ndarray) -> np.ndarray:
    """Of the distributions along the first axis."""
    chances = np.maximum(chances, 1e-12)
    return -(chances * np.log(chances)).sum(axis=0)
