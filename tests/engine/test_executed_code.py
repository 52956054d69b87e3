"""Variables that a tool makes or changes through `exec` are state."""

import pytest

TOOL = """
import pandas as pd
sales, notes, unrelated = pd.DataFrame({"n": [1, 2]}), [], "mine"
alias = notes

@vcr.tool
def python(code):
    log(code)
    *statements, last = code.split("; ")
    RUN
    return eval(last, globals())
"""
WAYS = ["exec('; '.join(statements), globals())", "get_ipython().run_cell('; '.join(statements))"]
CELL = """
python(ask('').lower() + STEPS[0])
python(STEPS[1])
python(STEPS[2])
"""
STEPS = ["total = int(sales.n.sum()); total", "sales.n += 1; notes.append(total); 0", "total, len(notes)"]


@pytest.fixture(params=WAYS)
def analyst(bank, request):
    bank.run(f"{TOOL.replace('RUN', request.param)}\nSTEPS = {STEPS}")
    return bank


def test_a_fork_sees_them_as_they_were_at_its_step(analyst, ledger):
    trace = analyst.record(CELL)
    assert (trace.result, trace.check().ok, trace.state_at(2)["total"]) == ((3, 1), True, 3)
    assert "unrelated" not in trace.state_at(3)
    look = {"code": "'total' in globals(), sales.n.tolist(), len(notes), alias is notes"}
    assert trace.fork(1, input=look, allow=["python"])[1].output == (False, [1, 2], 0, True)
    assert trace.fork(3, input=look, rerun=["python"]).result == (True, [2, 3], 1, True)
    again = trace.replay()
    assert (again.status, again.warnings) == ("ok", [])
    assert again.fork(2, input={"code": "sales.n.tolist(), total"}, allow=["python"])[2].output == ([1, 2], 3)


def test_a_fork_leaves_them_as_they_were(analyst):
    trace = analyst.record(CELL)
    analyst.run("other = [1]")
    trace.fork(3, input={"code": "other.append(2); sales.n *= 9; made = total = 0; 0"}, allow=["python"])
    assert analyst.value("other, sales.n.tolist(), total, 'made' in globals()") == ([1], [2, 3], 3, False)


def test_code_is_not_served_where_a_variable_that_it_reads_differs(analyst):
    trace = analyst.record(CELL)
    assert trace.fork(1).status == "ok"
    held = trace.fork(1, input={"code": "total = 50; total"}, allow=["python"])
    assert (held.blocked.reason, held.blocked.step) == ("stale", 2) and "total" in held.blocked.why
    held = trace.fork(1, input={"code": "total = 3; notes.append(0); total"}, allow=["python"])
    assert (held.blocked.step, "notes" in held.blocked.why) == (2, True)


def test_a_namespace_of_the_tools_own_takes_nothing_of_the_notebooks(bank):
    bank.run("""
        x, space = "the user's", {}
        first, second = "x = 1", "x += 1"
        @vcr.tool
        def python(code): exec(code, space); return eval(code[0], space)
    """)
    trace = bank.record("python(first)\npython(second)")
    assert "x" not in trace.state_at(2) and trace.replay().result == 2
    assert trace.fork(0, input={"code": "x = 5"}, allow=["python"]).blocked.reason == "stale"


def test_they_are_there_after_a_restart_and_what_is_live_is_reported(kernel):
    set_up = f"def log(line): pass\n{TOOL.replace('RUN', WAYS[0])}"
    kernel.run(set_up)
    kernel.run(
        "%%record trace --quiet\npython('import threading as t; lock = t.Lock(); k = 4; k')\npython('k')"
    )
    kernel.restart()
    kernel.run(f"{set_up}\ntrace = vcr.load('trace')")
    assert kernel.value("trace.replay().status") == "ok"
    kernel.run("branch = trace.fork(1, input={'code': 'k + len(sales), t.__name__'}, allow=['python'])")
    assert kernel.value("branch.result") == (6, "threading")
    assert "without the live lock" in kernel.value("branch.warnings")[0]
