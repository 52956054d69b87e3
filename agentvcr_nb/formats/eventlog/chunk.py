"""A stretch of a JSONL log as a few arrays. Payloads stay in the text until they are asked for."""

import json
import sys
from collections import deque
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from itertools import compress, repeat
from operator import contains, sub
from typing import Any

import msgspec
import numpy as np

from ..files import limits
from ..files.documents import CUT_OFF, NOT_JSON, parse
from ..values import times, tokens
from ..values.fields import error_text, fold, label, number
from . import spellings as f
from .previews import previews
from .spellings import Events

_LINES = msgspec.json.Decoder(dict[str, Any])
_NO_TIME = "no time, or one that is neither an ISO date nor an epoch number"


class Chunk:
    def __init__(self, data: bytes, start: int, stop: int, first_line: int, name: str) -> None:
        self._data, self._start, self._stop = data, start, stop
        self.skipped: list[tuple[str, int]] = []
        self._first_line = first_line
        lines = self._text().split(b"\n")
        self.newlines = len(lines) - 1
        lengths = np.fromiter(map(len, lines), np.int32, len(lines))
        self._ends = np.cumsum(lengths + 1, dtype=np.int32)
        for at in np.flatnonzero(lengths > limits.DEPTH * 2):
            limits.check_depth(lines[at], f"{name}: line {first_line + at}")
        self._kept, rows = self._parse(lines)
        """For each event, the place of its line in this chunk."""
        self._clean = not self.skipped
        self.columns: dict[str, np.ndarray] = self._read(rows) if rows else {}

    def __len__(self) -> int:
        return len(self._kept)

    def row(self, at: int) -> dict[str, Any]:
        line = self._kept[at]
        start = self._start + (int(self._ends[line - 1]) if line else 0)
        return parse(self._data[start : self._start + int(self._ends[line]) - 1])

    def values(self, key: str, decoder: msgspec.json.Decoder[Any]) -> list[Any]:
        """Each event's value for `key`. `decoder` reads just that, as `value`."""
        if self._clean and not self.skipped:
            try:
                return [row.value for row in decoder.decode_lines(self._text())]
            except (ValueError, msgspec.DecodeError):
                pass
        return [self.row(at).get(key) for at in range(len(self))]

    def holding(self, text: str) -> np.ndarray:
        """Which events have the text, in any case."""
        needle = json.dumps(text, ensure_ascii=False)[1:-1].casefold()
        if not text.isascii() or needle != text.lower() or ("/" in text and b"\\/" in self._text()):
            rows = (msgspec.json.encode(self.row(at)).decode().casefold() for at in range(len(self)))
            return np.fromiter(map(contains, rows, repeat(needle)), bool, len(self))
        lowered = self._text().lower()
        if needle.encode() not in lowered:
            return np.zeros(len(self), bool)
        return np.fromiter(map(contains, lowered.split(b"\n"), repeat(needle.encode())), bool)[self._kept]

    def _text(self) -> bytes:
        return self._data[self._start : self._stop]

    def _parse(self, lines: list[bytes]) -> tuple[np.ndarray, list[dict[str, Any]]]:
        try:
            rows = list(map(_LINES.decode, lines if lines[-1] else lines[:-1]))
            return np.arange(len(rows), dtype=np.int32), rows
        except (ValueError, RecursionError, msgspec.DecodeError):
            kept, rows = [], []
        for at in compress(range(len(lines)), map(bytes.strip, lines)):
            try:
                row = parse(lines[at])
                reason = "" if isinstance(row, dict) else "not a JSON object"
            except ValueError:
                reason = CUT_OFF if at == self.newlines else NOT_JSON
            if reason:
                self.skipped.append((reason, self._first_line + at))
            else:
                kept.append(at)
                rows.append(row)
        return np.array(kept, np.int32), rows

    def _read(self, rows: list[dict[str, Any]]) -> dict[str, np.ndarray]:
        events = Events(rows)
        kinds = kinds_of(events)
        moments = _moments(events.column(f.TIME, nested=False) or [None] * len(rows))
        good = (moments >= 0) & np.fromiter(map(bool, kinds), bool, len(rows))
        if not good.all():
            for at in np.flatnonzero(~good):
                self.skipped.append((_NO_TIME if kinds[at] else "no kind", self._first_line + self._kept[at]))
            self._kept = self._kept[good]
            return self._read(list(compress(rows, good))) if good.any() else {}
        found = {"time": moments, "kind": _texts(kinds)}
        for name, (names, convert) in _COLUMNS.items():
            if (values := events.column(names, nested=name not in ("id", "parent"))) is not None:
                found[name] = convert(values)
        if events.keys(("status", "level")):
            words = _texts(events.column(("status", "level"), nested=False, only=str) or [])
            found["failed"] = np.isin(words, [word for word in set(words) if word and f.is_failure(word)])
        return found | _previews(events)


