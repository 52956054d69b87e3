"""The binary framing of AWS event streams. botocore can only read it, and need not be installed.

A frame is its length, its headers' length, a CRC32 of those two, the headers, the payload, and a
CRC32 of all before it.
"""

import struct
import zlib
from collections.abc import Iterator

from . import streams
from .base import Json
from .shapes import obj, parse

CONTENT_TYPE = "application/vnd.amazon.eventstream"

_PRELUDE, _CHECKSUM = 12, 4
_STRING = 7
# The size of a header's value by its type. Strings and bytes state their own.
_SIZES = {0: 0, 1: 0, 2: 1, 3: 2, 4: 4, 5: 8, 8: 8, 9: 16}


def write(kind: str, payload: Json) -> bytes:
    fields = {":event-type": kind, ":content-type": "application/json", ":message-type": "event"}
    headers = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", _STRING, len(value)) + value.encode()
        for name, value in fields.items()
    )
    body = streams.encode(payload)
    lengths = struct.pack(">II", _PRELUDE + len(headers) + len(body) + _CHECKSUM, len(headers))
    return _checked(_checked(lengths) + headers + body)


def read(stream: bytes) -> Iterator[tuple[str, Json]]:
    """The type and payload of each frame, up to the first that is cut or damaged. A failure is an `error`."""
    start = 0
    while start + _PRELUDE <= len(stream):
        size, headers_size = struct.unpack_from(">II", stream, start)
        frame = stream[start : start + size]
        if len(frame) < max(size, _PRELUDE + _CHECKSUM) or _checked(frame[:-_CHECKSUM]) != frame:
            return
        headers = _headers(frame[_PRELUDE : _PRELUDE + headers_size])
        payload = obj(parse(frame[_PRELUDE + headers_size : -_CHECKSUM]))
        # Padding of random length.
        payload.pop("p", None)
        if failure := headers.get(":exception-type") or headers.get(":error-code"):
            yield "error", {"type": failure, "message": headers.get(":error-message", ""), **payload}
        else:
            yield headers.get(":event-type", ""), payload
        start += size


def _checked(data: bytes) -> bytes:
    return data + struct.pack(">I", zlib.crc32(data))


def _headers(data: bytes) -> dict[str, str]:
    found = {}
    while data and len(data) >= data[0] + 2:
        name, kind, data = data[1 : data[0] + 1], data[data[0] + 1], data[data[0] + 2 :]
        size = _SIZES.get(kind)
        if size is None:
            size, data = int.from_bytes(data[:2]), data[2:]
        if kind == _STRING:
            found[name.decode(errors="replace")] = data[:size].decode(errors="replace")
        data = data[size:]
    return found
