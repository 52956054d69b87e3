"""Messages that are read as a difference from earlier requests are those of the whole request."""

import random

import pytest

from agentvcr_nb import providers
from agentvcr_nb.providers import find
from agentvcr_nb.providers.histories import Histories
from tests.providers.agents import AGENTS, setup


@pytest.mark.parametrize("name", [name for name, a in AGENTS.items() if not (a.streams or a.is_async)])
def test_any_sequence_of_requests_reads_as_each_does_alone(name, serve, seen, tmp_path):
    pytest.importorskip(AGENTS[name].module)
    exec(setup(name, serve(), tmp_path / "ledger"), namespace := {})
    namespace["run_agent"]("Refund order 992")
    provider, body = find(seen[-1]), seen[-1].body
    parts = [*body[provider.history], {"type": "reasoning"}, {"role": "assistant", "content": "Hm."}, None]
    chance, histories, lanes = random.Random(1), Histories(), [[], [], []]
    for _ in range(150):
        items = lanes[at := chance.randrange(3)]
        lanes[at] = items = items[: len(items) - chance.choice([0, 0, 0, 1, 3])] + chance.choices(parts, k=2)
        request = {**body, provider.history: items}
        assert histories.messages(provider, request) == provider.messages(request)


def test_reading_a_whole_run_reads_each_message_a_few_times(shell, server, monkeypatch):
    shell.run(f"""
import openai
client = openai.OpenAI(base_url={server.url + "/v1"!r}, api_key="none")
def chat():
    messages = []
    for turn in range(60):
        call = {{"id": "c", "type": "function", "function": {{"name": "f", "arguments": "{{}}"}}}}
        messages.append({{"role": "user", "content": f"turn {{turn}}", "tool_calls": [call]}})
        client.chat.completions.create(model="m", messages=messages)
""")
    trace, read = shell.record("chat()"), []
    provider = providers.named("openai.chat")
    whole = provider.messages
    monkeypatch.setattr(
        provider, "messages", lambda body: read.extend(body["messages"]) or whole(body), False
    )
    for reading in (
        lambda: trace.to_df("messages").query("part == 'input'").content.tolist()[-1] == "turn 59",
        lambda: [step.index for step in trace.where().search("turn 41")] == [41],
        lambda: trace.provenance("turn 41").step.index == 41,
        lambda: trace.diff(trace).first is None,
    ):
        read.clear()
        assert reading() and 60 <= len(read) < 5 * 60
    trace.to_df("messages").tool_calls[0][0]["arguments"]["changed"] = True
    assert trace.to_df("messages").tool_calls[0][0]["arguments"] == {}
