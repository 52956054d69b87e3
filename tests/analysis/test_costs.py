from datetime import UTC, datetime, timedelta
from random import Random

import pytest

from agentvcr_nb.analysis import costs
from agentvcr_nb.analysis.prices import cost_usd
from agentvcr_nb.analysis.tables import steps_frame
from agentvcr_nb.data.chat import Usage
from tests.analysis.scripted import ColumnRun

FIELDS = ("input_tokens", "output_tokens", "cached_tokens", "cache_write_tokens", "reasoning_tokens")


def priced(model, usages, times):
    counts = {name: [getattr(usage, name) for usage in usages] for name in FIELDS}
    run = ColumnRun(kind=["llm_call"] * len(usages), model=model, timestamp=times, **counts)
    return steps_frame(run).cost_usd.tolist()


# Flat, tiered by size, off-peak, cut on 2025-06-10, without output, and unknown.
@pytest.mark.parametrize(
    "model",
    [
        "gpt-4o",
        "gemini-2.5-pro",
        "claude-sonnet-4-5",
        "deepseek-chat",
        "o3",
        "text-embedding-3-small",
        "home-made",
    ],
)
def test_a_column_costs_what_its_calls_cost_one_by_one(model):
    random = Random(model)

    def some(most):
        return random.choice([None, 0, random.randrange(most), random.randrange(most)])

    usages = [
        Usage(random.randrange(400_000), some(9000), some(20_000), some(9000), some(500)) for _ in range(3000)
    ]
    times = [datetime(2025, 6, 8, tzinfo=UTC) + timedelta(seconds=random.randrange(400_000)) for _ in usages]
    wanted = [cost_usd(model, usage, when=when) for usage, when in zip(usages, times, strict=True)]
    assert priced(model, usages, times) == pytest.approx(
        [float("nan") if c is None else c for c in wanted], nan_ok=True
    )


def test_many_calls_take_few_look_ups(monkeypatch):
    asked = []
    monkeypatch.setattr(costs, "cost_usd", lambda *a, **k: asked.append(a) or cost_usd(*a, **k))
    assert min(priced("gemini-2.5-pro", [Usage(20 * n + 1, 5) for n in range(20_000)], None)) > 0
    assert len(asked) < 500
