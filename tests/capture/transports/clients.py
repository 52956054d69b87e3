"""Each HTTP library behind the same two functions, as notebook source.

`await fetch(method, path, body, headers)` gives a `Page`, and `pieces(path)` yields a body as it arrives.
All of them follow redirects and keep cookies.
"""

COMMON = """
import collections, contextlib
Page = collections.namedtuple("Page", "status reason headers body")
TIMEOUT = 20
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

CLIENTS = {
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
