"""One field of many events as an array. A value of the wrong type counts as missing."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import reduce
from itertools import repeat
from operator import sub
from typing import Any

import numpy as np

from ..values import spellings as f
from ..values import times
from ..values.fields import error_text, label, number

_UTC_DATE = re.compile(r"(\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d{1,9})?)(?:Z|\+00:00)?", re.ASCII)
_DIGITS_ALIKE = bytes.maketrans(b"123456789", b"0" * 9)
_NOTHING = {None: np.nan}


def as_moments(values: list[Any]) -> np.ndarray:
    """What `times.moment` gives for each value, with -1 for None. All dates or all numbers go faster."""
    found, sorts = None, set(map(type, values))
    try:
        if sorts == {str} and values[0][4:5] == "-" and (found := _uniform_dates(values)) is None:
            dates = list(map(datetime.fromisoformat, values))
            since = map(sub, dates, repeat(datetime(1970, 1, 1, tzinfo=dates[0].tzinfo and UTC)))
            found = np.fromiter(map(timedelta.total_seconds, since), float, len(values)) * 1e6
        elif sorts <= {int, float} and (given := np.fromiter(values, float, len(values))).max() < 1e17:
            found = given * np.select(
                [given < below for below, _ in times.UNITS], [s for _, s in times.UNITS]
            )
    except (ValueError, TypeError, OverflowError):
        pass
    if found is not None and ((found >= 0) & (found < times.LATEST)).all():
        return found.round().astype(np.int64)
    return np.array([-1 if at is None else at for at in map(times.moment, values)], np.int64)


def as_texts(values: Sequence[object]) -> np.ndarray:
    """Names as text, and None for none. Equal texts share one object, which saves memory."""
    shared: dict[object, object] = {"": None}
    try:
        found = np.fromiter(map(shared.setdefault, values, values), object, len(values))
        if set(map(type, shared)) <= {str, type(None)}:
            return found
    except TypeError:  # a list or a dict
        pass
    return as_texts([label(value) for value in values])


def as_numbers(values: list[Any]) -> np.ndarray:
    try:
        if (sorts := set(map(type, values))) <= {int, float, type(None)}:
            numbers = map(_NOTHING.get, values, values) if type(None) in sorts else values
            found = np.fromiter(numbers, float, len(values))
            return np.where((found >= 0) & (found < 1e14), found, np.nan)
    except OverflowError:
        pass
    return np.array(list(map(number, values)), float)


def as_ids(values: Sequence[object]) -> np.ndarray:
    """The hash of each id, and 0 for none. As text, the ids would take most of a large log's memory."""
    if set(map(type, values)) != {str}:
        values = [value if type(value) is str else label(value) for value in values]
    return np.fromiter(map(hash, values), np.int64, len(values))


def as_phases(values: Sequence[object]) -> np.ndarray:
    texts = as_texts(values)
    phases = {text: f.phase_of(text) for text in set(texts)}
    return np.fromiter(map(phases.__getitem__, texts), np.int8, len(texts))


def as_errors(values: Sequence[object]) -> np.ndarray:
    return as_texts([error_text(value) if value else None for value in values])


def _uniform_dates(values: list[str]) -> np.ndarray | None:
    """Dates in UTC that differ from the first only in its digits, as one logger writes them."""
    first, text = _UTC_DATE.fullmatch(values[0]), "\n".join([*values, ""]).encode()
    pattern = text.translate(_DIGITS_ALIKE)
    if not first or pattern != pattern[: len(values[0]) + 1] * len(values):
        return None
    grid, width = np.frombuffer(text, np.uint8).reshape(len(values), -1).T.copy(), len(first[1])
    if not (grid[width:] == grid[width:, :1]).all():
        return None
    # By arithmetic, since numpy's own parser crashes the process on an impossible date in a long array.
    spans = (0, 4), (5, 7), (8, 10), (11, 13), (14, 16), (17, 19), (20, min(max(width, 20), 26))
    digits = grid[:26].astype(np.int64) - ord("0")
    year, month, day, hour, minute, second, fraction = (
        reduce(lambda number, digit: number * 10 + digit, digits[a:b]) if b > a else 0 for a, b in spans
    )
    months = np.asarray((year - 1970) * 12 + month - 1).view("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1)
    real = (month >= 1) & (month <= 12) & (days.astype(months.dtype) == months)
    if not np.all(real & (hour < 24) & (minute < 60) & (second < 60)):
        return None
    seconds = days.view(np.int64) * 86400 + hour * 3600 + minute * 60 + second
    return seconds * 1e6 + fraction * 10 ** (26 - spans[-1][1])
