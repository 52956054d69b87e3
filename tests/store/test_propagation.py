"""One run over several processes."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

import agentvcr_nb as vcr
from agentvcr_nb.store.store import Store
from tests.capture.frameworks.refund_servers import serving

SERVICE = str(Path(__file__).with_name("service.py"))
OTHER = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"
CLIENTS = """
import asyncio, os, subprocess, sys, urllib.request
import aiohttp, httpx, requests

async def with_aiohttp(url, headers):
    async with aiohttp.ClientSession() as session, session.get(url, headers=headers) as reply:
        await reply.read()

async def with_async_httpx(url, headers):
    async with httpx.AsyncClient(follow_redirects=True) as client:
        await client.get(url, headers=headers)

def with_each(url, headers):
    httpx.get(url, headers=headers, follow_redirects=True)
    requests.get(url, headers=headers)
    urllib.request.urlopen(urllib.request.Request(url, headers=headers)).read()
    asyncio.run(with_aiohttp(url, headers))
    asyncio.run(with_async_httpx(url, headers))

@vcr.tool
def start_worker(amount):
    environment = {**os.environ, "TRACEPARENT": vcr.traceparent()}
    subprocess.run([sys.executable, SERVICE, "work", str(amount)], env=environment, check=True)

@vcr.tool
def named():
    return vcr.traceparent()
"""


@pytest.fixture
def caller(shell, monkeypatch):
    monkeypatch.setenv("AGENTVCR_PROPAGATE", "1")
    monkeypatch.setenv("PYTHONPATH", str(Path(vcr.__file__).parents[1]))
    shell.run(f"SERVICE = {SERVICE!r}\n{CLIENTS}")
    return shell


@pytest.fixture
def seen(caller):
    """Starts the service at `URL`. Gives the `traceparent` headers of each request that it got."""
    with subprocess.Popen([sys.executable, SERVICE, "serve"], stdout=subprocess.PIPE) as service:
        try:
            caller.run(f"URL = 'http://127.0.0.1:{int(service.stdout.readline())}'")
            yield lambda: list(map(json.loads, Path("seen.jsonl").read_text().splitlines()))
        finally:
            service.terminate()


def outline(trace):
    return [(step.kind if step.kind == "http_call" else step.name, step.parent) for step in trace]


def test_each_hop_of_each_client_names_its_own_step(caller, seen):
    trace = caller.record('with_each(URL + "/moved", {})')
    assert seen() == [[f"00-61766372{trace.id * 2}-{step:016x}-01"] for step in range(1, 11)]
    vcr.configure(propagate=False)
    assert (trace.replay().status, len(seen())) == ("ok", 10)


def test_the_agents_own_header_stays_and_off_sends_none(caller, seen, monkeypatch):
    caller.record(f"with_each(URL, {{'TraceParent': {OTHER!r}}})")
    monkeypatch.delenv("AGENTVCR_PROPAGATE")
    assert caller.record("with_each(URL, {}); named()").result == ""
    assert seen() == [[OTHER]] * 5 + [None] * 5


def test_a_model_gets_no_header(caller):
    caller.run("""
def answer(request):
    open("got.txt", "a").write(str("traceparent" in request.headers))
    return httpx.Response(200, json={"choices": []})
client = httpx.Client(transport=httpx.MockTransport(answer), base_url="http://127.0.0.1")
""")
    trace = caller.record(
        'client.post("/v1/chat/completions", json={"model": "m", "messages": []}); client.get("/")'
    )
    assert ([step.kind for step in trace], Path("got.txt").read_text()) == (
        ["llm_call", "http_call"],
        "FalseTrue",
    )


def test_a_signature_does_not_cover_the_header(caller, seen):
    pytest.importorskip("botocore")
    caller.run("""
