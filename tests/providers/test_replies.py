"""What `write` and `stream` build, as the real SDKs and `assemble` read it."""

import json

import pytest

from agentvcr_nb.data.chat import Usage
from agentvcr_nb.providers import find
from tests.providers.calls import CALLS, NO_TOOLS

TEXT = ' Grüße,\u2028 "world" 🙂\r\n\ndata: x '
ASKED = [("pay", {"to": "Zoë", "items": [1, {"a b": None}]}), ("wait", {})]
TOOL_CALLS = [{"id": f"id{n}", "name": name, "arguments": given} for n, (name, given) in enumerate(ASKED)]

each_api = pytest.mark.parametrize("api", CALLS)


@each_api
@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
def test_the_sdk_reads_the_text_and_calls_that_were_written(api, stream, serve, seen):
    calls = [] if api in NO_TOOLS else TOOL_CALLS
    text, asked = CALLS[api](serve(lambda messages: {"text": TEXT, "tool_calls": calls}), stream)
    assert (text, asked) == (TEXT, ASKED if calls else [])
    [request] = seen
    assert (find(request).name, find(request).streams(request)) == (api.split()[0], stream)


@each_api
@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
def test_the_sdk_accepts_an_empty_reply(api, stream, serve):
    assert CALLS[api](serve(lambda messages: ""), stream) == ("", [])


@pytest.mark.parametrize("api", NO_TOOLS)
def test_an_api_without_tools_gets_the_calls_as_json_text(api, serve):
    text, _ = CALLS[api](serve(lambda messages: {"tool_calls": TOOL_CALLS[:1]}), False)
    assert json.loads(text) == {"name": "pay", "arguments": ASKED[0][1]}


@pytest.fixture
def asked(api, serve, seen):
    CALLS[api](serve(), True)
    return find(seen[0]), seen[0]


@each_api
def test_assemble_inverts_stream(api, asked):
    provider, request = asked
    for text, calls in [(TEXT, TOOL_CALLS), ("", TOOL_CALLS), ("word", []), ("", [])]:
        reply = provider.stamp(provider.write(request, text, calls), "id", 7, 3)
        assert provider.assemble(b"".join(provider.stream(request, reply)[1])) == reply
        read = provider.read(reply)
        assert (read.usage.input_tokens, read.usage.output_tokens) == (7, 3)
        if api not in NO_TOOLS:
            assert read.text == text
            assert [(call["name"], call["arguments"]) for call in read.tool_calls] == (ASKED if calls else [])


@each_api
def test_a_stream_cut_at_any_byte_gives_the_text_so_far(api, asked):
    provider, request = asked
    reply = provider.write(request, "Grüße an 🙂", TOOL_CALLS[1:])
    stream, whole = b"".join(provider.stream(request, reply)[1]), provider.read(reply).text
    texts = [provider.read(provider.assemble(stream[:cut])).text for cut in range(len(stream) + 1)]
    assert all(whole.startswith(text) for text in texts)
    assert texts == sorted(texts, key=len)
    assert {"", "Grüße", "Grüße an", whole} <= set(texts)


@each_api
def test_a_written_reply_uses_no_tokens_and_is_the_same_each_time(api, asked):
    provider, request = asked
    calls = [{"id": None, "name": "wait", "arguments": {}}] * 2
    reply = provider.write(request, "Hi", calls)
    assert reply == provider.write(request, "Hi", calls)
    usage = provider.read(reply).usage
    assert Usage(usage.input_tokens, usage.output_tokens) == Usage(0, 0)
    ids = [call["id"] for call in provider.read(reply).tool_calls if call["id"]]
    assert len(set(ids)) == len(ids)
