"""Replies that the providers really sent, against counts that were made without this package."""

import json
import re
from pathlib import Path

import pytest
import yaml

from agentvcr_nb.providers import Request, find

TRACES = Path(__file__).resolve().parents[3] / "shared" / "traces"
if not TRACES.is_dir():
    pytest.skip("../shared/traces is absent", allow_module_level=True)
CASSETTES = [
    e for e in json.loads((TRACES / "manifest.json").read_text()) if e["format"].startswith("cassette_")
]
each_cassette = pytest.mark.parametrize("entry", CASSETTES, ids=lambda entry: entry["file"])


def exchanges(entry):
    for exchange in yaml.safe_load((TRACES / entry["file"]).read_text(encoding="utf-8"))["interactions"]:
        sent, received = exchange["request"], exchange["response"]
        request = Request(sent["uri"], sent.get("parsed_body") or json.loads(sent["body"]))
        provider = find(request)
        assert provider.streams(request) == ("parsed_body" not in received)
        reply = received.get("parsed_body") or provider.assemble(received["body"]["string"].encode())
        yield provider, request, reply


@each_cassette
def test_calls_and_tokens_agree_with_the_manifest(entry):
    replies = [provider.read(reply) for provider, _, reply in exchanges(entry)]
    thoughts = sum(map(int, re.findall(r"not in output_tokens: (\d+)", entry["note"])))
    assert len(replies) == entry["llm_calls"]
    assert sum(len(reply.tool_calls) for reply in replies) == entry["tool_calls"]
    assert sum(reply.usage.input_tokens for reply in replies) == entry["input_tokens"]
    assert sum(reply.usage.output_tokens for reply in replies) == entry["output_tokens"] + thoughts
    assert all(reply.model and (reply.text or reply.tool_calls) for reply in replies)


@each_cassette
def test_a_real_reply_can_be_streamed_again_and_its_calls_were_offered(entry):
    for provider, request, reply in exchanges(entry):
        read = provider.read(reply)
        assert provider.read(provider.assemble(b"".join(provider.stream(request, reply)[1]))) == read
        for call in read.tool_calls:
            assert call["name"] in provider.tool_names(request.body)
            assert isinstance(call["arguments"], dict)
