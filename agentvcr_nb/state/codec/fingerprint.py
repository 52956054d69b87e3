"""A hash that is equal for values that an agent would call the same.

The order of keys and of set members does not count, and 120 is 120.0. True is not 1.

The keys of calls are such hashes, and they are stored. A change here would make an old payment look new. So
it is computed from the JSON on disk, and not from the types that read it.
"""

import hashlib
import json
from collections.abc import Callable
from json.encoder import encode_basestring_ascii
from typing import Any

from ...data.json_values import map_text
from ...secrets.vault import vault
from ..values import kinds
from .encode import keyed_document
from .nodes import Document

_DEEPEST = 150
KNOWN = "#"
"""The kind of a node that has nothing but its digest. No such node is stored."""


def digest(text: str) -> str:
    return hashlib.blake2b(text.encode("utf-8", "surrogatepass"), digest_size=10).hexdigest()


def fingerprint(value: object) -> str:
    return of_document(keyed_document(value), is_format_1=True)


def of_document(
    stored: Document, mask: Callable[[str], str] = vault.mask, *, is_format_1: bool = False
) -> str:
    return of_json(stored.as_json(), mask, is_format_1=is_format_1)


def of_json(doc: list[Any], mask: Callable[[str], str] = vault.mask, *, is_format_1: bool = False) -> str:
    return digest(standing_for(doc, mask, is_format_1=is_format_1))


def standing_for(doc: list[Any], mask: Callable[[str], str], *, is_format_1: bool = False) -> str:
    """The text that stands for a document's value inside another value. For a node, it is a digest.

    A reference back to a node above has no digest to stand for it yet, so a second pass takes the one that
    the first has found. Format 1 has no second pass, and does not tell where such a reference leads.
    """
    done: dict[int, str] = {}
    of_the_first_pass: dict[int, str] = {}
    of_the_whole, has_a_cycle = "", False

    def canonical(value: Any, depth: int) -> str:
        nonlocal of_the_whole, has_a_cycle
        cls = type(value)
        if cls is str:
            return encode_basestring_ascii(mask(value))
        if cls is not list:
            return repr(int(value) if cls is float and value.is_integer() else value)
        if type(value[0]) is str:
            return json.dumps(map_text(value, mask))
        nid = value[0]
        if doc[nid][0] == KNOWN:
            return doc[nid][1]
        if nid in done:
            has_a_cycle |= done[nid] == "cycle"
        elif depth < _DEEPEST:
            done[nid] = "cycle" + of_the_first_pass.get(nid, "")
            done[nid] = digest(node(doc[nid], depth + 1))
        else:
            # Past any depth that data has, the whole document stands in: a miss, never a false match.
            done[nid] = of_the_whole = of_the_whole or digest(json.dumps(doc))
        return done[nid]

    def node(parts: list[Any], depth: int) -> str:
        kind, items, attrs, type_name, extra = (*parts, [], "", None) if len(parts) == 2 else parts
        if kind == kinds.HANDLE:
            return f"{type_name} {extra['name']}"
        texts = _in_order(kind, [canonical(item, depth) for item in items])
        named = _in_order(kinds.DICT, [canonical(attr, depth) for attr in attrs])
        return f"{kind} {type_name} {texts} {named} {map_text(extra, mask)}"

    found = canonical(doc[0], 0)
    if is_format_1 or not has_a_cycle:
        return found
    of_the_first_pass, done = done, {}
    return canonical(doc[0], 0)


def _paired(texts: list[str]) -> list[str]:
    return list(map(":".join, zip(texts[::2], texts[1::2], strict=True)))


def _in_order(kind: str, texts: list[str]) -> list[str]:
    if kind == kinds.DICT:
        return sorted(_paired(texts))
    return sorted(texts) if kind in (kinds.SET, kinds.FROZENSET) else texts


def of_container(kind: str, texts: list[str]) -> str:
    """What stands for a plain dict or list, given what stands for each of its items."""
    return of_entries(kind, _paired(texts) if kind == kinds.DICT else texts)


def of_entries(kind: str, entries: list[str]) -> str:
    """The same for a list, or for a dict whose entries are given as `key:value`."""
    return digest(f"{kind}  {sorted(entries) if kind == kinds.DICT else entries} [] None")
