"""A fault in a provider would reach the agent, so no shape of body may raise."""

import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentvcr_nb import providers
from agentvcr_nb.providers import Request, aws_events, bedrock_base, find, streams
from tests.providers.agents import AGENTS, setup

ODD = [None, True, -1, "x", [], [None, [], {}], {}, {"type": {}}]
CALL = {"id": None, "name": "pay", "arguments": {"amount": 1}}
ALL = list(providers._providers.values())


def mutations(value):
    """The value with one part of it, at any depth, replaced by each odd value or left out."""
    places = list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else []
    for place in places:
        for odd in [*ODD, *mutations(value[place])]:
            changed = copy.copy(value)
            changed[place] = odd
            yield changed
        changed = copy.copy(value)
        del changed[place]
        yield changed


def use_request(provider, request):
    before = json.dumps(request.body)
    for ask in (provider.matches, provider.streams, provider.acts):
        assert isinstance(ask(request), bool)
    assert isinstance(provider.model(request), str | None)
    assert all(isinstance(name, str) for name in provider.tool_names(request.body))
    assert all(
        isinstance(m["role"], str) and isinstance(m["content"], str) for m in provider.messages(request.body)
    )
    provider.with_params(provider.with_seed(request, 1), {"max_tokens": 1, "stop": "x", "top_k": 1})
    provider.with_system(provider.with_model(request, r"a\1"), "Hi")
    provider.write(request, "Hi", [CALL])
    assert json.dumps(request.body) == before


def use_reply(provider, request, reply):
    before = json.dumps(reply)
    assert isinstance(provider.read(reply).text, str)
    provider.assemble(b"".join(provider.stream(request, reply)[1]))
    assert json.dumps(reply) == before


def odd_chunks(provider, chunk):
    if provider.name.startswith("bedrock"):
        [(kind, payload)] = aws_events.read(chunk)
        if kind == "chunk":
            events = mutations(bedrock_base.unwrap(payload["bytes"]))
            return [aws_events.write(kind, {"bytes": bedrock_base.wrap(event)}) for event in events]
        return [aws_events.write(kind, event) for event in mutations(payload)]
    if provider.name.startswith("ollama"):
        return [streams.encode(line) + b"\n" for line in mutations(json.loads(chunk))]
    return [streams.event(odd) for event in streams.read_events(chunk) for odd in mutations(event)]


@pytest.mark.parametrize(
    "name", [name for name, agent in AGENTS.items() if agent.streams and not agent.is_async]
)
def test_no_change_to_a_real_request_reply_or_event_raises(name, serve, seen, tmp_path):
    namespace = {}
    exec(setup(name, serve(), tmp_path / "ledger"), namespace)
    namespace["run_agent"]("Refund order 992")
    provider, request = find(seen[1]), seen[1]
    for body in mutations(request.body):
        find(Request(request.url, body))
        use_request(provider, Request(request.url, body))
    reply = provider.write(request, "Hi there", [CALL])
    for odd in mutations(reply):
        use_reply(provider, request, odd)
    chunks = provider.stream(request, reply)[1]
    for index, chunk in enumerate(chunks):
        for odd in odd_chunks(provider, chunk):
            stream = b"".join([*chunks[:index], odd, *chunks[index + 1 :]])
            assert isinstance(provider.read(provider.assemble(stream)).text, str)


FIELDS = st.sampled_from(
    [
        *("model", "input", "prompt", "messages", "contents", "content", "parts", "requests", "instances"),
        *("dimensions", "inputText", "converse", "invokeModel", "body", "usage", "predictions", "choices"),
        *("text", "response", "images", "options", "type", "role"),
    ]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(FIELDS, inner, max_size=3),
    max_leaves=8,
)
PATHS = ["", "[", "/api/embed", "/v1/embeddings", "/models/embedding:predict", "/model/m/count-tokens"]


@settings(deadline=None, database=None, derandomize=True)
@given(st.sampled_from(PATHS), st.dictionaries(FIELDS, VALUES, max_size=4), st.binary(max_size=40))
def test_no_provider_raises_on_arbitrary_input(path, body, noise):
    request = Request("http://model.test" + path, body)
    for provider in ALL:
        use_request(provider, request)
        use_reply(provider, request, body)
        assert isinstance(provider.assemble(noise), dict)
