import json

import anthropic
import openai
import pytest

import agentvcr_nb as vcr
from agentvcr_nb.demo import ScriptedServer
from tests.notebooks import KEY, refund_agent

STRICT = "You handle refunds. The limit is 50."


@pytest.fixture(autouse=True)
def no_default_client(monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def trace(shell, server):
    shell.run(refund_agent(server))
    return shell.record('run_agent("Refund order 992")')


@pytest.fixture
def other():
    with ScriptedServer() as scripted:
        yield scripted


@pytest.fixture
def client(other):
    with openai.OpenAI(base_url=f"{other.url}/v1", api_key=KEY, max_retries=0) as made:
        yield made


def logged(request, name="chat"):
    event = {"kind": "llm_call", "ts": 1_700_000_000, "name": name, "input": request, "output": "<b>Hi</b>"}
    return vcr.TraceLoader.from_list([{**event, "model": request.get("model")}])[0]


def says(text, **more):
    return {"model": "gpt-4o-mini", "messages": [{"role": "user", "content": text}], **more}


def test_an_unedited_step_sends_the_same_request_to_the_users_client(trace, server, other, client, ledger):
    again = trace[2].retry(client=client)
    assert again.same
    assert other.requests == [server.requests[1]] == [again.request]
    assert (server.calls, ledger.lines) == (3, ["992 120"])


@pytest.mark.parametrize("file", [None, "run.otlp.json", "run.chat.jsonl"])
@pytest.mark.parametrize("edit", [{"system": STRICT}, {"input": {"messages[0]['content']": STRICT}}])
def test_an_edit_shows_both_replies(trace, other, client, ledger, file, edit):
    run = vcr.load(trace.export(file)) if file else trace
    step = run.where(kind="llm_call").all()[1]
    again = step.retry(client=client, model="gpt-4o", params={"temperature": 0}, **edit)
    assert [reply.tool_calls[0]["arguments"]["amount"] for reply in (again.before, again.after)] == [120, 50]
    assert not again.same
    assert (other.requests[0]["model"], other.requests[0]["temperature"]) == ("gpt-4o", 0)
    assert "<del>120</del>" in again._repr_html_()
    assert '"amount": 50' in repr(again)
    assert (other.calls, ledger.lines) == (1, ["992 120"])


def test_the_default_client_is_the_environments_and_not_the_traces(trace, server, other, monkeypatch):
    with pytest.raises(vcr.VCRError, match="OPENAI_API_KEY is not set"):
        trace[2].retry()
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", f"{other.url}/v1")
    assert trace[2].retry().same
    assert (server.calls, other.calls) == (3, 1)


def test_an_openai_step_can_be_sent_to_anthropic(trace, other, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", other.url)
    assert trace[2].retry(model="claude-sonnet-4-5").same
    (sent,) = other.requests
    assert sent["system"] == "You handle refunds. The limit is 500."
    assert [m["content"][0]["type"] for m in sent["messages"]] == ["text", "tool_use", "tool_result"]
    assert [tool["name"] for tool in sent["tools"]] == ["lookup_order", "issue_refund"]


def test_streamed_anthropic_and_responses_steps_keep_their_api(shell, server, other, client):
    shell.run(
        refund_agent(server) + "\nimport anthropic\nclaude = anthropic.Anthropic(base_url=URL, api_key=KEY)"
    )
    asked = "[{'role': 'user', 'content': 'Refund order 992'}]"
    trace = shell.record(
        f"list(claude.messages.create(model='claude-x', max_tokens=64000, messages={asked}, stream=True))\n"
        f"list(client.responses.create(model='gpt-4o', input={asked}, stream=True))"
    )
    with anthropic.Anthropic(base_url=other.url, api_key=KEY) as claude:
        assert trace[0].retry(client=claude).same
    assert trace[1].retry(client=client).same
    assert [{**sent, "stream": True} for sent in other.requests] == server.requests


def test_an_unknown_model_goes_to_no_vendor_by_a_guess(other, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", other.url)
    with pytest.raises(vcr.VCRError, match="client="):
        logged(says("Hi", model="llama3")).retry()
    assert other.calls == 0


def test_a_traces_address_and_sdk_options_are_not_used(server, other, client):
    request = says("Hi", api_base=server.url, extra_body={"model": "another"})
    logged(request, "openai.chat").retry(client=client)
    assert "api_base" not in other.requests[0]
    assert (other.requests[0]["model"], server.calls) == ("gpt-4o-mini", 0)


def test_a_mask_is_never_sent(other, client):
    step = logged(says("Use [secret:0123456789ab]"))
    with pytest.raises(vcr.VCRError, match="mask of a secret"):
        step.retry(client=client)
    assert other.calls == 0
    step.retry(client=client, input={"messages[0]['content']": "Use nothing"})
    assert other.requests[0]["messages"][0]["content"] == "Use nothing"


def test_a_known_secret_is_sent_as_it_was_and_not_shown(shell, server, other, client):
    shell.run(refund_agent(server))
    step = shell.record("run_agent('Refund order 992 with ' + KEY)")[0]
    again = step.retry(client=client)
    assert other.requests == server.requests[:1]
    assert KEY not in json.dumps([step.input, again.request])


@pytest.mark.parametrize("name", ["openai.chat", "chat"])
def test_a_request_that_lets_the_provider_act_is_refused(other, client, name):
    remote = {"tools": [{"type": "mcp", "server_url": other.url}]}
    for step, params in ((logged(says("Hi", **remote), name), None), (logged(says("Hi"), name), remote)):
        with pytest.raises(vcr.VCRError, match="lets the provider act"):
            step.retry(client=client, params=params)
    assert other.calls == 0


def test_bad_input_is_refused_before_anything_is_sent(trace, other, client):
    with pytest.raises(vcr.VCRError, match="step 1 is tool_call"):
        trace[1].retry(client=client)
    with pytest.raises(vcr.EditError, match="Did you mean"):
        trace[0].retry(client=client, input={"mesages": []})
    with pytest.raises(vcr.EditError, match="params="):
        trace[0].retry(client=client, params=3)
    with pytest.raises(vcr.VCRError, match="not AsyncOpenAI"):
        trace[0].retry(client=openai.AsyncOpenAI(base_url=other.url, api_key=KEY))
    assert other.calls == 0


def test_recorded_text_stays_text(client):
    assert "<b>" not in logged(says("Hi")).retry(client=client)._repr_html_()
