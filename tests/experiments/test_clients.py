"""SDK clients get to a worker with no `setup=`, and send there just what they would in the kernel."""

import importlib.util
import pickle
import socket
import ssl
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import agentvcr_nb as vcr
from agentvcr_nb.experiments.pickling import CannotPickle, PickledVariables
from tests.notebooks import KEY, stored_bytes

HI = "model='m', messages=[{'role': 'user', 'content': 'Hi'}]"
CHAT, MESSAGE = f"c.chat.completions.create({HI})", f"c.messages.create({HI}, max_tokens=9)"
USUAL = "timeout=7, max_retries=1, default_headers={'x-team': 'a'}"
AT = f"base_url=URL, api_key='own', {USUAL}"
AWS = "aws_access_key_id='own', aws_secret_access_key='secret', region_name='eu-west-1'"
GEMINI = "google.genai.Client(api_key='own', http_options={'base_url': URL, 'headers': {'x-team': 'a'}})"
CLIENTS = {
    "openai": [
        (f"openai.OpenAI({AT})", CHAT),
        (f"openai.AsyncOpenAI({AT}, organization='acme')", CHAT),
        (f"openai.AzureOpenAI(azure_endpoint=URL, api_key='own', api_version='1', {USUAL})", CHAT),
        (f"[types.SimpleNamespace(chat=openai.OpenAI({AT}).chat)]", CHAT.replace("c.", "c[0].", 1)),
    ],
    "anthropic": [
        (f"anthropic.Anthropic({AT})", MESSAGE),
        (f"anthropic.AsyncAnthropic({AT})", MESSAGE),
        ("anthropic.AnthropicVertex(base_url=URL, region='r', project_id='p', access_token='own')", MESSAGE),
        (
            "anthropic.AnthropicBedrock(base_url=URL, aws_access_key='own', aws_secret_key='s', "
            "aws_region='eu-west-1')",
            MESSAGE,
        ),
    ],
    "google.genai": [
        (GEMINI, "c.models.generate_content(model='m', contents='Hi')"),
        (GEMINI, "c.aio.models.generate_content(model='m', contents='Hi')"),
    ],
    "ollama": [
        (f"ollama.{cls}(URL, headers={{'x-team': 'a'}})", f"c.chat({HI})")
        for cls in ("Client", "AsyncClient")
    ],
    "groq": [(f"groq.Groq({AT})", CHAT)],
    "cohere": [
        (f"cohere.{cls}('own', base_url=URL)", f"c.chat({HI})") for cls in ("ClientV2", "AsyncClientV2")
    ],
    "mistralai.client": [
        ("mistralai.client.Mistral(api_key='own', server_url=URL)", f"c.chat.{method}({HI})")
        for method in ("complete", "complete_async")
    ],
    "langchain_openai": [(f"langchain_openai.ChatOpenAI({AT})", "c.invoke('Hi')")],
    "langchain_anthropic": [(f"langchain_anthropic.ChatAnthropic(model='m', {AT})", "c.invoke('Hi')")],
    "boto3": [
        (f"boto3.client('bedrock-runtime', endpoint_url=URL, {AWS})", "c.converse(modelId='m', messages=[])")
    ],
    "httpx": [
        (
            "httpx.Client(base_url=URL, auth=('own', 'pw'), cookies={'a': 'b'}, params={'v': 1})",
            "c.post('/x')",
        ),
        ("httpx.AsyncClient(proxy=URL, trust_env=False)", "c.post(URL + '/by-proxy')"),
    ],
    "requests": [("requests.Session(); c.headers['x-team'] = 'a'; c.own = URL", "c.post(c.own)")],
}
SEND = """
import asyncio, inspect, types
def send(c, call):
    async def go():
        if inspect.isawaitable(result := eval(call, {"c": c, "URL": URL})):
            await result
    try:
        asyncio.run(go())
    except Exception as error:
        print(call, repr(error))
"""
WORKER = """
import pickle, sys
main = {"__name__": "__main__"}
pickle.load(sys.stdin.buffer).unpack(main)
for client, call in main["clients"]:
    main["send"](client, call)
"""


class Refusing(BaseHTTPRequestHandler):
    """Keeps each request. Its connections stay open, as those of a client in use do."""

    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        varying = ("x-amz-date", "amz-sdk-invocation-id", "idempotency-key")
        headers = {k.lower(): v for k, v in self.headers.items() if k.lower() not in varying}
        if headers.get("authorization", "").startswith("AWS4"):
            headers["authorization"], headers["user-agent"] = headers["authorization"].split("/")[0], ""
        self.server.seen.append((self.path, headers, body))
        self.send_response(503 if headers.get("x-stainless-read-timeout") in ("7", "7.0") else 400)
        self.send_header("retry-after-ms", "1")
        self.send_header("content-length", "2")
        self.end_headers()
        self.wfile.write(b"{}")

    def log_message(self, *args):
        pass


@pytest.fixture
def web():
    with ThreadingHTTPServer(("127.0.0.1", 0), Refusing) as server:
        server.seen, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def notebook(source, url="http://127.0.0.1:9"):
    main = {"__name__": "__main__", "URL": url}
    exec(source, main)
    return main


