"""Long texts are stored once, under the hash of their content. Events hold references to them."""

import base64
import hashlib
import re
import zlib

from ..model.errors import StoreError

SHORTEST = 96
MARK = "§"
REFERENCE = re.compile(r'(?<!\\)"(§[A-Za-z0-9_-]{22})"')
"""As it stands in JSON. A text that starts with the mark is stored as a blob, however short."""
LARGEST = 2**28
_RAW, _ZLIB = b"\0", b"\1"


def to_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def to_text(data: bytes) -> str:
    return data.decode("utf-8", "surrogatepass")


def reference(data: bytes | memoryview) -> str:
    return from_hash(hashlib.blake2b(data, digest_size=16).digest())


def hash_of(ref: str) -> bytes:
    return base64.urlsafe_b64decode(ref[1:] + "==")


def from_hash(content_hash: bytes) -> str:
    return MARK + base64.urlsafe_b64encode(content_hash)[:22].decode()


def compress(data: bytes) -> bytes:
    # A small window is quicker to set up, which is most of the cost of a short text.
    packer = zlib.compressobj(
        6, zlib.DEFLATED, -max(9, min(15, len(data).bit_length())), 4 + 4 * (len(data) > 8192)
    )
    packed = packer.compress(data) + packer.flush()
    return _ZLIB + packed if len(packed) < len(data) else _RAW + data


def decompress(stored: bytes, largest: int = LARGEST) -> bytes:
    if stored[:1] == _RAW:
        return stored[1:]
    unpacker = zlib.decompressobj(-15)
    try:
        data = unpacker.decompress(stored[1:], largest + 1)
    except zlib.error as error:
        raise StoreError(f"A stored value is damaged: {error}.") from None
    if stored[:1] != _ZLIB or not unpacker.eof or len(data) > largest:
        raise StoreError(f"A stored value is damaged, or unpacks to more than {largest:,} bytes.")
    return data
