"""Fork, blame and retest of scripts and tracked functions, which run in the command's own process."""

import os
import subprocess
import sys

import pytest

import agentvcr_nb as vcr
from tests.cli import shop
from tests.cli.shop import IS_RIGHT, STUB, agentvcr
from tests.notebooks import refund_agent

CAPPED = ("--max-calls", "50", "-n", "2")


@pytest.fixture
def runs(folder, server, ledger):
    """Nine runs, of which three are wrong. A command in this process leaves the agent imported."""
    shop.record(folder, server)
    path = sys.path[:]
    yield list(vcr.runs()["id"])
    sys.modules.pop("shop", None)
    sys.path[:] = path


def test_a_script_is_forked_and_its_effects_are_not_repeated(cli, follow, folder, server, ledger):
    ending = """
import atexit, os
atexit.register(issue_refund, "at exit", 0)
os.write(1, b"raw\\n")
answer = run_agent("Refund order 992")
print(answer, "\\x1b[2J")
"""
    (folder / "job.py").write_text(refund_agent(server) + ending)
    agentvcr("run", "job.py")
    paid, calls = ledger.lines, server.calls
    branch = agentvcr("fork", "job", "--at", "2", "--state", "policy['limit']=50", "--json")
    assert (branch["run"]["status"], branch["run"]["held"]["name"]) == ("blocked", "issue_refund")
    assert (branch["spent"]["calls"], branch["saved"]["calls"], server.calls - calls) == (1, 1, 1)
    stubbed = follow(branch, "made-up result")
    assert stubbed["printed"] == "Refunded 50 \x1b[2J" and ledger.lines == paid
    said = cli("fork", "job", "--at", "4", "--check", "state.answer == reply == 'Refunded 120'")
    assert "check: passes" in said and "\x1b" not in said
    assert follow(branch, "really run it")["run"]["status"] == "ok"
    assert ledger.lines == [*paid, "992 50"]


def test_mistakes_are_refused_before_anything_is_paid(cli, runs, server):
    calls, fork = server.calls, ("fork", runs[2], "--at", "2")
    assert "Did you mean \"policy['limit']\"? Pass --force" in cli(
        *fork, "--state", "policy['limt']=1", code=1
    )
    assert "Did you mean result?" in cli(*fork, "--check", "reslt == 1", code=1)
    assert "There is no file" in cli(*fork, "--check", "gone.py:good", code=1)
    assert "shop has no function good" in cli(*fork, "--check", "shop:good", code=1)
    assert "Did you mean amount?" in cli(*fork, "--stub-with", "issue_refund={'refunded': amont}", code=1)
    assert "Say at which step" in cli("fork", runs[2], code=1)
    assert "refused here" in cli("retest", "--check", IS_RIGHT, "--rerun", "issue_refund", code=1)
    assert cli(*fork, "--max-calls", "0", "--json")["run"]["held"]["reason"] == "cap"
    assert server.calls == calls


def test_retest_proves_a_fix_that_changes_neither_the_size_nor_the_time_of_its_file(
    cli, follow, folder, runs, server, ledger
):
    file, paid, calls = folder / "shop.py", ledger.lines, server.calls
    before = file.stat()
    shop.edit(file, shop.FAULT, shop.FIX)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert file.stat().st_size == before.st_size and list(folder.glob("__pycache__/shop.*"))
    blocked = cli("retest", "--where", "name=handle", "--check", IS_RIGHT, *CAPPED, "--json")
    assert "--max-calls 50" in blocked["next"][0]["command"] and "-n 2" in blocked["next"][0]["command"]
    assert [row["outcome"] for row in blocked["rows"]] == ["blocked"] * 3 + ["passes"] * 6
    found = follow(blocked, "made-up result")
    assert found["variants"][0].items() >= {"repaired": 3, "passes": 6, "broken": 0}.items()
    assert (found["spent"]["calls"], server.calls - calls, ledger.lines) == (12, 18, paid)
    assert follow(found, "repairs")["b"]["result"] == "'Refunded 1300'"


