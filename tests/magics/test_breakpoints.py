"""`--break`, and `trace.debug`."""

import pytest

import agentvcr_nb as vcr
from tests.notebooks import BANK, refund_agent

pytestmark = pytest.mark.filterwarnings("ignore::agentvcr_nb.VCRWarning")
LOOP = """
def agent():
    seen = {'n': 0}
    for n in (1, 200, 3):
        ask('a'); pay(n)
        seen['n'] = n // 200
"""


@pytest.mark.parametrize(
    ("spec", "step"),
    [("pay", 1), ("llm_call", 0), ("\"seen['n']\"", 4), ("'amount > 100'", 3), ("'n == 3'", 4)],
)
def test_it_pauses_before_the_call(bank, ledger, asked, spec, step):
    bank.run(LOOP)
    trace = bank.record("agent()", f"--break {spec}")
    assert (trace.status, len(trace), trace.blocked.step) == ("paused", step, step)
    assert len(ledger.lines + asked.lines) == step
    assert "seen" in trace.state_at(step)


def test_a_paused_run_is_held_live_and_goes_on_without_allow(bank, ledger):
    trace = bank.record(
        "log('once'); note = 'a'\nfirst = pay(1)\nask(note), first, pay(2)", "--break 'amount == 1'"
    )
    with pytest.raises(vcr.EditError):
        trace.resume(input={"amont": 5})
    with pytest.raises(vcr.VCRError, match="paused"):
        trace.fork(0)
    assert trace.resume(input={"amount": 5}, state={"note": "b"}, step=True) is trace
    assert (trace.status, trace.blocked.name) == ("paused", "ask")
    assert trace.resume().result == ("B", {"paid": 5}, {"paid": 2})
    assert ledger.lines == ["once", "5", "2"]
    assert trace.fork(3, allow=["ledger.txt"]).result == trace.result
    assert [edit.kind for edit in trace.edits] == ["state", "input"]


def test_a_state_edit_reaches_a_request_that_was_already_built(shell, server, ledger):
    shell.run(refund_agent(server))
    trace = shell.record("run_agent('Refund order 992')", "--break 'len(messages) == 3'")
    done = trace.resume(state={"policy['limit']": 50})
    while done.status == "paused":
        done = done.resume()
    assert (done.result, server.calls, ledger.lines) == ("Refunded 50", 3, ["992 50"])


def test_abort_and_a_new_recording_end_a_paused_run(bank, ledger):
    first = bank.record("pay(1)", "--break pay")
    second = bank.record("pay(2)", "--break pay")
    assert (first.status, second.abort().status, ledger.lines) == ("interrupted", "interrupted", [])
    assert bank.value("type(time.time).__name__") == "builtin_function_or_method"


@pytest.mark.parametrize(
    "body",
    [
        "pay(1)",
        "await apay(1)",
        "await asyncio.to_thread(pay, 1)",
        "await asyncio.sleep(0)\npay(1)",
        "ThreadPoolExecutor().submit(pay, 1).result()",
    ],
)
def test_the_kernel_stays_usable_wherever_the_call_is_made(kernel, ledger, asked, body):
    kernel.run(BANK + "from concurrent.futures import ThreadPoolExecutor")
    kernel.run("@vcr.tool(name='pay')\nasync def apay(amount):\n    log(amount)\n    return {'paid': amount}")
    kernel.run(f"%%record --break pay\nask('a')\n{body}")
    assert (kernel.value("trace.status, trace.blocked.input"), ledger.lines) == (
        ("paused", {"amount": 1}),
        [],
    )
    assert kernel.value("ask('unrecorded'), len(trace)") == ("UNRECORDED", 1)
    kernel.run("done = trace.resume(input={'amount': 2})")
    assert kernel.value("done.status, done.result, done.replay().status") == ("ok", {"paid": 2}, "ok")
    assert (ledger.lines, asked.lines) == (["2"], ["a", "unrecorded"])


def test_debug_opens_the_debugger_in_the_users_frame(kernel, ledger):
    kernel.run(BANK + LOOP)
    kernel.run("%%record\nagent()")
    output = kernel.run("trace.debug(3)", answers=["p n * 7", "c"])
    assert "1400" in output.stdout and "agent" in output.stdout
    assert (kernel.value("len(vcr.runs())"), ledger.lines) == (1, ["1", "200", "3"])


def test_a_pause_does_not_free_a_replayed_cell_from_the_boundary(bank, ledger):
    body = "from concurrent.futures import ThreadPoolExecutor\nThreadPoolExecutor().submit(pay, n).result()"
    bank.run("n = 1")
    bank.record(body, "--replay")
    bank.run("n = 2")
    paused = bank.record(body, "--replay --break pay")
    assert (paused.status, paused.resume().status, ledger.lines) == ("paused", "blocked", ["1"])
