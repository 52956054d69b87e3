"""`%%record NAME --each FUNC`."""

import pytest

import agentvcr_nb as vcr

SOLVE = "def solve(task, amount=1):\n    return ask(task), pay(amount)\n"


def steps_of(table):
    return [[step.name for step in vcr.load(run)] for run in table.id]


def test_each_call_is_a_run_and_the_cell_behaves_as_ever(bank, ledger):
    bank.run(SOLVE)
    code = bank["solve"].__code__
    output = bank.run(
        "%%record table --each solve --quiet\npay(0)\n[solve(t, n) for t, n in zip('ab', (5, 6))]"
    )
    assert output.result == "[('A', {'paid': 5}), ('B', {'paid': 6})]"
    table = bank["table"]
    assert list(table.name) == ["solve"] * 2 and list(table.task) == ["a", "b"]
    assert steps_of(table) == [["ask", "pay"]] * 2
    assert bank["solve"].__code__ is code
    assert [vcr.load(run).replay().status for run in table.id] == ["ok", "ok"]
    assert ledger.lines == ["0", "5", "6"]


@pytest.mark.parametrize(
    ("before", "name", "cell"),
    [
        ("", "solve", f"{SOLVE}solve('a'); solve('b')"),
        (SOLVE, "solve", f"{SOLVE}solve('a'); solve('b')"),
        (f"{SOLVE}table = {{'go': solve}}", "solve", "table['go']('a'); table['go']('b')"),
        (f"@vcr.track(name='other')\n{SOLVE}", "solve", "solve('a'); solve('b')"),
        (
            f"{SOLVE}from concurrent.futures import ThreadPoolExecutor",
            "solve",
            "with ThreadPoolExecutor(2) as pool:\n    list(pool.map(solve, 'ab'))",
        ),
        (f"async {SOLVE}", "solve", "await asyncio.gather(solve('a'), solve('b'))"),
        (
            "class Agent:\n    def run(self, task):\n        return ask(task), pay(1)\nagent = Agent()",
            "agent.run",
            "agent.run('a'); agent.run('b')",
        ),
        (
            "def solve(task, deep=1):\n    return solve(task, 0) if deep else (ask(task), pay(1))",
            "solve",
            "solve('a'); solve('b')",
        ),
    ],
    ids=[
        "defined there",
        "redefined",
        "held elsewhere",
        "tracked",
        "threads",
        "async",
        "method",
        "recursive",
    ],
)
def test_the_function_is_found_however_it_is_called(bank, ledger, before, name, cell):
    bank.run(before or "pass")
    bank.run(f"%%record --each {name} --quiet\n{cell}")
    table = bank["runs"]
    assert list(vcr.runs().name) == [name] * 2 and steps_of(table) == [["ask", "pay"]] * 2
    assert sorted(vcr.load(run).fork(0).result[0] for run in table.id) == ["A", "B"]
    assert len(ledger.lines) == 2


def test_an_error_stops_the_cell_and_the_table_has_the_runs_so_far(bank):
    bank.run(SOLVE)
    bank.run("%%record --each solve --quiet\nsolve('a')\nsolve(None)\nsolve('c')", fails=True)
    assert list(bank["runs"].status) == ["ok", "error"]
    bank.run("solve('d')")
    assert len(vcr.runs()) == 2


def test_the_flags_hold_for_each_run(bank, folder):
    bank.run("import random\ndef solve():\n    return random.random()")
    bank.run("%%record --each solve --quiet --store other --seed 3\nsolve(); solve()")
    first, second = (vcr.load(run, store=folder / "other").result for run in bank["runs"].id)
    assert first == second and not (folder / ".agentvcr" / "runs.sqlite").exists()


def test_it_works_inside_another_magic(bank):
    bank.run(SOLVE)
    bank.run("%%time\n%%record --each solve --quiet\nsolve('a')")
    assert steps_of(bank["runs"]) == [["ask", "pay"]]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--each slove", "no such function"),
        ("--each solve.run", "no such function"),
        ("--each print", "no such function"),
        ("--each vcr", "is a module"),
        ("--each solve()", "takes the name of a function"),
        ("solve --each solve", "would replace solve"),
        ("runs --each solve --replay", "vcr.retest"),
    ],
)
def test_a_mistake_is_refused_before_the_cell_runs(bank, ledger, flags, message):
    bank.run(SOLVE)
    output = bank.run(f"%%record {flags}\nsolve('a')", fails=True)
    assert message in output.error and not ledger.lines


def test_a_function_that_is_never_called_is_a_warning(bank):
    bank.run(SOLVE)
    assert "solve was never called" in bank.run("%%record --each solve\npass").stderr
    assert bank["runs"].empty


def test_a_client_that_is_passed_to_a_modules_function_is_found_after_a_restart(kernel, folder, server):
    (folder / "desk.py").write_text(
        "def solve(client, task):\n"
        "    said = [{'role': 'user', 'content': task}]\n"
        "    return client.chat.completions.create(model='m', messages=said).choices[0].message.content\n"
    )
    set_up = f"import openai\nclient = openai.OpenAI(base_url='{server.url}/v1', api_key='unused')"
    kernel.run(f"{set_up}\nimport desk")
    shown = kernel.run("%%record --each desk.solve\ndesk.solve(client, 'hello');")
    assert "desk.solve" in shown.displays[-1]["text/plain"]
    kernel.restart()
    kernel.run(set_up)
    assert kernel.value("vcr.load('desk.solve').fork(0).status") == "ok" and server.calls == 2
