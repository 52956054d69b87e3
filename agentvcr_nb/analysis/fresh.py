"""Tells ids and clock readings, which differ on every run, from what an agent really did.

Hiding a real difference is worse than showing a false one. So a time is fresh only if it lies within a
run, and an id only if the other run never saw it and no edit made it: a meeting moved to another day
is a difference, and so is the other one of two listed orders.
"""

import hashlib
import pickle
import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

from ..data.run import RunLike
from ..data.state import Handle, Inert
from ..state.paths import suffix
from ..state.values import kinds
from .values import leaves, parts

_SLACK_S = 60
_ID = (
    r"(?i:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})|[0-9a-f]{32}|[0-7][0-9A-HJKMNP-TV-Z]{25}"
    r"|[a-z]{2,12}[_-](?=[a-zA-Z]*\d)(?=\d*[a-zA-Z])[a-zA-Z0-9]{14,}"
    r"|(?:call|toolu|chatcmpl)[_-](?:[0-9a-f]*\d[0-9a-f]*(?:_\d+)?|[a-zA-Z0-9]{20,})"
)
_TIME = (
    r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?(?:Z|[+-]\d\d:?\d\d)?"
    r"|[A-Z][a-z]{2},? (?:\d\d? [A-Z][a-z]{2} \d{4} [\d:]{8} GMT|[A-Z][a-z]{2} [ \d]\d [\d:]{8} \d{4})"
    r"|[12]\d{9}(?:\d{3}){0,3}(?:\.\d+)?"
)
_FRESH = re.compile(rf"(?<![^\W_])(?:(?P<id>{_ID})|{_TIME})(?![^\W_])|(?P<address> at 0x[0-9a-f]+>)")
_STOPWATCH = re.compile(r"(elapsed|latency|took|response_time)(_?(time|ms|s|sec|seconds))?", re.IGNORECASE)

Shape = tuple[str, tuple[str, ...]]
"""A value as text with its ids and fresh times cut out, and those ids."""


class Freshness:
    """First take the `shape` of every value of both runs; then `key` tells which of them may be alike."""

    def __init__(self, a: RunLike, b: RunLike) -> None:
        # A fork's clock readings come from its ancestors' tapes.
        self._windows = [w for run in (a, b) for kin in _lineage(run) if (w := _window(kin))]
        edited = [[edit.before, edit.after] for run in (a, b) for edit in run.edits]
        self._edited = {m[0] for _, leaf in leaves(edited) for m in _FRESH.finditer(_spelled(leaf) or "")}
        self._ids: tuple[set[str], set[str]] = (set(), set())
        self._twins: tuple[dict[str, str], dict[str, str]] = ({}, {})

    def shape(self, value: Any, side: int | None = None) -> Shape:
        """`side` is 0 or 1, for the run that holds the value."""
        lines = sorted(map(self._cut, _lines(value)), key=lambda line: line[0])
        ids = tuple(found for _, held in lines for found in held)
        if side is not None:
            self._ids[side].update(ids)
        return "\0\n".join(text for text, _ in lines), ids

    def key(self, shape: Shape) -> tuple[Any, ...]:
        text, ids = shape
        return text, *(found if all(found in seen for seen in self._ids) else None for found in ids)

    def alike(self, a: Shape, b: Shape) -> bool:
        """Ask in the runs' order: two ids that first meet here stand for each other from now on."""
        if self.key(a) != self.key(b):
            return False
        forth, back = self._twins
        for x, y in zip(a[1], b[1], strict=True):
            if x not in forth and y not in back:
                forth[x], back[y] = y, x
        return all(x == y or forth.get(x) == y for x, y in zip(a[1], b[1], strict=True))

    def only_fresh(self, a: Any, b: Any) -> bool:
        """Whether two values that differ do so only in what is fresh."""
        x, y = self.shape(a), self.shape(b)
        return ("\0id" in x[0] or "\0time" in x[0]) and self.alike(x, y)

    def _cut(self, line: str) -> Shape:
        ids: list[str] = []

        def blank(match: re.Match[str]) -> str:
            if match[0] in self._edited:
                return match[0]
            if match["id"]:
                ids.append(match[0])
            return (
                "\0id"
                if match["id"] or match["address"]
                else "\0time"
                if self._is_now(match[0])
                else match[0]
            )

        return _FRESH.sub(blank, line), tuple(ids)

    def _is_now(self, text: str) -> bool:
        return any(low <= moment <= high for moment in _readings(text) for low, high in self._windows)


def is_stopwatch(path: str) -> bool:
    """Whether a path ends in a key such as `elapsed_ms`."""
    return bool(_STOPWATCH.fullmatch(path.rpartition("['")[2].removesuffix("']")))


def _lines(value: Any) -> Iterator[str]:
    first: dict[int, tuple[str, Any]] = {}
    for path, part in parts(value):
        where = "".join(map(suffix, path))
        if type(part) in (int, float) and is_stopwatch(where):
            yield where
        elif (spelled := _spelled(part)) is not None:
            yield f"{where}={type(part).__name__} {spelled}"
        else:
            yield f"{where}={type(part).__name__} {first.setdefault(id(part), (where, part))[0]}"


def _spelled(part: Any) -> str | None:
    """All of a value that has no parts. None for one that has."""
    kind = kinds.kind_of(type(part))
    if type(part) is int and part.bit_length() > 4096:
        return hex(part)
    if kind in (kinds.ATOM, kinds.SCALAR) or type(part) in (Handle, Inert):
        return str(part)
    if kind == kinds.ENUM:
        return part._name_
    if kind != kinds.OPAQUE:
        return None
    try:
        return hashlib.sha256(pickle.dumps(part)).hexdigest()
    except Exception:
        return f"unlike any other: {id(part)}"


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


def _lineage(run: RunLike) -> list[RunLike]:
    others = {kin.id: kin for kin in run._tree()} if run.parent else {}
    found = [run]
    while (parent := others.pop(found[-1].parent or "", None)) is not None:
        found.append(parent)
    return found


def _window(run: RunLike) -> tuple[float, float] | None:
    if run.started is None:
        return None
    start = run.started.timestamp()
    last = run[len(run) - 1].timestamp if len(run) else None
    return start - _SLACK_S, max(start + (run.duration_s or 0), last.timestamp() if last else 0) + _SLACK_S
