"""`%%record --replay` of a trace that another format holds."""

import json

import pytest

from tests.notebooks import refund_agent, stored_bytes

TASK = 'run_agent("Refund order 992")'
KINDS = ["llm_call", "tool_call", "llm_call", "tool_call", "llm_call"]


@pytest.fixture
def agent(shell, server):
    shell.run(refund_agent(server))
    return shell


@pytest.fixture(params=["run.otlp.json", "foreign.otlp.json", "run.chat.jsonl", "run.jsonl"])
def production(request, agent, server, ledger, folder):
    """The file of a run that made three model calls and one refund."""
    path = agent.record(TASK).export(folder / request.param)
    if path.name.startswith("foreign"):
        # Only the GenAI conventions are left, as in another producer's file.
        path.write_text(path.read_text().replace('"agentvcr.', '"other.'))
    assert (server.calls, ledger.lines) == (3, ["992 120"])
    return path.name


def asks(name, **arguments):
    call = {"id": f"call_{name}", "type": "function"}
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"role": "assistant", "content": None, "tool_calls": [{**call, "function": function}]}


def result(name, content, **more):
    return {"role": "tool", "tool_call_id": f"call_{name}", "content": content, **more}


def conversation(folder, *messages):
    start = [
        {"role": "system", "content": "You handle refunds. The limit is 500."},
        {"role": "user", "content": "Refund order 992"},
    ]
    (folder / "chat.json").write_text(json.dumps([*start, *messages]))
    return "--replay chat.json"


def events(folder, *listed):
    lines = (json.dumps({"ts": 1_700_000_000 + at, **event}) for at, event in enumerate(listed))
    (folder / "log.jsonl").write_text("\n".join(lines))
    return "--replay log.jsonl"


def paid(amount, **more):
    return {"kind": "tool_call", "name": "pay", "input": {"amount": amount}, **more}


LOOKUP = [asks("lookup_order", order_id="992"), result("lookup_order", '{"order_id": "992", "amount": 120}')]
REFUND = asks("issue_refund", order_id="992", amount=120)


def test_the_file_answers_every_step_and_the_run_replays_and_forks(agent, production, server, ledger):
    trace = agent.record(TASK, f"--replay {production}")
    assert (trace.status, trace.result, trace.warnings) == ("ok", "Refunded 120", [])
    assert (trace.parent, trace.forked_at) == (None, None)
    assert [(step.kind, step.origin) for step in trace] == [(kind, "replayed") for kind in KINDS]
    assert trace[3].output == {"refunded": 120}
    assert trace.replay().status == "ok"
    assert server.calls == 3

    for at in range(len(trace)):
        branch = trace.fork(at, allow=["issue_refund"])
        assert (branch.status, branch.result) == ("ok", "Refunded 120")
    assert ledger.lines == ["992 120"]

    lower = trace.fork(2, state={"policy['limit']": 50})
    assert (lower.status, lower.blocked.input["amount"]) == ("blocked", 50)
    assert "amount=120" in str(lower.blocked)
    assert ledger.lines == ["992 120"]


def test_a_request_that_differs_is_answered_and_marked(agent, production, server):
    trace = agent.record('run_agent("Please refund order 992")', f"--replay {production}")
    assert (trace.result, server.calls) == ("Refunded 120", 3)
    assert trace[0].data["changed"] == "messages[1]['content']"
    assert "differs at messages[1]['content']" in trace.warnings[0]


def test_a_streamed_reply_comes_from_the_file(agent, folder, server):
    flags = conversation(folder, {"role": "assistant", "content": "No such order."})
    trace = agent.record(
        """
        messages = [{"role": "user", "content": "Refund order 1"}]
        stream = client.chat.completions.create(model="m", messages=messages, stream=True)
        "".join(chunk.choices[0].delta.content or "" for chunk in stream)
        """,
        flags,
    )
    assert (trace.result, trace.replay().status, server.calls) == ("No such order.", "ok", 0)


