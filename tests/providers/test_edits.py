"""An edited request is the one that the SDK itself sends when it is given the new value."""

import copy
from urllib.parse import unquote

import pytest

from agentvcr_nb.providers import Request, find, named
from tests.providers.calls import CALLS

ARN = "arn:aws:bedrock:us-east-1:123456789012:inference-profile/us.two-v1:0"


@pytest.fixture
def sent(serve, seen):
    url = serve()

    def send(api, stream=False, **options):
        CALLS[api](url, stream, **options)
        return seen[-1]

    return send


def same(ours, theirs):
    def plain(request):
        # Gemini's SDK names the system prompt's role and adds an empty config. The API ignores both.
        body = {key: copy.deepcopy(value) for key, value in request.body.items() if value != {}}
        body.get("systemInstruction", {}).pop("role", None)
        return unquote(request.url), body

    assert plain(ours) == plain(theirs)


@pytest.mark.parametrize("api", CALLS)
def test_each_edit_gives_the_request_that_the_sdk_would_send(api, sent):
    request = sent(api)
    provider, before = find(request), copy.deepcopy(request)

    same(provider.with_model(request, "two"), sent(api, model="two"))
    same(provider.with_model(sent(api, True), "two"), sent(api, True, model="two"))

    with_system = sent(api, system="Be brief.")
    same(provider.with_system(request, "Be brief."), with_system)
    if api != "openai.completions":
        same(provider.with_system(sent(api, system="Be long."), "Be brief."), with_system)

    params = {"max_tokens": 7} if api == "openai.responses" else {"max_tokens": 7, "stop": ["END"]}
    same(provider.with_params(sent(api, limit=50), params), sent(api, limit=7, stop=["END"]))
    same(provider.with_seed(request, 5), sent(api, seed=5))
    assert request == before


@pytest.mark.parametrize(
    ("api", "model"),
    [
        ("bedrock.converse", ARN),
        ("bedrock.invoke", ARN),
        ("anthropic.vertex", "claude-haiku-4-5@20251001"),
        ("gemini.generate", "models/two"),
        ("gemini.generate", "tunedModels/mine"),
        ("gemini.generate vertex", "publishers/meta/models/llama"),
    ],
)
def test_a_model_with_a_long_name_lands_in_the_url(api, model, sent):
    request, expected = sent(api), sent(api, model=model)
    provider = find(request)
    edited = provider.with_model(request, model)
    same(edited, expected)
    assert find(edited) is provider
    assert model.endswith(provider.model(edited))
    same(provider.with_model(expected, "one"), request)


@pytest.mark.parametrize(
    ("api", "body", "params", "expected"),
    [
        ("openai.chat", {"max_completion_tokens": 9}, {"max_tokens": 1}, {"max_completion_tokens": 1}),
        ("anthropic.messages", {}, {"stop": "x"}, {"stop_sequences": ["x"]}),
        (
            "gemini.generate",
            {"generation_config": {"top_p": 1, "seed": 2}},
            {"top_p": 0.5, "safety_settings": []},
            {"generation_config": {"top_p": 0.5, "seed": 2}, "safetySettings": []},
        ),
        (
            "bedrock.converse",
            {"inferenceConfig": {"maxTokens": 9}},
            {"top_p": 0.5, "top_k": 3},
            {"inferenceConfig": {"maxTokens": 9, "topP": 0.5}, "additionalModelRequestFields": {"top_k": 3}},
        ),
        (
            "ollama.chat",
            {"options": {"seed": 2}},
            {"temperature": 0, "think": True},
            {"options": {"seed": 2, "temperature": 0}, "think": True},
        ),
    ],
)
def test_parameters_go_where_the_api_expects_them(api, body, params, expected):
    assert named(api).with_params(Request("http://model.test", body), params).body == expected


def test_only_the_first_system_message_is_replaced():
    messages = [{"role": "developer", "content": "Old"}, {"role": "system", "content": "Memories"}]
    edited = named("openai.chat").with_system(Request("http://model.test", {"messages": messages}), "New")
    assert edited.body["messages"] == [{"role": "developer", "content": "New"}, messages[1]]
