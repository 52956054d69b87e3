"""Clients that no transport knows, which are read at the socket, and connections that cannot be read."""

import functools
import json
import socket
import socketserver
import threading

import pytest

from agentvcr_nb.engine.plan import Plan
from tests.capture.transports.clients import COMMON, UNKNOWN, changed, replays
from tests.capture.transports.web import Site, certified, tunnel_to
from tests.notebooks import KEY, stored_bytes

pytestmark = pytest.mark.filterwarnings("ignore::agentvcr_nb.VCRWarning")
ASK = f"""
import json
async def ask(text):
    body = json.dumps({{"model": "m", "messages": [{{"role": "user", "content": text}}]}}).encode()
    headers = {{"Authorization": "Bearer " + "".join({list(KEY)})}}
    reply = await fetch("POST", "/v1/chat/completions", body, headers)
    return json.loads(reply.body)["choices"][0]["message"]["content"]
"""
TRUST = "import ssl\nTLS = ssl.create_default_context(cafile='ca.pem')"
TWICE = "[await ask('a'), await ask('b')]"
WITH_TLS = ["http.client", "httpcore", "asyncio"]


def shouts(request):
    text = json.loads(request.body)["messages"][-1]["content"].upper()
    request.reply({"choices": [{"index": 0, "message": {"role": "assistant", "content": text}}]})


def set_up(notebook, site, client, host="127.0.0.1"):
    site.script += [shouts] * 10
    trust = TRUST if site.url.startswith("https") else ""
    url = site.url.replace("127.0.0.1", host)
    notebook.run(f"URL = {url!r}\n{COMMON}\n{trust}\n{UNKNOWN[client]}\n{ASK}")


@pytest.fixture
def tls(folder):
    pytest.importorskip("trustme")
    return certified(folder, "127.0.0.1", "localhost", "shop.test")


@pytest.fixture
def secure(tls):
    with Site(tls) as started:
        yield started


@pytest.mark.parametrize("client", WITH_TLS)
def test_a_model_behind_tls_is_recorded_replayed_and_forked(client, shell, secure, folder):
    set_up(shell, secure, client, "localhost")
    trace = shell.record(TWICE)
    assert [(step.kind, step.text) for step in trace] == [("llm_call", "A"), ("llm_call", "B")]
    assert trace.check().ok and trace[0].data["url"].startswith("https://localhost:")
    connections = secure.connections
    set_up(shell, secure, client, "localhost")  # The pool is empty again.
    replays(shell, secure)
    assert secure.connections == connections

    fork = changed(shell, """fork(1, input={"messages[0]['content']": "edited"})""")
    assert (fork.status, fork.result, len(secure.seen)) == ("ok", ["A", "EDITED"], 3)
    assert changed(shell, "fork(0, output='mine')").result == ["mine", "B"]
    assert secure.seen[-1].headers["authorization"] == f"Bearer {KEY}"
    assert KEY.encode() not in stored_bytes(folder)
    assert shell.value("await ask('after')") == "AFTER"


@pytest.mark.parametrize("client", UNKNOWN)
def test_a_replay_needs_no_server_and_no_dns(client, shell, monkeypatch):
    with Site() as site:
        set_up(shell, site, client, "localhost")
        shell.record(TWICE)

    def no_dns(*args, **kwargs):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    monkeypatch.setattr(socket, "getaddrinfo", no_dns)
    again = changed(shell, "replay()")
    assert (again.status, again.result) == ("ok", ["A", "B"])
    fork = changed(shell, "fork(1)")
    assert fork.status == "error" and fork[1].error


@pytest.mark.parametrize("client", ["httpcore", "asyncio"])
def test_after_a_restart_the_server_may_have_another_port(client, kernel, tls):
    with Site(tls) as before, Site(tls) as after:
        set_up(kernel, before, client)
        kernel.run(f"%%record trace --quiet\n{TWICE}")
        kernel.restart()
        set_up(kernel, after, client)
        kernel.run("trace = vcr.load('trace')\nagain = await trace.areplay()")
        assert (kernel.value("again.status, again.result"), after.connections) == (("ok", ["A", "B"]), 0)
        assert len(before.seen) == 2


