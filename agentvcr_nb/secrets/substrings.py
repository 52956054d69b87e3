"""Finds known values in a text, at a cost that does not grow with their number.

A service that sends a new cookie with each reply makes thousands of secrets in one run.
"""

import re
from collections.abc import Iterable, Iterator

_FEW = 24
_PIECES = (8, 4)
"""A value is found by pieces of the first of these lengths that it has room for."""
_LONG = 2048
_SIGN = re.compile(r"[^A-Za-z0-9+/ ]")


def has(text: str, part: str) -> bool:
    """`part in text`. A long text is first asked for one rare character, which is far quicker."""
    if len(text) >= _LONG and (sign := _SIGN.search(part)) and sign[0] not in text:
        return False
    return part in text


def places(part: str, text: str) -> Iterator[int]:
    at = text.find(part) if has(text, part) else -1
    while at >= 0:
        yield at
        at = text.find(part, at + 1)


class SubstringIndex:
    """The first few values are searched for one by one. The others are found by pieces of them."""

    def __init__(self, values: Iterable[str] = ()) -> None:
        self._one_by_one: list[str] = []
        self._by_piece: dict[int, dict[str, list[str]]] = {}
        for value in values:
            self.add(value)

    def add(self, value: str) -> None:
        size = next((size for size in _PIECES if len(value) >= 2 * size - 1), 0)
        # Short pieces make each search slower, which pays only for many values.
        few = _FEW if size == _PIECES[0] else 4 * _FEW
        if len(self._one_by_one) < few or not size:
            self._one_by_one.append(value)
            return
        if size not in self._by_piece:
            self._by_piece = {**self._by_piece, size: {}}
        # Wherever it stands in a text, one of these starts at a multiple of the piece's length.
        # They are from its end, since tokens of one kind start alike.
        for start in range(len(value) - 2 * size + 1, len(value) - size + 1):
            self._by_piece[size].setdefault(value[start : start + size], []).append(value)

    def find(self, text: str) -> list[str]:
        if len(text) < _LONG:
            found = [value for value in self._one_by_one if value in text]
        else:
            found = [value for value in self._one_by_one if has(text, value)]
        for size, index in self._by_piece.items():
            pieces = {piece for at in range(0, len(text), size) if (piece := text[at : at + size]) in index}
            found += {value for piece in pieces for value in index[piece] if value in text}
        return found