def test_after_the_files_end_models_are_live_and_unsafe_calls_blocked(agent, folder, server, ledger):
    trace = agent.record(TASK, conversation(folder, *LOOKUP))
    assert (trace.status, trace.blocked.name, trace.forked_at) == ("blocked", "issue_refund", 2)
    assert "From step 2 on this is a new run" in trace.warnings[0]
    assert (server.calls, ledger.lines) == (1, [])
    assert trace.resume(approve=True).result == "Refunded 120"
    assert ledger.lines == ["992 120"]


def test_a_call_without_a_result_blocks_even_when_allowed(agent, folder, ledger):
    trace = agent.record(TASK, conversation(folder, *LOOKUP, REFUND))
    assert (trace.status, trace.blocked.reason) == ("blocked", "unsettled")
    assert trace.resume(allow=["issue_refund"]).status == "blocked"
    assert trace.resume(output={"refunded": 120}).result == "Refunded 120"
    assert ledger.lines == []


def test_other_arguments_never_get_the_files_result(bank, folder, ledger):
    trace = bank.record("pay(6)", events(folder, paid(5, output={"paid": 5})))
    assert (trace.status, ledger.lines) == ("blocked", [])
    assert "The imported run has amount=5." in str(trace.blocked)


@pytest.mark.parametrize("given", [None, {}, {"amount": "5"}, {"amount": "[secret:0123456789ab]"}])
def test_a_call_that_may_be_the_files_is_neither_served_nor_allowed(bank, folder, ledger, given):
    trace = bank.record("pay(5)", events(folder, {**paid(5, output=1), "input": given}))
    assert (trace.resume(allow=["pay"]).blocked.reason, ledger.lines) == ("unsettled", [])
    assert (trace.resume(approve=True).status, ledger.lines) == ("ok", ["5"])


def test_concurrent_tasks_get_the_replies_to_their_own_messages(bank, folder, asked):
    bank.record("ask('a'), ask('b')").export(folder / "run.jsonl")
    cell = "await asyncio.gather(asyncio.to_thread(ask, 'b'), asyncio.to_thread(ask, 'a'))"
    trace = bank.record(cell, "--replay run.jsonl")
    assert (trace.result, trace.warnings, asked.lines) == (["B", "A"], [], ["a", "b"])


def test_a_paused_run_goes_on_with_the_file(agent, folder, server, ledger):
    done = [result("issue_refund", '{"refunded": 120}'), {"role": "assistant", "content": "Done"}]
    trace = agent.record(TASK, f"{conversation(folder, *LOOKUP, REFUND, *done)} --break issue_refund")
    assert trace.status == "paused"
    assert (trace.resume().result, server.calls, ledger.lines) == ("Done", 0, [])


def test_one_imported_call_answers_once(bank, folder, ledger):
    trace = bank.record("pay(5.0), pay(5)", events(folder, paid(5, output={"paid": 5})))
    assert (trace.status, len(trace), ledger.lines) == ("blocked", 1, [])


@pytest.mark.filterwarnings("ignore:pay was served after an effect differed")
def test_a_branch_is_served_imported_calls_that_the_run_never_reached(bank, folder, ledger):
    trace = bank.record("pay(1), pay(5)", events(folder, paid(5, output="in production")))
    (folder / "log.jsonl").unlink()
    bank.run("@vcr.tool\ndef pay(amount):\n    log(f'new {amount}')")
    saved = bank["vcr"].load(trace.save(folder / "run.avcr"))
    branch = saved.resume(allow=["pay"])
    assert branch.result == branch.fork(0, allow=["pay"]).result == (None, "in production")
    assert ledger.lines == ["new 1"]
    branch.fork(1, rerun=["pay"])
    assert ledger.lines == ["new 1", "new 5"]


def test_an_effect_outside_any_call_is_guarded(bank, folder, ledger):
    trace = bank.record("pay(5)\nlog('unrecorded')", events(folder, paid(5, output=1)))
    assert (trace.status, trace.blocked.kind, ledger.lines) == ("blocked", "effect", [])


