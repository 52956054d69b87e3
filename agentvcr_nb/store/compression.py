"""Deflates what is stored, and never unpacks more than a limit."""

import zlib

from ..errors import StoreError

LARGEST = 2**28
_RAW, _DEFLATED = b"\0", b"\1"


def compress(data: bytes) -> bytes:
    packed = zlib.compress(data, wbits=-15)
    return _DEFLATED + packed if len(packed) < len(data) else _RAW + data


def decompress(stored: bytes, largest: int = LARGEST) -> bytes:
    if stored[:1] == _RAW:
        return stored[1:]
    unpacker = zlib.decompressobj(-15)
    try:
        data = unpacker.decompress(stored[1:], largest + 1)
    except zlib.error as error:
        raise StoreError(f"A stored value is damaged: {error}.") from None
    if stored[:1] != _DEFLATED or not unpacker.eof or len(data) > largest:
        raise StoreError(f"A stored value is damaged, or unpacks to more than {largest:,} bytes.")
    return data
