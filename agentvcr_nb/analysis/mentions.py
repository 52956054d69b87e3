"""Finds a value inside others, also written out in text: 120 is in "Pay $120.00", not in "1120"."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from ..errors import VCRError
from ..secrets.vault import vault
from ..state.compare import same
from ..state.paths import Item, Path
from ..state.previews import brief
from ..state.values import kinds
from .values import parsed, parts

_NUMBERS = (int, float, Decimal)
# This matches a number, unless it is a piece of a word, a version, a date, a time or a dashed id.
_NUMBER = re.compile(r"(?<![\w.])(?<!\w-)(?<!\d[:/])-?\d+(?:,\d{3}(?!\d))*(?:\.\d+)?(?!\w|[.:/-]\d)")
_WORD_CHARACTER = re.compile(r"\w", re.ASCII)
_WORD_EDGE = r"(?a:\b)"


class Mentions:
    """Searches other values for one value."""

    def __init__(self, value: object) -> None:
        if value is None or type(value) is bool or (type(value) is str and not value.strip()):
            raise VCRError(
                f"{brief(value)} is too common to follow. Give a number, a text, a list or a dict."
            )
        self._value = value
        self._number: Decimal | None = None
        self._pattern: re.Pattern[str] | None = None
        if isinstance(value, _NUMBERS) or _is_numpy_number(value):
            self._number = Decimal(str(value))
        elif kinds.kind_of(type(value)) in (kinds.ATOM, kinds.SCALAR):
            # A recording holds the mask of a secret, never its value.
            texts = {str(value), vault.mask(str(value)), getattr(value, "isoformat", value.__str__)()}
            self._pattern = re.compile("|".join(map(whole_words, texts)))

    def paths(self, holder: object) -> Iterator[Path]:
        """Where the value is in `holder`. Text that is JSON is searched as what it spells, too."""
        for path, part in parts(holder):
            key = path[-1].key if path and isinstance(path[-1], Item) else None
            if self._is(part) or (type(key) is str and key == str(self._value)):
                yield path

    def within(self, holder: object) -> bool:
        return next(self.paths(holder), None) is not None

    def _is(self, part: object) -> bool:
        if type(part) is str:
            inner = parsed(part)
            return self._in_text(part) or (inner is not part and self.within(inner))
        if type(part) in _NUMBERS and self._number is not None:
            return Decimal(str(part)) == self._number
        if self._pattern is not None:
            plain = kinds.kind_of(type(part)) in (kinds.ATOM, kinds.SCALAR)
            return plain and bool(self._pattern.fullmatch(str(part)))
        return same(part, self._value)

    def _in_text(self, text: str) -> bool:
        if self._number is not None:
            return any(Decimal(found.replace(",", "")) == self._number for found in _NUMBER.findall(text))
        if self._pattern is not None:
            return bool(self._pattern.search(text))
        return type(self._value) in (dict, list, tuple) and repr(self._value) in text


def whole_words(text: str) -> str:
    """A pattern for the text that does not match part of a longer word."""
    pattern = re.escape(text)
    if _WORD_CHARACTER.match(text[0]):
        pattern = _WORD_EDGE + pattern
    if _WORD_CHARACTER.match(text[-1]):
        pattern += _WORD_EDGE
    return pattern


def _is_numpy_number(value: Any) -> bool:
    """Whether it is one of numpy's numbers, which is what a cell of `trace.df` gives."""
    return type(value).__module__ == "numpy" and value.ndim == 0 and value.dtype.kind in "iuf"
