"""`step.retry(client=trace)` goes where the step went, as whoever sent it."""

import gc

import pytest

import agentvcr_nb as vcr

SETUP = """
import anthropic, openai
keys = []
def noting(request):
    keys.append(request.headers.get("authorization") or request.headers["x-api-key"])
def made(key, sdk=openai, cls="OpenAI", path="/v1"):
    http = sdk.DefaultHttpxClient(event_hooks={"request": [noting]})
    return getattr(sdk, cls)(base_url=URL + path, api_key=key, http_client=http)
HI = {"model": "m", "max_tokens": 9, "messages": [{"role": "user", "content": "Hi"}]}
"""


@pytest.fixture(autouse=True)
def notebook(shell, server, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"):
        monkeypatch.delenv(name, raising=False)
    shell.run(f"URL = {server.url!r}" + SETUP)


@pytest.mark.parametrize(
    "asking",
    [
        "def ask():\n    first.chat.completions.create(**HI)\n    second.chat.completions.create(**HI)",
        "def one(client): client.chat.completions.create(**HI)\ndef ask(): one(first), one(second)",
        "class Both:\n    def __init__(self): self.a, self.b = first, second\n    def ask(self):\n"
        "        self.a.chat.completions.create(**HI)\n        self.b.chat.completions.create(**HI)\n"
        "both = Both()\ndef ask(): both.ask()",
    ],
)
def test_each_step_is_sent_with_its_own_of_two_clients(shell, asking):
    shell.run("first, second, unused = made('first'), made('second'), made('unused')\n" + asking)
    trace = shell.record("ask()")
    for step in (trace[1], trace[0]):
        assert step.retry(client=trace).same
    assert shell["keys"][2:] == ["Bearer second", "Bearer first"]


def test_an_anthropic_client_is_found(shell):
    shell.run("client = made('own', anthropic, 'Anthropic', '')")
    trace = shell.record("client.messages.create(**HI)")
    assert trace[0].retry(client=trace).same and [key[-3:] for key in shell["keys"]] == ["own", "own"]


def test_an_async_client_is_used_on_the_kernels_loop(kernel, server):
    kernel.run(
        f"URL = {server.url!r}" + SETUP + "client = openai.AsyncOpenAI(base_url=URL + '/v1', api_key='k')"
    )
    kernel.run("%%record trace --quiet\nawait client.chat.completions.create(**HI)")
    kernel.run("assert trace[0].retry(client=trace).same")
    assert server.calls == 2


def test_nothing_goes_to_a_client_of_another_address(shell, server, monkeypatch):
    shell.run("other = made('other', path='/b/v1')")
    trace = shell.record("with made('gone') as client:\n    client.chat.completions.create(**HI)")
    monkeypatch.setenv("OPENAI_API_KEY", "default")
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/c/v1")
    gc.collect()
    with pytest.raises(vcr.VCRError, match="no open client"):
        trace[0].retry(client=trace)
    assert server.calls == 1
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
    assert trace[0].retry(client=trace).same
