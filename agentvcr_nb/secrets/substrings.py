"""Finds known values in a text, at a cost that does not grow with their number.

A service that sends a new cookie with each reply makes thousands of secrets in one run.
"""

from collections.abc import Iterable

_FEW = 24
_PIECES = (8, 4)
"""A value is found by pieces of the first of these lengths that it has room for."""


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
        found = [value for value in self._one_by_one if value in text]
        for size, index in self._by_piece.items():
            pieces = {piece for at in range(0, len(text), size) if (piece := text[at : at + size]) in index}
            found += {value for piece in pieces for value in index[piece] if value in text}
        return found
