"""The rule by which a call's key has a mask in the place of a value.

Keys are stored, so this rule never changes. It is the one by which formats 1 and 2 first found secrets, so it
also says which ordinary values an old run has masks of. What is kept off the disk is decided in `names`.
"""

import re
from functools import lru_cache

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_ALWAYS = {"secret", "password", "passwd", "passphrase", "apikey", "authorization", "cookie", "pgpassword"}
_BEFORE_KEY = {
    *("api", "secret", "access", "private", "auth", "signing", "encryption", "subscription", "agentvcr"),
}
_BEFORE_TOKEN = {"api", "access", "refresh", "auth", "bearer", "session", "security", "bot", "id", "oauth"}
_ORDINARY = {
    *("idempotency", "cache", "sort", "primary", "foreign", "partition", "row", "object", "public", "lookup"),
    *("page", "next", "continuation", "cursor", "sync", "eos", "bos", "pad", "stop", "issue", "project"),
}
_OPAQUE = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w.+/=~:-]{16,}")


@lru_cache(maxsize=8192)
def rank(name: str) -> int:
    """Gives 2 if each value is masked, 1 if that depends on the value, and 0 if none is."""
    words = [word.lower() for word in _WORDS.findall(name[-80:])]
    if words[-1:] == ["value"] or words[-1:] == ["str"]:
        words.pop()
    if not words or " " in name:
        return 0
    last, before = words[-1], words[-2] if len(words) > 1 else ""
    if last in _ALWAYS or (last == "pwd" and before not in ("", "old")):
        return 2
    if before in _ORDINARY:
        return 0
    if last == "key" and before:
        return 2 if before in _BEFORE_KEY else 1
    if last == "token":
        return 2 if before in _BEFORE_TOKEN else 1
    return int(last in ("credential", "credentials", "pat", "pass", "auth"))


def masks(name: str, value: str) -> bool:
    if rank(name) == 1:
        return not value.startswith(("/", "~", "./")) and _OPAQUE.fullmatch(value) is not None
    return rank(name) == 2 and bool(value.strip())


def masks_in_transit(name: str, value: str) -> bool:
    """The rule for the parameters of a URL."""
    if name.lower() in ("key", "sig", "signature", "x-amz-signature", "x-goog-signature"):
        return len(value) >= 8
    if rank(name) == 1:
        return len(value) >= 8 and not value.startswith(("/", "~", "./"))
    return masks(name, value)
