"""The refund agent from end to end: the real OpenAI SDK, in a real kernel."""

import pytest

from tests.notebooks import KEY, RECORD, refund_agent, stored_bytes

LOWER_LIMIT = """state={"policy['limit']": 50}"""


@pytest.fixture
def recorded(kernel, server, ledger):
    kernel.run(refund_agent(server))
    assert kernel.run(RECORD).result == "'Refunded 120'"
    assert (server.calls, ledger.lines) == (3, ["992 120"])
    return kernel


def test_an_unmodified_agent_is_recorded_with_its_state(recorded, folder):
    assert recorded.value("[(step.kind, step.name) for step in trace]") == [
        ("llm_call", "openai.chat"),
        ("tool_call", "lookup_order"),
        ("llm_call", "openai.chat"),
        ("tool_call", "issue_refund"),
        ("llm_call", "openai.chat"),
    ]
    assert recorded.value("trace.name, trace.status, trace.result, trace.warnings") == (
        "trace",
        "ok",
        "Refunded 120",
        [],
    )
    assert recorded.value("trace[3].input, trace[3].output") == (
        {"order_id": "992", "amount": 120},
        {"refunded": 120},
    )
    assert recorded.value("trace[4].text, trace[0].tool_calls[0]['name']") == ("Refunded 120", "lookup_order")
    assert recorded.value("[m['role'] for m in trace[2].messages]") == ["system", "user", "assistant", "tool"]
    assert recorded.value("trace.state_at(2)['policy'], len(trace.state_at(2)['messages'])") == (
        {"limit": 500},
        3,
    )
    assert recorded.value("[f.function for f in trace.state_at(2).frames]") == ["run_agent", "<module>"]
    assert recorded.value("repr(trace.state_at(0)['client'])") == "<live OpenAI>"
    assert recorded.value("bool(trace.df.cost_usd.sum() > 0), trace.history('messages').step.tolist()") == (
        True,
        [0, 1, 2, 3, 4],
    )
    assert KEY.encode() not in stored_bytes(folder)


def test_a_replay_makes_no_call_and_runs_no_tool(recorded, server, ledger):
    recorded.run("again = trace.replay()")
    assert recorded.value("again.status, again.result, again.warnings") == ("ok", "Refunded 120", [])
    assert recorded.value("{step.origin for step in again}, len(vcr.runs())") == ({"replayed"}, 1)
    assert (server.calls, ledger.lines) == (3, ["992 120"])


def test_a_fork_with_an_edited_local_blocks_and_pays_once_when_allowed(recorded, server, ledger):
    recorded.run(f"branch = trace.fork(2, {LOWER_LIMIT})")
    assert recorded.value("branch.status, branch.blocked.name, branch.blocked.input") == (
        "blocked",
        "issue_refund",
        {"order_id": "992", "amount": 50},
    )
    assert "The recording has amount=120." in recorded.value("str(branch.blocked)")
    assert (server.calls, ledger.lines) == (4, ["992 120"])

    for _ in range(2):
        recorded.run("done = branch.resume(allow=['issue_refund'])")
        assert recorded.value("done.status, done.result") == ("ok", "Refunded 50")
        assert ledger.lines == ["992 120", "992 50"]
    assert recorded.value("[(e.at, e.path, e.before, e.after) for e in done.edits]") == [
        (2, "policy['limit']", 500, 50)
    ]
    assert recorded.value("done.replay().result, trace.diff(done).first") == ("Refunded 50", 2)


def test_a_stub_finishes_the_fork_and_leaves_the_ledger_alone(recorded, ledger):
    stub = "stubs={'issue_refund': lambda order_id, amount: {'refunded': amount}}"
    recorded.run(f"branch = trace.fork(2, {LOWER_LIMIT}, {stub})")
    assert recorded.value("branch.result, [step.origin for step in branch]") == (
        "Refunded 50",
        ["replayed", "replayed", "live", "edited", "live"],
    )
    assert ledger.lines == ["992 120"]


def test_an_unedited_fork_at_any_step_equals_its_parent_and_never_repeats_the_refund(
    recorded, server, ledger
):
    for at, live in enumerate([3, 2, 2, 1, 1, 0]):
        before = server.calls
        recorded.run(f"branch = trace.fork({at}, allow=['issue_refund'])")
        assert recorded.value("branch.result, trace.diff(branch).first, branch.warnings") == (
            "Refunded 120",
            None,
            [],
        )
        assert (server.calls - before, ledger.lines) == (live, ["992 120"])


def test_a_run_can_be_forked_after_a_restart(recorded, server, ledger):
    recorded.restart()
    missing = recorded.run("vcr.load('trace').fork(3)", fails=True)
    assert missing.error.startswith("VCRError") and "run_agent" in missing.error

    recorded.run(refund_agent(server))
    recorded.run("branch = vcr.load('trace').fork(3, output={'refunded': 7})")
    assert recorded.value("branch.status, branch.result") == ("ok", "Refunded 7")
    assert (server.calls, ledger.lines) == (4, ["992 120"])
