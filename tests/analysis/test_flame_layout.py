from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentvcr_nb.analysis.flame_layout import layout
from agentvcr_nb.errors import VCRError
from tests.analysis.scripted import ColumnRun, Run, refund


def team():
    """Two agents side by side, each with two model calls side by side."""
    run = Run()
    agents = [run.add("agent", name, at=0, took=3) for name in "ab"]
    for agent in agents * 2:
        run.model("hi", at=1, parent=agent)
    return run


def log(count):
    seconds = np.where(np.arange(count) == 700, count, 1)
    stamps = np.datetime64("2025-01-01") + (seconds.cumsum() - seconds).astype("timedelta64[s]")
    return ColumnRun(
        kind=["tool_call"] * count,
        name="ping",
        timestamp=stamps,
        duration_s=seconds,
        error=["E", *[None] * (count - 1)],
    )


def test_calls_in_turn_share_a_row():
    flame = layout(refund())
    assert [bar.start for bar in flame.bars] == pytest.approx([0, 1, 1.2, 2.2, 2.4])
    assert (flame.rows, flame.total) == (1, pytest.approx(3.4))


def test_parallel_calls_lie_under_their_own_parent_and_add_no_time():
    flame = layout(team())
    assert {bar.step: bar.row for bar in flame.bars} == {0: 0, 2: 1, 4: 2, 1: 3, 3: 4, 5: 5}
    assert flame.total == 3


def test_by_tokens_a_parent_is_as_wide_as_its_children():
    bars = {bar.step: (bar.row, bar.start, bar.width) for bar in layout(team(), "tokens").bars}
    assert (bars[1], bars[3], bars[5]) == ((0, 220, 220), (1, 220, 110), (1, 330, 110))


@settings(deadline=None, max_examples=40)
@given(
    st.lists(st.tuples(st.integers(0, 20), st.integers(1, 9), st.integers(-5, 12)), max_size=25),
    st.sampled_from([8, 99]),
)
def test_every_step_is_counted_once_and_no_bar_covers_another(calls, most):
    run = Run()
    for at, took, parent in sorted(calls):
        run.tool("x", at=at, took=took, parent=parent if parent >= 0 else None)
    bars = layout(run, max_bars=most).bars
    assert sum(bar.count for bar in bars) == len(run)
    for a, b in combinations([bar for bar in bars if bar.count == 1], 2):
        assert a.row != b.row or a.start + a.width <= b.start or b.start + b.width <= a.start


def test_what_is_too_small_is_merged_and_what_is_large_is_kept():
    flame = layout(log(50_000), max_bars=300)
    assert len(flame.bars) <= 300
    assert (flame.rows, sum(bar.count for bar in flame.bars), flame.bars[0].errors) == (1, 50_000, 1)
    assert [bar.step for bar in flame.bars if bar.width == 50_000] == [700]


def test_a_narrow_window_shows_single_steps_again():
    assert [bar.step for bar in layout(log(50_000), window=(10.5, 12.5)).bars] == [10, 11, 12]


def test_a_log_without_times_is_laid_out_by_steps():
    flame = layout(ColumnRun(kind=["agent", "x", "x"], parent=[None, 0, 0]))
    assert (flame.unit, [(bar.start, bar.width) for bar in flame.bars]) == ("steps", [(0, 2), (0, 1), (1, 1)])


def test_an_unknown_measure_is_refused():
    with pytest.raises(VCRError, match="'time', 'tokens' or 'cost'"):
        layout(refund(), "money")
