"""Long texts are stored once, under the hash of their content. Events hold references to them."""

import binascii
import hashlib
import re

SHORTEST = 96
MARK = "§"
REFERENCE = re.compile(r'"(§(?<!\\"§)[A-Za-z0-9_-]{22})"')
"""As it stands in JSON. A text that starts with the mark is stored as a blob, however short."""


def to_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def to_text(data: bytes) -> str:
    return data.decode("utf-8", "surrogatepass")


def digest(data: bytes | memoryview) -> bytes:
    return hashlib.blake2b(data, digest_size=16).digest()


def reference(data: bytes | memoryview) -> str:
    return from_hash(digest(data))


def hash_of(ref: str) -> bytes:
    return binascii.a2b_base64(ref[1:].replace("-", "+").replace("_", "/") + "==")


def from_hash(content_hash: bytes) -> str:
    return MARK + binascii.b2a_base64(content_hash)[:22].decode().replace("+", "-").replace("/", "_")
