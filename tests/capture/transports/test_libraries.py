"""What is peculiar to one HTTP library."""

import gzip
import json

import pytest

from tests.capture.transports.clients import changed, replays
from tests.capture.transports.web import IMAGE, certified, tunnel_to
from tests.notebooks import KEY, stored_bytes


def test_a_mock_transport_of_httpx_is_recorded_and_not_asked_again(shell, ledger):
    shell.run("""
        import httpx
        def answer(request):
            with open("ledger.txt", "a") as ledger:
                ledger.write("asked\\n")
            return httpx.Response(200, json={"ok": True})
        client = httpx.Client(transport=httpx.MockTransport(answer))
    """)
    trace = shell.record("client.get('http://shop.test/orders').json()")
    assert (trace[0].name, trace.replay().result, ledger.lines) == (
        "GET shop.test/orders",
        {"ok": True},
        ["asked"],
    )


def test_an_error_has_no_frame_of_the_recorder(shell, site):
    shell.run("""
        import httpx, requests, traceback, urllib.request
        async def frames():
            found = []
            for get in (httpx.get, requests.get, urllib.request.urlopen):
                try:
                    get(URL + "/silent", timeout=0.2)
                except Exception:
                    found.append(traceback.format_exc())
            return found
    """)
    trace = shell.record("await frames()")
    assert len(trace.result) == 3 and "agentvcr_nb/" not in "".join(trace.result)
    replays(shell, site)


def test_each_retry_of_urllib3_is_a_step(shell, site):
    site.script.append(lambda request: request.reply(b"busy", 503))
    shell.run("""
        import requests, urllib3
        client = requests.Session()
        retry = urllib3.Retry(2, status_forcelist=[503])
        client.mount("http://", requests.adapters.HTTPAdapter(1, 1, max_retries=retry, pool_block=True))
    """)
    trace = shell.record("[client.get(URL + '/echo').status_code for _ in range(2)]")
    assert [step.data["status"] for step in trace] == [503, 200, 200]
    replays(shell, site)
    assert shell.value("client.get(URL + '/echo').status_code") == 200, (
        "the one connection is back in the pool"
    )


def test_https_through_a_proxy_opens_no_tunnel_in_a_replay(shell, site, folder):
    pytest.importorskip("trustme")
    site.script.append(tunnel_to(certified(folder, "shop.test")))
    shell.run("import requests")
    trace = shell.record(
        "requests.get('https://shop.test/echo', proxies={'https': URL}, verify='ca.pem').json()"
    )
    assert [seen.method for seen in site.seen] == ["CONNECT", "GET"]
    assert [step.input["url"] for step in trace] == ["https://shop.test/echo"]
    replays(shell, site)


def test_aiohttp_keeps_its_middlewares_lines_compression_and_total_timeout(shell, site):
    shell.run("""
        import aiohttp
        async def stamp(request, handler):
            request.headers["X-Stamp"] = "1"
            return await handler(request)
    """)
    trace = shell.record("""
        async with aiohttp.ClientSession(middlewares=[stamp]) as client:
            got = [heard() or line async for line in (await client.get(URL + "/lines")).content]
            async with client.post(URL + "/echo", json={"a": 1}, compress="gzip") as unread:
                got.append(unread.status)
            try:
                await client.get(URL + "/silent", timeout=aiohttp.ClientTimeout(total=0.5))
            except TimeoutError:
                got.append("late")
        got
    """)
    assert trace.result == [b"one\n", b"two\n", b"three\n", 200, "late"]
    assert (site.seen[0].headers["x-stamp"], trace[1].input["body"]) == ("1", {"a": 1})
    assert json.loads(gzip.decompress(site.seen[1].body)) == {"a": 1}
    replays(shell, site)


