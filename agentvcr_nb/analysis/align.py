"""Pairs the items of two sequences, so that one insertion is not a change of all that follows."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from difflib import SequenceMatcher

Pair = tuple[int | None, int | None]
Keys = tuple[Sequence[Hashable], Sequence[Hashable]]

_MOST_COMPARISONS = 500_000
"""difflib is quadratic or worse in repeated items. Past this count, it anchors on the rare items only."""


def align(*levels: Keys) -> list[Pair]:
    """Pairs the positions of two sequences in order. An item that has no partner is paired with None.

    Each level holds a key for every item of both sequences. Items are paired on the first level's keys,
    and those left between two pairs on the next level's.
    """
    a, b = levels[0]
    return list(_align(levels, range(len(a)), range(len(b))))


def _align(levels: Sequence[Keys], left: range, right: range) -> Iterator[Pair]:
    if not (levels and left and right):
        yield from ((i, None) for i in left)
        yield from ((None, j) for j in right)
        return
    a, b = levels[0]
    i = j = 0
    for at_a, at_b, size in _blocks(a[left.start : left.stop], b[right.start : right.stop]):
        yield from _align(levels[1:], left[i:at_a], right[j:at_b])
        i, j = at_a + size, at_b + size
        yield from zip(left[at_a:i], right[at_b:j], strict=True)


def _blocks(a: Sequence[Hashable], b: Sequence[Hashable]) -> Iterator[tuple[int, int, int]]:
    """Matching stretches as (start in a, start in b, length). The last one reaches both ends."""
    most = min(len(a), len(b))
    head = next((at for at in range(most) if a[at] != b[at]), most)
    tail = next((at for at in range(most - head) if a[-1 - at] != b[-1 - at]), most - head)
    yield 0, 0, head
    x, y = a[head : len(a) - tail], b[head : len(b) - tail]
    if x and y:
        in_y = Counter(y)
        crowded = sum(in_y[key] for key in x) > _MOST_COMPARISONS
        for i, j, size in SequenceMatcher(None, x, y, autojunk=crowded).get_matching_blocks()[:-1]:
            yield head + i, head + j, size
    yield len(a) - tail, len(b) - tail, tail
