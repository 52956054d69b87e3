"""The one answer to "is this only a fresh id or clock reading?", for replays and for diffs.

Such values differ on every run, and say nothing of what an agent did. Hiding a real difference is worse than
showing a false one. So a time is fresh only if it lies within one of the runs: a meeting that has moved to
another day is a difference.
"""

import math
import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from uuid import UUID

from ..data.state import Change
from ..secrets.vault import vault

Window = tuple[float, float]
"""When a run started and ended, in seconds since 1970."""
ANY_TIME = [(0.0, math.inf)]

_SLACK_S = 60
_ID = (
    r"(?i:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})|[0-9a-f]{32}|[0-7][0-9A-HJKMNP-TV-Z]{25}"
    r"|[a-z]{2,12}[_-](?=[a-zA-Z]*\d)(?=\d*[a-zA-Z])[a-zA-Z0-9]{14,}"
    r"|(?:call|toolu|chatcmpl)[_-](?:[0-9a-f]*\d[0-9a-f]*(?:_\d+)?|[a-zA-Z0-9]{20,})"
    r"|(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{12,31}"
)
_TIME = (
    r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?(?:Z|[+-]\d\d:?\d\d)?"
    r"|[A-Z][a-z]{2},? (?:\d\d? [A-Z][a-z]{2} \d{4} [\d:]{8} GMT|[A-Z][a-z]{2} [ \d]\d [\d:]{8} \d{4})"
    r"|[12]\d{9}(?:\d{3}){0,3}(?:\.\d+)?"
)
CANDIDATES = re.compile(
    rf"(?<![^\W_])(?:(?P<id>{_ID})|{_TIME})(?![^\W_])|(?P<address>(?<= at )0x[0-9a-f]+(?=>))"
)
"""Matches the ids, the times and the memory addresses in a text."""
ID_MARK, TIME_MARK = "\0id", "\0time"

_STOPWATCH = re.compile(
    r"(\w*_)?(elapsed|latency|took|response_time|time_?to_?first_?(byte|token))(_?(time|ms|ns|s|sec|seconds))?",
    re.I,
)
_DURATION = re.compile(r"\w*(duration|time)s?(_?(ms|ns|s|sec|seconds))?", re.I)
_LAST_NAME = re.compile(r"([A-Za-z_]\w*)'?\]?(\[\d+\])*$")


def blanked(match: re.Match[str], windows: Sequence[Window]) -> str:
    """A mark in the place of a candidate that is fresh, or else the candidate itself."""
    if match["id"] or match["address"]:
        return ID_MARK
    moments = _readings(match[0])
    within = any(start - _SLACK_S <= moment <= end + _SLACK_S for moment in moments for start, end in windows)
    return TIME_MARK if within else match[0]


def is_stopwatch(path: str, value: object) -> bool:
    """Whether a value is a measured length of time.

    Under a name such as `elapsed_ms`, any is. Under `duration` or `total_time`, it may as well be the length
    of a meeting. It then has to be in fine units, or to be no round number.
    """
    if type(value) not in (int, float, timedelta) or not (name := _LAST_NAME.search(path[-200:])):
        return False
    if _STOPWATCH.fullmatch(name[1]):
        return True
    amount = value.total_seconds() if isinstance(value, timedelta) else value
    assert isinstance(amount, int | float)
    is_fine = name[1].lower().endswith(("_ms", "_ns")) or amount % 0.25 > 0
    # A larger one is a time of day, in seconds since 1970.
    return _DURATION.fullmatch(name[1]) is not None and is_fine and amount < 10**9


def is_measured(change: Change) -> bool:
    """Whether it is one length of time that was measured twice. One of the two may be round by chance."""
    sides = change.before, change.after
    are_amounts = all(type(side) in (int, float, timedelta) for side in sides)
    return are_amounts and any(is_stopwatch(change.path, side) for side in sides)


def is_fresh(change: Change, windows: Sequence[Window]) -> bool:
    """Whether two values differ only in ids, and in times that lie within the windows."""
    sides = change.before, change.after
    if is_measured(change) or is_masked_otherwise(change):
        return True
    if type(change.before) is not type(change.after) or not isinstance(
        change.after, str | int | float | datetime | UUID
    ):
        return False
    before, after = (CANDIDATES.sub(lambda match: blanked(match, windows), _text(side)) for side in sides)
    return before == after


def is_masked_otherwise(change: Change) -> bool:
    """An earlier release may have stored in the clear what is masked now, or the reverse."""
    before, after = change.before, change.after
    return type(before) is str and type(after) is str and vault.unmask(before) == vault.unmask(after)


def _text(value: object) -> str:
    return hex(value) if isinstance(value, int) and value.bit_length() > 4096 else str(value)


def _readings(text: str) -> Iterable[float]:
    """The moments that a text may mean, in seconds since 1970. A time without a zone is local or UTC."""
    try:
        if text[0].isalpha():
            when = parsedate_to_datetime(text)
        elif "-" in text:
            when = datetime.fromisoformat(text)
        else:
            return [float(text) / 10 ** (len(text.partition(".")[0]) - 10)]
        return [when.timestamp(), when.replace(tzinfo=when.tzinfo or UTC).timestamp()]
    except (ValueError, OverflowError, OSError):
        return []
