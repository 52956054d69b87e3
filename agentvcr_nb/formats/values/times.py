"""Moments as whole microseconds since 1970, in UTC."""

import re
from datetime import UTC, datetime, timedelta

from .doubts import doubt

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
LATEST = 9_000_000_000_000_000
"""In the year 2255. Nanoseconds, which pandas and OTLP count in, overflow soon after."""

UNITS = ((1e11, 1e6), (1e14, 1e3), (1e17, 1.0), (float("inf"), 1e-3))
"""A number below the first of a pair is multiplied by the second: seconds, then ms, µs and ns."""

_YEAR_FIRST = re.compile(r"^(\d{4})[/.](\d\d)[/.](\d\d)")


def moment(value: object) -> int | None:
    """From an ISO date, or an epoch number whose size tells its unit. A date with no zone is in UTC."""
    found = _moment(value)
    if found is None and value not in (None, ""):
        doubt("times that are neither ISO dates nor epoch numbers and were left out", value)
    return found


def _moment(value: object) -> int | None:
    if isinstance(value, str):
        value = _from_text(value.strip())
    if isinstance(value, datetime):
        found = microseconds(value)
    elif (type(value) is int or type(value) is float) and 0 <= value < 1e19:
        scale = next(scale for below, scale in UNITS if value < below)
        found = int(value) // 1000 if scale < 1 else round(value * scale)
    else:
        return None
    return found if 0 <= found < LATEST else None


def microseconds(when: datetime) -> int:
    return ((when if when.tzinfo else when.replace(tzinfo=UTC)) - _EPOCH) // _MICROSECOND


def as_datetime(at: int | None) -> datetime | None:
    return None if at is None else _EPOCH + at * _MICROSECOND


def seconds(start: int | None, end: int | None) -> float | None:
    return None if start is None or end is None or end < start else (end - start) / 1e6


def _from_text(text: str) -> datetime | float | None:
    for read in (int, float):
        try:
            return read(text)
        except ValueError:
            pass
    try:
        iso = _YEAR_FIRST.sub(r"\1-\2-\3", text).upper().removesuffix("UTC").rstrip()
        return datetime.fromisoformat(re.sub(r" (?=[+-]\d\d:?\d\d$)", "", iso))
    except ValueError:
        return None
