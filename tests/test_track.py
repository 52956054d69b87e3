"""`@vcr.track`, outside IPython."""

import asyncio
import subprocess
import sys
import threading

import pytest

import agentvcr_nb as vcr
from tests.notebooks import refund_agent

pytestmark = pytest.mark.usefixtures("folder")


@vcr.tool
def pay(amount):
    with open("ledger.txt", "a") as ledger:
        ledger.write(f"{amount}\n")
    return amount


@vcr.track
def plain(amounts):
    return [pay(amount) for amount in amounts]


@vcr.track
async def coroutine(amounts):
    return [pay(amount) for amount in amounts]


@vcr.track
def generator(amounts):
    yield from map(pay, amounts)


@vcr.track
async def async_generator(amounts):
    for amount in amounts:
        yield pay(amount)


async def collect(items):
    return [item async for item in items]


CALLS = {
    "plain": lambda: plain([1, 2]),
    "coroutine": lambda: asyncio.run(coroutine([1, 2])),
    "generator": lambda: list(generator([1, 2])),
    "async_generator": lambda: asyncio.run(collect(async_generator([1, 2]))),
}


@pytest.mark.parametrize("name", CALLS)
def test_each_call_is_a_run(ledger, name):
    assert CALLS[name]() == [1, 2]
    trace = vcr.last()
    assert (trace.name, trace.result, len(trace), vcr.load(name)) == (name, [1, 2], 2, trace)
    assert trace.replay().result == [1, 2]
    assert trace.fork(0, output=7).result == [7, 2]
    assert trace.fork(0, state={"amounts[1]": 9}).blocked.input == {"amount": 9}
    assert ledger.lines == ["1", "2"]


def test_inside_a_run_it_is_an_agent_step_that_is_always_entered(ledger):
    @vcr.track
    def outer():
        return plain([1]), list(generator([2]))

    outer()
    trace = vcr.last()
    assert [(s.kind, s.parent, s.agent) for s in trace] == [
        ("agent", None, "plain"),
        ("tool_call", 0, "plain"),
        ("agent", None, "generator"),
        ("tool_call", 2, "generator"),
    ]
    assert trace.fork(0, input={"amounts": []}).result == ([], [2])
    assert trace.fork(0, output="skipped").replay().result == ("skipped", [2])
    assert ledger.lines == ["1", "2"]


def test_what_reads_a_tracked_generator_is_not_part_of_the_run():
    for amount in generator([1]):
        pay(amount + 1)
    assert [step.input for step in vcr.last()] == [{"amount": 1}]


def test_an_error_reaches_the_caller_and_the_trace():
    with pytest.raises(TypeError) as raised:
        plain(None)
    assert (vcr.last().status, vcr.last().error) == ("error", f"TypeError: {raised.value}")
    assert all("agentvcr_nb" not in str(entry.path) for entry in raised.traceback)


def test_calls_that_overlap_are_runs_of_their_own():
    together = threading.Barrier(4)

    @vcr.track
    def job(n):
        pay(n)
        together.wait()
        pay(-n)

    threads = [threading.Thread(target=job, args=[n]) for n in range(1, 5)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    paid = sorted([step.input["amount"] for step in vcr.load(run)] for run in vcr.runs().id)
    assert paid == [[n, -n] for n in range(1, 5)]


def test_a_decorator_that_is_misused_says_how():
    with pytest.raises(vcr.VCRError, match="options by name"):
        vcr.tool("refund")


def test_a_script_is_recorded_in_one_process_and_forked_in_another(folder, server, ledger):
    agent = refund_agent(server).replace("def run_agent(task)", "@vcr.track\ndef run_agent(task, client)")
    fork = """vcr.load("run_agent").fork(2, state={"policy['limit']": 50}, allow=["issue_refund"]).result"""
    for last, printed in (('run_agent("Refund order 992", client)', "Refunded 120"), (fork, "Refunded 50")):
        (folder / "agent.py").write_text(f"import agentvcr_nb as vcr\n{agent}\nprint({last})")
        ran = subprocess.run([sys.executable, "agent.py"], capture_output=True, text=True)
        assert (ran.stdout.strip(), ran.stderr) == (printed, "")
    assert (server.calls, ledger.lines) == (5, ["992 120", "992 50"])
