"""Decides from the forks so far what blame may say, where it forks next, and when it stops."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .search import Sample, Search

_BLOCKED = 4
"""Blame gives up once this many forks are blocked, if they are at least a third of all forks."""
_UNEXPLAINED = 4
"""It also gives up once this many have passed for another reason than a reply, if those are the most."""


@dataclass(frozen=True)
class Belief:
    """What the forks so far say."""

    answer: int
    """The likeliest position, or `Search.start` or `Search.spread`."""
    confidence: float
    chances: np.ndarray
    is_settled: bool
    """Whether it is sure enough. For a position, a fork must also have passed by another reply there."""


class Inquiry:
    """The rules of one blame. It knows only positions and samples, and makes no fork itself."""

    def __init__(self, search: Search, suspects: Sequence[int], confidence: float, max_forks: int) -> None:
        """Forks start only at `suspects`."""
        self.search, self._suspects = search, suspects
        self._confidence, self._max_forks = confidence, max_forks

    def _possible(self, samples: Sequence[Sample]) -> np.ndarray:
        """A position that is no suspect becomes an answer once a fork has passed by another reply there."""
        possible = np.zeros(self.search.count, bool)
        possible[[*self._suspects, *mended(samples)]] = True
        return possible

    def _readings(self, samples: Sequence[Sample]) -> list[list[Sample]]:
        """The samples with the blocked forks left out, then taken as passed, then taken as failed.

        The forks that block are often just those that recover, since they make a new call. Only leaving
        them out would blame the wrong step, so an answer must hold however they would have ended.
        """
        ended = [sample for sample in samples if sample.passed is not None]
        blocked = [sample for sample in samples if sample.passed is None]
        guesses = (True, False) if blocked else ()
        return [ended, *([*ended, *(replace(each, passed=guess) for each in blocked)] for guess in guesses)]

    def weigh(self, samples: Sequence[Sample]) -> Belief:
        possible = self._possible(samples)
        chances = [self.search.chances(reading, possible) for reading in self._readings(samples)]
        answer = int(chances[0].argmax())
        sure = min(float(reading[answer]) for reading in chances)
        is_shown = answer >= self.search.count or answer in mended(samples)
        return Belief(answer, sure, chances[0], bool(samples) and sure >= self._confidence and is_shown)

    def gives_up(self, samples: Sequence[Sample]) -> str | None:
        """Why no more forks should be made, or None."""
        blocked = sum(sample.passed is None for sample in samples)
        if blocked >= max(_BLOCKED, len(samples) / 3):
            return f"{blocked} of {len(samples)} forks did not get to their end. Blocked calls need stubs="
        passed = [sample for sample in samples if sample.passed]
        unexplained = sum(not sample.by_reply for sample in passed)
        if unexplained >= _UNEXPLAINED and 2 * unexplained > len(passed):
            return (
                f"{unexplained} forks passed though no reply had made them differ from the recording. The "
                "cause is elsewhere: in code that has changed, a stub, the clock, chance, or the check"
            )
        if len(samples) >= self._max_forks:
            return f"max_forks={self._max_forks} is reached"
        return None

    def choose(self, samples: Sequence[Sample], running: Sequence[int] = ()) -> int | None:
        """The position of the next fork. None means none for now."""
        if self.gives_up(samples) or len(samples) + len(running) >= self._max_forks:
            return None
        belief = self.weigh(samples)
        if belief.is_settled:
            return None
        if belief.confidence >= self._confidence and belief.answer in self._suspects:
            return belief.answer
        possible, readings = self._possible(samples), self._readings(samples)
        weakest = readings[0]
        if len(readings) > 1:
            weakest = min(readings, key=lambda each: self.search.chances(each, possible)[belief.answer])
        return self.search.next(weakest, self._suspects, possible, running)


def mended(samples: Sequence[Sample]) -> set[int]:
    """The positions at which a fork got its first other reply, and then passed."""
    return {sample.parted for sample in samples if sample.passed and sample.by_reply}


def cleared(samples: Sequence[Sample]) -> set[int]:
    """The positions whose recorded reply a fork kept and still passed, unless another was mended there."""
    kept = max((sample.parted for sample in samples if sample.passed), default=0)
    return set(range(kept)) - mended(samples)
