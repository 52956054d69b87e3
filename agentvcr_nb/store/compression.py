"""Deflates what is stored, and never unpacks more than a limit."""

import zlib

from ..errors import StoreError

LARGEST = 2**28
_BEST_RATIO = 1040
"""Deflate cannot pack anything tighter."""
_RAW, _ZLIB = b"\0", b"\1"


def compress(data: bytes) -> bytes:
    # A small window is quicker to set up, which is most of the cost of a short text.
    long = len(data) > 2048
    window = max(9, min(15, len(data).bit_length()))
    packer = zlib.compressobj(6 if long else 1, zlib.DEFLATED, -window, 8 if long else 4)
    packed = packer.compress(data) + packer.flush()
    return _ZLIB + packed if len(packed) < len(data) else _RAW + data


def decompress(stored: bytes, largest: int = LARGEST) -> bytes:
    if stored[:1] == _RAW:
        return stored[1:]
    try:
        if stored[:1] == _ZLIB and len(stored) * _BEST_RATIO < largest:
            return zlib.decompress(stored[1:], -15, 4 * len(stored))
        unpacker = zlib.decompressobj(-15)
        data = unpacker.decompress(stored[1:], largest + 1)
    except zlib.error as error:
        raise StoreError(f"A stored value is damaged: {error}.") from None
    if stored[:1] != _ZLIB or not unpacker.eof or len(data) > largest:
        raise StoreError(f"A stored value is damaged, or unpacks to more than {largest:,} bytes.")
    return data
