"""Decides from a name, and the look of its value, whether the value is a secret."""

import re
from functools import lru_cache

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_ALWAYS = {"secret", "password", "passwd", "passphrase", "apikey", "authorization", "cookie", "pgpassword"}
_BEFORE_KEY = {
    "api",
    "secret",
    "access",
    "private",
    "auth",
    "signing",
    "encryption",
    "subscription",
    "agentvcr",
}
_BEFORE_TOKEN = {"api", "access", "refresh", "auth", "bearer", "session", "security", "bot", "id", "oauth"}
_ORDINARY = {
    *("idempotency", "cache", "sort", "primary", "foreign", "partition", "row", "object", "public", "lookup"),
    *("page", "next", "continuation", "cursor", "sync", "eos", "bos", "pad", "stop", "issue", "project"),
}
_OPAQUE = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w.+/=~:-]{16,}")
_PLACEHOLDER = re.compile(
    r"(?i:password|changeme|postgres|postgresql|redacted|required|optional|not[-_]?(needed|set|used|required)|placeholder"
    r"|undefined|string|[*xX.]+|(your|my|insert)[-_][a-z_-]+|\[secret:.*)|[A-Z_]*(KEY|TOKEN|SECRET|PASSWORD)|\$\w+"
)


@lru_cache(maxsize=8192)
def _rank(name: str) -> int:
    """2: a secret. 1: a secret if the value looks like one. 0: not a secret."""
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


def is_placeholder(value: str) -> bool:
    """Such a value is an ordinary word wherever else it stands."""
    return _PLACEHOLDER.fullmatch(value) is not None


def is_secret(name: str, value: str) -> bool:
    rank = _rank(name)
    if rank == 1:
        return not value.startswith(("/", "~", "./")) and _OPAQUE.fullmatch(value) is not None
    return rank == 2 and bool(value.strip())


def is_secret_in_transit(name: str, value: str) -> bool:
    """The wider rule for headers, URL parameters and the environment, which hold little ordinary data."""
    if name.lower() in ("key", "sig", "signature", "x-amz-signature", "x-goog-signature"):
        return len(value) >= 8
    if _rank(name) == 1:
        return len(value) >= 8 and not value.startswith(("/", "~", "./"))
    return is_secret(name, value)
