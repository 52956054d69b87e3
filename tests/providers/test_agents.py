"""Each real SDK runs a whole tool loop on what the providers write, and they read what it sends."""

import asyncio
import json

import pytest

from agentvcr_nb.providers import find
from tests.providers.agents import AGENTS, setup


@pytest.mark.parametrize("name", AGENTS)
def test_the_refund_agent_runs_and_its_requests_read_the_same(name, serve, seen, tmp_path):
    agent, ledger, namespace = AGENTS[name], tmp_path / "ledger", {}
    pytest.importorskip(agent.module)
    exec(setup(name, serve(), ledger), namespace)
    result = namespace["run_agent"]("Refund order 992")
    assert (asyncio.run(result) if agent.is_async else result) == "Refunded 120"
    assert ledger.read_text() == "992 120\n"

    assert [find(request).name for request in seen] == [agent.api] * 3
    provider, request = find(seen[-1]), seen[-1]
    assert provider.model(request) == namespace["MODEL"]
    assert provider.streams(request) == agent.streams
    assert not provider.acts(request)
    assert provider.tool_names(request.body) == ["lookup_order", "issue_refund"]
    messages = provider.messages(request.body)
    assert [m["role"] for m in messages] == ["system", "user", "assistant", "tool", "assistant", "tool"]
    assert [m["content"] for m in messages[:2]] == [
        "You refund orders. The limit is 500.",
        "Refund order 992",
    ]
    [call] = messages[4]["tool_calls"]
    assert (call["name"], call["arguments"]) == ("issue_refund", {"order_id": "992", "amount": 120})
    assert json.loads(messages[5]["content"]) == {"refunded": 120}
