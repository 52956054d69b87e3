"""What a test is served is what its tools gave, and the app under test really runs."""

import pytest

VALUES = [
    *(
        "defaultdict(list, a=[1])",
        "defaultdict(Counter, a=Counter('aa'))",
        "deque([1], 3)",
        "ChainMap({1: 2})",
    ),
    *("UserDict(a=1)", "UserList([1])", "UserString('a')", "types.MappingProxyType({1: [2]})"),
    *(
        "array.array('i', [1])",
        "bytearray(b'a')",
        "{1: 2}.keys()",
        "{1: 2}.values()",
        "OrderedDict(a=1).items()",
    ),
    *("ipaddress.ip_network('10.0.0.0/24')", "time.gmtime(0)", "urllib.parse.urlparse('http://a/b')"),
    *("subprocess.CompletedProcess(['ls'], 1, 'out')", "re.search('(b+)(?=c)', 'abbc')"),
    *("httpx.URL('http://a/b')", "httpx.Headers({'a': 'b'})", "requests.structures.CaseInsensitiveDict(a=1)"),
]


def test_standard_containers_are_served_with_no_trust(project):
    project.write(
        "test_values.py",
        f"""
        import array, ipaddress, re, subprocess, time, types, urllib.parse
        from collections import *
        import httpx, pytest, requests
        import agentvcr_nb as vcr

        @vcr.tool
        def make(source):
            open("ledger.txt", "a").write("made\\n")
            return [eval(source)]

        @pytest.mark.agentvcr
        def test_values():
            for source in {VALUES}:
                got, wanted = make(source)[0], eval(source)
                assert (type(got), repr(got)) == (type(wanted), repr(wanted))
        """,
    )
    project.record(expect="1 passed")
    project.pytest(expect="1 passed")
    assert len(project.lines()) == len(VALUES)


def test_a_validation_error_is_served(project):
    project.write(
        "test_invalid.py",
        """
        import pydantic, pytest
        import agentvcr_nb as vcr

        @vcr.tool
        def parse(text):
            return pydantic.TypeAdapter(int).validate_python(text)

        @pytest.mark.agentvcr
        def test_invalid():
            with pytest.raises(pydantic.ValidationError, match="int_parsing"):
                parse("many")
        """,
    )
    project.record(expect="1 passed")
    project.pytest(expect="1 passed")


CLIENTS = """
    import asyncio, json, os, urllib.error, urllib.request
    import aiohttp, httpx, pytest, requests
    import agentvcr_nb as vcr

    URL = os.environ["MODEL_URL"] + "/no/such/order"

    @vcr.tool
    def fetch(library, raises):
        if library == "urllib":
            urllib.request.urlopen(URL)
        response = {"httpx": httpx, "requests": requests}[library].get(URL)
        if raises:
            response.raise_for_status()
        return response

    @vcr.tool
    async def afetch():
        async with aiohttp.ClientSession() as session, session.get(URL) as response:
            response.raise_for_status()

    def seen(*what):
        print("SEEN", what)

    @pytest.mark.agentvcr
    @pytest.mark.parametrize("raises", [True, False])
    @pytest.mark.parametrize("library", ["httpx", "requests"])
    def test_response(library, raises):
        try:
            response = fetch(library, raises)
        except (httpx.HTTPStatusError, requests.HTTPError) as error:
            response = error.response
            seen(error.request.method)
        seen(response.status_code, response.text, response.headers["Content-Type"], str(response.url))

    @pytest.mark.agentvcr
    def test_urllib():
        with pytest.raises(urllib.error.HTTPError) as caught:
            fetch("urllib", True)
        with caught.value as error:
            seen(error.code, error.read(), error.headers["content-type"], error.reason)

    @pytest.mark.agentvcr
    def test_aiohttp():
        with pytest.raises(aiohttp.ClientResponseError) as caught:
            asyncio.run(afetch())
        seen(caught.value.status, caught.value.headers["content-type"], str(caught.value))
"""


def test_a_response_is_served_whole_in_another_process(project, server):
    project.write("test_clients.py", CLIENTS)
    recorded = project.record("-s", expect="6 passed")
    calls = len(server.requests)
    replayed = project.pytest("-s", expect="6 passed")
    seen = [
        [line.partition("SEEN")[2] for line in out.splitlines() if "SEEN" in line]
        for out in (recorded, replayed)
    ]
    assert seen[0] == seen[1] and len(seen[0]) == 8
    assert len(server.requests) == calls


SERVICE = """
    from starlette.applications import Starlette
    from starlette.responses import PlainTextResponse
    from starlette.routing import Route
    from agent import run_agent

    def answer():
        return run_agent("Refund order 992")

    def wsgi(environ, start):
        start("200 OK", [])
        return [answer().encode()]

    async def through_aiohttp():
        from aiohttp import test_utils, web

        async def handle(request):
            return web.Response(text=answer())

        app = web.Application()
        app.router.add_get("/", handle)
        async with test_utils.TestClient(test_utils.TestServer(app)) as client:
            return web.Response(text=await (await client.get("/")).text())

    app = Starlette(routes=[Route("/", lambda request: PlainTextResponse(answer()))])
"""
THROUGH = {
    "TestClient": "TestClient(service.app).get('/')",
    "a fixture's TestClient": "client.get('/')",
    "ASGITransport": "asyncio.run(httpx.AsyncClient(transport=httpx.ASGITransport(service.app)).get('http://a/'))",
    "aiohttp's TestClient": "asyncio.run(service.through_aiohttp())",
    "WSGITransport": "httpx.Client(transport=httpx.WSGITransport(service.wsgi)).get('http://a/')",
}


@pytest.mark.parametrize("through", THROUGH)
def test_the_app_under_test_runs_and_its_calls_are_served(project, server, through):
    project.write("service.py", SERVICE)
    project.write(
        "test_service.py",
        f"""
        import asyncio, httpx, pytest, service
        from starlette.testclient import TestClient

        @pytest.fixture
        def client():
            with TestClient(service.app) as client:
                yield client

        @pytest.mark.agentvcr
        def test_refund(client):
            assert {THROUGH[through]}.text == "Refunded 120"
        """,
    )
    project.record(expect="1 passed")
    project.pytest(expect="1 passed")
    project.change("service.py", 'run_agent("Refund order 992")', 'run_agent("Refund order 992").upper()')
    project.pytest(expect="1 failed")
    assert (server.calls, project.lines()) == (3, ["992 120"])


def test_a_server_of_the_tests_own_process_is_named(project):
    project.write(
        "test_port.py",
        """
        import http.server, threading, httpx, pytest

        server = http.server.HTTPServer(("127.0.0.1", 0), http.server.BaseHTTPRequestHandler)
        threading.Thread(target=server.serve_forever, daemon=True).start()

        @pytest.mark.agentvcr
        def test_port():
            assert httpx.get(f"http://127.0.0.1:{server.server_port}/").status_code == 501
        """,
    )
    project.record(expect="1 passed")
    assert "did not run" in project.pytest(expect="1 passed, 1 warning")
