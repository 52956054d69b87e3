"""Text that gives itself away as a secret, or as personal data, by its look."""

import re
from collections.abc import Iterator

# Each has a literal, which lets `in` rule it out far faster than the pattern could.
_TOKENS = {
    "sk-": r"sk-(?=[\w-]{0,200}\d|proj-|ant-)[\w-]{20,}",
    "xai-": r"xai-[A-Za-z0-9]{30,}",
    "glpat-": r"glpat-[\w-]{20,}",
    "pplx-": r"pplx-[A-Za-z0-9]{30,}",
    "tvly-": r"tvly-[\w-]{24,}",
    "nvapi-": r"nvapi-[\w-]{30,}",
    "pypi-": r"pypi-AgE[\w-]{50,}",
    "xox": r"xox[abeprs]-[\w-]{20,}",
    "PRIVATE KEY-": r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:[^-]|-(?!-))++"
    r"(?:-----END [A-Z ]{0,20}PRIVATE KEY-----)?",
    "k_live_": r"[sr]k_live_\w{16,}",
    "k_test_": r"[sr]k_test_\w{16,}",
    "whsec_": r"whsec_[\w+/]{24,}=*",
    "hf_": r"hf_[A-Za-z0-9]{30,}",
    "gsk_": r"gsk_[A-Za-z0-9]{30,}",
    "r8_": r"r8_[A-Za-z0-9]{30,}",
    "npm_": r"npm_[A-Za-z0-9]{36}",
    "lsv2_": r"lsv2_\w{30,}",
    "pcsk_": r"pcsk_\w{30,}",
    **{f"gh{kind}_": rf"gh{kind}_[A-Za-z0-9]{{30,}}" for kind in "pousr"},
    "github_pat_": r"github_pat_\w{30,}",
    "AIza": r"AIza[\w-]{35}",
    "ya29.": r"ya29\.[\w.-]{30,}[\w-]",
    "AKIA": r"AKIA[A-Z0-9]{16}(?![\w+/])",
    "ASIA": r"ASIA[A-Z0-9]{16}(?![\w+/])",
    ".eyJ": r"eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,}",
}
# Not in the middle of a word or of base64 text, but also right after an escape such as "\n" or "%20".
_EDGE = r"(?:(?<![A-Za-z0-9+_-])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"
_SHAPES = {
    **{hint: ("token", f"{_EDGE}({shape})") for hint, shape in _TOKENS.items()},
    "Bearer ": ("token", r"Bearer ((?=[\w.~+/-]*\d)[\w.~+/-]{16,}=*)"),
    ": Basic ": ("token", r"(?i:authorization): Basic ([A-Za-z0-9+/]{8,}=*)"),
    "://": ("password in a URL", r"://[^\s:/@\[]*+:(?!\[secret:)([^\s@/{$\"']++)@"),
}


def _gated() -> list[tuple[str, list[tuple[str, str, re.Pattern[str]]]]]:
    """Groups the shapes by a character that most prose lacks, since one character is quickest to look for."""
    groups: dict[str, list[tuple[str, str, re.Pattern[str]]]] = {}
    for hint, (name, shape) in _SHAPES.items():
        gate = next(mark for mark in "_-:KIJB9x" if mark in hint)
        groups.setdefault(gate, []).append((hint, name, re.compile(shape)))
    return list(groups.items())


SHAPES = _gated()
"""A character -> the literal, name and pattern of each shape that has it. Group 1 is the secret."""

QUERY = re.compile(r"[?&]([\w-]{3,40})=([^\s&#'\"\\\[{]{8,})")
IN_CODE = re.compile(r"""(?<![\w-])([\w-]++)["']?\]?\s*+(:\s*str\s*=|[:=,])\s*+["']([^"'\n]+)["']""")
_ENDINGS, _PASSWORDS = ("key", "token", "secret"), ("password", "passwd", "passphrase")
_NAME = re.compile(r"[\w-]+\Z")
_VALUE = re.compile(
    r"""\\?["']?\]? ?[:=] ?(?:\\?["']([^\s"'\\{}<>]{6,500})\\?["']"""
    r"""|([\w+/!@#%^*~-][\w+/!@#%^*~.=$-]{7,500}+)(?<!\.)(?![(\[]))"""
)


def assignments(text: str) -> Iterator[tuple[str, str, int]]:
    """`"password": "..."` and `API_KEY=...` inside a text: each name, value and where the value starts."""
    lower = text.lower()
    if len(lower) != len(text):
        lower = text.encode("ascii", "replace").decode().lower()
    endings = _ENDINGS + _PASSWORDS if "pass" in lower else _ENDINGS
    for ending in endings:
        at = lower.find(ending)
        while at >= 0:
            at += len(ending)
            match = not text.endswith("[secret", 0, at) and _VALUE.match(text, at)
            if match and (name := _NAME.search(text, max(0, at - 60), at)):
                value = match[1] or match[2]
                # Unquoted, it may be prose or code: `password: required`, `api_key=settings.api_key`.
                if match[1] or (name[0].isupper() and text[at] == "=") or any(map(str.isdigit, value)):
                    yield name[0], value, match.start(1 if match[1] else 2)
            at = lower.find(ending, at)


_START, _END = r"(?:(?<![\w+.-])|(?<=\\[nrt]))", r"(?![\w-]|\.\d)"
PERSONAL = {
    "email": rf"{_START}(?<!\\)[\w.%+-]{{1,64}}@[\w-]{{1,63}}(?:\.[\w-]{{1,63}}){{0,8}}\.[A-Za-z]{{2,24}}",
    "card": rf"{_START}(?:[2-6]\d{{12,18}}|[2-6]\d{{3}}([ -])\d{{4,6}}\1\d{{4,5}}(?:\1\d{{4}})?){_END}",
    "phone": rf"{_START}(?:\+\d(?:[ .()-]{{0,2}}\d){{7,14}}|(?:\(\d{{3}}\) ?|\d{{3}}[ .-])\d{{3}}[ .-]\d{{4}}"
    rf"|0\d{{1,4}}[ /]\d{{3,4}} ?\d{{3,5}}){_END}",
}
"""Off unless the user switches them on."""


def is_card_number(text: str) -> bool:
    """The Luhn check, which nine in ten other numbers fail."""
    digits = [int(digit) for digit in reversed(text) if digit.isdecimal()]
    return sum(sum(divmod(digit * (1 + at % 2), 10)) for at, digit in enumerate(digits)) % 10 == 0
