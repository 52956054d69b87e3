"""Each HTTP library behind the same two functions, as notebook source.

`await fetch(method, path, body, headers)` gives a `Page`, and `pieces(path)` yields a body as it arrives.
All of them follow redirects and keep cookies.
"""

COMMON = """
import collections, contextlib
Page = collections.namedtuple("Page", "status reason headers body")
TIMEOUT, TLS = 20, None
def page(status, reason, headers, body):
    return Page(status, reason, {k.lower(): v for k, v in headers.items()}, body)
"""

_HTTPX = """
import {name} as httpx
client = httpx.Client(follow_redirects=True)
async def fetch(method, path, body=None, headers=None):
    r = client.request(method, URL + path, content=body, headers=headers, timeout=TIMEOUT)
    return page(r.status_code, r.reason_phrase, r.headers, r.content)
async def pieces(path):
    with client.stream("GET", URL + path, timeout=TIMEOUT) as r:
        for piece in r.iter_bytes():
            yield piece
"""

_ON_TOP = """
from agentvcr_nb.capture.http.encodings import decoder
cookies = {}
async def fetch(method, path, body=None, headers=None):
    async with request(method, path, body, {**cookies, **(headers or {})}) as (head, arriving):
        got = page(*head, b"".join([piece async for piece in arriving]))
    if "set-cookie" in got.headers:
        cookies["Cookie"] = got.headers["set-cookie"].partition(";")[0]
    if got.status == 302:
        return await fetch("GET", got.headers["location"])
    return got._replace(body=decoder(got.headers.get("content-encoding", ""))(got.body))
async def pieces(path):
    async with request("GET", path, None, {}) as (head, arriving):
        unpack = decoder(page(*head, b"").headers.get("content-encoding", ""))
        async for piece in arriving:
            yield unpack(piece)
"""
_HTTPCORE = """
import httpcore
client = httpcore.AsyncConnectionPool(ssl_context=TLS)
@contextlib.asynccontextmanager
async def request(method, path, body, headers):
    options = dict(content=body, headers=headers, extensions={"timeout": {"read": TIMEOUT}})
    async with client.stream(method, URL + path, **options) as r:
        async def arriving():
            async for piece in r.aiter_stream():
                yield piece
        found = {name.decode(): value.decode() for name, value in r.headers}
        yield (r.status, r.extensions["reason_phrase"].decode(), found), arriving()
"""
_SYNC_HTTPCORE = (
    _HTTPCORE.replace("AsyncConnectionPool", "ConnectionPool")
    .replace("async with client", "with client")
    .replace("async for piece in r.a", "for piece in r.")
)
_HTTP_CLIENT = """
import http.client, urllib.parse
@contextlib.asynccontextmanager
async def request(method, path, body, headers):
    server = urllib.parse.urlsplit(URL).netloc
    if TLS:
        client = http.client.HTTPSConnection(server, timeout=TIMEOUT, context=TLS)
    else:
        client = http.client.HTTPConnection(server, timeout=TIMEOUT)
    with contextlib.closing(client):
        client.request(method, path, body, headers)
        with client.getresponse() as r:
            async def arriving():
                while piece := r.read1():
                    yield piece
            yield (r.status, r.reason, r.headers), arriving()
"""
_STREAMS = """
import asyncio, h11, urllib.parse
@contextlib.asynccontextmanager
async def request(method, path, body, headers):
    url, http = urllib.parse.urlsplit(URL), h11.Connection(h11.CLIENT)
    reader, writer = await asyncio.open_connection(url.hostname, url.port, ssl=TLS)
    async def event():
        while (found := http.next_event()) is h11.NEED_DATA:
            http.receive_data(await asyncio.wait_for(reader.read(65536), TIMEOUT))
        return found
    async def arriving():
        while isinstance(found := await event(), h11.Data):
            yield bytes(found.data)
    with contextlib.closing(writer):
        headers = {"Host": url.netloc, "Content-Length": str(len(body or b"")), **headers}
        writer.write(http.send(h11.Request(method=method, target=path, headers=list(headers.items()))))
        writer.writelines([body or b""])
        await writer.drain()
        r = await event()
        yield (r.status_code, r.reason.decode(), {k.decode(): v.decode() for k, v in r.headers}), arriving()
"""
UNKNOWN = {
    "http.client": _HTTP_CLIENT + _ON_TOP,
    "httpcore": _SYNC_HTTPCORE + _ON_TOP,
    "anyio": _HTTPCORE + _ON_TOP,
    "asyncio": _STREAMS + _ON_TOP,
}
"""Clients that no transport knows, so that they are read at the socket."""

