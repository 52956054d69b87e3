"""Picks the patterns that go with failure more than chance explains, and folds those that tell the same."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import takewhile

from .exact_tests import Correction, Fisher
from .patterns import Pattern
from .traits import KINDS

LEVEL = 0.05
"""The chance of any finding at all, at most, where failures have nothing to do with what the runs did."""
_MOST = 30
_SAME, _ALIKE, _RELATED = 0.8, 0.5, 0.3
"""The correlation at which a pattern is always folded into another, may stand for it, and may be folded."""
_DIRECT, _INDIRECT = ("error", "call", "field", "model"), ("order", "length", "phrase")


@dataclass
class Standout:
    """A pattern with its corrected p-value, and the patterns that add nothing to it."""

    pattern: Pattern
    p_value: float
    folded: list[Pattern] = field(default_factory=list)
    p_same_task: float = math.nan


class Weighing:
    """Tests all patterns against one set of failing runs."""

    def __init__(self, patterns: list[Pattern], runs: int, failed: int) -> None:
        """`failed` has a bit for each run."""
        self._patterns, self._runs, self._failed = patterns, runs, failed
        self._fisher = Fisher(runs, failed.bit_count())
        sizes: dict[str, Counter[int]] = {}
        for pattern in patterns:
            sizes.setdefault(pattern.family, Counter())[pattern.runs.bit_count()] += 1
        self._correction = Correction(self._fisher, sizes)
        self._families = list(sizes)

    @property
    def has_too_few_runs(self) -> bool:
        """Whether even a trait of all failing runs, and of no other, could be chance."""
        failing = self._fisher.failing
        perfect = float(self._fisher.tails(failing)[failing])
        # Were there such a trait, it would be one more that was tried.
        others = min((self._correction.of(family, perfect) for family in self._families), default=0)
        return failing < 2 or max(others, perfect) > LEVEL

    def ranked(self) -> list[Standout]:
        """The patterns that would stand out if each were the only one tried, the strongest first."""
        found = []
        for pattern in self._patterns:
            size, failing = pattern.runs.bit_count(), (pattern.runs & self._failed).bit_count()
            alone = float(self._fisher.tails(size)[failing])
            if alone <= LEVEL or pattern.runs == self._failed:
                corrected = self._correction.of(pattern.family, alone)
                found.append((corrected, alone, KINDS.index(pattern.family), pattern))
        return [Standout(pattern, p) for p, *_, pattern in sorted(found, key=lambda each: each[:3])]

    def standouts(self) -> list[Standout]:
        groups: list[list[Standout]] = []
        for candidate in takewhile(lambda each: each.p_value <= LEVEL, self.ranked()):
            pattern = candidate.pattern
            nearest = sorted(groups, key=lambda group: -self._correlation(pattern, group[0].pattern))
            if into := next(
                (group for group in nearest if self._adds_nothing(pattern, group[0].pattern)), None
            ):
                into.append(candidate)
            elif len(groups) < _MOST:
                groups.append([candidate])
        return sorted(map(self._plainest, groups), key=lambda each: each.p_value)

    def may_be_the_label(self, pattern: Pattern) -> bool:
        """A field such as `reward` may be just what the check reads. All else would be folded into it."""
        return pattern.runs == self._failed and pattern.family == "field"

    def p_value_within(self, strata: Iterable[int], pattern: Pattern) -> float:
        return self._fisher.p_value_within(strata, pattern.runs, self._failed)

    def _plainest(self, group: list[Standout]) -> Standout:
        """A tool's call tells more than the words that go with it, unless those fit the failures better."""
        best = strongest = group[0]
        if strongest.pattern.family in _INDIRECT and strongest.pattern.runs != self._failed:
            direct = (
                each
                for each in group
                if each.pattern.family in _DIRECT
                and self._correlation(each.pattern, strongest.pattern) >= _ALIKE
                and self._adds_nothing(strongest.pattern, each.pattern)
            )
            best = next(direct, strongest)
        return Standout(best.pattern, best.p_value, [each.pattern for each in group if each is not best])

    def _adds_nothing(self, pattern: Pattern, stronger: Pattern) -> bool:
        """Whether it is much the same runs, or stands out only because it comes with the stronger one."""
        if self.may_be_the_label(stronger):
            return False
        correlation = self._correlation(pattern, stronger)
        topic = pattern.statements[0].topic
        if correlation >= _SAME or (correlation > 0 and topic and topic == stronger.statements[0].topic):
            return True
        if correlation < _RELATED:
            return False
        given = self.p_value_within((stronger.runs, stronger.runs ^ ((1 << self._runs) - 1)), pattern)
        return self._correction.of(pattern.family, given) > LEVEL

    def _correlation(self, a: Pattern, b: Pattern) -> float:
        runs, x, y = self._runs, a.runs.bit_count(), b.runs.bit_count()
        return (runs * (a.runs & b.runs).bit_count() - x * y) / math.sqrt(x * (runs - x) * y * (runs - y))
