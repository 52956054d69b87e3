"""Each real SDK's refund agent: recorded, replayed and forked."""

import pytest

from agentvcr_nb.providers import find
from tests.notebooks import stored_bytes
from tests.providers.agents import AGENTS, KEY, setup

SEEDED = ("openai.chat", "gemini.generate", "ollama.chat")


@pytest.fixture(params=AGENTS)
def agent(request, shell, server, ledger):
    agent = AGENTS[request.param]
    pytest.importorskip(agent.module)
    shell.run(setup(request.param, server.url, ledger.path))
    shell.record(agent.call)
    return agent


def branch(shell, agent, call):
    """An async client's connections belong to the notebook's loop."""
    shell.run(f"branch = {'await trace.a' if agent.is_async else 'trace.'}{call}")
    return shell["branch"]


def test_an_agent_is_recorded_replayed_and_forked(agent, shell, server, ledger, seen, folder):
    trace = shell["trace"]
    assert (trace.status, trace.result, trace.warnings) == ("ok", "Refunded 120", [])
    assert [step.name for step in trace] == [agent.api, "lookup_order", agent.api, "issue_refund", agent.api]
    assert (trace[2].tool_calls[0]["name"], trace[4].text) == ("issue_refund", "Refunded 120")
    models = trace.df[trace.df.kind == "llm_call"]
    assert models.model.tolist() == [shell["MODEL"]] * 3
    assert models.input_tokens.tolist() == sorted(set(models.input_tokens))
    assert models.output_tokens.iloc[-1] == len("Refunded 120") // 4 + 1
    assert models.first_token_s.notna().tolist() == [agent.streams] * 3

    again = branch(shell, agent, "replay()")
    assert (again.status, again.result, again.warnings, server.calls) == ("ok", "Refunded 120", [], 3)

    edited = branch(shell, agent, "fork(3, output={'refunded': 7})")
    assert (edited.status, edited.result, server.calls) == ("ok", "Refunded 7", 4)

    held = branch(shell, agent, "fork(1, output={'order_id': '992', 'amount': 80})")
    assert (held.status, held.blocked.name, held.blocked.input["amount"]) == ("blocked", "issue_refund", 80)

    said = branch(shell, agent, "fork(4, output='No refund.')")
    assert (said.result, said[4].text, said[4].origin) == ("No refund.", "No refund.", "edited")
    shell.run(f"again = {'await branch.a' if agent.is_async else 'branch.'}replay()")
    assert (shell["again"].status, shell["again"].result) == ("ok", "No refund.")

    call = {"name": "issue_refund", "arguments": {"order_id": "992", "amount": 5}}
    asked = branch(shell, agent, f"fork(2, output={{'tool_calls': [{call}]}})")
    assert (asked.status, asked.blocked.input, server.calls) == ("blocked", call["arguments"], 5)

    other = shell["MODEL"].replace("5", "6").replace("mini", "nano").replace("3.2", "3.3")
    options = f"model={other!r}, system='Be brief.', params={{'temperature': 0.25}}, seed=4711"
    changed = branch(shell, agent, f"fork(4, {options})")
    assert (changed.status, changed.result, server.calls) == ("ok", "Refunded 120", 6)
    provider = find(seen[-1])
    assert (provider.model(seen[-1]), changed.df.model[4]) == (other, other)
    assert provider.messages(seen[-1].body)[0] == {"role": "system", "content": "Be brief."}
    assert "'temperature': 0.25" in str(seen[-1].body)
    assert ("'seed': 4711" in str(seen[-1].body)) == (agent.api in SEEDED)

    assert ledger.lines == ["992 120"]
    assert KEY.encode() not in stored_bytes(folder)
