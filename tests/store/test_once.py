"""What may happen once does: an effect among several kernels, an approval, going on from a pause."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import agentvcr_nb as vcr
from tests.notebooks import BANK, Kernel

# Each kernel waits for the other just after it has asked the store what has happened. Without a claim, both
# would then believe that they are the first.
RACE = """
import os
from agentvcr_nb.engine.boundary import Boundary
decide = Boundary.decide

def decide_together(*args):
    verdict = decide(*args)
    if verdict.permission:
        open(f"decided-{os.getpid()}", "w").close()
        give_up = time.monotonic() + 1
        while sum(name.startswith("decided") for name in os.listdir()) < 2 and time.monotonic() < give_up:
            pass
    return verdict
Boundary.decide = decide_together
"""


@pytest.mark.parametrize("permission", ["allow=['pay']", "approve=True"])
def test_two_kernels_that_resume_together_pay_once(store, folder, ledger, permission):
    kernels = [Kernel(folder) for _ in range(2)]
    try:
        for kernel in kernels:
            kernel.run(BANK)
        kernels[0].run("%%record trace --quiet\npay(120)")
        held = kernels[0].value("trace.fork(0, input={'amount': 50}).id")
        for kernel in kernels:
            kernel.run(f"{RACE}\nheld = vcr.load({held!r})\nheld.replay()")
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(lambda kernel: kernel.run(f"held.resume({permission})"), kernels))
        assert ledger.lines == ["120", "50"]
        assert kernels[1].value(f"held.resume({permission}).result") == {"paid": 50}
        assert ledger.lines == ["120", "50"]
    finally:
        for kernel in kernels:
            kernel.close()


TIMES_OUT = "@vcr.tool\ndef pay(amount):\n    log(amount)\n    if amount != 120: raise TimeoutError"


def test_an_approval_covers_one_try_also_on_a_twin_of_its_branch(bank, ledger):
    bank.run(TIMES_OUT)
    trace = bank.record("pay(120)")
    held, twin = (trace.fork(0, input={"amount": 50}) for _ in range(2))
    failed = held.resume(approve=True)
    again = [held.resume(approve=True), twin.resume(approve=True)]
    assert [branch.blocked.reason for branch in again] == ["unsettled"] * 2
    assert ledger.lines == ["120", "50"]
    assert [failed.resume(approve=True).status for _ in range(2)] == ["error", "blocked"]
    assert ledger.lines == ["120", "50", "50"]


def test_the_approval_of_an_effect_outside_any_step_is_used_once(bank, ledger):
    held = bank.record("log('mail')").fork(0)
    assert [held.resume(approve=True).status for _ in range(2)] == ["ok", "blocked"]
    assert ledger.lines == ["mail", "mail"]


@pytest.fixture
def paused(bank):
    bank.run("%%record held --quiet --break pay\nawait asyncio.sleep(0)\npay(120)")
    return bank["held"]


def test_a_pause_goes_on_once(paused, ledger):
    assert [paused.resume(input={"amount": 77}).result for _ in range(2)] == [{"paid": 77}] * 2
    late = paused.resume()
    assert late.status == "blocked" and "has gone on before" in late.warnings[0]
    assert ledger.lines == ["77"]


def test_an_aborted_pause_does_not_pay(paused, ledger):
    paused.abort()
    assert (paused.resume().status, ledger.lines) == ("blocked", [])


def test_a_saved_pause_remembers_that_it_has_gone_on(paused, ledger, folder):
    paused.resume(input={"amount": 77})
    file = paused.save("held")
    vcr.configure(store=folder / "other")
    assert (vcr.load(file).resume().status, ledger.lines) == ("blocked", ["77"])
