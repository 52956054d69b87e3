"""Model requests repeat their history. Each is stored, and hashed, as its difference from a recent one."""

import hashlib
import json
import marshal
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import compress, count
from operator import ne
from typing import Any

import msgspec

from ..data.history import Match, RequestHistory
from ..data.json_values import JsonObject
from ..secrets.vault import vault
from ..state.values.addresses import common_start
from .bodies import RequestField, StoredRequest

_dumps = json.JSONEncoder(sort_keys=True, ensure_ascii=True).encode
_LONG, _DEEPEST = 8192, 6
"""How long a text is that is worth writing by itself, such as an image, and how deep it is looked for."""


@dataclass
class KeyedRequest:
    """A request with its key, and with its difference from the nearest recent one."""

    body: JsonObject
    stored: StoredRequest
    match: "Match[KeyedRequest] | None"
    key: str = ""
    chains: dict[str, list[bytes]] = field(default_factory=dict)
    """For each list, the hash of each of its beginnings."""
    index: int = -1
    """Its step, once it has one."""


def _has_long_text(value: object, depth: int = 0) -> bool:
    if type(value) is str:
        return len(value) >= _LONG
    if depth == _DEEPEST or type(value) not in (dict, list):
        return False
    held: Any = value.values() if type(value) is dict else value
    return any(_has_long_text(item, depth + 1) for item in held)


def _written(value: Any, depth: int = 0) -> Iterator[bytes]:
    """What `_dumps` gives, in pieces. msgspec spells ASCII text the same way, eight times as fast."""
    if not _has_long_text(value, depth):
        yield _dumps(value).encode()
    elif type(value) is list:
        for at, item in enumerate(value):
            yield b", " if at else b"["
            yield from _written(item, depth + 1)
        yield b"]"
    elif type(value) is dict and all(type(key) is str for key in value):
        for at, key in enumerate(sorted(value)):
            yield (b", %b: " if at else b"{%b: ") % _dumps(key).encode()
            yield from _written(value[key], depth + 1)
        yield b"}"
    elif type(value) is str and value.isascii() and "\x7f" not in value:  # Only `json` escapes that one.
        yield msgspec.json.encode(value)
    else:
        yield _dumps(value).encode()


def _hash(previous: bytes, value: object) -> bytes:
    hashed = hashlib.blake2b(previous, digest_size=10)
    for piece in _written(value):
        hashed.update(piece)
    return hashed.digest()


def _exact(items: list[object]) -> bytes:
    """Unlike `==`, these bytes tell 1 from True, and one order of keys from another."""
    try:
        return marshal.dumps(items, 2)
    except ValueError:  # an edit has put in a subclass of str or dict: the list is like no other
        return os.urandom(16)


def _shared(old: object, new: list[object]) -> int:
    """How many items at the start are exactly alike."""
    if type(old) is not list:
        return 0
    same = common_start(old, new)
    equal = next(compress(count(same), map(ne, old[same:], new[same:])), min(len(old), len(new)))
    return equal if equal > same and _exact(old[same:equal]) == _exact(new[same:equal]) else same


def _masked(name: str, value: object) -> object:
    # This is what the key has. The event's encoder masks the rest, at any depth.
    return vault.for_key(name, value) if type(value) is str and len(value) < 200 else value


class RequestEncoder:
    """Keys and shortens the requests of one run. How a key is computed is part of the stored format."""

    def __init__(self) -> None:
        self._history = RequestHistory[KeyedRequest]()

    def prepare(self, body: JsonObject) -> KeyedRequest:
        lists = {name: value for name, value in body.items() if type(value) is list}
        kept_of: dict[int, dict[str, int]] = {}

        def shared(earlier: KeyedRequest) -> int:
            kept = {name: _shared(earlier.body.get(name), value) for name, value in lists.items()}
            kept_of[earlier.index] = kept
            return sum(kept.values())

        match = self._history.nearest(shared)
        base = match.earlier if match and match.shared else None
        prepared = KeyedRequest(body, StoredRequest(base=base.index if base else None, fields=[]), match)
        hashes = {}
        for name, value in body.items():
            if name not in lists:
                prepared.stored.fields.append(RequestField(name, value))
                hashes[name] = _hash(b"", _masked(name, value)).hex()
                continue
            keep = kept_of[base.index][name] if base else 0
            chain = base.chains[name][: keep + 1] if keep and base else [b"["]
            added = value[keep:]
            for item in added:
                chain.append(_hash(chain[-1], item))
            prepared.chains[name], hashes[name] = chain, chain[-1].hex()
            prepared.stored.fields.append(RequestField(name, keep, added))
        prepared.key = _hash(b"", hashes).hex()
        return prepared

    def keep(self, prepared: KeyedRequest, index: int) -> None:
        """The request has become step `index`, so later ones can be stored as their difference from it."""
        # Each request would otherwise keep the one before it alive.
        match, prepared.match, prepared.index = prepared.match, None, index
        self._history.add(prepared, sum(len(chain) - 1 for chain in prepared.chains.values()), match)


def resolve(stored: StoredRequest, base: JsonObject | None) -> JsonObject:
    """The request, which shares its older parts with `base`."""
    request = {}
    for part in stored.fields:
        if part.added is None:
            request[part.name] = part.value
        else:
            kept = base[part.name][: part.value] if base and part.value else []
            request[part.name] = kept + part.added
    return request
