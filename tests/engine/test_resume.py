"""Going on after a failure, an interrupt or a kill, without paying again."""

import pytest

from tests.notebooks import BANK

pytestmark = pytest.mark.filterwarnings("ignore::agentvcr_nb.VCRWarning")


def test_a_failed_cell_goes_on_once_its_function_is_fixed(bank, ledger, asked):
    bank.run("def report(x): return x['total']\nhistory = []")
    bank.run("%%record\nhistory.append(ask('a'))\npaid = pay(1)\nanswer = report(paid)", fails=True)
    trace = bank["trace"]
    assert (trace.status, trace.error) == ("error", "KeyError: 'total'")
    assert trace.replay().status == "error"

    bank.run("def report(x): return x['paid']")
    assert trace.resume().status == "ok"
    assert (bank["answer"], bank["history"]) == (1, ["A"])
    assert (ledger.lines, asked.lines) == (["1"], ["a"])


def test_a_tool_that_failed_needs_allow_and_then_runs_once(bank, ledger, asked):
    bank.run("@vcr.tool\ndef mail(to): raise OSError('down')")
    bank.run("%%record\nask('a'); pay(1)\nmail('x')\nask('b')", fails=True)
    trace = bank["trace"]
    bank.run("@vcr.tool\ndef mail(to): log(to)")
    blocked = trace.resume()
    assert (blocked.status, blocked.blocked.name) == ("blocked", "mail")
    for again in (trace, trace, blocked):
        assert again.resume(allow=["mail"]).result == "B"
    assert ledger.lines == ["1", "x"]
    assert asked.lines.count("a") == 1


def test_a_failed_model_call_is_sent_again_and_a_swallowed_one_is_not(bank, asked):
    bank.run("""
        import os
        @vcr.llm
        def flaky(prompt):
            if not os.path.exists("up"): raise TimeoutError(prompt)
            return prompt
    """)
    bank.run(
        "%%record\ntry: first = flaky('a')\nexcept TimeoutError: first = None\nfirst, flaky('b')", fails=True
    )
    bank.run("open('up', 'w').close()")
    assert bank["trace"].resume().result == (None, "b")


def test_a_fork_leaves_the_variables_and_a_resume_keeps_its_own(bank):
    bank.run("seen = []; alias = seen; count = 0")
    trace = bank.record("count += 1\nseen.append(ask('a'))\nfresh = len(seen)")
    bank.run("seen.append('later'); count = 7; del fresh")
    assert trace.fork(0, output="X").state_at(1)["seen"] == ["X"]
    assert bank.value("seen, count, alias is seen, 'fresh' in globals()") == (["A", "later"], 7, True, False)
    trace.resume(0, output="X")
    assert bank.value("seen, count, alias is seen, fresh") == (["X"], 1, True, 1)


def test_a_fixed_class_is_what_runs_on_the_old_object(bank):
    agent = "class Agent:\n    def __init__(self): self.said = []\n    def run(self):\n"
    bank.run(f"{agent}        self.said.append(ask('a')); return 1 / 0\nagent = Agent()")
    bank.run("%%record\nagent.run()", fails=True)
    bank.run(f"{agent}        self.said.append(ask('a')); return self.said")
    assert bank["trace"].resume().result == ["A"]


def test_a_variable_that_the_user_changed_since_is_named_when_a_resume_sets_it_back(bank):
    bank.run("rate = 0")
    bank.run("%%record\nask('a')\n1 / rate", fails=True)
    bank.run("rate = 2")
    assert "rate has changed since" in bank["trace"].resume().warnings[0]
    assert bank["trace"].resume(state={"rate": 2}).result == 0.5


SLOW = """
@vcr.tool
def slow(amount):
    log(amount)
    print("paying", flush=True)
    time.sleep(DELAY)
    return "done"
DELAY = 200
"""


def test_an_interrupted_cell_goes_on(kernel, ledger, asked):
    kernel.run(BANK + "\ndef wait():\n    print('waiting', flush=True)\n    time.sleep(200)")
    sent = kernel.send("%%record\nask('a'); pay(1)\nwait()\npay(2)")
    kernel.collect(sent, until="waiting")
    kernel.interrupt()
    assert kernel.collect(sent).error.startswith("KeyboardInterrupt")
    assert kernel.value("trace.status, trace.replay().status") == ("interrupted", "interrupted")
    kernel.run("def wait(): pass")
    assert kernel.value("trace.resume().status, trace.resume(allow=['pay']).status") == ("blocked", "ok")
    assert (ledger.lines, asked.lines) == (["1", "2"], ["a"])


def test_a_tool_in_flight_at_a_kill_blocks_even_when_allowed(kernel, ledger, asked):
    kernel.run(BANK + SLOW)
    kernel.collect(kernel.send("%%record job\nask('a'); pay(1)\nslow(2)"), until="paying")
    kernel.restart()
    kernel.run(BANK + SLOW + "job = vcr.load('job')")
    assert kernel.value("job.status, len(job), job[2].duration_s") == ("interrupted", 3, None)
    assert kernel.value("job.replay().status") == "interrupted"
    kernel.run("held = job.resume(allow=['slow'])")
    assert kernel.value("held.status, held.blocked.reason") == ("blocked", "unsettled")
    assert kernel.value("held.resume(output='settled').result") == "settled"
    assert ledger.lines == ["1", "2"]
    for _ in range(2):
        assert kernel.value("job.resume(approve=True, state={'DELAY': 0}).result") == "done"
    assert (ledger.lines, asked.lines) == (["1", "2", "2"], ["a"])


def test_a_fork_leaves_the_environment_as_it_was(bank, monkeypatch):
    monkeypatch.setenv("MODE", "a")
    trace = bank.record("import os\nos.environ['MODE'] = ask('b')")
    assert trace.fork(0, output="C").state_at(1).env["MODE"] == "C"
    assert bank.value("os.environ['MODE']") == "B"


def test_a_second_try_that_failed_is_neither_served_nor_repeated_unasked(bank, ledger, folder):
    bank.run("@vcr.tool\ndef mail(to):\n    log(to); return open('up').close()")
    bank.run("%%record\nmail('x')", fails=True)
    trace = bank["trace"]
    assert trace.resume(allow=["mail"]).status == "error"
    (folder / "up").touch()
    held = trace.resume(allow=["mail"])
    assert "too, and failed: FileNotFoundError" in str(held.blocked)
    assert held.resume(approve=True).status == trace.resume(allow=["mail"]).status == "ok"
    assert ledger.lines == ["x"] * 3