@pytest.mark.parametrize("client", WITH_TLS)
def test_a_certificate_is_verified_in_a_recording_and_in_a_fork(client, shell, secure, folder):
    set_up(shell, secure, client)
    shell.record("await ask('a')")
    certified(folder, "another.test")
    set_up(shell, secure, client)
    assert "CERTIFICATE_VERIFY_FAILED" in changed(shell, "fork(0)").error
    trace = shell.record("try: await ask('a')\nexcept Exception as error: said = repr(error)\nsaid")
    assert "CERTIFICATE_VERIFY_FAILED" in trace.result and len(secure.seen) == 1
    replays(shell, secure)


@pytest.mark.parametrize("client", ["httpcore", "anyio"])
def test_a_connection_from_before_the_run_is_read_and_stays_usable(client, shell, site):
    set_up(shell, site, client)
    shell.run("await ask('warm')")
    trace = shell.record(TWICE)
    assert (len(trace), trace.check().ok) == (2, True)
    replays(shell, site)
    assert changed(shell, "fork(1)").result == ["A", "B"]
    assert (shell.value("await ask('after')"), site.connections) == ("AFTER", 1)


@pytest.mark.parametrize("client", UNKNOWN)
def test_calls_side_by_side_each_get_their_own_reply(client, shell, site):
    set_up(shell, site, client)
    shell.run("import asyncio")
    trace = shell.record("await asyncio.gather(*map(ask, 'abcd'))")
    assert (trace.result, len(trace)) == (list("ABCD"), 4)
    replays(shell, site)
    assert changed(shell, "fork(2)").result == list("ABCD")


@pytest.mark.parametrize("client", UNKNOWN)
def test_steps_between_the_chunks_of_a_stream_keep_their_order(client, bank, site, ledger):
    bank.run(COMMON + UNKNOWN[client])
    trace = bank.record("[(pay(len(piece)), heard()) async for piece in pieces('/lines')], pay(0)")
    assert len(trace) == 5
    replays(bank, site)
    assert ledger.lines == ["4", "4", "6", "0"]


@pytest.mark.parametrize("client", ["http.client", "asyncio"])
def test_a_step_sees_the_locals_of_its_caller(client, shell, site):
    set_up(shell, site, client)
    shell.run("async def agent():\n    word = 'b'\n    await ask('a')\n    return await ask(word)")
    shell.record("await agent()")
    assert changed(shell, "fork(0, state={'word': 'c'})").result == "C"


KEEPS = {
    "socket": """
        import http.client
        kept = http.client.HTTPSConnection(URL.removeprefix("https://"), context=TLS)
        async def get():
            kept.request("GET", "/echo")
            return kept.getresponse().read()[:9]
    """,
    "asyncio": """
        import asyncio, sys
        async def get():
            if not hasattr(sys, "kept"):  # where no rollback reaches it
                sys.kept = await asyncio.open_connection("127.0.0.1", int(URL.split(":")[2]), ssl=TLS)
            reader, writer = sys.kept
            writer.write(b"GET /echo HTTP/1.1\\r\\nHost: 127.0.0.1\\r\\n\\r\\n")
            await reader.readuntil(b"\\r\\n\\r\\n")
            return (await reader.readuntil(b"}"))[:9]
    """,
}


@pytest.mark.parametrize("client", KEEPS)
def test_a_connection_that_a_replay_never_made_works_for_the_next_ordinary_call(client, shell, secure):
    close = "kept.close()" if client == "socket" else "vars(sys).pop('kept')[1].close()"
    shell.run(f"URL = {secure.url!r}\n{TRUST}")
    shell.run(KEEPS[client])
    shell.record("await get(), await get()")
    shell.run(close)
    replays(shell, secure)
    replays(shell, secure)
    assert secure.connections == 1
    assert shell.value("await get(), await get()") == (b'{"method"', b'{"method"')
    assert (secure.connections, len(secure.seen)) == (2, 4)
    shell.run(close)


BY_HAND = """
import asyncio, socket
REQUEST = b"POST /pay HTTP/1.1\\r\\nHost: 127.0.0.1\\r\\nConnection: close\\r\\n"
REQUEST += b"Transfer-Encoding: chunked\\r\\n\\r\\n1\\r\\na\\r\\n1\\r\\nb\\r\\n0\\r\\n\\r\\n"
def bit_by_bit():
    with socket.socket() as sock:
        sock.connect(ADDRESS)
        for at in range(0, len(REQUEST), 7):
            sock.send(REQUEST[at : at + 7])
        return b"".join(iter(lambda: sock.recv(5), b"")).partition(b"\\r\\n\\r\\n")[2]
class Client(asyncio.Protocol):
    def __init__(self):
        self.got, self.done = b"", asyncio.Future()
    def connection_made(self, transport):
        transport.write(REQUEST)
    def data_received(self, data):
        self.got += data
    def connection_lost(self, error):
        self.done.set_result(self.got.partition(b"\\r\\n\\r\\n")[2])
async def protocol():
    _, client = await asyncio.get_running_loop().create_connection(Client, *ADDRESS)
    return await client.done
def unread():
    with socket.create_connection(ADDRESS) as sock:
        sock.sendall(REQUEST)
"""


