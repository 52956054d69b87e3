"""Requests that are no model calls, through each HTTP library."""

import gzip
import json

import pytest

from agentvcr_nb import EditError
from tests.capture.transports.clients import CLIENTS, changed, replays
from tests.capture.transports.web import COOKIE, IMAGE, TEXT
from tests.notebooks import stored_bytes

PAY = """json.loads((await fetch("POST", "/pay", json.dumps({"amount": amount}).encode(), JSON)).body)"""
SETUP = 'import json\namount, JSON = 120, {"Content-Type": "application/json"}'


def test_every_kind_of_reply_is_the_same_unrecorded_recorded_and_replayed(library, shell, site):
    cell = """
        paths = ["/echo?a=1", "/image", "/empty", "/nothing", "/unframed", "/missing"]
        pages = [await fetch("GET", path) for path in paths]
        pages += [await fetch("HEAD", "/image"), await fetch("PUT", "/echo", bytes(range(256)))]
        [(*page[:2], {k: v for k, v in page.headers.items() if k != "date"}, page.body) for page in pages]
    """
    plain = shell.run(cell).result
    trace = shell.record(cell)
    assert repr(trace.result) == plain
    assert site.seen[:8] == site.seen[8:]
    assert {step.kind for step in trace} == {"http_call"}
    assert [trace[0].name, trace[7].name] == ["GET 127.0.0.1/echo", "PUT 127.0.0.1/echo"]
    assert (trace[0].output["path"], trace[1].output, trace[7].input["body"]) == (
        "/echo",
        IMAGE,
        bytes(range(256)),
    )
    assert [step.index for step in trace if step.error] == [5]
    assert (trace[5].data["status"], trace[5].error[:8]) == (404, "HTTP 404")
    replays(shell, site)


def test_a_compressed_reply_is_stored_as_text_and_unpacked_once(library, shell, site):
    pytest.importorskip("brotli"), pytest.importorskip("zstandard")
    names = ["gzip", "deflate", "br", "zstd"]
    cell = f"[(await fetch('GET', '/text/' + name)).body for name in {names}]"
    if library == "urllib":  # it leaves the unpacking to the agent
        shell.ip.user_ns["gzip"], names = gzip, ["gzip"]
        cell = "[gzip.decompress((await fetch('GET', '/text/gzip')).body)]"
    trace = shell.record(cell)
    assert trace.result == [TEXT.encode()] * len(names)
    assert [step.output for step in trace] == [TEXT] * len(names)
    replays(shell, site)


def test_each_hop_of_a_redirect_is_a_step_and_its_cookie_reaches_a_live_request(library, shell, site, folder):
    trace = shell.record("(await fetch('GET', '/login')).body")
    assert [(step.name, step.data["status"]) for step in trace] == [
        ("GET 127.0.0.1/login", 302),
        ("GET 127.0.0.1/account", 200),
    ]
    assert json.loads(trace.result) == {"known": library != "urllib3"}
    replays(shell, site)
    shell.run(CLIENTS[library])  # a client that has no cookie yet
    assert changed(shell, "fork(1, rerun=['GET */account'])").result == trace.result
    assert [seen.path for seen in site.seen] == ["/login", "/account", "/account"]
    assert COOKIE.encode() not in stored_bytes(folder)


def test_secrets_in_a_url_a_header_and_a_form_stay_off_the_disk(library, shell, site, folder):
    key, token, password = f"k3y-in-the-url-{library}", f"t0ken-in-a-header-{library}", "p@ss w0rd"
    # In parts, so that nothing but the request gives them away.
    shell.run("FORM = 'application/x-www-form-urlencoded'")
    shell.run(f"PARTS = {[list(key), list(token), list('p%40ss+w0rd')]}")
    trace = shell.record("""
        (await fetch(
            "POST",
            "/echo?api_key=" + "".join(PARTS[0]),
            f"user=ada&password={''.join(PARTS[2])}".encode(),
            {"Authorization": "Bearer " + "".join(PARTS[1]), "Content-Type": FORM},
        )).status
    """)
    assert (trace.result, trace[0].input["body"]["user"]) == (200, "ada")
    replays(shell, site)
    assert changed(shell, """fork(0, input={"body['user']": "bob"}, allow=["POST *"])""").status == "ok"
    assert (site.seen[1].path, site.seen[1].body) == (
        f"/echo?api_key={key}",
        b"user=bob&password=p%40ss+w0rd",
    )
    stored = stored_bytes(folder)
    assert [secret for secret in (key, token, password, "ss+w0rd") if secret.encode() in stored] == []


