"""A model on loopback that answers at once with the workload's next text. GET gives its count of requests."""

import contextlib
import json
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from workload import prose


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    requests = 0

    def do_GET(self) -> None:
        self._send(_Handler.requests)

    def do_POST(self) -> None:
        _Handler.requests += 1
        request = self.rfile.read(int(self.headers["content-length"]))
        step = request.count(b'"role"')
        text = prose(step, 400 if step % 2 else 1200)
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": text}}
        usage = {"prompt_tokens": len(request) // 4, "completion_tokens": len(text) // 4}
        usage["total_tokens"] = sum(usage.values())
        reply = {"id": f"chatcmpl-{step}", "object": "chat.completion", "created": 1, "model": "gpt-4o-mini"}
        self._send({**reply, "choices": [choice], "usage": usage})

    def _send(self, value: Any) -> None:
        body = json.dumps(value).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments: Any) -> None:
        pass


@contextlib.contextmanager
def serving() -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()
