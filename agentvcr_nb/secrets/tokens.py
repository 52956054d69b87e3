"""Finds tokens by their shapes, which are the data in `rules/`.

Trying a hundred patterns on each text would take too long. Every token is a long word, so only the long words
are looked at, and a pattern is tried only on a word that has one of its keywords.
"""

import math
import re
import string
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

import msgspec

_IN_A_WORD = (string.ascii_letters + string.digits + "_-.+/=~").encode()
_OUTLINE = bytes(ord("a") if byte in _IN_A_WORD else ord(" ") for byte in range(256))
"""Turns a text into one with `a` for each character of a word, in which long words are quick to find."""
SHORTEST = 20
_LONG_WORD = b"a" * SHORTEST
_FOLDED = bytes.maketrans(f"{string.ascii_uppercase}.=~".encode(), f"{string.ascii_lowercase}///".encode())
"""Within a word, a token starts only after a break. This makes each break a slash, and lowers the case."""
_ESCAPES = b"\\%"
_BASE64 = re.compile(r"[A-Za-z0-9+/]*=*")


class _Rule(msgspec.Struct, frozen=True):
    id: str
    keywords: tuple[str, ...]
    """In lower case. A token starts with one of them, unless the rule has an `inner` text."""
    pattern: str
    """Its first group, if it has one, is the token."""
    entropy: float
    """A token has at least this many bits for each character."""
    inner: str = ""
    """What each token has somewhere after its start."""


class _RuleFile(msgspec.Struct):
    rules: list[_Rule]


def _any_of(words: Iterable[str]) -> str:
    """A pattern for the longest of these words, nested by their first letters, since that is faster."""
    endings = defaultdict(list)
    for word in words:
        endings[word[:1]].append(word[1:])
    choices = [re.escape(first) + _any_of(rest) for first, rest in endings.items() if first]
    if not choices:
        return ""
    return f"(?:{'|'.join(choices)}){'?' * ('' in endings)}"


class _Rules:
    """All rules, arranged for the search."""

    def __init__(self) -> None:
        rules: list[_Rule] = []
        for name in ("supplement.json", "gitleaks.json"):
            data = (Path(__file__).parent / "rules" / name).read_bytes()
            rules += msgspec.json.decode(data, type=_RuleFile).rules
        by_keyword = defaultdict(list)
        for rule in rules:
            for keyword in rule.keywords:
                by_keyword[keyword.encode().translate(_FOLDED)].append(rule)
        self.starting_with = {
            keyword: [rule for start, own in by_keyword.items() if keyword.startswith(start) for rule in own]
            for keyword in by_keyword
        }
        any_keyword = _any_of(keyword.decode() for keyword in by_keyword)
        self.keyword = re.compile(f"/(?=({any_keyword}))".encode())
        self.with_inner_text = [rule for rule in rules if rule.inner]


_rules = cache(_Rules)
_compiled = cache(re.compile)


def _entropy(token: str) -> float:
    shares = [count / len(token) for count in Counter(token).values()]
    return -sum(share * math.log2(share) for share in shares)


def _token(rule: _Rule, match: re.Match[str], offset: int) -> Iterator[tuple[int, str]]:
    group = min(match.re.groups, 1)
    if _entropy(match[group]) >= rule.entropy:
        yield offset + match.start(group), match[group]


def _in_word(word: str, folded: bytes, offset: int) -> Iterator[tuple[int, str]]:
    rules = _rules()
    for keyword in rules.keyword.finditer(folded):
        at = keyword.start()
        for rule in rules.starting_with[keyword[1]]:
            match = _compiled(rule.pattern).match(word, at)
            # After a slash in base64 text, a pattern matches only by chance.
            if match and not (word[at - 1 : at] == "/" and _BASE64.fullmatch(word)):
                yield from _token(rule, match, offset)


def find(text: str) -> list[tuple[int, str]]:
    """Each token, with where it starts. Two rules may find tokens that overlap."""
    data = text.encode("ascii", "replace")
    outline = data.translate(_OUTLINE)
    start = outline.find(_LONG_WORD)
    if start < 0:
        return []
    rules = _rules()
    found: list[tuple[int, str]] = []
    for rule in rules.with_inner_text:
        if rule.inner in text:
            for match in _compiled(rule.pattern).finditer(text):
                found += _token(rule, match, 0)
    has_keyword = rules.keyword.search
    while start >= 0:
        end = outline.find(b" ", start + SHORTEST)
        if end < 0:
            end = len(text)
        if start and data[start - 1] in _ESCAPES:
            start += _escape_length(text, start)
        folded = b"/" + data[start:end].translate(_FOLDED)
        if has_keyword(folded):
            found += _in_word(text[start:end], folded, start)
        start = outline.find(_LONG_WORD, end)
    return found


def _escape_length(text: str, start: int) -> int:
    """The end of an escape, such as that of a line break or `%20`, is no part of the word after it."""
    if text[start - 1] == "%":
        return 2
    return int(text[start] in "nrt")
