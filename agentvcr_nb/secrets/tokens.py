"""Finds tokens by their shapes, which `shapes` lists.

Trying a hundred patterns on each text would take too long. Every token is a long word, so only the long words
are looked at, and a pattern is tried only on a word that has one of its prefixes.
"""

import re
import string
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache

from . import shapes
from .substrings import places

_IN_A_WORD = (string.ascii_letters + string.digits + "_-.+/=~").encode()
_OUTLINE = bytes(ord("a") if byte in _IN_A_WORD else ord(" ") for byte in range(256))
"""Turns a text into one with `a` for each character of a word, in which long words are quick to find."""
SHORTEST = 20
_LONG_WORD = b"a" * SHORTEST
_LONG_WORDS = re.compile(_LONG_WORD + b"a*")
_FOLDED = bytes.maketrans(f"{string.ascii_uppercase}.=~".encode(), f"{string.ascii_lowercase}///".encode())
"""Within a word, a token starts only after a break. This makes each break a slash, and lowers the case."""
_BREAKS = bytes(_FOLDED[byte] if byte in _IN_A_WORD else ord("/") for byte in range(256))
"""Like `_FOLDED`, for a whole text: what stands between words is a break too."""
_ESCAPES = b"\\%"
_BASE64 = re.compile(r"[A-Za-z0-9+/]*=*")


def _any_of(words: Iterable[str]) -> str:
    """A pattern for the longest of these words, nested by their first letters, since that is faster."""
    endings = defaultdict(list)
    for word in words:
        endings[word[:1]].append(word[1:])
    choices = [re.escape(first) + _any_of(rest) for first, rest in endings.items() if first]
    if not choices:
        return ""
    return f"(?:{'|'.join(choices)}){'?' * ('' in endings)}"


class _Prefixes:
    """All prefixes, arranged for the search."""

    def __init__(self) -> None:
        patterns = [
            (prefix.encode().translate(_FOLDED), re.escape(prefix) + shape.rest)
            for shape in shapes.PREFIXED
            for prefix in shape.prefixes
        ]
        self.patterns_at = {
            longest: [pattern for prefix, pattern in patterns if longest.startswith(prefix)]
            for longest, _ in patterns
        }
        any_prefix = _any_of(prefix.decode() for prefix in self.patterns_at)
        self.after_a_break = re.compile(f"/(?=({any_prefix}))".encode())


_prefixes = cache(_Prefixes)
_compiled = cache(re.compile)


def _in_word(word: str, folded: bytes, offset: int) -> Iterator[tuple[int, str]]:
    prefixes = _prefixes()
    for prefix in prefixes.after_a_break.finditer(folded):
        at = prefix.start()
        for pattern in prefixes.patterns_at[prefix[1]]:
            match = _compiled(pattern).match(word, at)
            # After a slash in base64 text, a pattern matches only by chance.
            if match and not (word[at - 1 : at] == "/" and _BASE64.fullmatch(word)):
                yield offset + at, match[0]


def find(text: str) -> list[tuple[int, str]]:
    """Each token, with where it starts. Two patterns may find tokens that overlap."""
    data = text.encode("latin-1", "replace")
    outline = data.translate(_OUTLINE)
    start = outline.find(_LONG_WORD)
    if start < 0:
        return []
    found: list[tuple[int, str]] = []
    for inner, pattern in shapes.WITH_INNER_TEXT.items():
        if inner in text:
            found += ((match.start(), match[0]) for match in _compiled(pattern).finditer(text))
    has_prefix = _prefixes().after_a_break.search
    while start >= 0:
        end = outline.find(b" ", start + SHORTEST)
        if end < 0:
            end = len(text)
        if start and data[start - 1] in _ESCAPES:
            start += _escape_length(text, start)
        folded = b"/" + data[start:end].translate(_FOLDED)
        if has_prefix(folded):
            found += _in_word(text[start:end], folded, start)
        start = outline.find(_LONG_WORD, end)
    return found


def hints(text: str) -> Iterator[int]:
    """A place in the word of each token, and some others. It does less for each long word than `find`."""
    data = text.encode("latin-1", "replace")
    words = [word.span() for word in _LONG_WORDS.finditer(data.translate(_OUTLINE))]
    if not words:
        return
    for inner in shapes.WITH_INNER_TEXT:
        yield from places(inner, text)
    # A word's break is now where the word started.
    has_prefix, folded = _prefixes().after_a_break.search, b"/" + data.translate(_BREAKS)
    yield from (start for start, end in words if has_prefix(folded, start, end + 1))
    if "\\" in text or "%" in text:
        for start, end in (word for word in words if word[0] and data[word[0] - 1] in _ESCAPES):
            if has_prefix(b"/" + folded[start + 1 + _escape_length(text, start) : end + 1]):
                yield start


def _escape_length(text: str, start: int) -> int:
    """The end of an escape, such as that of a line break or `%20`, is no part of the word after it."""
    if text[start - 1] == "%":
        return 2
    return int(text[start] in "nrt")
