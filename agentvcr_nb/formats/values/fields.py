"""Reads a JSON object whatever the spelling of its keys. A value of the wrong type counts as missing."""

import math
from functools import lru_cache

from ..files.documents import embedded

_SEPARATORS = str.maketrans("", "", "_- @")


@lru_cache(maxsize=8192)
def fold(key: str) -> str:
    """One form for `startTime`, `start_time` and `Start Time`."""
    return key.lower().translate(_SEPARATORS)


class Fields:
    """A JSON object. Each method takes several names, and uses the first that has a value."""

    __slots__ = ("_folded", "raw")

    def __init__(self, value: object) -> None:
        self.raw: dict[str, object] = value if isinstance(value, dict) else {}
        self._folded = {fold(key): held for key, held in self.raw.items() if held is not None}

    def __bool__(self) -> bool:
        return bool(self._folded)

    def has(self, *names: str) -> bool:
        return any(fold(name) in self._folded for name in names)

    def get(self, *names: str) -> object:
        for name in names:
            value = self.raw.get(name)
            if value is None:
                value = self._folded.get(fold(name))
            if value is not None:
                return value
        return None

    def json(self, *names: str) -> object:
        """The value, parsed if it is an object or array inside a string."""
        return embedded(self.get(*names))

    def text(self, *names: str) -> str:
        return next((text for name in names if (text := label(self.get(name)))), "")

    def word(self, *names: str) -> str:
        """One of a fixed set of values, in lower case."""
        return self.text(*names).strip().lower()

    def flag(self, *names: str) -> bool:
        return self.get(*names) is True or self.word(*names) == "true"

    def number(self, *names: str) -> float | None:
        return next((found for name in names if (found := number(self.get(name))) is not None), None)

    def count(self, *names: str) -> int | None:
        found = self.number(*names)
        return None if found is None else int(found)

    def sub(self, *names: str) -> "Fields":
        for name in names:
            if (value := self.get(name)) and (found := Fields(embedded(value))):
                return found
        return Fields(None)

    def items(self, *names: str) -> list[object]:
        return next((found for name in names if isinstance(found := self.json(name), list) and found), [])

    def each(self, *names: str) -> list["Fields"]:
        return [Fields(item) for item in self.items(*names) if isinstance(item, dict)]

    def without(self, *names: str) -> dict[str, object]:
        used = set(map(fold, names))
        return {key: held for key, held in self.raw.items() if held is not None and fold(key) not in used}


def label(value: object) -> str:
    """A name or an id as text."""
    if isinstance(value, str):
        return value
    return str(value) if type(value) is int else ""


def number(value: object) -> float | None:
    """A count, cost or duration, also if it was saved as text. None if it cannot be one."""
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        return None
    try:
        found = float(value)
    except (ValueError, OverflowError):
        return None
    return found if math.isfinite(found) and 0 <= found < 1e14 else None


def error_text(value: object) -> str | None:
    """`Type: message` from the ways in which an error is logged."""
    if isinstance(value, dict) and value:
        error = Fields(value)
        parts = error.text("type", "name", "code"), error.text("message", "msg", "detail")
        return ": ".join(filter(None, parts)) or "Error"
    if not value:
        return None
    return value if isinstance(value, str) else "Error"
