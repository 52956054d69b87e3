"""Requests and bodies as they travel."""

import contextlib
import importlib
import json
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

Headers = list[tuple[str, str]]


@dataclass(frozen=True)
class Outgoing:
    method: str
    url: str
    headers: Headers
    body: bytes


def header(headers: Headers, name: str) -> str:
    return next((value for key, value in headers if key.lower() == name), "")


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


def _deflate() -> Callable[[bytes], bytes]:
    """Servers send `deflate` both with zlib's header and without."""
    made: list[Any] = []

    def feed(data: bytes) -> bytes:
        if not made and data:
            made.append(zlib.decompressobj(15 if data[0] & 15 == 8 else -15))
        return made[0].decompress(data) if made else b""

    return feed


def _members(make: Callable[[], Any]) -> Callable[[bytes], bytes]:
    """A body may be several compressed members in a row."""
    current = [make()]

    def feed(data: bytes) -> bytes:
        found = b""
        while data:
            if current[0].eof:
                current[0] = make()
            found += current[0].decompress(data)
            data = current[0].unused_data if current[0].eof else b""
        return found

    return feed


def _first_of(*modules: str) -> Any:
    for module in modules[:-1]:
        with contextlib.suppress(ImportError):
            return importlib.import_module(module)
    return importlib.import_module(modules[-1])


def _zstd() -> Any:
    unpacker = _first_of("compression.zstd", "backports.zstd", "zstandard").ZstdDecompressor()
    return unpacker.decompressobj() if hasattr(unpacker, "decompressobj") else unpacker


_DECODERS: dict[str, Callable[[], Callable[[bytes], bytes]]] = {
    "gzip": lambda: _members(lambda: zlib.decompressobj(31)),
    "x-gzip": lambda: _members(lambda: zlib.decompressobj(31)),
    "deflate": _deflate,
    "br": lambda: _first_of("brotli", "brotlicffi").Decompressor().process,
    "zstd": lambda: _members(_zstd),
}


def decoder(encoding: str) -> Callable[[bytes], bytes] | None:
    """Undoes a `Content-Encoding`, chunk by chunk. None if that cannot be done here."""
    names = [
        name
        for name in reversed(encoding.lower().replace(" ", "").split(","))
        if name not in ("", "identity")
    ]
    try:
        steps = [_DECODERS[name]() for name in names]
    except (KeyError, ImportError):
        return None

    def feed(data: bytes) -> bytes:
        for step in steps:
            data = step(data)
        return data

    return feed
