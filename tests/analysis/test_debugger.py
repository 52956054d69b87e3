from datetime import timedelta

import pytest

from agentvcr_nb.analysis.debugger import Debugger
from agentvcr_nb.errors import StepError
from tests.analysis.scripted import START, Run


@pytest.fixture
def debugger():
    run = Run()
    for at, name in enumerate("abc"):
        run.variables["done"] = at
        run.tool(name)
    return Debugger(run)


def test_stepping_visits_every_step_once_and_stays_at_the_end(debugger):
    assert (debugger.current, debugger.remaining()) == (None, 3)
    assert [step.name for step in iter(debugger.step, None)] == ["a", "b", "c"]
    assert (debugger.step(), debugger.current.name, debugger.remaining()) == (None, "c", 0)


def test_peek_does_not_move(debugger):
    assert (debugger.peek().name, debugger.peek().name, debugger.step().name) == ("a", "a", "a")


def test_back_and_reset_return_to_the_start(debugger):
    debugger.jump(1)
    assert (debugger.back().name, debugger.back(), debugger.back(), debugger.step().name) == (
        "a",
        None,
        None,
        "a",
    )
    debugger.reset()
    assert (debugger.position, debugger.remaining()) == (-1, 3)


def test_jump_takes_an_index_or_a_time(debugger):
    assert debugger.jump(-1).name == "c"
    assert debugger.jump(START + timedelta(seconds=1.5)).name == "b"
    assert debugger.state["done"] == 1


@pytest.mark.parametrize("to", [3, -4, "a", 1.0, START - timedelta(seconds=1)])
def test_a_jump_to_nowhere_does_not_move(debugger, to):
    with pytest.raises(StepError):
        debugger.jump(to)
    assert debugger.position == -1


def test_it_goes_on_when_the_run_has_grown(debugger):
    debugger.jump(-1)
    debugger.trace.tool("d")
    assert (debugger.remaining(), debugger.step().name) == (1, "d")
