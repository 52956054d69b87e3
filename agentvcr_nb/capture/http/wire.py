"""Requests and bodies as they travel."""

import contextlib
import json
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import urlsplit

Headers = list[tuple[str, str]]


@dataclass(frozen=True)
class Outgoing:
    """An HTTP request, in a form that every client library can give and take."""

    method: str
    url: str
    headers: Headers
    body: bytes

    @property
    def target(self) -> str:
        """The path and the query."""
        url = urlsplit(self.url)
        path = url.path or "/"
        return f"{path}?{url.query}" if url.query else path


class ResponseHead(NamedTuple):
    """The part of an HTTP response that comes before its body."""

    status: int
    reason: str
    headers: Headers


def header(headers: Headers, name: str) -> str:
    return next((value for key, value in headers if key.lower() == name), "")


def without(headers: Headers, *names: str) -> Headers:
    return [(key, value) for key, value in headers if key.lower() not in names]


def parse_json(data: bytes) -> tuple[bool, Any]:
    """Gives whether the data is a JSON object or array, and its value if it is."""
    if data.lstrip()[:1] in (b"{", b"["):
        with contextlib.suppress(ValueError, RecursionError):
            return True, json.loads(data)
    return False, None


def dump_json(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":"), default=str).encode()


def text_or_bytes(data: bytes) -> str | bytes:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data


def as_bytes(value: object) -> bytes:
    if isinstance(value, str):
        return value.encode("utf-8", "surrogatepass")
    return value if isinstance(value, bytes) else dump_json(value)
