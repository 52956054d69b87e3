"""A loopback web server whose replies are written byte by byte, so they can be odd, late or cut short."""

import contextlib
import gzip
import json
import socket
import ssl
import threading
import zlib
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

COOKIE = "c00kie-0123456789abcdef"
IMAGE = b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 3
TEXT = "Grüße, " * 40


@dataclass
class Seen:
    method: str
    path: str
    headers: dict
    body: bytes


def packed(encoding, data):
    if encoding == "br":
        import brotli

        return brotli.compress(data)
    if encoding == "zstd":
        import zstandard

        return zstandard.compress(data)
    return gzip.compress(data) if encoding == "gzip" else zlib.compress(data)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.body = self._read()
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.seen.append(Seen(self.command, self.path, headers, self.body))
        if self.server.script:
            return self.server.script.pop(0)(self)
        name, *rest = self.path.partition("?")[0].strip("/").split("/")
        getattr(self, f"page_{name}", self.page_echo)(*rest)

    do_CONNECT = do_POST = do_PUT = do_HEAD = do_DELETE = do_GET

    def _read(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def log_message(self, *args):
        pass

    def start(self, status=200, reason=None, **headers):
        self.send_response(status, reason)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-").title(), value)
        self.end_headers()

    def reply(self, body, status=200, reason=None, **headers):
        if not isinstance(body, bytes):
            body, headers = json.dumps(body).encode(), {"content_type": "application/json", **headers}
        self.start(status, reason, content_length=len(body), **headers)
        if self.command != "HEAD":
            self.wfile.write(body)

    def stream(self, chunks, *, whole=True, paced=False, **headers):
        """With `paced`, each chunk is withheld until the client says that it has seen the last."""
        self.start(transfer_encoding="chunked", **headers)
        for chunk in chunks:
            self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
            if paced and not self.server.heard.acquire(timeout=20):
                whole = False
                break
        self.wfile.write(b"0\r\n\r\n" * whole)
        self.close_connection = not whole

    def hang(self):
        """Until the client hangs up."""
        self.rfile.read(1)
        self.close_connection = True

    def page_echo(self, *rest):
        self.reply({"method": self.command, "path": self.path.partition("?")[0], "size": len(self.body)})

    def page_text(self, encoding):
        body = packed(encoding, TEXT.encode())
        self.reply(body, content_type="text/plain; charset=utf-8", content_encoding=encoding)

    def page_empty(self):
        self.reply(b"", content_encoding="gzip")

    def page_nothing(self):
        self.start(204)

    def page_image(self):
        self.reply(IMAGE, content_type="image/png")

    def page_unframed(self):
        self.start(connection="close")
        self.wfile.write(b"until the connection closes")

    def page_missing(self):
        self.reply({"error": "no such order"}, 404, "No Such Order")

    def page_login(self):
        self.reply(b"", 302, location="/account", set_cookie=f"session={COOKIE}; Path=/")

    def page_account(self):
        self.reply({"known": COOKIE in self.headers.get("Cookie", "")})

    def page_lines(self):
        self.stream([b"one\n", b"two\n", b"three\n"], paced=True)

    def page_zipped(self):
        packer = zlib.compressobj(wbits=31)
        first = packer.compress(b"one\n") + packer.flush(zlib.Z_SYNC_FLUSH)
        self.stream([first, packer.compress(b"two\n") + packer.flush()], paced=True, content_encoding="gzip")

    def page_broken(self):
        self.stream([b"one\n"], whole=False, paced=True)

    def page_short(self):
        self.start(content_length=100, connection="close")
        self.wfile.write(b"only this")

    def page_silent(self):
        self.hang()

    def page_stalled(self):
        self.stream([b"one\n"], whole=False)
        self.hang()


def certified(folder, *names):
    """A server's TLS context for these names. Its authority's certificate is `ca.pem` in the folder."""
    import trustme

    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(*names).configure_cert(context)
    authority.cert_pem.write_to_path(folder / "ca.pem")
    return context


def tunnel_to(context):
    """For `Site.script`: answers a CONNECT as a proxy does, and then is the server behind it."""

    def tunnel(request):
        request.start()
        request.request = context.wrap_socket(request.request, server_side=True)
        request.setup()
        request.close_connection = False

    return tunnel


class Site(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_address[1]}"
        self._tls, self.connections = tls, 0
        self.seen, self.heard, self._open = [], threading.Semaphore(0), []
        self.script = []
        """Functions of the handler, which answer the next requests in turn."""
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def get_request(self):
        request, address = super().get_request()
        self.connections += 1
        if self._tls:
            request = self._tls.wrap_socket(request, server_side=True, do_handshake_on_connect=False)
        return request, address

    def process_request(self, request, address):
        self._open.append(request)
        super().process_request(request, address)

    def handle_error(self, request, address):
        """A client may hang up."""

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()
        for connection in self._open:
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
