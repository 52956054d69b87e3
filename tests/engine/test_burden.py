"""A variable that makes recording dear is named once, with a remedy that works."""

import itertools

import numpy as np
import pytest

import agentvcr_nb as vcr
from agentvcr_nb.engine import burden, recorder

pytestmark = pytest.mark.filterwarnings("ignore::agentvcr_nb.VCRWarning")
ROWS = "rows = [[0.5] * 500 for _ in range(1000)]"


@pytest.fixture
def slow(monkeypatch):
    """Each look at the state takes a second."""
    monkeypatch.setattr(recorder, "cpu_seconds", itertools.count().__next__)


def costs(trace):
    return [warning for warning in trace.warnings if warning.startswith("Recording the variables")]


def test_a_large_global_is_named_once(bank, slow):
    bank.run(ROWS)
    (told,) = costs(bank.record("pay(len(rows))"))
    assert "The largest is rows." in told and "exclude=['rows']" in told and "MB" not in told
    assert not costs(bank.record("pay(len(rows))"))


def test_many_small_arrays_are_named(bank, slow):
    bank.run("import numpy as np\nvectors = [np.zeros(3) for _ in range(1500)]")
    (told,) = costs(bank.record("pay(len(vectors))"))
    assert "The largest is vectors." in told


def test_the_remedy_helps(bank, slow):
    bank.run(ROWS)
    vcr.configure(exclude=["rows"])
    assert not costs(bank.record("pay(len(rows))"))
    (told,) = costs(bank.record("vcr.tool(lambda given: 1)(rows)"))
    assert "an argument" in told


def test_nothing_is_said_of_a_small_state_or_of_a_small_share(bank, slow, monkeypatch):
    assert not costs(bank.record("for n in range(20): pay(n)"))
    bank.run(ROWS)
    monkeypatch.setattr(burden, "_SHARE", 1e9)
    assert not costs(bank.record("pay(len(rows))"))


def test_a_local_that_is_stored_anew_at_each_step_is_named_for_its_disk(folder, monkeypatch):
    monkeypatch.setattr(burden, "_BYTES", 2_000_000)
    step = vcr.tool(lambda: None)

    @vcr.track
    def train():
        weights = np.zeros(50_000)
        for turn in range(10):
            weights += np.arange(50_000) + turn
            step()

    train()
    (told,) = costs(vcr.last())
    assert "MB before compression. The largest is weights." in told
