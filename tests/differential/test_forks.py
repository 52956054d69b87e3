"""A fork equals the truth or stops, repeats no effect, and leaves the world and the variables as they were.

`benchmarks/differential.py` runs many more seeds.
"""

from collections import Counter

import pytest

from agentvcr_nb.engine.staleness import Staleness
from tests.differential import cases


@pytest.mark.parametrize("first", [0, 30])
def test_forks_of_generated_agents(shell, folder, first):
    results = [cases.run(shell, seed, folder / str(seed)) for seed in range(first, first + 30)]
    assert Counter(result.outcome for result in results)["equal"] > 20  # Stopping everywhere would pass too.


def test_forks_of_generated_agents_whose_tools_have_to_be_found(shell, folder):
    results = [cases.run(shell, seed, folder / str(seed), marked=False) for seed in range(30)]
    assert Counter(result.outcome for result in results)["equal"] > 15


def test_a_stale_result_would_be_noticed(shell, folder, monkeypatch):
    monkeypatch.setattr(Staleness, "why", lambda *args: "")
    with pytest.raises(cases.Broken, match="equals the truth"):
        for seed in range(200):
            cases.run(shell, seed, folder / str(seed))
