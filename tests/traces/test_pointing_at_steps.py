"""An index, a step or a time means the same wherever a run takes one."""

import time
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pandas as pd
import pytest

import agentvcr_nb as vcr

NEW_YORK = ZoneInfo("America/New_York")


@pytest.fixture
def in_new_york(monkeypatch):
    monkeypatch.setenv("TZ", "America/New_York")
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()


@pytest.fixture
def recorded(bank):
    return bank.record("for turn in range(3):\n    pay(turn)\n    time.sleep(0.002)")


@pytest.fixture
def imported(folder):
    start = datetime(2025, 3, 1, 12, tzinfo=UTC)
    return vcr.TraceLoader.from_list(
        {
            "kind": "state_change",
            "timestamp": (start + timedelta(hours=n)).isoformat(),
            "key": "turn",
            "value": n,
        }
        for n in range(3)
    )


@pytest.fixture(params=["recorded", "imported", "joined"])
def trace(request):
    if request.param == "joined":
        return request.getfixturevalue("recorded").joined()
    return request.getfixturevalue(request.param)


def test_every_kind_of_run_takes_a_step_a_negative_index_and_a_time(trace):
    step = trace[1]
    assert (
        trace[step] == trace[-2] == vcr.Debugger(trace).jump(step) == vcr.Debugger(trace).jump(step.timestamp)
    )
    assert trace.state_at(step)["turn"] == trace.state_at(-2)["turn"] == trace.state_at(1)["turn"]
    assert trace.state_at(step.timestamp)["turn"] == 1
    assert trace.state_diff(step, 3).equals(trace.state_diff(1, 3))


@pytest.mark.parametrize(
    ("at", "message"), [(4, "has steps 0 to 2"), (-4, "no step -4"), ("1", "not by '1'")]
)
def test_every_kind_of_run_refuses_alike(trace, at, message):
    for ask in (
        trace.__getitem__,
        trace.state_at,
        vcr.Debugger(trace).jump,
        lambda at: trace.state_diff(0, at),
    ):
        with pytest.raises(vcr.StepError, match=message):
            ask(at)


@pytest.mark.parametrize("kind", [datetime, pd.Timestamp])
def test_a_naive_time_is_local_for_a_recordings_state_and_says_so(recorded, in_new_york, kind):
    naive = recorded[1].timestamp.astimezone(NEW_YORK).replace(tzinfo=None)
    with pytest.warns(vcr.VCRWarning, match=r"was read as local time \(.*-0[45]:00\)"):
        assert recorded.state_at(naive if kind is datetime else kind(naive))["turn"] == 1


def test_a_naive_time_is_utc_for_the_debugger_and_for_imports_and_says_so(recorded, imported, in_new_york):
    with pytest.warns(vcr.VCRWarning, match="was read as UTC"):
        assert vcr.Debugger(recorded).jump(recorded[1].timestamp.replace(tzinfo=None)).index == 1
    with pytest.warns(vcr.VCRWarning, match="was read as UTC"):
        assert imported.state_at(datetime(2025, 3, 1, 13, 30))["turn"] == 1
