import pytest

from tests.notebooks import refund_agent

TOOLS = """
def fake_refund(order_id, amount):
    return {"refunded": amount}

def new_client():
    return {"client": openai.OpenAI(base_url=URL + "/v1", api_key=KEY, max_retries=0)}

def is_fifty(trace):
    return trace.result == "Refunded 50"

LOWER = {"lower": {"state": {"policy['limit']": 50}}}
USUAL = {"check": is_fifty, "stubs": {"issue_refund": fake_refund}, "progress": False}
"""


@pytest.fixture
def refund(shell, server, ledger):
    """The refund agent's run, with three model calls and one refund made. The ledger must stay so."""
    shell.run(refund_agent(server) + TOOLS)
    yield shell.record('run_agent("Refund order 992")')
    assert ledger.lines[0] == "992 120" and len(set(ledger.lines)) == len(ledger.lines)