CLIENTS = {
    **UNKNOWN,
    "httpx": _HTTPX.format(name="httpx"),
    "httpx2": """
import httpx2
client = httpx2.AsyncClient(follow_redirects=True)
async def fetch(method, path, body=None, headers=None):
    r = await client.request(method, URL + path, content=body, headers=headers, timeout=TIMEOUT)
    return page(r.status_code, r.reason_phrase, r.headers, r.content)
async def pieces(path):
    async with client.stream("GET", URL + path, timeout=TIMEOUT) as r:
        async for piece in r.aiter_bytes():
            yield piece
""",
    "requests": """
import requests
client = requests.Session()
async def fetch(method, path, body=None, headers=None):
    r = client.request(method, URL + path, data=body, headers=headers, timeout=TIMEOUT)
    return page(r.status_code, r.reason, r.headers, r.content)
async def pieces(path):
    with client.get(URL + path, stream=True, timeout=TIMEOUT) as r:
        for piece in r.iter_content(None):
            yield piece
""",
    "urllib3": """
import urllib3
client = urllib3.PoolManager(retries=urllib3.Retry(connect=0, read=0))
async def fetch(method, path, body=None, headers=None):
    r = client.request(method, URL + path, body=body, headers=headers, timeout=TIMEOUT)
    return page(r.status, r.reason, r.headers, r.data)
async def pieces(path):
    with contextlib.closing(client.request("GET", URL + path, preload_content=False, timeout=TIMEOUT)) as r:
        for piece in r.stream(decode_content=True):
            yield piece
""",
    "urllib": """
import urllib.error, urllib.request
client = urllib.request.build_opener(urllib.request.HTTPCookieProcessor())
async def fetch(method, path, body=None, headers=None):
    request = urllib.request.Request(URL + path, body, headers or {}, method=method)
    try:
        r = client.open(request, timeout=TIMEOUT)
    except urllib.error.HTTPError as error:
        r = error
    with r:
        return page(r.status, r.reason, r.headers, r.read())
async def pieces(path):
    with client.open(URL + path, timeout=TIMEOUT) as r:
        while piece := r.read1():
            yield piece
""",
    "aiohttp": """
import aiohttp
def session():
    timeout = aiohttp.ClientTimeout(sock_read=TIMEOUT)
    return aiohttp.ClientSession(cookie_jar=aiohttp.CookieJar(unsafe=True), timeout=timeout)
async def fetch(method, path, body=None, headers=None):
    async with session() as client, client.request(method, URL + path, data=body, headers=headers) as r:
        return page(r.status, r.reason, r.headers, await r.read())
async def pieces(path):
    async with session() as client, client.get(URL + path) as r:
        async for piece in r.content.iter_any():
            yield piece
""",
}


def changed(shell, call, of="trace"):
    """Runs `fork(...)`, `replay()` or `resume(...)` on the notebook's loop, where its connections belong."""
    shell.run(f"branch = await {of}.a{call}")
    return shell["branch"]


def replays(shell, site):
    """Checks that the trace replays to the same result with no request."""
    sent, trace = len(site.seen), shell["trace"]
    again = changed(shell, "replay()")
    assert (again.status, again.result, again.warnings) == (trace.status, trace.result, []), again.divergence
    assert len(site.seen) == sent
