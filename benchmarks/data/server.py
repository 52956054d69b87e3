"""A threaded web server whose handler makes three model calls and two tool calls. Eight clients call it."""

import subprocess
import sys
import threading
import urllib.request
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from shell import Notebook, timed

_MODEL = """
import sys
from agentvcr_nb.demo import ScriptedServer

with ScriptedServer() as server:
    print(server.url, flush=True)
    sys.stdin.read()
"""
AGENT = """
import json, openai
client = openai.OpenAI(base_url=URL + "/v1", api_key="unused")
NAMES = ("lookup_order", "issue_refund")
TOOLS = [{"type": "function", "function": {"name": name, "parameters": {"type": "object"}}} for name in NAMES]

def lookup_order(order_id):
    return {"amount": 120}

def issue_refund(order_id, amount):
    return {"refunded": amount}

def handle(order):
    messages = [{"role": "user", "content": f"Refund order {order}"}]
    while True:
        reply = client.chat.completions.create(model="gpt-4o", messages=messages, tools=TOOLS)
        said = reply.choices[0].message
        if not said.tool_calls:
            return said.content
        messages.append(said)
        for call in said.tool_calls:
            tool = lookup_order if call.function.name == "lookup_order" else issue_refund
            result = tool(**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": json.dumps(result)})

tracked = vcr.track(handle)
"""


def _served(handle: Callable[[str], str], requests: int) -> float:
    """CPU milliseconds a request, with those of its client."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            answer = handle(self.path[1:]).encode()
            self.send_response(200)
            self.end_headers()
            self.wfile.write(answer)

        def log_message(self, format: str, *args: object) -> None:
            pass

    def ask(order: int) -> None:
        with opener.open(f"http://127.0.0.1:{server.server_port}/{order}") as reply:
            assert reply.read() == b"Refunded 120"

    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server, ThreadPoolExecutor(8) as clients:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        list(clients.map(ask, range(16)))
        took = timed(lambda: list(clients.map(ask, range(requests))))
        server.shutdown()
    return took / requests


def measure(scale: int) -> dict[str, float]:
    command = [sys.executable, "-c", _MODEL]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as model:
        assert model.stdout
        variables = Notebook(AGENT, URL=model.stdout.readline().strip()).variables
        plain, tracked = (_served(variables[name], 200 * scale) for name in ("handle", "tracked"))
    return {"Plain request, ms": plain, "Tracked request, ms": tracked, "Tracked to plain": tracked / plain}
