"""The statistics, on outcomes that are drawn and not run."""

import random
from collections import Counter

import pytest

from agentvcr_nb.experiments.inquiry import Inquiry, cleared, mended
from agentvcr_nb.experiments.rates import Tally
from agentvcr_nb.experiments.search import Sample, Search


def inquire(fork, steps, seed, most=80):
    """`fork` draws where a fork from a position parts, and whether it passes."""
    chance, search, samples = random.Random(seed), Search(range(steps, 0, -1)), []
    inquiry = Inquiry(search, range(steps), 0.9, most)
    while (at := inquiry.choose(samples)) is not None:
        samples.append(Sample(at, *fork(at, chance)))
    belief = inquiry.weigh(samples)
    answer = {search.start: "start", search.spread: "spread"}.get(belief.answer, belief.answer)
    return answer if belief.is_settled else None, samples


def search_for(rate, steps, seed):
    """The model words each reply anew, so each fork parts where it starts."""
    return inquire(lambda at, chance: (at, chance.random() < rate(at)), steps, seed)[0]


def word_for_word(culprit, steps, repeats):
    def fork(at, chance):
        return (culprit, True) if at <= culprit and chance.random() > repeats else (steps, False)

    return fork


def test_unlucky_and_lucky_forks_do_not_mislead_it():
    found = [search_for(lambda at: 0.7 if at <= 6 else 0.05, 20, seed) for seed in range(10)]
    assert found.count(6) >= 8


def test_a_slow_decline_is_put_down_to_no_single_step():
    found = Counter(search_for(lambda at: min(1, max(0, (16 - at) / 10)), 20, seed) for seed in range(30))
    assert found["spread"] > 15


def test_a_long_run_is_searched_to_the_exact_step():
    assert search_for(lambda at: at <= 311, 500, 0) == 311


def test_replies_that_come_again_save_forks():
    found, samples = inquire(word_for_word(30, 100, 0), 100, 0)
    _, reworded = inquire(lambda at, chance: (at, at <= 30), 100, 0)
    assert found == 30 and len(samples) < len(reworded)


def test_a_mistake_that_is_often_repeated_is_never_put_down_to_an_earlier_step():
    found = Counter(inquire(word_for_word(10, 13, 0.6), 13, seed)[0] for seed in range(30))
    assert found[10] >= 28 and found.keys() <= {10, "start"}


def test_no_run_of_bad_luck_names_a_step_whose_reply_the_passing_forks_kept():
    samples = [Sample(9, 10, True)] * 6 + [Sample(10, 13, False)] * 12
    belief = Inquiry(Search(range(13, 0, -1)), range(13), 0.9, 60).weigh(samples)
    assert (belief.answer, belief.is_settled, mended(samples), cleared(samples)) == (
        10,
        True,
        {10},
        set(range(10)),
    )


def test_a_step_is_not_blamed_before_a_fork_has_passed_by_another_reply_to_it():
    samples = [Sample(3, 3, True, by_reply=False)] * 3 + [Sample(4, 4, False)] * 5
    inquiry = Inquiry(Search(range(6, 0, -1)), range(6), 0.9, 60)
    belief = inquiry.weigh(samples)
    assert (belief.answer, belief.confidence > 0.9, belief.is_settled) == (3, True, False)
    assert inquiry.choose(samples) == 3 and inquiry.weigh([*samples, Sample(3, 3, True)]).is_settled


def test_intervals_and_p_values_are_the_textbook_ones():
    assert Tally(81, 182).interval == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert Tally(0, 20).interval == pytest.approx((0, 0.1611), abs=1e-4)
    assert Tally(1, 9).p_value(Tally(11, 3)) == pytest.approx(0.002759, abs=1e-6)
    assert Tally(3, 2).p_value(Tally(3, 2)) == 1