def test_any_other_aws_call_is_a_plain_one(shell, site, folder):
    pytest.importorskip("boto3")
    (folder / "photo.png").write_bytes(IMAGE)
    site.script += [lambda request: request.reply(b""), lambda request: request.reply(IMAGE)] * 2
    shell.run(f"""
        import boto3
        access = dict(aws_access_key_id="a", aws_secret_access_key={KEY!r})
        s3 = boto3.client("s3", "us-east-1", endpoint_url=URL, **access)
        name = "cat"
    """)
    trace = shell.record("""
        s3.put_object(Bucket="photos", Key=name, Body=open("photo.png", "rb"))
        s3.get_object(Bucket="photos", Key="cat")["Body"].read()
    """)
    assert [step.name for step in trace] == ["PUT 127.0.0.1/photos/cat", "GET 127.0.0.1/photos/cat"]
    assert site.seen[0].body == trace.result == IMAGE
    replays(shell, site)
    assert changed(shell, "fork(0, state={'name': 'dog'})").blocked.name == "PUT 127.0.0.1/photos/dog"
    assert KEY.encode() not in stored_bytes(folder)


def test_a_token_refresh_is_no_step_and_is_never_blocked(shell, site):
    pytest.importorskip("google.oauth2")
    site.script += [
        lambda request: request.reply({"access_token": "t0ken-0123456789abcdef", "expires_in": 3600})
    ]
    setup = """
        from google.auth.transport.requests import AuthorizedSession
        from google.oauth2.credentials import Credentials
        secrets = dict(refresh_token="r", client_id="c", client_secret="s")
        client = AuthorizedSession(Credentials(None, token_uri=URL + "/token", **secrets))
    """
    site.script += [lambda request: request.page_echo(), site.script[0]]
    shell.run(setup)
    assert [step.name for step in shell.record("client.get(URL + '/orders').json()")] == [
        "GET 127.0.0.1/orders"
    ]
    shell.run(setup)
    assert changed(shell, "replay()").status == "ok"
    assert [seen.path for seen in site.seen] == ["/token", "/orders", "/token"]


def test_requests_from_a_pool_of_threads_each_get_their_own_reply(shell, site):
    shell.run(
        "import requests\nfrom concurrent.futures import ThreadPoolExecutor\nclient = requests.Session()"
    )
    trace = shell.record("""
        with ThreadPoolExecutor(4) as pool:
            paths = list(pool.map(lambda n: client.get(f"{URL}/echo/{n}").json()["path"], range(8)))
        paths
    """)
    assert (len(trace), trace.result) == (8, [f"/echo/{n}" for n in range(8)])
    replays(shell, site)


def test_a_post_whose_reply_is_never_read_is_not_sent_again(shell, site):
    shell.run("import aiohttp, httpx, requests, urllib.request")
    trace = shell.record("""
        urllib.request.urlopen(URL + "/a", b"1")
        kept = requests.post(URL + "/b", b"1", stream=True)
        with httpx.stream("POST", URL + "/c"):
            pass
        async with aiohttp.ClientSession() as client:
            await client.post(URL + "/d")
        requests.post(URL + "/e").status_code
    """)
    replays(shell, site)
    for at in range(len(trace) + 1):
        assert (changed(shell, f"fork({at}, allow=['POST *'])").result, len(site.seen)) == (200, 5)


def test_a_websocket_is_no_step_and_blocks_a_replay(shell, site):
    shell.run("import aiohttp, contextlib")
    trace = shell.record("""
        async with aiohttp.ClientSession() as client:
            with contextlib.suppress(aiohttp.WSServerHandshakeError):
                await client.ws_connect(URL)
    """)
    assert (len(trace), changed(shell, "replay()").status, len(site.seen)) == (0, "blocked", 1)


def test_a_breakpoint_holds_a_request_before_it_is_sent(shell, site):
    shell.run("import requests")
    trace = shell.record(
        "requests.post(URL + '/pay', json={'amount': 120}).json()['size']", "--break http_call"
    )
    assert (trace.status, site.seen) == ("paused", [])
    assert changed(shell, """resume(input={"body['amount']": 5})""").status == "ok"
    assert [json.loads(seen.body) for seen in site.seen] == [{"amount": 5}]
