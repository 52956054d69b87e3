"""Decides from a name, and the look of its value, whether the value is a secret."""

import re
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache

from . import key_rule, looks


class Rank(IntEnum):
    """How much a name says. Each rank takes more values for secrets than the one before it."""

    NONE = 0
    """No value is a secret: `page_token`."""
    WEAK = 1
    """A value is a secret if it looks generated: `stripe_key`, `token`."""
    AMBIGUOUS = 2
    """A value is a secret unless it looks ordinary: `authorization`."""
    KEY = 3
    """A value is a secret unless it is a file's path or a word such as `expired`: `api_key`."""
    PASSWORD = 4
    """Each value is a secret."""


@dataclass(frozen=True, slots=True)
class Label:
    """What the names above a value say about it."""

    name: str
    rank: Rank
    within: Rank
    """The rank that the value's own entries and attributes inherit."""
    is_own: bool = False
    """Whether `name` is the key or the attribute that holds this very value."""
    is_sought: bool = True
    """A user name or a host among credentials is masked where it stands, and nowhere else."""
    is_login: bool = False
    """Whether a pair here is a user name and a password."""


_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_RUN_TOGETHER = re.compile(r"([a-z]+?)(password|passwd|secret|token|key)s?")
_SUFFIXES = {
    *("value", "values", "str", "string", "bytes", "b", "list", "base", "plain", "plaintext", "confirm"),
    *("confirmation", "old", "new", "prod", "production", "dev", "staging"),
}
_PASSWORDS = {"password", "passwd", "passphrase", "passcode", "pgpassword"}
_LOGINS = {"credential", "cred", "auth"}
_BEFORE_PASS = {
    *("db", "database", "sql", "mysql", "pg", "postgres", "redis", "mongo", "rabbitmq", "ldap", "smtp"),
    *("imap", "mail", "email", "ftp", "sftp", "ssh", "proxy", "admin", "root", "user", "login", "auth"),
}
_BEFORE_KEY = {
    *("api", "secret", "access", "private", "auth", "signing", "encryption", "subscription", "agentvcr"),
}
_BEFORE_TOKEN = {"api", "access", "refresh", "auth", "bearer", "session", "security", "bot", "id", "oauth"}
_ORDINARY = {
    *("idempotency", "cache", "sort", "primary", "foreign", "partition", "row", "object", "public", "lookup"),
    *("eos", "bos", "pad", "stop", "issue", "project", "dedup", "dedupe", "deduplication", "seen", "shard"),
    *("group", "hash", "range", "blob", "file", "message", "thread", "evaluated", "boarding"),
    *("max", "min", "num", "total", "prompt", "completion", "special"),
}
_CURSORS = {
    *("page", "paging", "pagination", "next", "prev", "previous", "continuation", "continue", "cursor"),
    *("sync", "resume", "scroll", "skip", "delta", "offset", "marker", "start", "starting", "after"),
    *("before", "forward", "backward"),
}
_IDENTITIES = {
    *("user", "username", "login", "uid", "email", "account", "owner", "name", "id", "arn", "host"),
    *("hostname", "server", "address", "domain", "port", "url", "uri", "endpoint", "database", "db"),
    *("dbname", "schema", "warehouse", "role", "region", "project", "tenant", "bucket", "profile", "driver"),
    *("provider", "service", "env", "environment", "scope", "scopes", "at", "expiry", "expires", "created"),
}
"""Beside a secret, these say whose it is and where it is used."""
_DESCRIPTIONS = {"type", "kind", "description", "title", "format", "scheme", "method", "status", "version"}
_SIGNATURES = {"key", "sig", "signature", "x-amz-signature", "x-goog-signature"}
_SCHEME = re.compile(r"(?i:bearer|basic|token) (?=\S)")
_USER_AND_PASSWORD = re.compile(r"[^\W\d][\w.@-]*:(?!//)\S+")
_CODE_HASH = re.compile(r"3\.\d+:[0-9a-f]{12,}")
"""The state lists one of these under the name of each function, such as `get_password`."""


def _words(name: str) -> list[str]:
    words = [word.lower() for word in _WORDS.findall(name[-80:])]
    while len(words) > 1 and words[-1] in _SUFFIXES:
        words.pop()
    if words and (parts := _RUN_TOGETHER.fullmatch(words[-1])):
        start, end = parts.groups()
        if end not in ("key", "token") or start in _BEFORE_KEY | _BEFORE_TOKEN:
            words[-1:] = start, end
    return words


def _singular(word: str) -> str:
    return word if word.endswith("ss") else word.removesuffix("s")


