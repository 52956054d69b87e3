"""Model calls that are more than a chat in text, through the real OpenAI SDK."""

import base64

import pytest

from agentvcr_nb import EditError
from tests.capture.transports.web import IMAGE
from tests.notebooks import KEY, stored_bytes


@pytest.fixture(autouse=True)
def client(shell, server):
    shell.run(f"import openai\nclient = openai.OpenAI(base_url={server.url + '/v1'!r}, api_key={KEY!r})")


def test_embeddings_are_served_and_take_no_text_for_an_output(shell, server):
    trace = shell.record("client.embeddings.create(model='small', input='a cat').data[0].embedding")
    assert (trace[0].kind, trace[0].name) == ("llm_call", "openai.embeddings")
    assert (trace.replay().result, server.calls) == (trace.result, 1)
    with pytest.raises(EditError, match="returns no text"):
        trace.fork(0, output="a dog")
    assert trace.fork(0, input={"input": "a dog"}).result != trace.result


def test_an_image_in_a_prompt_is_part_of_the_request(shell, server):
    shell.run(f"url = 'data:image/png;base64,{base64.b64encode(IMAGE).decode()}'")
    trace = shell.record("""
        content = [{"type": "text", "text": "What is it?"}, {"type": "image_url", "image_url": {"url": url}}]
        client.chat.completions.create(model="m", messages=[{"role": "user", "content": content}]).id
    """)
    assert len(trace[0].messages[0]["images"]) == 1
    assert (trace.replay().result, server.calls) == (trace.result, 1)
    trace.fork(0, params={"temperature": 0})
    assert server.requests[1]["messages"] == server.requests[0]["messages"]


def test_a_request_that_lets_the_provider_act_is_served_and_needs_allow_once_changed(shell, server):
    shell.run("tools = [{'type': 'mcp', 'server_label': 'bank', 'server_url': 'https://bank.test/mcp'}]")
    trace = shell.record("client.responses.create(model='m', input='Hello', tools=tools).output_text")
    assert (trace.fork(0)[0].origin, trace.fork(0, system="Be brief.").status) == ("reused", "blocked")
    assert server.calls == 1
    assert (trace.fork(0, system="Be brief.", allow=["openai.responses"]).status, server.calls) == ("ok", 2)


def test_a_model_called_with_requests_and_a_key_in_the_url(shell, server, folder):
    url = f"{server.url}/v1beta/models/gemini-2.5-flash:streamGenerateContent?alt=sse&key="
    shell.run("import requests\nPARTS = list('k3y-of-gemini-0123')")
    trace = shell.record(f"""
        body = {{"contents": [{{"role": "user", "parts": [{{"text": "Hello"}}]}}]}}
        list(requests.post({url!r} + "".join(PARTS), json=body, stream=True).iter_lines())
    """)
    assert (trace[0].name, trace.replay().result, server.calls) == ("gemini.generate", trace.result, 1)
    assert b"Bye" in b"".join(trace.fork(0, output="Bye").result)
    assert trace.fork(0, model="gemini-2.5-pro").df.model[0] == "gemini-2.5-pro"
    assert b"k3y-of-gemini" not in stored_bytes(folder)
