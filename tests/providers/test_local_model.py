"""Opt-in: runs notebooks/local_model.ipynb against a real model behind an OpenAI-compatible server.

For example with LOCAL_MODEL_URL=http://localhost:11434/v1 and LOCAL_MODEL=llama3.2 in the environment.
"""

import os
from pathlib import Path

import nbformat
import pytest

NOTEBOOK = Path(__file__).parents[2] / "notebooks" / "local_model.ipynb"


@pytest.mark.skipif("LOCAL_MODEL_URL" not in os.environ, reason="set LOCAL_MODEL_URL to a model's server")
@pytest.mark.timeout(900)
def test_a_real_model_is_recorded_replayed_and_forked(kernel):
    cells = [cell.source for cell in nbformat.read(NOTEBOOK, 4).cells if cell.cell_type == "code"]
    printed = "".join(kernel.run(cell).stdout for cell in cells)
    assert printed.count("PAID") == 1
    assert kernel.value("[step.name for step in trace]") == ["openai.chat", "issue_refund", "openai.chat"]
    assert kernel.value("int(trace[1].input['amount']), trace[0].usage.output_tokens > 0") == (120, True)
    assert kernel.value("[step.origin for step in failed]") == ["replayed", "edited", "live"]
    assert "expired" in kernel.value("failed[2].messages[-1]['content']")
    assert kernel.value("less.status, int(less.blocked.input['amount'])") == ("blocked", 50)

    # With its transport gone, the client cannot reach the model.
    kernel.run("client._client._transport.handle_request = None\nagain = trace.replay()")
    assert kernel.value("again.status, again.result == trace.result") == ("ok", True)
    assert kernel.value("trace.fork(2).status") == "error"
