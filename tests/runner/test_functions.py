"""A tracked function is found again by importing its module."""

import subprocess
import sys

import pytest

AGENT = """
import agentvcr_nb as vcr
from dataclasses import dataclass

LIMIT = 50

@dataclass
class Order:
    amount: int

@vcr.tool
def pay(amount):
    with open("ledger.txt", "a") as ledger:
        ledger.write(f"{amount}\\n")
    return amount

@vcr.track
def refund(order):
    return pay(min(order.amount, LIMIT))
"""
CALL = "refund(Order(120))\n"
GUARDED = f'{AGENT}\nif __name__ == "__main__":\n    {CALL}'


def python(*arguments, **more):
    subprocess.run([sys.executable, *arguments], check=True, **more)


@pytest.fixture
def elsewhere(folder):
    """A package in a folder that is not on the notebook's path."""
    (package := folder / "src" / "shop").mkdir(parents=True)
    (package / "__init__.py").touch()
    (package / "names.py").write_text("NAME = 'x'")
    yield package
    sys.path[:] = [entry for entry in sys.path if str(folder) not in entry]
    for name in [name for name in sys.modules if name.partition(".")[0] == "shop"]:
        del sys.modules[name]


@pytest.mark.parametrize("how", ["imported", "script", "python -m"])
def test_it_is_forked_from_a_notebook_that_never_imported_it(shell, elsewhere, ledger, monkeypatch, how):
    (elsewhere / "agent.py").write_text(GUARDED if how == "script" else f"from . import names\n{GUARDED}")
    monkeypatch.setenv("PYTHONPATH", str(elsewhere.parent))
    ways = {
        "imported": ["-c", f"from shop.agent import *; {CALL}"],
        "script": [elsewhere / "agent.py"],
        "python -m": ["-m", "shop.agent"],
    }
    python(*ways[how])
    shell.run("LIMIT = 'mine'\ntrace = vcr.load('refund')")
    assert shell.value("trace.replay().status") == "ok"
    assert (
        shell.value("trace.fork(0, state={'LIMIT': 30}, stubs={'pay': lambda amount: amount}).result") == 30
    )
    assert ledger.lines == ["50"] and shell["LIMIT"] == "mine"
    assert sys.modules["__main__"] is shell.ip.user_module


@pytest.mark.parametrize("how", ["imported", "script"])
def test_a_module_that_runs_the_agent_as_it_is_imported_does_not_pay_again(shell, elsewhere, ledger, how):
    (elsewhere / "agent.py").write_text(AGENT + CALL)
    importing = f"import sys; sys.path.append({str(elsewhere.parent)!r}); import shop.agent"
    python(*(["-c", importing] if how == "imported" else [elsewhere / "agent.py"]))
    assert 'if __name__ == "__main__":' in shell.run("vcr.load('refund').fork(0)", fails=True).error
    assert ledger.lines == ["50"]


def test_a_retest_of_a_script_has_todays_constants(shell, elsewhere, ledger):
    (script := elsewhere / "agent.py").write_text(GUARDED)
    python(script)
    script.write_text(GUARDED.replace("LIMIT = 50", "LIMIT = 20"))
    shell.run(
        "found = vcr.retest(['refund'], check=lambda t: t.result == 20, stubs={'pay': lambda amount: amount})"
    )
    assert list(shell["found"].outcome) == ["repaired"] and ledger.lines == ["50"]
