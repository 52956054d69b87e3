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
    """Masks one cookie.

    A value that looks like a token is masked wherever it appears. An ordinary word is masked only where it
    follows the cookie's name.
    """
    start, name, value = found.groups()
    if is_secret("token", value.replace("%", "")):
        return start + name + vault.add("cookie", value)
    return start + vault.add("cookie", name + value)


def _masked(name: str, value: str) -> str:
    lower = name.lower()
    if lower == "cookie":
        return _COOKIE.sub(_masked_cookie, value)
    if lower == "set-cookie":  # The pairs after the first are attributes, such as `Path=/`.
        return _COOKIE.sub(_masked_cookie, value, count=1)
    # An AWS signature is new with each request. It is dropped, so that later text is not searched for it.
    if value.startswith("AWS4-"):
        return value.partition(" ")[0]
    if lower == "location":
        vault.learn_url(value)
    return vault.in_transit(name, value)


def stored(headers: Headers, *, of_a_model: bool = False) -> Headers:
    """The headers as they go to disk, with their secrets masked."""
    if of_a_model:
        headers = [(name, value) for name, value in headers if name.lower().startswith(_OF_MODELS)]
    return [(name, _masked(name, value)) for name, value in headers]


def revealed(headers: Headers, reveal: Callable[[str], str]) -> tuple[Headers, list[str]]:
    """The headers with their masks undone, and the names of those whose secrets this process never had."""
    found, lost = [], []
    for name, value in headers:
        try:
            found.append((name, reveal(value)))
        except MissingSecret:
            lost.append(name)
    return found, lost


def framed(headers: Headers, size: int, *, whole: bool) -> Headers:
    """The headers with a `Content-Length` that fits the served body of `size` bytes.

    For a body that was cut short, the length must be larger, so that the client notices the cut again.
    """
    said = header(headers, "content-length")
    if not said.isdigit():
        return headers
    if whole:
        fits, length = int(said) == size, str(size)
    else:
        fits, length = int(said) > size, str(size + 1)
    if fits:
        return headers
    # The served bytes are not the server's, so its checksums would fail.
    checksums = [k.lower() for k, _ in headers if k.lower().startswith(("x-amz-checksum-", "x-amz-crc32"))]
    return [(k, length if k.lower() == "content-length" else v) for k, v in without(headers, *checksums)]