def _rank(words: list[str]) -> Rank:
    last, before = _singular(words[-1]), "".join(words[-2:-1])
    if last in _PASSWORDS or (last in ("pass", "pwd", "pw") and before in _BEFORE_PASS):
        return Rank.PASSWORD
    if last in ("secret", "pwd") or (last == "key" and before in _BEFORE_KEY):
        return Rank.KEY
    if last == "token" and before in _BEFORE_TOKEN:
        return Rank.KEY
    if last in ("authorization", "cookie"):
        return Rank.AMBIGUOUS
    if before in _ORDINARY:
        return Rank.NONE
    if last in _LOGINS or last in ("pass", "pw"):
        return Rank.AMBIGUOUS
    if before in _CURSORS or (len(words) > 2 and words[-3] in ("page", "next", "pagination")):
        return Rank.NONE
    if last in ("token", "pat") or (last == "key" and before):
        return Rank.WEAK
    return Rank.NONE


@lru_cache(maxsize=8192)
def label_of(name: str) -> Label | None:
    """What a name says by itself. Most names say nothing."""
    words = _words(name)
    if not words or name.count(" ") > 1:
        return None
    rank = within = _rank(words)
    if rank is Rank.NONE and not key_rule.rank(name):
        return None
    last = _singular(words[-1])
    if last == "authorization":
        within = Rank.WEAK
    elif last in ("credential", "cred") and rank is not Rank.NONE:
        within = Rank.KEY
    return Label(name, rank, within, is_own=True, is_login=last in _LOGINS and rank is not Rank.NONE)


def rank_of(name: str) -> Rank:
    label = label_of(name)
    return label.rank if label else Rank.NONE


def is_identity(name: str) -> bool:
    return not _IDENTITIES.isdisjoint(_words(name)[-1:])


def entry_label(key: str, outer: Label | None) -> Label | None:
    """The label of an entry or an attribute of a value that has the label `outer`."""
    own = label_of(key)
    if outer is None or outer.within is Rank.NONE:
        return own
    rank = outer.within
    if own and own.rank is not Rank.NONE:
        return Label(key, max(own.rank, rank), max(own.within, rank), is_own=True, is_login=own.is_login)
    if key.startswith("__") and key not in ("__pydantic_extra__", "__pydantic_private__"):
        return None
    describes = not _DESCRIPTIONS.isdisjoint(_words(key)[-1:])
    if rank < Rank.KEY and (own or describes or is_identity(key)):
        return own
    name = f"{outer.name}.{key}"[-120:]
    if describes:
        return Label(name, Rank.WEAK, Rank.WEAK)
    return Label(name, rank, rank, is_sought=outer.is_sought and not is_identity(key))


def scheme_length(value: str) -> int:
    """How long the `Bearer ` is that a credential starts with. It is not masked."""
    found = _SCHEME.match(value)
    return found.end() if found else 0


def is_secret_at(rank: Rank, value: str) -> bool:
    if rank is Rank.NONE or not value.strip() or _CODE_HASH.fullmatch(value):
        return False
    if rank is Rank.PASSWORD:
        return True
    if rank is Rank.KEY:
        return not (looks.is_status(value) or looks.is_file(value) or looks.is_a_variables_name(value))
    start = scheme_length(value)
    if rank is Rank.WEAK:
        return looks.is_opaque(value[start:])
    if start and " " not in value[start:]:
        return not looks.is_status(value[start:])
    if _USER_AND_PASSWORD.fullmatch(value) and not looks.is_file(value):
        return True
    return looks.is_opaque(value) or not (
        len(value) < 6 or looks.is_status(value) or looks.is_ordinary(value)
    )


def is_secret_number(label: Label, value: int) -> bool:
    """A password of digits becomes a number when YAML or a table is read."""
    return label.rank is rank_of(label.name) is Rank.PASSWORD and 1000 <= value < 10**100


def is_secret(name: str, value: str) -> bool:
    return is_secret_at(rank_of(name), value)


def is_secret_in_transit(name: str, value: str) -> bool:
    """The wider rule for headers, URL parameters and the environment, which hold little ordinary data."""
    rank, lower = rank_of(name), name.lower()
    if lower in ("authorization", "proxy-authorization"):
        rank = Rank.KEY
    if is_secret_at(rank, value):
        return True
    if rank in (Rank.WEAK, Rank.AMBIGUOUS) or lower in _SIGNATURES:
        return len(value) >= 8 and not (looks.is_word(value) or looks.is_path(value))
    return False