def test_each_client_sends_the_same_from_another_process(web, monkeypatch):
    main, expected = notebook(SEND + "clients = []", web.url), []
    for module, listed in CLIENTS.items():
        for made, call in listed if importlib.util.find_spec(module.partition(".")[0]) else ():
            exec(f"import {module}\nc = {made}\nclients.append((c, {call!r}))\nsend(*clients[-1])", main)
            assert web.seen, made
            expected += web.seen
            web.seen.clear()
            assert PickledVariables(main, ["c"], None, None).reasons == {}, made
    for vendor in ("OPENAI", "ANTHROPIC", "GEMINI", "AZURE_OPENAI", "GROQ", "MISTRAL"):
        monkeypatch.setenv(f"{vendor}_API_KEY", "another")
        monkeypatch.setenv(f"{vendor}_BASE_URL", f"{web.url}/elsewhere")
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"{web.url}/elsewhere")
    packed = pickle.dumps(PickledVariables(main, ["clients", "send"], None, None))
    done = subprocess.run([sys.executable, "-c", WORKER], input=packed, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr.decode()
    assert web.seen == expected, done.stdout.decode()


OPENAI = "import openai, httpx2 as httpx\nc = openai.OpenAI(base_url=URL, api_key={})"
BOTO = f"import boto3\nc = boto3.client('bedrock-runtime', endpoint_url=URL, {AWS})\n"
STAYS = {
    OPENAI.format("lambda: 'token'"): "a function gives its api_key_provider",
    OPENAI.format("'k', http_client=httpx.Client(verify=False)"): "TLS settings",
    OPENAI.format("'k', http_client=httpx.Client(transport=httpx.MockTransport(print))"): "MockTransport",
    OPENAI.format("'k', http_client=httpx.Client(auth=lambda request: request)"): "authenticates through",
    "import openai\n"
    "c = openai.AzureOpenAI(azure_endpoint=URL, api_version='1', azure_ad_token_provider=str)": (
        "a function gives its azure_ad_token_provider"
    ),
    BOTO + "c.meta.events.register('before-send', lambda **_: None)": "event handlers",
    "import requests\nclass Own(requests.adapters.HTTPAdapter): pass\n"
    "c = requests.Session()\nc.mount('https://', Own())": "adapter of its own",
    "import httpx, threading, types\n"
    "c = types.SimpleNamespace(web=httpx.Client(), lock=threading.Lock())": "lock",
}


@pytest.mark.parametrize("source", STAYS, ids=STAYS.values())
def test_what_cannot_be_carried_stays_in_the_kernel(source):
    assert STAYS[source] in PickledVariables(notebook(source), ["c"], None, None).reasons["c"]


def test_a_clients_certificate_or_its_own_authority_is_noticed():
    trustme, httpx = pytest.importorskip("trustme"), pytest.importorskip("httpx")
    authority = trustme.CA()
    for configure in (authority.issue_cert("me").configure_cert, authority.configure_trust):
        context = ssl.create_default_context()
        main = {"c": httpx.Client(verify=context)}
        assert PickledVariables(main, ["c"], None, None).live == []
        configure(context)
        assert PickledVariables(main, ["c"], None, None).live == ["c"]


def test_a_worker_refuses_a_client_that_would_mean_something_else_there(monkeypatch):
    keyless = notebook(
        "import anthropic\nc = anthropic.AnthropicBedrock(base_url=URL, aws_region='eu-west-1')"
    )
    ambient, local = (
        PickledVariables(m, ["c"], None, None) for m in (keyless, notebook(OPENAI.format("'k'")))
    )
    ambient.unpack({})
    monkeypatch.setenv("AWS_PROFILE", "production")
    with pytest.raises(CannotPickle, match="other credentials"):
        ambient.unpack({})
    local.unpack({})
    monkeypatch.setattr(socket, "gethostname", lambda: "node-7")
    with pytest.raises(CannotPickle, match="localhost"):
        local.unpack({})


def test_a_key_travels_only_with_no_setup_and_is_then_known_to_travel():
    main = notebook(OPENAI.format(repr(KEY)))
    assert PickledVariables(main, ["c"], None, None).holds(KEY)
    assert not PickledVariables(main, ["c"], "c = None", None).holds(KEY)


def test_a_sweep_runs_in_workers_and_stores_no_key(shell, server, folder):
    shell.run(f"""
        import openai
        class Agent:
            def __init__(self):
                self.clients = {{"chat": openai.AsyncOpenAI(base_url="{server.url}/v1", api_key="{KEY}")}}
        agent = Agent()
    """)
    trace = shell.record(f"(await agent.clients['chat'].chat.completions.create({HI})).model")
    sweep = trace.sweep(0, n=4, workers=2, progress=False)
    assert "4 forks ran 2 at a time in worker processes." in sweep.notes
    assert (server.calls, {vcr.load(run).status for run in sweep.forks.id}) == (5, {"ok"})
    assert KEY.encode() not in stored_bytes(folder)
