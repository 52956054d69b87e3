"""A recorded value as JSON data, running none of its code."""

import math
from collections import deque
from collections.abc import Mapping
from datetime import date, time
from enum import Enum
from typing import Any

from ...data.state import Handle
from ...state.paths import Attr, children
from ...state.previews import brief
from ...state.values import kinds
from ..files import limits

_DEEPEST = limits.DEPTH - 8
"""Leaves room for what an export wraps around a value, so that the file can be read again."""


def plain(value: object, _inside: tuple[int, ...] = ()) -> Any:
    """An object becomes a dict of its attributes, and what has no parts becomes text."""
    cls = type(value)
    if cls is str or cls is bool or value is None or (type(value) is int and value.bit_length() < 10_000):
        return value
    if type(value) is float:
        return value if math.isfinite(value) else str(value)
    if id(value) in _inside or len(_inside) >= _DEEPEST:
        return "..."
    inside = (*_inside, id(value))
    if isinstance(value, Mapping):
        found: dict[str, object] = {}
        for key, held in value.items():
            name = key if type(key) is str else brief(key)
            while type(key) is not str and (name in found or name in value):
                name += f" ({type(key).__name__})"
            found[name] = plain(held, inside)
        return found
    if isinstance(value, list | tuple | deque):
        return [plain(item, inside) for item in value]
    if isinstance(value, set | frozenset):
        return sorted((plain(item, inside) for item in value), key=repr)
    if isinstance(value, Enum):
        return plain(value._value_, inside)
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, bytes | bytearray):
        return _bytes(bytes(value))
    if isinstance(value, str):
        return str.__str__(value)[:]
    if cls.__module__ == "numpy" and hasattr(value, "tolist"):
        return plain(value.tolist(), inside)
    kind = kinds.kind_of(cls)
    if kind == kinds.SCALAR:
        return str(value)
    parts = [] if cls is Handle or kind == kinds.HANDLE else children(value)
    if parts:
        return plain({key.name if isinstance(key, Attr) else key.key: held for key, held in parts}, inside)
    return brief(value, 200)


def _bytes(value: bytes) -> str:
    try:
        return value.decode()
    except UnicodeDecodeError:
        # No mask could find a secret inside base64.
        return f"<{len(value):,} bytes>"
