"""What is kept beside a reply's parsed value, to serve it in the bytes and chunks that it came in."""

import itertools
import secrets
from collections import OrderedDict
from typing import Any

from ...session import session
from . import wire

_MOST_HELD = 1000


class _InMemory:
    def __init__(self) -> None:
        self.bodies: OrderedDict[str, list[bytes]] = OrderedDict()


_in_memory = session.part(_InMemory)


def sized(chunks: list[bytes]) -> dict[str, Any]:
    """For a value that is the body itself."""
    return {"_sizes": [len(chunk) for chunk in chunks]} if len(chunks) > 1 else {}


def exact(chunks: list[bytes]) -> dict[str, Any]:
    """In one piece, so that a secret is found across chunks."""
    raw = b"".join(chunks)
    text = wire.text_or_bytes(raw)
    fields = {"_raw": text} if isinstance(text, str) else {"_raw": raw.decode("latin-1"), "_latin": True}
    return {**fields, **sized(chunks)}


def held(chunks: list[bytes]) -> dict[str, Any]:
    """In memory only: for a body with a secret that masking its text would miss."""
    name = secrets.token_hex(8)
    _in_memory.bodies[name] = list(chunks)
    if len(_in_memory.bodies) > _MOST_HELD:
        _in_memory.bodies.popitem(last=False)
    return {"_held": name}


def is_lost(data: dict[str, Any]) -> bool:
    return "_held" in data and data["_held"] not in _in_memory.bodies


def recorded(data: dict[str, Any]) -> list[bytes] | None:
    if "_raw" in data:
        return split(data["_raw"].encode("latin-1" if data.get("_latin") else "utf-8"), data)
    return _in_memory.bodies.get(data.get("_held", ""))


def split(raw: bytes, data: dict[str, Any]) -> list[bytes]:
    ends = list(itertools.accumulate(data.get("_sizes", [])[:-1]))
    return [raw[a:b] for a, b in zip([0, *ends], [*ends, len(raw)], strict=True)]
