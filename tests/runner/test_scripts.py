"""A script that `agentvcr run` recorded, opened and forked in a notebook."""

import os
import subprocess
import sys
from textwrap import dedent

import pytest

import agentvcr_nb as vcr
from tests.notebooks import refund_agent

PRICES = """
    import asyncio, os, sys
    from dataclasses import dataclass
    import agentvcr_nb as vcr
    import tally

    @dataclass
    class Price:
        cents: int

    @vcr.tool
    async def price(item):
        return Price(len(item))

    async def main():
        os.environ["SET_BY_THE_SCRIPT"] = "1"
        tally.seen.append(open("item.txt").read())
        found = await price(tally.seen[-1] + sys.argv[1])
        return isinstance(found, Price), found.cents, len(tally.seen)

    if __name__ == "__main__":
        answer = asyncio.run(main())
"""


def record(file, *arguments):
    command = [sys.executable, "-m", "agentvcr_nb.cli", "run", "--store", os.path.abspath(".agentvcr")]
    subprocess.run([*command, file.name, *arguments], cwd=file.parent, check=True, capture_output=True)


@pytest.fixture
def prices(folder):
    (folder / "job").mkdir()
    for name, text in {"prices.py": dedent(PRICES), "tally.py": "seen = []", "item.txt": "tea"}.items():
        (folder / "job" / name).write_text(text)
    record(folder / "job/prices.py", "pot")
    yield folder / "job/prices.py"
    sys.modules.pop("tally", None)


def test_a_script_is_forked_in_a_new_kernel_without_repeating_its_refund(folder, server, ledger, kernel):
    (folder / "refunds.py").write_text(f"{refund_agent(server)}\nsaid = run_agent('Refund order 992')")
    record(folder / "refunds.py")
    kernel.run("trace, said = vcr.load('refunds'), 'mine'")
    assert kernel.value("trace.replay().status") == "ok"
    stub = "stubs={'issue_refund': lambda order_id, amount: {'refunded': amount}}"
    kernel.run(f"""branch = trace.fork(2, state={{"policy['limit']": 50}}, {stub})""")
    assert kernel.value("branch.state_at(len(branch))['said'], said") == ("Refunded 50", "mine")
    assert (server.calls, ledger.lines) == (5, ["992 120"])


def test_a_script_gets_its_own_loop_folder_and_modules_and_leaves_the_kernel_as_it_was(prices, kernel):
    process = "os.getcwd(), sys.argv, sys.path, dict(os.environ), id(sys.modules['__main__'])"
    kernel.run("import asyncio, os, sys\ntrace = vcr.load('prices')")
    before = kernel.value(process)
    for _ in range(2):
        assert kernel.value("trace.fork(0).state_at(1)['answer']") == (True, 6, 1)
    assert kernel.value("trace.replay().status, await asyncio.sleep(0.01, 'awake')") == ("ok", "awake")
    assert kernel.value(process) == before


def test_a_fixed_script_is_what_runs_and_a_deleted_one_runs_as_recorded(prices):
    trace = vcr.load("prices")
    prices.write_text(prices.read_text().replace("found.cents,", "found.cents * 100,"))
    with pytest.warns(vcr.VCRWarning, match="has changed since"):
        assert trace.fork(1).state_at(1)["answer"] == (True, 600, 1)
    prices.write_text("def f(:")
    with pytest.raises(vcr.VCRError, match="does not compile"), pytest.warns(vcr.VCRWarning):
        trace.fork(1)
    prices.unlink()
    assert trace.fork(1).state_at(1)["answer"] == (True, 6, 1)


def test_a_secret_argument_is_asked_for_and_never_passed_as_its_mask(folder):
    (folder / "login.py").write_text("import sys\nlength = len(sys.argv[2])")
    record(folder / "login.py", "--api-key", "only-on-the-command-line")
    with pytest.raises(vcr.VCRError, match="--api-key"):
        vcr.load("login").replay()
    assert vcr.load("login").fork(0, secrets={"--api-key": "four"}).state_at(0)["length"] == 4