def test_a_changed_request_is_blocked_until_it_is_answered_stubbed_or_allowed(library, shell, site):
    shell.run(SETUP)
    trace = shell.record(PAY)
    assert trace[0].input == {"method": "POST", "url": f"{site.url}/pay", "body": {"amount": 120}}
    assert changed(shell, "fork(0, allow=['POST *'])")[0].origin == "reused"

    held = changed(shell, "fork(0, state={'amount': 5})")
    assert (held.status, held.blocked.name, held.blocked.input["body"]) == (
        "blocked",
        "POST 127.0.0.1/pay",
        {"amount": 5},
    )
    assert changed(shell, "fork(0, output={'paid': 0})").result == {"paid": 0}
    assert changed(shell, "replay()", of="branch").result == {"paid": 0}
    stub = "stubs={'POST */pay': lambda method, url, body: {'paid': body['amount']}}"
    assert changed(shell, f"fork(0, state={{'amount': 5}}, {stub})").result == {"paid": 5}
    edit = """input={"body['amount']": 12345}"""
    assert changed(shell, f"fork(0, {edit})").status == "blocked"
    assert len(site.seen) == 1

    for _ in range(2):
        assert changed(shell, f"fork(0, {edit}, allow=['POST 127.0.0.1/pay'])").result["size"] == 16
    assert [json.loads(seen.body) for seen in site.seen] == [{"amount": 120}, {"amount": 12345}]


def test_an_edited_url_is_sent_once_approved_but_only_to_the_same_server(library, shell, site):
    shell.run(SETUP)
    trace = shell.record(PAY)
    edit = "input={'url': URL + '/refund?now=1', 'method': 'PUT'}"
    held = changed(shell, f"fork(0, {edit})")
    assert (held.status, held.blocked.input["method"]) == ("blocked", "PUT")
    assert changed(shell, "resume(approve=True)", of="branch").result["path"] == "/refund"
    assert (site.seen[1].method, site.seen[1].path) == ("PUT", "/refund?now=1")
    assert changed(shell, "replay()", of="branch").status == "ok"
    with pytest.raises(EditError, match="another server"):
        trace.fork(0, input={"url": site.url.replace("http:", "https:")})
    assert len(site.seen) == 2


def test_a_request_inside_a_tool_is_its_child_and_is_sent_when_the_tool_is_allowed(library, shell, site):
    shell.run(f"{SETUP}\n@vcr.tool\nasync def pay(amount):\n    return {PAY}")
    trace = shell.record("await pay(amount)")
    assert [(step.name, step.parent) for step in trace] == [("pay", None), ("POST 127.0.0.1/pay", 0)]
    replays(shell, site)
    assert changed(shell, "fork(0, input={'amount': 5})").status == "blocked"
    assert changed(shell, "fork(0, input={'amount': 5}, allow=['pay'])").status == "ok"
    assert [json.loads(seen.body) for seen in site.seen] == [{"amount": 120}, {"amount": 5}]


UPLOADS = {
    "httpx": "httpx.post(URL, files={'photo': open('photo.png', 'rb')}, data=TITLE).status_code",
    "requests": "requests.post(URL, files={'photo': open('photo.png', 'rb')}, data=TITLE).status_code",
    "aiohttp": """
        async with aiohttp.ClientSession() as client:
            reply = await client.post(URL + '/echo', data={**TITLE, 'photo': open('photo.png', 'rb')})
        reply.status
    """,
}


@pytest.mark.parametrize("name", UPLOADS)
def test_a_multipart_upload_matches_whatever_its_boundary_but_not_with_another_file(
    name, shell, site, folder
):
    pytest.importorskip(name)
    (folder / "photo.png").write_bytes(IMAGE)
    shell.run(f"import {name}\nTITLE = {{'title': 'A cat'}}")
    assert shell.record(UPLOADS[name]).result == 200
    assert IMAGE in site.seen[0].body and b"A cat" in site.seen[0].body
    replays(shell, site)
    (folder / "photo.png").write_bytes(IMAGE[::-1])
    assert changed(shell, "replay()").status == "diverged"


def test_a_file_or_a_generator_as_the_body_is_sent_whole(shell, site, folder):
    (folder / "photo.png").write_bytes(IMAGE)
    shell.run("""
        import aiohttp, requests, urllib.request
        async def parts():
            yield b"a"
            yield b"b"
    """)
    trace = shell.record("""
        requests.put(URL + "/echo", data=open("photo.png", "rb"))
        requests.put(URL + "/echo", data=iter([b"a", b"b"]))
        urllib.request.urlopen(URL + "/echo", open("photo.png", "rb")).read()
        async with aiohttp.ClientSession() as client:
            await (await client.put(URL + "/echo", data=open("photo.png", "rb"))).read()
            await (await client.put(URL + "/echo", data=parts())).read()
    """)
    assert [seen.body for seen in site.seen] == [IMAGE, b"ab", IMAGE, IMAGE, b"ab"]
    assert [step.input["body"] for step in trace] == [IMAGE, "ab", IMAGE, IMAGE, "ab"]
    replays(shell, site)
