"""Tools that only an SDK's own objects hold."""

import json

import pytest

from agentvcr_nb.demo import ScriptedServer

pytest.importorskip("anthropic")


def by_the_last_message(messages):
    """The runner may leave the conversation on the server, and send only what is new."""
    if messages[-1]["role"] == "user":
        return {"tool_calls": [{"name": "lookup_order", "arguments": {"order_id": "992"}}]}
    result = json.loads(messages[-1]["content"])
    if "refunded" in result:
        return f"Refunded {result['refunded']}"
    return {"tool_calls": [{"name": "issue_refund", "arguments": result}]}


@pytest.fixture
def server():
    with ScriptedServer(by_the_last_message) as scripted:
        yield scripted


SETUP = '''
import anthropic

@anthropic.{decorator}
{define} lookup_order(order_id: str) -> str:
    """Finds an order."""
    return '{{"order_id": "992", "amount": 120}}'

@anthropic.{decorator}
{define} issue_refund(order_id: str, amount: int) -> str:
    """Pays a refund."""
    with open("ledger.txt", "a") as ledger:
        ledger.write(f"{{order_id}} {{amount}}\\n")
    return f'{{{{"refunded": {{amount}}}}}}'

client = anthropic.{client}(base_url={url!r}, api_key="unused", max_retries=0)
request = dict(model="claude-sonnet-4-5", max_tokens=100, tools=[lookup_order, issue_refund], stream={stream})
del lookup_order, issue_refund
'''
CELL = """
asked = [{"role": "user", "content": "Refund order 992"}]
(WAIT client.beta.messages.tool_runner(**request, messages=asked).until_done()).content[0].text
"""
KINDS = {
    "sync": {"decorator": "beta_tool", "define": "def", "client": "Anthropic"},
    "async": {"decorator": "beta_async_tool", "define": "async def", "client": "AsyncAnthropic"},
}


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_the_tools_of_anthropics_runner_are_steps(kernel, server, ledger, kind, stream):
    kernel.run(SETUP.format(url=server.url, stream=stream, **KINDS[kind]))
    kernel.run("%%record trace --quiet" + CELL.replace("WAIT", "await" if kind == "async" else ""))
    assert kernel.value("[step.name for step in trace][1::2], trace.warnings") == (
        ["lookup_order", "issue_refund"],
        [],
    )
    assert kernel.value("trace.replay().result") == "Refunded 120"
    assert (server.calls, ledger.lines) == (3, ["992 120"])
    kernel.run("""branch = trace.fork(1, output='{"order_id": "992", "amount": 40}')""")
    assert kernel.value("branch.blocked.input") == {"order_id": "992", "amount": 40}
    assert kernel.value("branch.resume(approve=True).result") == "Refunded 40"
    assert ledger.lines == ["992 120", "992 40"]
