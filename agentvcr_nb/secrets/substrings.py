"""Finds known values in a text, at a cost that does not grow with their number.

A service that sends a new cookie with each reply makes thousands of secrets in one run.
"""

from collections.abc import Iterable

_FEW, _PIECE = 24, 8


class SubstringIndex:
    """The first few values are searched for one by one. The others are found by pieces of them."""

    def __init__(self, values: Iterable[str] = ()) -> None:
        self._one_by_one: list[str] = []
        self._by_piece: dict[str, list[str]] = {}
        for value in values:
            self.add(value)

    def add(self, value: str) -> None:
        if len(self._one_by_one) < _FEW or len(value) < 2 * _PIECE - 1:
            self._one_by_one.append(value)
            return
        # Wherever it stands in a text, one of these starts at a multiple of the piece's length.
        # They are from its end, since tokens of one kind start alike.
        for start in range(len(value) - 2 * _PIECE + 1, len(value) - _PIECE + 1):
            self._by_piece.setdefault(value[start : start + _PIECE], []).append(value)

    def find(self, text: str) -> list[str]:
        found = [value for value in self._one_by_one if value in text]
        if index := self._by_piece:
            pieces = {
                piece for at in range(0, len(text), _PIECE) if (piece := text[at : at + _PIECE]) in index
            }
            found += {value for piece in pieces for value in index[piece] if value in text}
        return found