@pytest.mark.parametrize("call", ["bit_by_bit()", "await protocol()"])
def test_a_client_that_is_written_by_hand_reads_until_the_server_closes(call, shell, site):
    shell.run(f"ADDRESS = {site.server_address}\n{BY_HAND}")
    trace = shell.record(call)
    assert (json.loads(trace.result)["size"], trace[0].input["body"], trace.check().ok) == (2, "ab", True)
    replays(shell, site)
    assert json.loads(changed(shell, "fork(0, rerun=['POST *'])").result)["size"] == 2


def test_a_request_whose_reply_is_never_read_is_not_sent_again(shell, site):
    shell.run(f"ADDRESS = {site.server_address}\n{BY_HAND}")
    trace = shell.record("unread(), bit_by_bit()")
    assert len(trace) == 2
    assert (trace.replay().status, trace.fork(0, allow=["POST *"]).status) == ("ok", "ok")
    assert site.connections == 2


def test_a_tunnel_through_a_proxy_is_opened_only_for_a_live_call(shell, site, tls):
    site.script += [tunnel_to(tls), lambda request: request.page_echo()] * 2
    shell.run(f"import http.client\n{TRUST}")
    trace = shell.record("""
        client = http.client.HTTPSConnection(URL.removeprefix("http://"), context=TLS)
        client.set_tunnel("shop.test")
        client.request("GET", "/echo")
        body = client.getresponse().read()
        client.close()
        body
    """)
    assert ([step.input["url"] for step in trace], trace.check().ok) == (["https://shop.test/echo"], True)
    replays(shell, site)
    assert trace.fork(0, rerun=["GET *"]).result == trace.result
    assert [seen.method for seen in site.seen] == ["CONNECT", "GET"] * 2


@pytest.fixture
def other(shell):
    """A server that speaks first, and no HTTP. It counts its connections."""

    class Greeter(socketserver.BaseRequestHandler):
        def handle(self):
            listening.connections += 1
            self.request.sendall(b"220 hello\r\n")
            self.request.recv(100)

    with socketserver.TCPServer(("127.0.0.1", 0), Greeter) as listening:
        listening.connections = 0
        threading.Thread(target=listening.serve_forever, args=(0.02,), daemon=True).start()
        shell.run(f"PORT = {listening.server_address[1]}\nimport asyncio, contextlib, socket")
        yield listening
        listening.shutdown()


TALKS = {
    "a socket": """
    with socket.create_connection(("localhost", PORT)) as sock:
        if FIRST:
            sock.sendall(FIRST)
        heard = sock.recv(100)
""",
    "a stream": """
    reader, writer = await asyncio.open_connection("localhost", PORT)
    with contextlib.closing(writer):
        writer.write(FIRST)
        heard = await reader.readline()
""",
}
FIRST_BYTES = {
    "the server speaks first": b"",
    "redis": b"GET key\r\n",
    "http/2": b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
    "websocket": b"GET / HTTP/1.1\r\nUpgrade: websocket\r\n\r\n",
}


@pytest.mark.parametrize("talk", TALKS)
@pytest.mark.parametrize("protocol", FIRST_BYTES)
def test_what_is_no_http_is_reported_and_stopped_before_it_connects(protocol, talk, bank, other):
    bank.run(f"FIRST, heard = {FIRST_BYTES[protocol]}, None")
    target = f"localhost:{other.server_address[1]}"
    trace = bank.record(f"if ask('a') == 'A':{TALKS[talk]}heard")
    (problem,) = trace.check().problems
    assert target in problem.message and "could not be read" in problem.message
    assert "@vcr.tool" in problem.fix
    assert changed(bank, "replay()").blocked.input == {"target": target}

    bank.record(f"if ask('a') == 'B':{TALKS[talk]}heard")  # Its tape does not know of the connection.
    assert (changed(bank, "fork(0, output='B')").blocked.name, other.connections) == ("connect", 1)
    for name in ("connect", "127.0.0.1", target):
        assert changed(bank, f"fork(0, output='B', allow=[{name!r}])").result == b"220 hello\r\n"


