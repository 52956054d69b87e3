"""`%%record --replay` and `%%fork`."""

from tests.notebooks import refund_agent

JOB = "%%record job --replay --quiet\nanswer = ask(question)\npaid = pay(len(answer))\nanswer"


def test_run_all_is_free(bank, ledger, asked):
    for _ in range(3):
        bank.run("question = 'a'; answer = paid = None")
        output = bank.run(JOB)
        assert (output.result, output.stderr, bank["paid"]) == ("'A'", "", {"paid": 1})
    assert (ledger.lines, asked.lines) == (["1"], ["a"])


def test_it_goes_on_under_the_boundary_from_the_first_difference(bank, ledger, asked):
    bank.run("question = 'a'")
    bank.run(JOB)
    bank.run("question = 'b'")
    assert "From step 0 on this is a new run" in bank.run(JOB).stderr
    assert [step.origin for step in bank["job"]] == ["live", "reused"]
    bank.run("question = 'long'")
    assert "Blocked at step 1: pay(amount=4)" in bank.run(JOB).stderr
    bank.run("job.resume(allow=['pay'])")
    assert bank.run(JOB).result == "'LONG'"
    assert (ledger.lines, asked.lines) == (["1", "4"], ["a", "b", "long"])


def test_a_branch_is_not_what_it_serves_and_a_file_can_be(bank, asked):
    bank.run("question = 'a'")
    bank.run(JOB)
    bank.run("job.fork(0, output='B').save('branch.avcr')")
    assert bank.run(JOB).result == "'A'"
    assert bank.run(JOB.replace("--replay", "--replay branch.avcr")).result == "'B'"
    assert asked.lines == ["a"]


def test_it_raises_what_the_cell_raises_and_tries_a_failed_call_again(bank):
    bank.run("@vcr.llm\ndef flaky(): return 1 / up.pop()\nup = [0]")
    cell = "%%record job --replay --quiet\nflaky()"
    assert bank.run(cell, fails=True).error.startswith("ZeroDivisionError")
    bank.run("up = [2]")
    assert bank.run(cell).result == "0.5"


def test_fork_runs_edited_code_from_the_middle(shell, server, ledger):
    agent = refund_agent(server)
    shell.run(agent)
    shell.record("run_agent('Refund order 992')")
    edited = agent[agent.index("def run_agent") :].replace("500", "50")
    line = "%%fork lower --from trace --at 2 --allow issue_refund --quiet"
    output = shell.run(f"{line}\n{edited}\nrun_agent('Refund order 992')")
    lower = shell["lower"]
    assert (output.result, server.calls, ledger.lines) == ("'Refunded 50'", 5, ["992 120", "992 50"])
    assert (lower[0].origin, lower[0].data["changed"]) == ("replayed", "messages[0]['content']")
    assert (lower.edits[0].kind, lower.replay().result, shell["trace"].replay().result) == (
        "code",
        "Refunded 50",
        "Refunded 120",
    )


def test_fork_diverges_when_the_early_steps_are_other_calls(bank, ledger):
    bank.record("ask('a'); pay(1)")
    assert "Diverged at step 0" in bank.run("%%fork b --from trace --at 1 --quiet\npay(1)").stderr
    assert (bank["b"].status, ledger.lines) == ("diverged", ["1"])


def test_what_was_allowed_after_replaying_an_imported_file_is_not_done_again(bank, ledger):
    bank.record("ask('a'); pay(1)").export("production.jsonl")
    for _ in range(2):
        job = bank.record("ask('a'); pay(1); pay(2)", "--replay production.jsonl")
        assert job.resume(allow=["pay"]).status == "ok"
    assert ledger.lines == ["1", "2"]
