"""The JSON of events. msgspec is several times quicker, and `json` takes over for what it cannot say.

That is NaN, the infinities and half a surrogate pair. msgspec refuses to read those, but writes NaN as null.
"""

import json
from typing import Any

import msgspec

exactly = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False).encode
_encode, _decode = msgspec.json.Encoder().encode, msgspec.json.Decoder().decode


def quickly(value: Any) -> str:
    """Only for plain JSON data whose floats are finite."""
    try:
        return _encode(value).decode()
    except (TypeError, ValueError, OverflowError):
        return exactly(value)


def parse(line: str) -> Any:
    try:
        return _decode(line)
    except (msgspec.DecodeError, ValueError):
        return json.loads(line)
