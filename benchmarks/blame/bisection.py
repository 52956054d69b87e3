"""Two plain searches for the last step from which forks pass. Each spends a given number of model calls."""

import numpy as np
from faults import Case

PASSES_BEFORE, PASSES_AFTER = 0.25, 0.01
"""The rates that probabilistic bisection assumes. They were the best of a grid on the tuning cases."""


def repeated(case: Case, budget: int) -> int:
    """Halves the range, forking each middle until one fork passes or its share of the calls is spent."""
    count = len(case.recorded)
    low, high = 0, count - 1
    while low < high:
        middle = (low + high + 1) // 2
        tries = max(1, round(budget / (high - low).bit_length() / (count - middle)))
        for _ in range(tries):
            budget -= count - middle
            if case.fork(middle)[1]:
                low = middle
                break
        else:
            high = middle - 1
    return low


def probabilistic(case: Case, budget: int) -> int:
    """Horstein's: forks at the median of a belief over the steps, and updates it by Bayes' rule."""
    count = len(case.recorded)
    belief = np.full(count, 1 / count)
    while budget > 0:
        from_here_on = belief[::-1].cumsum()[::-1]
        at = 1 + int(np.abs(from_here_on[1:] - 0.5).argmin())
        budget -= count - at
        rates = np.where(np.arange(count) >= at, PASSES_BEFORE, PASSES_AFTER)
        belief *= rates if case.fork(at)[1] else 1 - rates
        belief /= belief.sum()
    return int(belief.argmax())
