"""Rule 4: a replay that differs says so."""

import pytest

from tests.notebooks import refund_agent

pytestmark = pytest.mark.filterwarnings("ignore::agentvcr_nb.VCRWarning")


def test_a_changed_prompt_diverges_with_the_path_and_the_cause(shell, server, ledger):
    shell.run(refund_agent(server))
    trace = shell.record("run_agent('Refund order 992')")
    shell.run(refund_agent(server).replace("You handle refunds", "You do refunds"))
    for again in (trace.replay(), trace.fork(2)):
        found = again.divergence
        assert (again.status, found.step, found.path) == ("diverged", 0, "messages[0]['content']")
        assert "You handle" in found.recorded and "You do" in found.got
        assert "run_agent has changed" in found.hint
    assert (server.calls, ledger.lines) == (3, ["992 120"])


@pytest.mark.parametrize(
    ("changed", "step", "path"),
    [
        ("pay(1); pay(3); return 0", 1, "amount"),
        ("pay(2); pay(1); return 0", 0, "amount"),
        ("pay(1); ask('x'); return 0", 1, "the call"),
        ("pay(1); return 0", 1, "the call"),
        ("pay(1); pay(2); pay(3); return 0", 2, "the number of calls"),
        ("pay(1); pay(2); return 1", 2, "answer"),
        ("pay(1); pay(2); return 1 / 0", 2, "the error"),
        ("pay(True); pay(2); return 0", 0, "amount"),
    ],
)
def test_changed_code_diverges_and_runs_nothing(bank, ledger, asked, changed, step, path):
    bank.run("def agent(): pay(1); pay(2); return 0")
    trace = bank.record("answer = agent()")
    bank.run(f"def agent(): {changed}")
    again = trace.replay()
    assert (again.status, again.divergence.step, again.divergence.path) == ("diverged", step, path)
    assert (ledger.lines, asked.lines) == (["1", "2"], [])


def test_a_resume_that_diverges_puts_the_variables_back(bank):
    bank.run("def agent(): return ask('a')\nkept = []")
    trace = bank.record("kept.append(agent())")
    bank.run("def agent(): return ask('b')")
    assert (trace.resume().status, bank["kept"]) == ("diverged", ["A"])


def test_a_changed_environment_variable_is_named(bank, monkeypatch):
    monkeypatch.setenv("REGION", "north")
    trace = bank.record("import os\nask(os.environ['REGION'])")
    monkeypatch.setenv("REGION", "south")
    assert "variable REGION has changed" in trace.replay().divergence.hint
    assert trace.state_at(0).env["REGION"] == "north"


def test_an_edit_is_not_given_to_another_call(bank):
    bank.run("def agent(): return pay(1)")
    trace = bank.record("agent()")
    bank.run("def agent(): return ask('a')")
    assert trace.fork(0, output="meant for pay").status == "diverged"


@pytest.mark.parametrize("result", ["{{'times': {}}}", "datetime.datetime(2020, 1, {})"])
def test_a_count_or_a_date_in_the_result_is_not_taken_for_a_clock_reading(bank, result):
    bank.run(f"import datetime\ndef agent(): return {result.format(1)}")
    trace = bank.record("agent()")
    bank.run(f"def agent(): return {result.format(2)}")
    assert trace.replay().status == "diverged"
