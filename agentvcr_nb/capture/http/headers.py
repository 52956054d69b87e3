"""Headers on their way to the tape, and back."""

import re
from collections.abc import Callable

from ...secrets.names import is_secret
from ...secrets.vault import MissingSecret, vault
from .wire import Headers, header, without

_OF_MODELS = (
    *("content-", "transfer-encoding", "location", "retry-after", "x-should-retry"),
    *("x-request-id", "request-id", "x-amzn-", "x-ratelimit-", "anthropic-ratelimit-"),
)
"""The reply headers that SDKs and agents act on. The others would outweigh a short reply on disk."""
_COOKIE = re.compile(r"(^|; *)([^=;]*=)([^;]+)")


def _masked_cookie(found: re.Match[str]) -> str:
    """A token is also sought alone, where it may be repeated. An ordinary word only with its name."""
    start, name, value = found.groups()
    alone = is_secret("token", value.replace("%", ""))
    return start + (name + vault.add("cookie", value) if alone else vault.add("cookie", name + value))


def _masked(name: str, value: str) -> str:
    if (lower := name.lower()) in ("cookie", "set-cookie"):
        return _COOKIE.sub(_masked_cookie, value, count=lower == "set-cookie")
    if value.startswith("AWS4-"):  # new with each request, and not worth searching all later text for
        return value.partition(" ")[0]
    if lower == "location":
        vault.learn_url(value)
    return vault.in_transit(name, value)


def stored(headers: Headers, *, of_a_model: bool = False) -> Headers:
    kept = [(k, v) for k, v in headers if not of_a_model or k.lower().startswith(_OF_MODELS)]
    return [(name, _masked(name, value)) for name, value in kept]


def revealed(headers: Headers, reveal: Callable[[str], str]) -> tuple[Headers, list[str]]:
    """And the names of those that are left out, because this process never had their values."""
    found, lost = [], []
    for name, value in headers:
        try:
            found.append((name, reveal(value)))
        except MissingSecret:
            lost.append(name)
    return found, lost


def framed(headers: Headers, size: int, *, whole: bool) -> Headers:
    """With a length that fits the body as it is served. One that was cut short still promises more."""
    said = header(headers, "content-length")
    if not said.isdigit() or (int(said) == size if whole else int(said) > size):
        return headers
    # A checksum of the server's bytes would refuse these.
    checksums = [k.lower() for k, _ in headers if k.lower().startswith(("x-amz-checksum-", "x-amz-crc32"))]
    length = str(size + (not whole))
    return [(k, length if k.lower() == "content-length" else v) for k, v in without(headers, *checksums)]
