"""Swaps secrets for masks on the way to the disk, and back on the way to the agent.

A mask is a keyed hash of its value. So equal secrets compare equal after masking, and any process that
meets the value again, in its environment, a variable or `secrets=`, can undo the mask.
"""

import hmac
import json
import re
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import parse_qsl, quote, urlsplit

from ..model.errors import VCRError
from .identity import user_key
from .secret_names import is_secret, is_secret_in_transit

MASK = re.compile(r"\[secret:[0-9a-f]{12}\]")
_SHORTEST_SOUGHT = 8
"""A shorter secret is masked where it stands, but not sought in other text: it could be any word."""

# Each starts with a literal, which lets `in` rule it out far faster than the pattern could.
_SHAPES = {
    "sk-": r"sk-(?=[\w-]*\d|proj-|ant-)[\w-]{20,}",
    "k_live_": r"[sr]k_live_\w{16,}",
    "k_test_": r"[sr]k_test_\w{16,}",
    "AIza": r"AIza[\w-]{35}",
    "hf_": r"hf_[A-Za-z0-9]{30,}",
    "gsk_": r"gsk_[A-Za-z0-9]{30,}",
    "xai-": r"xai-[A-Za-z0-9]{30,}",
    "ghp_": r"ghp_[A-Za-z0-9]{30,}",
    "gho_": r"gho_[A-Za-z0-9]{30,}",
    "ghs_": r"ghs_[A-Za-z0-9]{30,}",
    "github_pat_": r"github_pat_\w{30,}",
    "glpat-": r"glpat-[\w-]{20,}",
    "xox": r"xox[abeprs]-[\w-]{20,}",
    "AKIA": r"AKIA[A-Z0-9]{16}(?![\w+/])",
    "ASIA": r"ASIA[A-Z0-9]{16}(?![\w+/])",
    "eyJ": r"eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,}",
    "PRIVATE KEY-": r"-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]+-----END [A-Z ]*PRIVATE KEY-----",
}
# Not in the middle of a word or of base64 text, but also right after an escape such as "\n".
_EDGE = r"(?:(?<![A-Za-z0-9+_-])|(?<=\\[nrt]))"
_PATTERNS = [(hint, re.compile(f"{_EDGE}({shape})")) for hint, shape in _SHAPES.items()]
_PATTERNS += [
    ("Bearer ", re.compile(r"Bearer ((?=[\w.~+/-]*\d)[\w.~+/-]{16,}=*)")),
    ("://", re.compile(r"://[^\s:/@\[]*:(?!\[secret:)([^\s@/{$]+)@")),
]
_QUERY = re.compile(r"[?&]([\w-]{3,40})=([^\s&#'\"\\\[{]{8,})")
_ASSIGNED = re.compile(r"""([\w-]+)["']?\]?\s*[:=,]\s*["']([^"'\n]+)["']""")


class MissingSecret(VCRError):
    def __init__(self, mask: str, name: str | None = None) -> None:
        self.mask = mask
        super().__init__(
            f"The run needs the secret {name or mask}, which was kept off the disk and is not in this process. "
            f"Set it as it was when recording, or pass secrets={{{name or mask!r}: ...}}."
        )


