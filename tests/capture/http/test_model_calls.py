"""Model calls that stream, fail and are retried, through the real OpenAI SDK."""

import json
import time

import pytest

from tests.capture.transports.clients import changed, replays
from tests.capture.transports.web import packed
from tests.notebooks import KEY, stored_bytes

ASK = """
import openai
MESSAGES = [{"role": "user", "content": "Hello"}]
client = openai.AsyncOpenAI(base_url=URL + "/v1", api_key=KEY, max_retries=0)
async def ask(**options):
    reply = await client.with_options(**options).chat.completions.create(model="m", messages=MESSAGES)
    return reply.choices[0].message.content
async def listen(most=None, keep=str):
    words = []
    async with await client.chat.completions.create(model="m", messages=MESSAGES, stream=True) as stream:
        async for chunk in stream:
            words.append(keep(chunk.choices[0].delta.content))
            if len(words) == most:
                break
            heard()
    return words
"""


@pytest.fixture(params=["sync", "async", "aiohttp"], autouse=True)
def sdk(request, shell, site):
    source = ASK
    if request.param == "sync":
        source = ASK.replace("await ", "").replace("Async", "").replace("  async ", "  ")
    elif request.param == "aiohttp":
        import openai

        try:
            openai.DefaultAioHttpClient()
        except RuntimeError:
            pytest.skip("needs openai[aiohttp]")
        source = ASK.replace("max_retries=0", "max_retries=0, http_client=openai.DefaultAioHttpClient()")
    shell.run(f"KEY = {KEY!r}\n{source}")
    yield
    shell.run("client.close()" if request.param == "sync" else "await client.close()")


def body(text):
    return {"choices": [{"index": 0, "message": {"role": "assistant", "content": text}}]}


def says(text):
    return lambda request: request.reply(body(text))


def fails(status, **headers):
    return lambda request: request.reply({"error": {"message": "Not now."}}, status, **headers)


def streams(*words, whole=True):
    events = [json.dumps({"choices": [{"index": 0, "delta": {"content": word}}]}) for word in words]
    chunks = [f"data: {event}\n\n".encode() for event in events]
    chunks[-1] += b"data: [DONE]\n\n" * whole
    return lambda request: request.stream(chunks, whole=whole, paced=True, content_type="text/event-stream")


def test_each_word_arrives_before_the_next_is_sent_and_replays_the_same(shell, site):
    site.script.append(streams("One", " two", " three"))
    trace = shell.record("await listen()")
    assert (trace.result, len(trace), trace[0].text) == (["One", " two", " three"], 1, "One two three")
    assert 0 < trace.df.first_token_s[0] <= trace.df.duration_s[0]
    replays(shell, site)
    assert shell["branch"].df.first_token_s[0] == trace.df.first_token_s[0]


def test_a_stream_left_early_holds_what_was_read(shell, site):
    site.script.append(streams("One", " two", " three"))
    trace = shell.record("await listen(2)")
    assert (trace.result, trace[0].text, trace[0].error) == (["One", " two"], "One two", None)
    replays(shell, site)


def test_a_gzipped_reply_is_unpacked_once(shell, site):
    zipped = packed("gzip", json.dumps(body("Hi")).encode())
    site.script.append(lambda r: r.reply(zipped, content_type="application/json", content_encoding="gzip"))
    trace = shell.record("await ask()")
    assert (trace.result, trace[0].text) == ("Hi", "Hi")
    replays(shell, site)


def test_a_retry_is_a_step_and_its_wait_is_not_repeated(shell, site, monkeypatch):
    site.script += [fails(429, retry_after_ms="700"), says("Hi")]
    trace = shell.record("await ask(max_retries=1)")
    assert (trace.result, [step.data["status"] for step in trace]) == ("Hi", [429, 200])
    waits, sleep = [], time.sleep
    monkeypatch.setattr(time, "sleep", lambda seconds: (waits.append(seconds), sleep(seconds)))
    shell.run("""
        import asyncio
        from unittest import mock
        loop = asyncio.get_running_loop()
        with mock.patch.object(loop, "call_later", wraps=loop.call_later) as timers:
            again = await trace.areplay()
    """)
    waits += [call.args[0] for call in shell["timers"].call_args_list]
    assert (shell["again"].status, len(site.seen), 0.7 in waits) == ("ok", 2, False)


@pytest.mark.parametrize(
    ("cell", "failure", "error"),
    [
        ("await ask()", fails(400), "BadRequestError"),
        ("await ask(timeout=1)", lambda request: request.hang(), "APITimeoutError"),
        ("''.join(await listen())", streams("H", whole=False), "Error"),
    ],
    ids=["400", "timeout", "broken"],
)
def test_a_failure_replays_and_a_resume_sends_only_that_call_again(shell, site, cell, failure, error):
    site.script += [says("Oh"), failure, streams("H", "i") if "listen" in cell else says("Hi")]
    shell.run(f"%%record trace --quiet\n[await ask(), {cell}]", fails=True)
    trace = shell["trace"]
    assert error in trace.error and trace[1].error
    replays(shell, site)
    assert shell["branch"].error == trace.error
    resumed = changed(shell, "resume()")
    assert (resumed.result, len(site.seen)) == (["Oh", "Hi"], 3)
    assert [step.origin for step in resumed] == ["replayed", "live"]


def test_a_secret_that_the_model_spells_out_stays_off_the_disk(shell, site, folder):
    site.script.append(streams("Use sk-proj-", "Zq3dEf6hIj9k", "Lm2nOp5qRs8t", " here"))
    assert shell.record("await listen(keep=len)").result == [12, 12, 12, 5]
    replays(shell, site)
    stored = stored_bytes(folder)
    assert b"Zq3dEf6hIj9k" not in stored and b"Lm2nOp5qRs8t" not in stored
