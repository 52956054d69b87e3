"""Packs what is stored, and never unpacks more than a limit. The first byte of a value names its codec.

A short value is deflated. A long one goes to zstd, which is ten times as quick and passes over noise.
"""

import binascii
import os
import re
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import Any

from ..errors import StoreError

try:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    _HAS_ZSTD = True
except ImportError:  # Python 3.14 can be built without it.
    _HAS_ZSTD = False

LARGEST = 2**28
_MANY, _BATCH = 1000, 100
_RAW, _DEFLATED, _ZSTD, _BASE64 = b"\0", b"\1", b"\3", b"\4"
"""`cipher.SEALED` has the byte between them."""
_LONG = 4096
_BASE64_START = re.compile(rb"(data:[ -+\--~]{0,200},)?[A-Za-z0-9+/]{256}")
_NOISE = 0.72
"""Base64 that packs to more than this is noise. zstd then spends six bits a character, as the bytes would."""


def compress(data: bytes, level: int = zlib.Z_DEFAULT_COMPRESSION) -> bytes:
    """`level` is zlib's."""
    start = _BASE64_START.match(data) if len(data) >= _LONG else None
    packed = _packed(data, zlib.Z_BEST_SPEED if start else level)
    if start and len(data) // 100 < len(packed) < _NOISE * len(data):
        decoded = _as_bytes(data, start[1] or b"", level)
        if decoded and len(decoded) < len(packed):
            return decoded
    return packed


def _packed(data: bytes, level: int) -> bytes:
    if _HAS_ZSTD and len(data) >= _LONG:
        codec, packed = _ZSTD, zstd.compress(data, 1 if level == zlib.Z_BEST_SPEED else 3)
    else:
        codec, packed = _DEFLATED, zlib.compress(data, level, wbits=-15)
    return codec + packed if len(packed) < len(data) else _RAW + data


def _as_bytes(data: bytes, prefix: bytes, level: int) -> bytes | None:
    """Base64 as the bytes that it spells, which pack better. None if they do not give the same text."""
    text = data[len(prefix) :]
    try:
        raw = binascii.a2b_base64(text)
    except binascii.Error:
        return None
    if binascii.b2a_base64(raw, newline=False) != text:
        return None
    return b"".join([_BASE64, bytes([len(prefix)]), prefix, _packed(raw, level)])


def _quickly(values: list[bytes]) -> list[bytes]:
    return [compress(data, zlib.Z_BEST_SPEED) for data in values]


def compress_all(values: list[bytes]) -> list[bytes]:
    """Many values are the files of a folder. They are packed less tightly, and on all cores."""
    if len(values) < _MANY:
        return list(map(compress, values))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        batches = (values[at : at + _BATCH] for at in range(0, len(values), _BATCH))
        return list(chain.from_iterable(pool.map(_quickly, batches)))


def decompress(stored: bytes, largest: int = LARGEST) -> bytes:
    if stored[:1] != _BASE64 or len(stored) < 2:
        return _unpacked(stored, largest)
    start = 2 + stored[1]
    data = stored[2:start] + binascii.b2a_base64(_unpacked(stored[start:], largest), newline=False)
    if len(data) > largest:
        raise _damaged_or_too_large(largest)
    return data


def _unpacked(stored: bytes, largest: int) -> bytes:
    codec = stored[:1]
    if codec == _RAW:
        return stored[1:]
    unpacker: Any
    damage: type[Exception]
    if codec == _DEFLATED:
        unpacker, damage = zlib.decompressobj(-15), zlib.error
    elif codec != _ZSTD:
        raise _damaged_or_too_large(largest)
    elif _HAS_ZSTD:
        unpacker, damage = zstd.ZstdDecompressor(), zstd.ZstdError
    else:
        raise StoreError("A stored value is packed with zstd, which this Python was built without.")
    try:
        data = unpacker.decompress(memoryview(stored)[1:], largest + 1)
    except damage as error:
        raise StoreError(f"A stored value is damaged: {error}.") from None
    if not unpacker.eof or len(data) > largest:
        raise _damaged_or_too_large(largest)
    return data


def _damaged_or_too_large(largest: int) -> StoreError:
    return StoreError(f"A stored value is damaged, or unpacks to more than {largest:,} bytes.")
