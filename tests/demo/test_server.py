import copy
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import openai
import pytest

from agentvcr_nb.demo import ScriptedServer, connect, server
from agentvcr_nb.errors import VCRError
from tests.providers.calls import CALLS, chat


def test_it_counts_and_keeps_the_requests():
    with ScriptedServer(lambda messages: messages[-1]["content"].upper()) as scripted:
        assert chat(scripted.url, False) == ("HI", [])
        assert (scripted.calls, scripted.requests[0]["model"]) == (1, "one")
        assert "not a model" in repr(scripted)


def test_a_script_can_ask_for_the_offered_tools():
    body = {"model": "m", "messages": [], "tools": [{"type": "function", "function": {"name": "pay"}}]}
    with ScriptedServer(lambda messages, tools: repr(tools)) as scripted:
        reply = httpx.post(f"{scripted.url}/v1/chat/completions", json=body, trust_env=False).json()
    assert reply["choices"][0]["message"]["content"] == "['pay']"


def test_requests_are_answered_side_by_side():
    together = threading.Barrier(4)
    with ScriptedServer(lambda messages: str(together.wait(60))) as scripted, ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(lambda _: chat(scripted.url, False)[0], range(4))) == ["0", "1", "2", "3"]


@pytest.mark.parametrize("api", CALLS)
def test_every_sdk_reports_a_failing_script_and_does_not_retry(api):
    with ScriptedServer(lambda messages: 1 / 0) as scripted:
        with pytest.raises(Exception, match="The script failed: ZeroDivisionError"):
            CALLS[api](scripted.url, True)
        assert scripted.calls == 1


@pytest.mark.parametrize("result", [None, {"content": "Hi"}, {"tool_calls": [{"arguments": {}}]}])
def test_a_script_that_returns_something_else_is_told_what_to_return(result):
    with (
        ScriptedServer(lambda _: result) as scripted,
        pytest.raises(openai.BadRequestError, match="Return a string"),
    ):
        chat(scripted.url, False)


@pytest.mark.parametrize(
    ("method", "content", "status"),
    [("GET", b"", 404), ("POST", b"{}", 404), ("POST", b"{", 400), ("POST", [b"{", b"}"], 404)],
)
def test_what_is_no_model_call_is_refused_and_counted(method, content, status):
    with ScriptedServer() as scripted:
        reply = httpx.request(method, f"{scripted.url}/pay", content=content, trust_env=False)
        assert (reply.status_code, scripted.calls) == (status, 1)


def test_a_script_must_be_a_function():
    with pytest.raises(VCRError, match="function of the messages"):
        ScriptedServer(["Hello"])


def test_a_server_cannot_be_copied():
    with ScriptedServer() as scripted, pytest.raises(TypeError, match="socket"):
        copy.deepcopy(scripted)


def test_connect_shares_one_server_and_keeps_the_users_key_from_it(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "the-users-key")
    client, model = connect()
    before = server().calls
    reply = client.chat.completions.create(model=model, messages=[{"role": "user", "content": "Hello"}])
    assert "Which order" in reply.choices[0].message.content
    assert server().calls == before + 1
    assert "the-users-key" not in (client.api_key, connect(server().url, model="m")[0].api_key)


def test_connect_starts_a_new_server_after_a_close():
    closed = server()
    closed.close()
    assert server() is not closed
    assert str(connect()[0].base_url).startswith(server().url)


@pytest.mark.parametrize(
    ("provider", "advice"),
    [
        ("openai", "OPENAI_API_KEY is not set"),
        ("http://model.test/v1", "model="),
        ("opnai", "Unknown provider"),
    ],
)
def test_connect_says_what_is_missing(provider, advice, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with pytest.raises(VCRError, match=advice):
        connect(provider)
