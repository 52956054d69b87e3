"""Encryption at rest: AES-256-GCM, under keys that scrypt derives from the user's key and a salt."""

import hashlib
import hmac
import os
from functools import lru_cache

from ..errors import StoreError
from ..settings import settings

SEALED = b"\2"
"""The first byte of what is encrypted."""
_SALT, _NONCE = 16, 12


class KeyProblem(StoreError):
    """The key is missing or wrong."""


def chosen_key() -> str | None:
    return settings.key or os.environ.get("AGENTVCR_KEY") or None


class Cipher:
    """Encrypts a store's rows with AES-GCM, under a key that is derived from the user's."""

    def __init__(self, key: str, salt: bytes) -> None:
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM
        from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

        # The cost is fixed by the format, so that a file cannot ask for any amount of memory.
        derived = Scrypt(salt, length=80, n=2**16, r=8, p=2).derive(key.encode("utf-8", "surrogatepass"))
        self._aes, self._blinding = AESGCM(derived[:32]), derived[32:64]
        self.lock = (salt + derived[64:]).hex()
        """Stored in the clear: the salt, and a check that tells a wrong key from damage."""

    def blind(self, content_hash: bytes) -> bytes:
        """A keyed hash. With a plain one, anyone could test whether a guessed text is in the store."""
        return hashlib.blake2b(content_hash, key=self._blinding, digest_size=16).digest()

    def seal(self, data: bytes, place: bytes) -> bytes:
        """Encrypts data so that it opens only for the same `place`, and rows cannot be swapped."""
        nonce = os.urandom(_NONCE)
        return SEALED + nonce + self._aes.encrypt(nonce, data, place)

    def open(self, sealed: bytes, place: bytes, what: str) -> bytes:
        from cryptography.exceptions import InvalidTag

        try:
            if sealed[:1] == SEALED:
                return self._aes.decrypt(sealed[1 : 1 + _NONCE], sealed[1 + _NONCE :], place)
        except (InvalidTag, ValueError):
            pass
        raise StoreError(f"{what} is damaged, or was changed after it was encrypted.")


_derived = lru_cache(maxsize=16)(Cipher)


def fresh(key: str) -> Cipher:
    return _derived(key, os.urandom(_SALT))


def unlock(lock: str, what: str) -> Cipher:
    key, how = chosen_key(), "Set AGENTVCR_KEY, or call vcr.configure(key=...)"
    if key is None:
        raise KeyProblem(f"{what} is encrypted, and no key is set. {how}.")
    try:
        stored = bytes.fromhex(lock)
    except (ValueError, TypeError):
        stored = b""
    if len(stored) != _SALT + 16:
        raise StoreError(f"{what} is damaged: the record of its key cannot be read.")
    cipher = _derived(key, stored[:_SALT])
    if not hmac.compare_digest(cipher.lock, stored.hex()):
        raise KeyProblem(f"The key is wrong: {what[0].lower()}{what[1:]} was encrypted with another. {how}.")
    return cipher
