"""Embeddings and token counts, through the real SDKs."""

import json
import math

import ollama
import pytest

from agentvcr_nb.data.chat import Usage
from agentvcr_nb.providers import find
from tests.providers import calls

TEXTS = ["refund the order", "refund an order", "sunny weather today"]
SAID = [{"role": "user", "content": "Twelve chars"}]


def by_openai(client, **options):
    return [
        item.embedding
        for item in client.embeddings.create(model="emb", input=TEXTS, dimensions=64, **options).data
    ]


def by_gemini(client, model, texts=TEXTS):
    reply = client.models.embed_content(model=model, contents=texts, config={"output_dimensionality": 64})
    return [embedding.values for embedding in reply.embeddings]


def by_titan(url, text):
    body = json.dumps({"inputText": text, "dimensions": 64})
    reply = calls.bedrock_client(url).invoke_model(modelId="amazon.titan-embed-text-v2:0", body=body)
    return json.load(reply["body"])["embedding"]


EMBED = {
    "openai float": lambda url: by_openai(calls.openai_client(url), encoding_format="float"),
    "openai azure base64": lambda url: by_openai(calls.azure_client(url)),
    "gemini": lambda url: by_gemini(calls.gemini_client(url), "gemini-embedding-001"),
    "gemini vertex predict": lambda url: by_gemini(calls.gemini_client(url, True), "text-embedding-005"),
    "gemini vertex content": lambda url: [
        by_gemini(calls.gemini_client(url, True), "gemini-embedding-2", text)[0] for text in TEXTS
    ],
    "bedrock": lambda url: [by_titan(url, text) for text in TEXTS],
    "ollama": lambda url: ollama.Client(host=url).embed("emb", TEXTS, dimensions=64).embeddings,
    "ollama old": lambda url: [ollama.Client(host=url).embeddings("emb", text).embedding for text in TEXTS],
}


def by_gemini_count(client):
    return client.models.count_tokens(model="one", contents="Twelve chars").total_tokens


def by_anthropic_count(client):
    return client.messages.count_tokens(model="one", messages=SAID).input_tokens


COUNT = {
    "openai": lambda url: (
        calls.openai_client(url).responses.input_tokens.count(model="one", input=SAID).input_tokens
    ),
    "anthropic": lambda url: by_anthropic_count(calls.anthropic_client(url)),
    "anthropic vertex": lambda url: by_anthropic_count(calls.anthropic_vertex_client(url)),
    "gemini": lambda url: by_gemini_count(calls.gemini_client(url)),
    "gemini vertex": lambda url: by_gemini_count(calls.gemini_client(url, True)),
    "bedrock invoke": lambda url: by_anthropic_count(calls.anthropic_bedrock_client(url)),
    "bedrock converse": lambda url: calls.bedrock_client(url).count_tokens(
        modelId="one",
        input={"converse": {"messages": [{"role": "user", "content": [{"text": "Twelve chars"}]}]}},
    )["inputTokens"],
}


@pytest.mark.parametrize("route", EMBED)
def test_texts_that_share_words_get_close_vectors(route, serve, seen):
    refund, alike, other = EMBED[route](serve())
    assert len(refund) == (256 if route == "ollama old" else 64)
    assert math.dist(refund, alike) < math.dist(refund, other)
    assert {find(request).name for request in seen} == {f"{route.split()[0]}.embeddings"}
    assert [m["content"] for request in seen for m in find(request).messages(request.body)] == TEXTS


@pytest.mark.parametrize("route", EMBED)
def test_a_forks_model_and_prompt_leave_embeddings_alone(route, serve, seen):
    EMBED[route](serve())
    provider, request = find(seen[0]), seen[0]
    assert "emb" in provider.model(request)
    assert provider.with_model(request, "gpt-4o") == provider.with_system(request, "Hi") == request
    assert provider.with_params(request, {"temperature": 0}) == provider.with_seed(request, 1) == request


@pytest.mark.parametrize("route", COUNT)
def test_a_token_count_is_a_model_call_that_uses_no_tokens(route, serve, seen):
    assert COUNT[route](serve()) == 4
    [request] = seen
    provider = find(request)
    assert provider.name == f"{route.split()[0]}.count_tokens"
    assert (provider.model(request), provider.messages(request.body)) == ("one", SAID)
    assert provider.read(provider.stamp(provider.write(request, "", []), "id", 4, 0)).usage == Usage()