class Vault:
    """The secrets that this process has met. It lives in memory only."""

    def __init__(self) -> None:
        self._values: dict[str, str] = {}
        self._masks: dict[str, str] = {}
        self._sought: tuple[str, ...] = ()
        self.names: dict[str, str] = {}
        """Mask -> the name under which its value was first met."""

    def add(self, name: str, value: str, *, escapes: bool = True) -> str:
        mask = self._masks.get(value)
        if mask is None:
            if MASK.search(value):
                return value
            digest = hmac.digest(user_key(), value.encode("utf-8", "surrogatepass"), "sha256")
            mask = f"[secret:{digest[:6].hex()}]"
            self._values[mask], self.names[mask], self._masks[value] = value, name, mask
            if len(value) >= _SHORTEST_SOUGHT:
                self._sought = tuple(sorted((*self._sought, value), key=len, reverse=True))
                # As it looks inside JSON text, and inside bytes that are stored as Latin-1.
                if escapes:
                    self.add(name, json.dumps(value)[1:-1], escapes=False)
                    self.add(name, value.encode("utf-8", "surrogatepass").decode("latin-1"), escapes=False)
        return mask

    def named(self, name: str, value: str) -> str:
        """The value, or its mask if `name` says that it is a secret."""
        return self._credential(name, value) if is_secret(name, value) else value

    def in_transit(self, name: str, value: str) -> str:
        """The same for a header, a URL parameter or an environment entry."""
        return self._credential(name, value) if is_secret_in_transit(name, value) else value

    def _credential(self, name: str, value: str) -> str:
        scheme, _, rest = value.partition(" ")
        if rest and scheme.lower() in ("bearer", "basic", "token"):
            return f"{scheme} {self.add(name, rest)}"
        return self.add(name, value)

    def learn_url(self, url: str) -> None:
        if "?" in url:
            for name, value in parse_qsl(urlsplit(url).query):
                if self.in_transit(name, value) != value:
                    self.add(name, quote(value, safe=""))

    def learn_source(self, source: str) -> None:
        """Finds literals such as `api_key="..."` in code."""
        for name, value in _ASSIGNED.findall(source):
            if len(value) >= _SHORTEST_SOUGHT and not re.search(r"[\s{]", value):
                self.named(name, value)

    def learn_environment(self, environment: Mapping[str, str]) -> dict[str, str]:
        return {name: self.mask(self.in_transit(name, value)) for name, value in environment.items()}

    def mask(self, text: str) -> str:
        if len(text) < _SHORTEST_SOUGHT:
            return text
        for value in self._sought:
            if value in text:
                text = text.replace(value, self._masks[value])
        if len(text) < 16:
            return text
        for hint, pattern in _PATTERNS:
            if hint in text:
                text = pattern.sub(self._mask_match, text)
        if "=" in text and "://" in text:
            text = _QUERY.sub(self._mask_parameter, text)
        return text

    def _mask_match(self, match: re.Match[str]) -> str:
        start, end = (at - match.start() for at in match.span(1))
        name = "password in a URL" if match[0].startswith("://") else "token"
        return match[0][:start] + self.add(name, match[1]) + match[0][end:]

    def _mask_parameter(self, match: re.Match[str]) -> str:
        name, value = match.groups()
        return match[0][: -len(value)] + self.named(
            "api_key" if name == "key" and len(value) > 24 else name, value
        )

    def found_in(self, data: bytes) -> bool:
        text = data.decode("utf-8", "replace")
        return self.mask(text) != text

    def reveal(self, text: str, given: Mapping[str, str] | None = None) -> str:
        """Raises `MissingSecret` rather than hand a mask to the agent."""
        if "[secret:" not in text:
            return text

        def value(match: re.Match[str]) -> str:
            found = (given or {}).get(match[0], self._values.get(match[0]))
            if found is None:
                raise MissingSecret(match[0])
            return found

        return MASK.sub(value, text)

    def learn_json(self, value: Any) -> Any:
        """A copy of parsed JSON, with the values of secret-named keys masked."""
        if type(value) is dict:
            return {k: self.named(k, v) if type(v) is str else self.learn_json(v) for k, v in value.items()}
        return [self.learn_json(item) for item in value] if type(value) is list else value


def map_text(value: Any, change: Callable[[str], str]) -> Any:
    """A copy of JSON data with `change` applied to each string, keys too."""
    kind = type(value)
    if kind is str:
        return change(value)
    if kind is list or kind is tuple:
        return [change(v) if type(v) is str else map_text(v, change) for v in value]
    if kind is dict:
        return {change(k) if type(k) is str else k: map_text(v, change) for k, v in value.items()}
    return value


vault = Vault()