import botocore.session
s3 = botocore.session.Session().create_client(
    "s3", "us-east-1", endpoint_url=URL, aws_access_key_id="test", aws_secret_access_key="not-a-real-secret"
)
""")
    trace = caller.record('s3.get_object(Bucket="bucket", Key="key")["Body"].read()')
    signed = re.search("SignedHeaders=([^,]+)", Path("authorization.txt").read_text())[1]
    assert (trace.status, len(seen()[0])) == ("ok", 1)
    assert "host" in signed and "traceparent" not in signed


def test_a_service_and_its_worker_show_under_the_call(store, caller, seen, ledger):
    trace = caller.record('n = 1\nhttpx.get(URL + "/5")\nn = 2\nhttpx.get(URL + "/99", timeout=60)\nn')
    joined = trace.joined()
    assert outline(joined) == [
        *[("http_call", None), ("billing", 0), ("charge", 1)],
        *[("http_call", None), ("billing", 3), ("delegate", 4), ("billing", 5), ("charge", 6)],
    ]
    assert (len(trace), joined[1].output, joined[2].input, ledger.lines) == (2, 5, {"amount": 5}, ["5", "1"])
    assert vcr.load(joined[7].data["run"])[joined[7].data["step"]].output == 1
    assert [joined.state_at(at)["n"] for at in (2, 3, 8)] == [1, 2, 2]
    assert joined.history("n").step.tolist() == [0, 3]
    assert outline(vcr.load(trace.save("run")).joined()) == outline(joined)


def test_a_branch_leads_to_the_remote_steps_of_the_calls_that_it_was_served(caller, ledger):
    trace = caller.record("start_worker(1); start_worker(2)")
    branch = trace.fork(1, input={"amount": 3}, allow=["start_worker"])

    def charges(run):
        return [(step.output, step.origin, step.effect) for step in run.joined().where(name="charge")]

    assert charges(branch) == [(1, "replayed", False), (3, "live", True)]
    assert charges(trace) == [(1, "live", True), (2, "live", True)]
    assert charges(branch.replay()) == [(1, "replayed", False), (3, "edited", False)]
    assert (branch.forked_at, branch.joined().forked_at, ledger.lines) == (1, 3, ["1", "2", "3"])


@vcr.track
def job():
    return "done"


def test_joining_opens_only_the_linked_runs_and_is_for_looking(caller, monkeypatch):
    trace = caller.record("start_worker(1)")
    with monkeypatch.context() as patch:
        patch.setenv("TRACEPARENT", OTHER)
        subprocess.run([sys.executable, SERVICE, "work", "2"], check=True)
    opened, events = set(), Store.events
    monkeypatch.setattr(Store, "events", lambda self, run, *a: opened.add(run) or events(self, run, *a))
    joined = trace.joined()
    assert (len(vcr.runs()), opened) == (3, {joined[1].data["run"]})
    assert list(joined.df.name) == ["start_worker", "billing", "charge"]
    assert outline(vcr.load(joined.export("all.jsonl"))) == outline(joined)
    assert joined.flame().data and joined.graph().data and "charge" in repr(joined)
    for change in (lambda: joined.fork(0), lambda: joined.save("all")):
        with pytest.raises(vcr.VCRError, match="joined trace is for looking"):
            change()


def test_a_malformed_header_is_ignored(caller):
    trace = caller.record("named()")
    good = trace.result
    for bad in (None, 7, "", good[:-1], good + "-more", "ff" + good[2:], good[:36] + "0" * 16 + "-01"):
        with vcr.traceparent(bad):
            assert job() == "done"
    assert len(trace.joined()) == 1
    for fine in (good.encode(), f"01{good[2:]}-more"):
        with vcr.traceparent(fine):
            job()
    job()
    assert outline(trace.joined()) == [("named", None), ("job", 0), ("job", 0)]


def test_outside_a_tool_there_is_no_text_that_could_spoil_a_match(caller):
    caller.run("@vcr.track\ndef agent():\n    return vcr.traceparent()")
    assert (vcr.traceparent(), caller.record("vcr.traceparent(), agent()").result) == ("", ("", ""))
    with pytest.raises(vcr.VCRError, match="True, False or None"):
        vcr.configure(propagate="no")


@pytest.mark.parametrize("allow", [[], ["enqueue"]])
def test_a_fork_inside_a_tool_does_not_send_its_message_again(caller, seen, allow):
    caller.run("""
@vcr.tool
def enqueue():
    for name in "ab":
        httpx.get(f"{URL}/{name}", params={"traceparent": vcr.traceparent()})
""")
    branch = caller.record("enqueue()").fork(2, allow=allow)
    assert (branch.status, branch[2].origin, len(seen())) == ("ok", "reused", 2)


def test_an_a2a_message_names_its_step(caller, folder):
    pytest.importorskip("a2a")
    from tests.capture.frameworks.test_a2a import AGENT

    with serving("a2a", folder) as url:
        caller.run(f"""URL = {url!r}\n{AGENT}
class Noting(httpx.AsyncHTTPTransport):
    async def handle_async_request(self, request):
        with open("sent.txt", "w") as sent:
            sent.write(request.headers.get("traceparent", ""))
        return await super().handle_async_request(request)

noting = httpx.AsyncClient(transport=Noting(), timeout=60)
client = await create_client(URL, ClientConfig(httpx_client=noting))
""")
        trace = caller.record("await ask(client, 'Pay 992 120')")
    assert (trace.result, trace[0].kind) == ("Refunded 120", "message")
    assert Path("sent.txt").read_text() == f"00-61766372{trace.id * 2}-{1:016x}-01"
