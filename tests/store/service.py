"""A second process: `serve` answers HTTP on loopback, and `work` does one job."""

import json
import os
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import agentvcr_nb as vcr


@vcr.tool
def charge(amount):
    with open("ledger.txt", "a") as ledger:
        ledger.write(f"{amount}\n")
    return amount


@vcr.tool
def delegate(amount):
    environment = {**os.environ, "TRACEPARENT": vcr.traceparent()}
    subprocess.run([sys.executable, __file__, "work", str(amount)], env=environment, check=True)


@vcr.track
def billing(amount):
    return delegate(1) if amount == 99 else charge(amount)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        with open("seen.jsonl", "a") as seen:
            seen.write(json.dumps(self.headers.get_all("traceparent")) + "\n")
        Path("authorization.txt").write_text(self.headers.get("authorization", ""))
        if self.path[1:].isdigit():
            with vcr.traceparent(self.headers["traceparent"]):
                billing(int(self.path[1:]))
        self.send_response(302 if self.path == "/moved" else 200)
        self.send_header("Location", "/here")
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *arguments):
        pass


if __name__ == "__main__":
    if sys.argv[1] == "work":
        billing(int(sys.argv[2]))
    else:
        server = HTTPServer(("127.0.0.1", 0), Handler)
        print(server.server_port, flush=True)
        server.serve_forever()
