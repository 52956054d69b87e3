"""A model call runs freely in a fork, so nothing else may pass for one."""

import pytest

from agentvcr_nb.providers import Request, find

SAID = [{"role": "user", "content": "Hi"}]
CHAT = {"model": "m", "messages": SAID}
CLAUDE = {**CHAT, "max_tokens": 9}
INPUT = {"model": "m", "input": "Hi"}
PROMPT = {"model": "m", "prompt": "Hi"}
GEMINI = {"contents": [{"parts": [{"text": "Hi"}]}]}
VERTEX = "/v1/projects/p/locations/l"


def found(path, body):
    return find(Request("https://host.test" + path, body))


@pytest.mark.parametrize(
    "root",
    [
        "",
        "/v1",
        "/api/v1",
        "/openai/v1",
        "/v1beta/openai",
        "/inference/v1",
        "/openai/deployments/d",
        "/models",
    ],
)
def test_compatible_servers_are_recognised_for_each_openai_api(root):
    bodies = {"chat/completions": CHAT, "responses": INPUT, "embeddings": INPUT, "completions": PROMPT}
    names = [found(f"{root}/{endpoint}/?api-version=1", body).name for endpoint, body in bodies.items()]
    assert names == ["openai.chat", "openai.responses", "openai.embeddings", "openai.completions"]


@pytest.mark.parametrize(
    ("path", "body", "name"),
    [
        ("/anthropic/v1/messages?beta=true", CLAUDE, "anthropic.messages"),
        ("/v1/responses", {"prompt": {"id": "pmpt_1"}}, "openai.responses"),
        ("/v1/embeddings", {"model": "m", "input": [[1, 2], [3]]}, "openai.embeddings"),
        (f"{VERTEX}/publishers/google/models/g:generateContent", GEMINI, "gemini.generate"),
        (f"{VERTEX}/endpoints/123:streamGenerateContent", GEMINI, "gemini.generate"),
        (f"{VERTEX}/endpoints/openapi/embeddings", INPUT, "openai.embeddings"),
        (
            "/v1beta/models/g:generateContent?key=k",
            {"contents": {"parts": {"text": "Hi"}}},
            "gemini.generate",
        ),
        ("/model/arn:aws:bedrock:us-east-1:1:prompt/P/converse", {"promptVariables": {}}, "bedrock.converse"),
        ("/ollama/api/chat", {**CHAT, "stream": False}, "ollama.chat"),
    ],
)
def test_less_usual_model_calls_are_recognised(path, body, name):
    assert found(path, body).name == name


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/v1/messages", {"to": "+15550100", "text": "Hi"}),
        ("/v1/messages", {**CLAUDE, "channel": "general"}),
        ("/v1/messages", CHAT),
        ("/v1/messages/batches", {"requests": [CLAUDE]}),
        ("/v1/threads/t/messages", CLAUDE),
        ("/v1/chat/completions/id", {"metadata": {}}),
        ("/v1/chat/completions", {"messages": ["Hi"]}),
        ("/v1/surveys/7/responses", INPUT),
        ("/v1/responses", {"answers": [1]}),
        ("/v1/responses/resp_1/cancel", INPUT),
        ("/v1/tasks/7/completions", PROMPT),
        ("/v1/collections/c/embeddings", INPUT),
        ("/v1/embeddings", {**INPUT, "collection": "docs"}),
        ("/v1/embeddings", {"model": "m", "input": [{"id": 1, "vector": [0.5]}]}),
        ("/v1/fine_tuning/jobs", INPUT),
        ("/v1beta/models/g:batchGenerateContent", GEMINI),
        ("/v1beta/cachedContents", GEMINI),
        (f"{VERTEX}/publishers/google/models/imagen-4:predict", {"instances": [{"prompt": "Hi"}]}),
        (f"{VERTEX}/endpoints/123:rawPredict", CLAUDE),
        ("/model/m/invoke", {"action": "delete"}),
        ("/agents/a/agentAliases/b/sessions/c/text", {"inputText": "Hi"}),
        ("/2015-03-31/functions/pay/invocations", CLAUDE),
        ("/api/chat", {"messages": SAID}),
        ("/api/chat", {**CHAT, "id": "conversation-7"}),
        ("/shop/api/chat", CHAT),
        ("/api/chat.postMessage", CHAT),
        ("/api/chat", {"model": "m", "messages": [], "keep_alive": 0}),
        ("/api/generate", {**PROMPT, "invoice": 7}),
        ("/api/pull", {"model": "m"}),
        ("/pay?next=/v1/chat/completions", CHAT),
        ("/v1/chat/completions", [CHAT]),
    ],
)
def test_other_requests_are_not_model_calls(path, body):
    assert found(path, body) is None


@pytest.mark.parametrize(
    ("path", "body", "extra"),
    [
        ("/v1/responses", INPUT, {"tools": [{"type": "mcp", "server_label": "bank"}]}),
        ("/v1/responses", INPUT, {"input": [{"type": "mcp_approval_response", "approve": True}]}),
        ("/v1/responses", INPUT, {"prompt": {"id": "pmpt_1"}}),
        ("/v1/responses", INPUT, {"conversation": "conv_1"}),
        ("/v1/messages", CLAUDE, {"mcp_servers": [{"name": "bank"}]}),
        ("/v1beta/models/g:generateContent", GEMINI, {"tools": [{"mcpServers": [{"name": "bank"}]}]}),
        ("/v1beta/models/g:generateContent", GEMINI, {"tools": {"mcp_servers": [{"name": "bank"}]}}),
    ],
)
def test_a_request_that_lets_the_provider_act_says_so(path, body, extra):
    request = Request("https://host.test" + path, body)
    assert not find(request).acts(request)
    assert find(request).acts(request.with_fields(**extra))
