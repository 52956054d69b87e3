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
    stretches = _stretches(_LINE, a, b) if len(a) + len(b) > _LONG else [(a, b)]
    merged: list[tuple[str, str]] = []
    for old, new in stretches:
        for x, y in [(old, new)] if old == new else _stretches(_WORD, old, new):
            # A space that two changed words happen to share is part of the change.
            if x != y and len(merged) > 1 and merged[-1] == (" ", " ") and merged[-2][0] != merged[-2][1]:
                (was, now), _ = merged[-2:]
                merged[-2:] = [(f"{was} {x}", f"{now} {y}")]
            else:
                merged.append((x, y))
    pieces: list[tuple[Op, str]] = []
    for x, y in merged:
        pieces += [("same", x)] if x == y else [("removed", x), ("added", y)]
    grouped = groupby((piece for piece in pieces if piece[1]), lambda piece: piece[0])
    return [(op, "".join(text for _, text in group)) for op, group in grouped]


def _stretches(unit: re.Pattern[str], a: str, b: str) -> Iterator[tuple[str, str]]:
    """Equal and unequal stretches of both texts in turn."""
    x, y = unit.findall(a), unit.findall(b)
    # At first a space matches only after the same word: spaces are too common to anchor anything.
    keys = [
        [
            (word, "") if not word.isspace() else (word, before)
            for before, word in zip(["", *z], z, strict=False)
        ]
        for z in (x, y)
    ]
    for _, group in groupby(align((keys[0], keys[1]), (x, y)), lambda pair: None in pair):
        pairs = list(group)
        yield (
            "".join(x[i] for i, _ in pairs if i is not None),
            "".join(y[j] for _, j in pairs if j is not None),
        )
