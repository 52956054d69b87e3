"""What is done with the user's own key: signing events, and hiding the hashes of calls."""

import hashlib
import hmac
from functools import lru_cache

from ..secrets.key import user_key
from .blobs import to_bytes

_TAG = 8


@lru_cache(maxsize=2)
def _keyed(key: bytes) -> hmac.HMAC:
    """To copy one takes a third of the time that it takes to set one up."""
    return hmac.new(key, digestmod="sha256")


def sign(previous: str, lines: bytes) -> str:
    """A chain, so that a run which was killed is signed as far as it came."""
    signer = _keyed(user_key()).copy()
    signer.update(previous.encode() + lines)
    return signer.hexdigest()[:32]


def _tag(plain: bytes) -> bytes:
    return hmac.digest(user_key(), b"call\0" + plain, "sha256")[:_TAG]


def _crossed(data: bytes, tag: bytes) -> bytes:
    pad = hashlib.shake_256(user_key() + tag).digest(len(data))
    return bytes(a ^ b for a, b in zip(data, pad, strict=True))


def hide(key: str) -> str:
    """The hash of a call's arguments would confirm a guess at a card number that is masked in them."""
    plain = to_bytes(key)
    tag = _tag(plain)
    return (tag + _crossed(plain, tag)).hex()


def unhide(hidden: str) -> str:
    """Someone else's stays as it is, and matches no call."""
    data = bytes.fromhex(hidden)
    plain = _crossed(data[_TAG:], data[:_TAG])
    return plain.decode() if hmac.compare_digest(_tag(plain), data[:_TAG]) else hidden
