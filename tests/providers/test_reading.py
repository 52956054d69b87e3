"""Usage, images, reasoning and failures, in the forms that the providers send."""

import base64
import json
import struct
import zlib

import ollama
import pytest
from botocore.eventstream import EventStreamBuffer
from google import genai

from agentvcr_nb.data.chat import Reply, Usage
from agentvcr_nb.providers import Request, aws_events, find, named
from tests.providers import calls

JPEG = b"\xff\xd8\xff\xe0\xfb\xef\xff"


def sse(*events):
    return b"".join(b"data: %b\n\n" % json.dumps(event).encode() for event in events)


@pytest.mark.parametrize(
    ("api", "reply", "expected"),
    [
        (
            "openai.chat",
            '{"usage": {"prompt_tokens": 100, "completion_tokens": 50, "total_tokens": 150,'
            '"prompt_tokens_details": {"cached_tokens": 60},'
            '"completion_tokens_details": {"reasoning_tokens": 20}}}',
            Usage(100, 50, 60, None, 20),
        ),
        (
            "openai.chat",
            '{"usage": {"prompt_tokens": 100, "completion_tokens": 30, "total_tokens": 150,'
            '"prompt_cache_hit_tokens": 60, "completion_tokens_details": {"reasoning_tokens": 20}}}',
            Usage(100, 50, 60, None, 20),
        ),
        (
            "openai.responses",
            '{"usage": {"input_tokens": 100, "output_tokens": 50,'
            '"input_tokens_details": {"cached_tokens": 60},'
            '"output_tokens_details": {"reasoning_tokens": 20}}}',
            Usage(100, 50, 60, None, 20),
        ),
        (
            "anthropic.messages",
            '{"usage": {"input_tokens": 30, "output_tokens": 50, "cache_read_input_tokens": 60,'
            '"cache_creation_input_tokens": 10}}',
            Usage(100, 50, 60, 10),
        ),
        (
            "gemini.generate",
            '{"usageMetadata": {"promptTokenCount": 90, "toolUsePromptTokenCount": 10,'
            '"cachedContentTokenCount": 60, "candidatesTokenCount": 30, "thoughtsTokenCount": 20}}',
            Usage(100, 50, 60, None, 20),
        ),
        ("gemini.generate", '{"usageMetadata": {"promptTokenCount": 9}}', Usage(9, 0)),
        (
            "bedrock.converse",
            '{"usage": {"inputTokens": 30, "outputTokens": 50, "cacheReadInputTokens": 60,'
            '"cacheWriteInputTokens": 10}}',
            Usage(100, 50, 60, 10),
        ),
        ("ollama.chat", '{"prompt_eval_count": 100, "eval_count": 50}', Usage(100, 50)),
        ("openai.embeddings", '{"usage": {"prompt_tokens": 9}}', Usage(9, 0)),
        (
            "gemini.embeddings",
            '{"predictions": [{"embeddings": {"statistics": {"token_count": 9}}}]}',
            Usage(9, 0),
        ),
        ("gemini.embeddings", '{"embeddings": []}', Usage()),
        ("bedrock.embeddings", '{"inputTextTokenCount": 9}', Usage(9, 0)),
        ("ollama.embeddings", '{"prompt_eval_count": 9}', Usage(9, 0)),
    ],
)
def test_input_includes_the_cache_and_output_the_reasoning(api, reply, expected):
    assert named(api).read(json.loads(reply)).usage == expected


def test_an_image_reads_as_the_same_data_url_from_every_sdk(serve, seen):
    url, data = serve(), base64.b64encode(JPEG).decode()
    image = f"data:image/jpeg;base64,{data}"

    def said(part):
        return [{"role": "user", "content": [part]}]

    openai, gemini = calls.openai_client(url), calls.gemini_client(url)
    openai.chat.completions.create(
        model="m", messages=said({"type": "image_url", "image_url": {"url": image}})
    )
    openai.responses.create(model="m", input=said({"type": "input_image", "image_url": image}))
    source = {"type": "base64", "media_type": "image/jpeg", "data": data}
    calls.anthropic_client(url).messages.create(
        model="m", max_tokens=9, messages=said({"type": "image", "source": source})
    )
    gemini.models.generate_content(
        model="m", contents=genai.types.Part.from_bytes(data=JPEG, mime_type="image/jpeg")
    )
    calls.bedrock_client(url).converse(
        modelId="m", messages=said({"image": {"format": "jpeg", "source": {"bytes": JPEG}}})
    )
    ollama.Client(host=url).chat("m", [{"role": "user", "images": [JPEG]}])
    ollama.Client(host=url).generate("m", "Look", images=[JPEG])
    assert [find(request).messages(request.body)[0]["images"] for request in seen] == [[image]] * 7