def kinds_of(events: Events) -> list[Any]:
    kinds = events.column(f.KIND, nested=False, only=str) or [None] * len(events.rows)
    # In NVIDIA's ATOF, every start and end is of the kind `scope`.
    if "scope" in kinds and (categories := events.column(("category",), nested=False, only=str)):
        return [(c or kind) if kind == "scope" else kind for kind, c in zip(kinds, categories, strict=True)]
    return kinds


def _previews(events: Events) -> dict[str, np.ndarray]:
    """An event with no input, output or message shows whatever else it has."""
    nothing = [None] * len(events.rows)
    asked = events.column((*f.INPUT, *f.MESSAGE)) or nothing
    answered = events.column(f.OUTPUT) or nothing
    if None in asked:
        rest = [
            row for row, a, b in zip(events.rows, asked, answered, strict=True) if a is None and b is None
        ]
        hidden = events.keys((*f.KIND, *f.TIME))
        for key in set[str]().union(*rest):
            if key in hidden or fold(key) in f.HEADINGS:
                deque(map(dict.pop, rest, repeat(key), repeat(None)), 0)
        triples = zip(events.rows, asked, answered, strict=True)
        asked = [(row.get("data") or row or None) if a is None and b is None else a for row, a, b in triples]
    found = {"asked": np.array(previews(asked), object)}
    return found if answered is nothing else found | {"answered": np.array(previews(answered), object)}


def _moments(values: list[Any]) -> np.ndarray:
    """Microseconds, or -1. The first two ways are `times.moment` for a whole column of one sort."""
    found, sorts = None, set(map(type, values))
    try:
        if sorts == {str} and values[0][4:5] == "-":
            dates = list(map(datetime.fromisoformat, values))
            since = map(sub, dates, repeat(datetime(1970, 1, 1, tzinfo=dates[0].tzinfo and UTC)))
            found = np.fromiter(map(timedelta.total_seconds, since), float, len(values)) * 1e6
        elif sorts <= {int, float} and max(values) < 1e17:
            given = np.array(values, float)
            found = given * np.select(
                [given < below for below, _ in times.UNITS], [s for _, s in times.UNITS]
            )
    except (ValueError, TypeError, OverflowError):
        pass
    if found is not None and ((found >= 0) & (found < times.LATEST)).all():
        return found.round().astype(np.int64)
    return np.array([-1 if at is None else at for at in map(times.moment, values)], np.int64)


def _texts(values: list[Any]) -> np.ndarray:
    """Equal texts share one object."""
    if set(map(type, values)) - {str, type(None)}:
        values = [label(value) for value in values]
    shared = {text: sys.intern(text) if text else None for text in set(values)}
    return np.fromiter(map(shared.__getitem__, values), object, len(values))


def _numbers(values: list[Any]) -> np.ndarray:
    try:
        if set(map(type, values)) <= {int, float, type(None)}:
            found = np.array(values, float)
            return np.where((found >= 0) & (found < 1e14), found, np.nan)
    except OverflowError:
        pass
    return np.array(list(map(number, values)), float)


def _ids(values: list[Any]) -> np.ndarray:
    """Hashes, and 0 for none: a million ids as text would outweigh all else."""
    return np.array([hash(value if type(value) is str else label(value)) for value in values], np.int64)


def _phases(values: list[Any]) -> np.ndarray:
    texts = _texts(values)
    phases = {text: f.phase_of(text) for text in set(texts)}
    return np.fromiter(map(phases.__getitem__, texts), np.int8, len(texts))


def _errors(values: list[Any]) -> np.ndarray:
    return _texts([error_text(value) if value else None for value in values])


_COLUMNS: dict[str, tuple[tuple[str, ...], Callable[[list[Any]], np.ndarray]]] = {
    "name": (f.NAME, _texts),
    "agent": (f.AGENT, _texts),
    "lane": (f.LANE, _texts),
    "model": (f.MODEL, _texts),
    "error": (f.ERROR, _errors),
    "pair": (f.PAIR, _ids),
    "id": (f.OWN_ID, _ids),
    "parent": (f.PARENT, _ids),
    "phase": (f.PHASE, _phases),
    "milliseconds": (f.MILLISECONDS, _numbers),
    "seconds": (f.SECONDS, _numbers),
    "cost_usd": (f.COST, _numbers),
    "input_tokens": (tokens.INPUT, _numbers),
    "output_tokens": (tokens.OUTPUT, _numbers),
    "cached_tokens": (tokens.CACHED, _numbers),
    "cache_read_apart": (("cache_read_input_tokens",), _numbers),
    "cache_write_tokens": (("cache_creation_input_tokens",), _numbers),
}
