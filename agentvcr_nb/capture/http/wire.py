"""Requests and bodies as they travel."""

import contextlib
import json
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import urlsplit

Headers = list[tuple[str, str]]


@dataclass(frozen=True)
class Outgoing:
    method: str
    url: str
    headers: Headers
    body: bytes

    @property
    def target(self) -> str:
        """The path and the query."""
        url = urlsplit(self.url)
        return (url.path or "/") + (f"?{url.query}" if url.query else "")


class ResponseHead(NamedTuple):
    status: int
    reason: str
    headers: Headers


def header(headers: Headers, name: str) -> str:
    return next((value for key, value in headers if key.lower() == name), "")


def without(headers: Headers, *names: str) -> Headers:
    return [(key, value) for key, value in headers if key.lower() not in names]


def parse_json(data: bytes) -> tuple[bool, Any]:
    if data.lstrip()[:1] in (b"{", b"["):
        with contextlib.suppress(ValueError, RecursionError):
            return True, json.loads(data)
    return False, None


def dump_json(value: Any) -> bytes:
    return json.dumps(value, separators=(",", ":"), default=str).encode()


def text_or_bytes(data: bytes) -> str | bytes:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data


def as_bytes(value: Any) -> bytes:
    if isinstance(value, str):
        return value.encode("utf-8", "surrogatepass")
    return value if isinstance(value, bytes) else dump_json(value)