THOUGHT = {"reasoningContent": {"reasoningText": {"text": "Let me see", "signature": "c2ln"}}}
PARTS = [{"text": "Let me see", "thought": True}, {"text": "It is so", "thoughtSignature": "c2ln"}]
THINKING = {
    "gemini.generate": {"candidates": [{"content": {"role": "model", "parts": PARTS}}]},
    "bedrock.converse": {
        "output": {"message": {"role": "assistant", "content": [THOUGHT, {"text": "It is so"}]}}
    },
    "ollama.chat": {
        "message": {"role": "assistant", "content": "It is so", "thinking": "Let me see"},
        "done": True,
    },
    "ollama.generate": {"response": "It is so", "thinking": "Let me see", "done": True},
}


@pytest.mark.parametrize("api", THINKING)
def test_reasoning_survives_a_stream_and_is_no_part_of_the_text(api):
    provider, reply = named(api), THINKING[api]
    _, chunks = provider.stream(Request("http://model.test", {}), reply)
    assert provider.assemble(b"".join(chunks)) == reply
    assert provider.read(reply).text == "It is so"


def test_gemini_streams_a_json_array_unless_events_are_asked_for():
    provider, request = (
        named("gemini.generate"),
        Request("http://model.test/models/m:streamGenerateContent", {}),
    )
    content_type, chunks = provider.stream(request, provider.write(request, "One two three", []))
    assert (content_type, len(json.loads(b"".join(chunks)))) == ("application/json", 3)
    assert provider.read(provider.assemble(b"".join(chunks)[:-9])).text == "One two"


@pytest.mark.parametrize(("model", "signed"), [("gemini-2.5-flash", False), ("gemini-3-pro", True)])
def test_a_made_up_gemini_call_goes_back_with_the_signature_that_the_model_needs(model, signed, serve, seen):
    client = calls.gemini_client(serve())
    said = client.models.generate_content(model=model, contents="Refund order 992").candidates[0].content
    client.models.generate_content(model=model, contents=["Refund order 992", said])
    signature = seen[1].body["contents"][1]["parts"][0].get("thoughtSignature")
    assert signature == ("skip_thought_signature_validator" if signed else None)


def test_streamed_calls_that_share_an_index_stay_apart():
    parts = [{"index": 0, "id": name, "function": {"name": name, "arguments": '{"a": 1'}} for name in "xy"]
    stream = sse(*({"choices": [{"delta": {"tool_calls": [part]}}]} for part in parts))
    provider = named("openai.chat")
    expected = [{"id": name, "name": name, "arguments": '{"a": 1'} for name in "xy"]
    assert provider.read(provider.assemble(stream)).tool_calls == expected


def frame(headers, payload):
    prelude = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    data = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + payload
    return data + struct.pack(">I", zlib.crc32(data))


@pytest.mark.parametrize("api", ["bedrock.converse", "bedrock.invoke"])
def test_a_bedrock_stream_that_fails_keeps_its_text_and_its_error(api):
    others = b"\x01t\x00" + b"\x01n\x04\0\0\0\x07" + b"\x01b\x06\0\x02\xff\xff"
    failure = frame(others + b"\x0f:exception-type\x07\0\x09throttled", b'{"message": "Slow down"}')
    theirs = EventStreamBuffer()
    theirs.add_data(failure)
    assert next(theirs).headers[":exception-type"] == "throttled"

    provider, request = named(api), Request("http://model.test", {})
    chunks = provider.stream(request, provider.write(request, "So far", []))[1]
    reply = provider.assemble(b"".join(chunks[:-3]) + failure)
    assert provider.read(reply).text == "So far"
    assert reply["error"] == {"type": "throttled", "message": "Slow down"}


def test_an_event_stream_is_read_up_to_a_damaged_frame():
    good = aws_events.write("chunk", {"n": 1, "p": "padding"})
    assert list(aws_events.read(good + good.replace(b"1", b"2") + good)) == [("chunk", {"n": 1})]


@pytest.mark.parametrize("api", calls.CALLS)
def test_an_error_body_is_an_empty_reply(api):
    assert named(api.split()[0]).read({"error": {"message": "No"}, "message": "No"}) == Reply()
