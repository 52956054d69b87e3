"""Finds a value inside others, also written out in text: 120 is in "Pay $120.00", not in "1120"."""

import re
from collections.abc import Callable, Iterator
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
# Not a piece of a word, a version, a date, a time or a dashed id.
_NUMBER = re.compile(r"(?<![\w.])(?<!\w-)(?<!\d[:/])-?\d+(?:,\d{3}(?!\d))*(?:\.\d+)?(?!\w|[.:/-]\d)")


class Mentions:
    def __init__(self, value: Any) -> None:
        if value is None or type(value) is bool or (type(value) is str and not value.strip()):
            raise VCRError(
                f"{brief(value)} is too common to follow. Give a number, a text, a list or a dict."
            )
        self._value = value
        self._number = Decimal(str(value)) if isinstance(value, _NUMBERS) or _is_numpy_number(value) else None
        self._pattern: re.Pattern[str] | None = None
        if self._number is None and kinds.kind_of(type(value)) in (kinds.ATOM, kinds.SCALAR):
            # A recording holds the mask of a secret, never its value.
            texts = {str(value), vault.mask(str(value)), getattr(value, "isoformat", value.__str__)()}
            self._pattern = re.compile("|".join(map(whole_words, texts)))

    def paths(self, holder: Any) -> Iterator[Path]:
        """Where the value is in `holder`. Text that is JSON is searched as what it spells, too."""
        for path, part in parts(holder):
            key = path[-1].key if path and isinstance(path[-1], Item) else None
            if self._is(part) or (type(key) is str and key == str(self._value)):
                yield path

    def within(self, holder: Any) -> bool:
        return next(self.paths(holder), None) is not None

    def _is(self, part: Any) -> bool:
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
    is_word: Callable[[str], Any] = re.compile(r"\w", re.ASCII).match
    return r"(?a:\b)" * bool(is_word(text[0])) + re.escape(text) + r"(?a:\b)" * bool(is_word(text[-1]))


def _is_numpy_number(value: Any) -> bool:
    """As a cell of `trace.df` is."""
    return type(value).__module__ == "numpy" and value.ndim == 0 and value.dtype.kind in "iuf"