@pytest.mark.parametrize("talk", TALKS)
def test_a_function_that_speaks_no_http_after_a_reply_is_a_tool(talk, bank, other):
    bank.run(f"async def greet(FIRST):{TALKS[talk]}    return heard")
    trace = bank.record("ask('a') and await greet(b'GET key\\r\\n')")
    assert ([step.name for step in trace], trace.check().ok) == (["ask", "greet"], True)
    assert (changed(bank, "replay()").result, other.connections) == (b"220 hello\r\n", 1)


def test_an_allowed_connection_can_start_tls(bank, secure):
    bank.run(f"""
        {TRUST.replace(chr(10), "; ")}
        async def knock():
            _, writer = await asyncio.open_connection(*{secure.server_address})
            await writer.start_tls(TLS, server_hostname="localhost")
            name = writer.get_extra_info("peercert")["subjectAltName"][1]
            writer.close()
            return name
    """)
    bank.record("ask('a') == 'B' and await knock()")
    assert (changed(bank, "fork(0, output='B')").status, secure.connections) == ("blocked", 0)
    assert changed(bank, "fork(0, output='B', allow=['connect'])").result == ("DNS", "localhost")


def test_in_a_run_of_format_1_such_a_request_is_still_an_effect(shell, site, monkeypatch):
    set_up(shell, site, "http.client")
    with monkeypatch.context() as old:
        old.setattr(Plan, "__init__", functools.partialmethod(Plan.__init__, matching=1))
        assert len(shell.record("await ask('a')")) == 0
    assert (changed(shell, "replay()").blocked.name, site.connections) == ("connect", 1)
    assert changed(shell, "fork(0, allow=['127.0.0.1'])").result == "A"


def test_inside_a_tool_such_a_connection_is_part_of_its_footprint(shell, other):
    shell.run(f"@vcr.tool\nasync def ping(FIRST=b'PING\\r\\n'):{TALKS['a socket']}    return heard")
    trace = shell.record("await ping()")
    assert (trace.check().ok, trace[0].touched.hosts) == (True, (f"localhost:{other.server_address[1]}",))
    assert (changed(shell, "replay()").status, other.connections) == ("ok", 1)


def test_tls_that_a_client_does_in_memory_is_reported(shell, secure):
    set_up(shell, secure, "anyio")
    trace = shell.record("await ask('a')")
    assert (trace.result, len(trace)) == ("A", 0)
    assert "could not be read" in trace.check().problems[0].message
    assert (changed(shell, "replay()").status, len(secure.seen)) == ("blocked", 1)


@pytest.mark.parametrize("client", ["niquests", "urllib3"], ids=["itself", "under the name it takes"])
def test_niquests_is_read(client, shell, site):
    pytest.importorskip("niquests")
    shell.run(f"import {client}\nassert hasattr(__import__('urllib3'), 'AsyncPoolManager')")
    trace = shell.record(f"{client}.request('GET', URL + '/echo').json()")
    assert (len(trace), trace.check().ok) == (1, True)
    replays(shell, site)


NATIVE = {
    "pycurl": "curl = pycurl.Curl(); curl.setopt(pycurl.URL, URL); curl.perform_rb()",
    "curl_cffi": "curl_cffi.get(URL).content",
    "primp": "primp.Client().get(URL).content",
    "pyreqwest.client": "pyreqwest.client.SyncClientBuilder().build().get(URL).build().send().status",
    "uvloop": (
        "import asyncio, concurrent.futures as futures, urllib.parse\n"
        "async def get():\n"
        "    reader, writer = await asyncio.open_connection('127.0.0.1', urllib.parse.urlsplit(URL).port)\n"
        "    writer.write(b'GET / HTTP/1.0\\r\\n\\r\\n'), await reader.read(), writer.close()\n"
        "with futures.ThreadPoolExecutor() as pool: pool.submit(lambda: uvloop.run(get())).result()"
    ),
}


@pytest.mark.parametrize("client", NATIVE)
def test_a_client_in_native_code_is_reported_and_stopped(client, shell, site):
    pytest.importorskip(client)
    shell.run(f"import {client}")
    trace = shell.record(NATIVE[client])
    (problem,) = trace.check().problems
    assert site.url.removeprefix("http://") in problem.message and "could not be read" in problem.message
    assert (trace.replay().status, len(site.seen)) == ("blocked", 1)