def test_retest_takes_functions_and_variants(cli, folder, runs):
    (folder / "checks.py").write_text(
        "def is_small(trace): return trace[3].input['amount'] <= 15\n"
        "def refund(order_id, amount): return {'refunded': amount}"
    )
    words = ["--check", "checks.py:is_small", "--stub-with", "issue_refund=checks:refund", "--rows", "1"]
    found = cli("retest", *runs[:2], *words, "--system-append", "The limit is 15.", "--json")
    counts = [(each["variant"], each["repaired"], each["fails"]) for each in found["variants"]]
    assert counts == [("today", 0, 1), ("edited", 1, 0)]
    assert (found["total"], [row["outcome"] for row in found["rows"]]) == (4, ["fails"])


def test_blame_names_the_step(follow, folder):
    def write(slip):
        model = f"@vcr.llm\ndef ask(n): return 'bad' if n == {slip} else 'good'"
        job = "@vcr.track\ndef job(): return [ask(n) for n in range(4)]"
        (folder / "flaky.py").write_text(f"import agentvcr_nb as vcr\n{model}\n{job}")

    write(2)
    subprocess.run([sys.executable, "-c", "import flaky; flaky.job()"], check=True)
    write(None)
    unsure = agentvcr(
        "blame", "job", "--check", "'bad' not in result", "--max-forks", "1", *CAPPED[:2], "--json"
    )
    assert unsure["verdict"] == "undecided"
    assert unsure["next"][-1]["command"].endswith("--max-forks 2 --max-calls 50")
    found = agentvcr("blame", "job", "--check", "'bad' not in result", "--json")
    assert (found["verdict"], found["step"]) == ("step", 2)
    assert follow(found, "passed differs")["first"] == 2


def test_an_import_that_would_have_an_effect_or_pay_is_stopped(cli, folder, runs, server, ledger):
    paid, calls, source = ledger.lines, server.calls, (folder / "shop.py").read_text()
    for line, said in (('issue_refund("x", 1)', "have an effect"), ('run_agent("Hello")', "pay for a call")):
        (folder / "shop.py").write_text(f"{source}\n{line}")
        assert f"Importing shop would {said}" in cli("fork", runs[0], "--at", "4", code=1)
    (folder / "checks.py").write_text("open('ledger.txt', 'a').write('check')\ndef good(trace): return True")
    assert "would have an effect" in cli("contrast", "--check", "checks.py:good", code=1)
    assert (ledger.lines, server.calls) == (paid, calls)
    (folder / "shop.py").write_text(f"{source}\nissue_refund('x', 1)")
    cli("fork", runs[0], "--at", "4", "--unguarded", "imports")
    assert ledger.lines == [*paid, "x 1"]


def test_someone_elses_run_needs_trust(folder, runs, server, monkeypatch):
    vcr.load(runs[0]).save("theirs.avcr")
    monkeypatch.setenv("XDG_DATA_HOME", str(folder / "another user"))
    fork = ("fork", "theirs.avcr", "--at", "4", "--store", "mine", "--stub-with", f"issue_refund={STUB}")
    assert "pass --trust" in agentvcr(*fork, code=1)
    assert agentvcr(*fork, "--trust", "--json")["run"]["result"] == "'Refunded 10'"


def test_the_class_of_an_argument_is_imported_under_the_guard(folder, ledger):
    (folder / "orders.py").write_text("class Order:\n    id = 7")
    (folder / "agent.py").write_text("import agentvcr_nb as vcr\n@vcr.track\ndef job(order): return order.id")
    subprocess.run([sys.executable, "-c", "import agent, orders; agent.job(orders.Order())"], check=True)
    assert agentvcr("fork", "job", "--at", "0", "--json")["run"]["result"] == "7"
    shop.edit(folder / "orders.py", "class", "open('ledger.txt', 'a').write('x')\nclass")
    assert "would have an effect" in agentvcr("fork", "job", "--at", "0", code=1)
    assert ledger.lines == []