def test_text_is_parsed_unless_the_tool_says_that_it_returns_text(bank, folder):
    bank.run("@vcr.tool\ndef read(path, mode='r') -> str: ...")
    read = {"kind": "tool_call", "name": "read", "input": {"path": "a"}, "output": "[1]"}
    flags = events(folder, paid(1, output="[1]"), paid(2, output="done"), read)
    assert bank.record("pay(1), pay(2), read('a')", flags).result == ([1], "done", "[1]")


@pytest.mark.parametrize(
    ("error", "raised"),
    [
        ("KeyError: 'card'", "KeyError: 'card'"),
        ("Declined: no funds", "Declined: no funds"),
        ("SystemExit: 1", "ImportedError: SystemExit: 1"),
        ("it broke", "ImportedError: it broke"),
    ],
)
def test_an_imported_error_is_raised(bank, folder, ledger, error, raised):
    bank.run("class Declined(Exception): ...")
    output = bank.run(f"%%record --quiet {events(folder, paid(5, error=error))}\npay(5)", fails=True)
    trace = bank["trace"]
    assert output.error == trace.error == trace[0].error == raised
    assert (trace.replay().status, trace.fork(0, allow=["pay"]).status, ledger.lines) == (
        "error",
        "error",
        [],
    )


def test_a_failed_model_call_fails_the_sdks_retries_too(agent, folder, server):
    failed = {"kind": "llm_call", "name": "chat", "error": "RateLimitError: Error code: 429 - slow down"}
    agent.run("client = client.with_options(max_retries=1)")
    output = agent.run(f"%%record --quiet {events(folder, failed)}\n{TASK}", fails=True)
    assert output.error.startswith("RateLimitError")
    assert (agent["trace"].replay().status, server.calls) == ("error", 0)


def test_model_calls_inside_an_answered_tool_are_skipped(bank, folder, asked):
    bank.run("@vcr.tool\ndef research(topic):\n    return ask(topic) + '!'")
    bank.record("research('a'), ask('b')").export(folder / "run.jsonl")
    trace = bank.record("research('a'), ask('b')", "--replay run.jsonl")
    assert (trace.result, trace.warnings, asked.lines) == (("A!", "B"), [], ["a", "b"])


def test_calls_that_the_agent_did_not_make_are_reported(bank, folder):
    trace = bank.record("pay(1)", events(folder, paid(1, output=1), paid(2, output=2)))
    assert trace.warnings == ["The agent did not make 1 of the file's calls. The first is step 1, pay."]


def test_the_files_secrets_stay_off_the_disk_and_its_masks_reach_no_agent(bank, folder):
    password = "correct-horse-battery"
    flags = events(
        folder, paid(1, output=json.dumps({"password": password})), paid(2, output="[secret:0123456789ab]")
    )
    trace = bank.record("got = len(pay(1)['password'])\npay(2)", flags)
    assert (bank["got"], trace.blocked.reason) == (len(password), "secret")
    assert password.encode() not in stored_bytes(folder)


def test_a_file_with_nothing_to_serve_runs_nothing(bank, folder, ledger):
    output = bank.run(f"%%record {events(folder, {'kind': 'login'})}\npay(5)", fails=True)
    assert "no model reply and no tool call" in output.error
    assert ledger.lines == []


def test_a_fork_after_a_restart_does_not_repeat_the_refund(kernel, folder, server, ledger):
    done = [result("issue_refund", '{"refunded": 120}'), {"role": "assistant", "content": "Done"}]
    kernel.run(refund_agent(server))
    kernel.run(f"%%record incident {conversation(folder, *LOOKUP, REFUND, *done)}\n{TASK}")
    assert (kernel.value("incident.result"), server.calls) == ("Done", 0)
    kernel.restart()
    kernel.run(refund_agent(server))
    assert kernel.value("vcr.load('incident').fork(0, allow=['*']).result") == "Refunded 120"
    assert ledger.lines == []
