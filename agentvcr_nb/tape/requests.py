"""Model requests repeat their history. Each is stored, and hashed, as its difference from a recent one."""

import hashlib
import json
import marshal
import os
from dataclasses import dataclass, field
from itertools import compress, count
from operator import ne
from typing import Any

from ..secrets.vault import vault
from ..state.values.addresses import common_start

_RECENT = 16
_dumps = json.JSONEncoder(sort_keys=True, ensure_ascii=True).encode


@dataclass
class KeyedRequest:
    body: dict[str, Any]
    key: str = ""
    base: int | None = None
    fields: list[list[Any]] = field(default_factory=list)
    """`[name, value]`, or `[name, kept, added]` for a list that starts as the base's does."""
    chains: dict[str, list[bytes]] = field(default_factory=dict)
    """For each list, the hash of each of its beginnings."""
    index: int = -1


def _hash(previous: bytes, value: Any) -> bytes:
    return hashlib.blake2b(previous + _dumps(value).encode(), digest_size=10).digest()


def _exact(items: list[Any]) -> bytes:
    """Unlike `==`, these bytes tell 1 from True, and one order of keys from another."""
    try:
        return marshal.dumps(items, 2)
    except ValueError:  # an edit has put in a subclass of str or dict: the list is like no other
        return os.urandom(16)


def _shared(old: Any, new: list[Any]) -> int:
    """How many items at the start are exactly alike."""
    if type(old) is not list:
        return 0
    same = common_start(old, new)
    equal = next(compress(count(same), map(ne, old[same:], new[same:])), min(len(old), len(new)))
    return equal if equal > same and _exact(old[same:equal]) == _exact(new[same:equal]) else same


def _masked(name: str, value: Any) -> Any:
    # Only at the top: further in, a key named "password" is mostly a schema's or the model's word.
    return vault.named(name, value) if type(value) is str and len(value) < 200 else value


class RequestEncoder:
    def __init__(self) -> None:
        self._recent: list[KeyedRequest] = []

    def prepare(self, body: dict[str, Any]) -> KeyedRequest:
        lists = {name: value for name, value in body.items() if type(value) is list}
        base, kept = self._nearest(lists)
        prepared = KeyedRequest(body, base=base.index if base else None)
        hashes = {}
        for name, value in body.items():
            if name not in lists:
                value = _masked(name, value)
                prepared.fields.append([name, value])
                hashes[name] = _hash(b"", value).hex()
                continue
            keep = kept.get(name, 0)
            chain = base.chains[name][: keep + 1] if keep and base else [b"["]
            added = value[keep:]
            for item in added:
                chain.append(_hash(chain[-1], item))
            prepared.chains[name], hashes[name] = chain, chain[-1].hex()
            prepared.fields.append([name, keep, added])
        prepared.key = _hash(b"", hashes).hex()
        return prepared

    def _nearest(self, lists: dict[str, list[Any]]) -> tuple[KeyedRequest | None, dict[str, int]]:
        best: tuple[KeyedRequest | None, dict[str, int]] = (None, {})
        for earlier in reversed(self._recent):
            kept = {name: _shared(earlier.body.get(name), value) for name, value in lists.items()}
            if sum(kept.values()) > sum(best[1].values()):
                best = (earlier, kept)
            if (
                kept
                and all(n == len(earlier.body.get(name) or ()) for name, n in kept.items())
                and any(kept.values())
            ):
                break
        return best

    def keep(self, prepared: KeyedRequest, index: int) -> dict[str, Any]:
        """What is stored for step `index`."""
        prepared.index = index
        kept = {row[0]: row[1] for row in prepared.fields if len(row) == 3}
        # A request that this one carries on is no use as a base any more.
        self._recent = [
            earlier
            for earlier in self._recent[1 - _RECENT :]
            if earlier.index != prepared.base
            or any(kept.get(n, 0) < len(c) - 1 for n, c in earlier.chains.items())
        ]
        self._recent.append(prepared)
        return {"base": prepared.base, "fields": prepared.fields}


def resolve(stored: dict[str, Any], base: dict[str, Any] | None) -> dict[str, Any]:
    """The request, which shares its older parts with `base`."""
    return {
        row[0]: row[1] if len(row) == 2 else (base[row[0]][: row[1]] if base and row[1] else []) + row[2]
        for row in stored["fields"]
    }
