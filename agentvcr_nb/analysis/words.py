"""Compares two texts word by word."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import Literal

from .align import align

Op = Literal["same", "removed", "added"]

# Chinese and Japanese have no spaces, so each of their characters is a word.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"\d+(?:[.,]\d+)+|[^\W{_UNSPACED}]+|\s+|.", re.DOTALL)
_LINE = re.compile(r".*?(?:\n|[.!?] )|.+", re.DOTALL)
_LONG = 2000
"""Texts of more characters are first compared sentence by sentence, which is far quicker."""


def word_diff(a: str, b: str) -> list[tuple[Op, str]]:
    """The `same` and `removed` pieces add up to `a`; the `same` and `added` ones to `b`.

    >>> word_diff("Limit: 500.", "Limit: 50.")
    [('same', 'Limit: '), ('removed', '500'), ('added', '50'), ('same', '.')]
    """
    stretches = [(a, b)]
    if len(a) + len(b) > _LONG:
        stretches = list(_stretches(_LINE, a, b))
    merged: list[tuple[str, str]] = []
    for old, new in stretches:
        if old == new:
            merged.append((old, new))
            continue
        for x, y in _stretches(_WORD, old, new):
            # A space that two changed words happen to share is part of the change.
            if x != y and len(merged) > 1 and merged[-1] == (" ", " ") and merged[-2][0] != merged[-2][1]:
                (was, now), _ = merged[-2:]
                merged[-2:] = [(f"{was} {x}", f"{now} {y}")]
            else:
                merged.append((x, y))
    pieces: list[tuple[Op, str]] = []
    for x, y in merged:
        if x == y:
            pieces.append(("same", x))
        else:
            pieces += [("removed", x), ("added", y)]
    grouped = groupby((piece for piece in pieces if piece[1]), lambda piece: piece[0])
    return [(op, "".join(text for _, text in group)) for op, group in grouped]


def _stretches(unit: re.Pattern[str], a: str, b: str) -> Iterator[tuple[str, str]]:
    """Equal and unequal stretches of both texts in turn."""
    x, y = unit.findall(a), unit.findall(b)
    for _, group in groupby(align((_anchors(x), _anchors(y)), (x, y)), lambda pair: None in pair):
        pairs = list(group)
        yield (
            "".join(x[i] for i, _ in pairs if i is not None),
            "".join(y[j] for _, j in pairs if j is not None),
        )


def _anchors(words: list[str]) -> list[tuple[str, str]]:
    """The keys to align on first. Spaces are too common, so one only matches after the same word."""
    pairs = zip(["", *words], words, strict=False)
    return [(word, before if word.isspace() else "") for before, word in pairs]
