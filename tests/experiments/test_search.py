"""The statistics, on outcomes that are drawn and not run."""

import random
from collections import Counter

import pytest

from agentvcr_nb.experiments.rates import Tally
from agentvcr_nb.experiments.search import Search


def search_for(rate, steps, seed):
    chance, search, counts = random.Random(seed), Search(range(steps, 0, -1)), {}
    for _ in range(80):
        at = search.next(counts)
        passed, (passes, failures) = chance.random() < rate(at), counts.get(at, (0, 0))
        counts[at] = passes + passed, failures + (not passed)
        if (chances := search.chances(counts)).max() >= 0.9:
            return {search.start: "start", search.spread: "spread"}.get(chances.argmax(), chances.argmax())
    return None


def test_unlucky_and_lucky_forks_do_not_mislead_it():
    found = [search_for(lambda at: 0.7 if at <= 6 else 0.05, 20, seed) for seed in range(10)]
    assert found.count(6) >= 8


def test_a_slow_decline_is_put_down_to_no_single_step():
    found = Counter(search_for(lambda at: min(1, max(0, (16 - at) / 10)), 20, seed) for seed in range(10))
    assert found["spread"] >= 6


def test_a_long_run_is_searched_to_the_exact_step():
    assert search_for(lambda at: at <= 311, 500, 0) == 311


def test_intervals_and_p_values_are_the_textbook_ones():
    assert Tally(81, 182).interval == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert Tally(0, 20).interval == pytest.approx((0, 0.1611), abs=1e-4)
    assert Tally(1, 9).p_value(Tally(11, 3)) == pytest.approx(0.002759, abs=1e-6)
    assert Tally(3, 2).p_value(Tally(3, 2)) == 1
