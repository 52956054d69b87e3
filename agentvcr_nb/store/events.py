"""One run's events, read as far as they are asked for.

An event is three lines of JSON: a small head, a body with its payloads, and a delta of the state.
While a run goes on, each event is a row. When it ends, rows are packed into segments, whose heads,
bodies and deltas are three blobs: a listing of the steps reads no state, and a branch shares the
segments that it has in common with its parent.
"""

import hmac
import json
import threading
from collections.abc import Iterator
from typing import Any, Protocol

from ..model.errors import StoreError
from ..state.identity import user_key
from ..state.secrets import map_text
from . import blobs
from .blobs import MARK, to_bytes, to_text
from .rows import Row

Head = dict[str, Any]
HEAD, BODY, DELTA = range(3)
SEGMENT = 256
_CACHED_BYTES = 2**26


class Source(Protocol):
    location: str

    def rows(self, **equal: Any) -> list[Row]: ...
    def events(self, run: str, since: int = 0) -> list[tuple[int, bytes]]: ...
    def blob(self, ref: str) -> bytes: ...


def sign(previous: str, lines: str) -> str:
    """A chain, so that a run which was killed is signed as far as it came."""
    return hmac.digest(user_key(), to_bytes(previous + lines), "sha256")[:16].hex()


class Events:
    def __init__(self, run: str, source: Source | None) -> None:
        self.run, self.source = run, source
        self.heads: list[Head] = []
        self.unsaved: dict[str, bytes] = {}
        """Blobs that the store does not have yet."""
        self.signatures: dict[int, str] = {}
        self._lines: tuple[list[Any], ...] = ([], [], [])
        """A line, or the segment that holds it as `(reference, first event)`."""
        self._texts: dict[str, str] = {}
        self._cached = 0
        self._verified, self._chain = 0, ""
        self._lock = threading.RLock()

    def add(self, head: Head, lines: tuple[Any, ...]) -> None:
        for part, line in zip(self._lines, lines, strict=True):
            part.append(line)
        self.heads.append(head)

    def pull(self) -> None:
        """Reads what the source has gained."""
        with self._lock:
            for last, data in self.source.events(self.run, len(self.heads)) if self.source else ():
                try:
                    self._take(last, to_text(data))
                except (ValueError, TypeError) as error:
                    raise self.damaged(error) from None

    def _take(self, last: int, row: str) -> None:
        signature, *lines = row.split("\n")
        if lines[0].startswith(MARK):
            raw = self._blob(lines[0]).split("\n")
            first = last + 1 - len(raw)
            rest: Any = [(ref, first) for ref in lines[1:]]
        else:
            raw, first, rest = lines[:1], last, lines[1:]
        if not 0 <= first <= len(self.heads):
            raise ValueError("some of its events are missing")
        raw = raw[len(self.heads) - first :]
        for line, head in zip(raw, json.loads(f"[{','.join(raw)}]"), strict=True):
            self.add(head, (line, *rest))
        self.signatures[last] = signature

    def damaged(self, cause: object) -> StoreError:
        where = f" in {self.source.location}" if self.source else ""
        return StoreError(f"Run {self.run}{where} is damaged: {cause}.")

    def line(self, position: int, part: int) -> str:
        lines = self._lines[part]
        if type(lines[position]) is tuple:
            with self._lock:
                if type(lines[position]) is tuple:
                    ref, first = lines[position]
                    for at, line in enumerate(self._blob(ref).split("\n")[: len(lines) - first], first):
                        lines[at] = line
        return lines[position]

    def parsed(self, position: int, part: int) -> Any:
        """With its long texts still as references: `text` gives them."""
        try:
            line = self.line(position, part)
            return json.loads(line) if line else None
        except (ValueError, TypeError, RecursionError) as error:
            raise self.damaged(error) from None

    def body(self, position: int) -> dict[str, Any]:
        body = self.parsed(position, BODY) or {}
        return map_text(body, self.text) if MARK in self.line(position, BODY) else body

    def text(self, stored: str) -> str:
        if not stored.startswith(MARK):
            return stored
        found = self._texts.get(stored)
        if found is None:
            if self._cached > _CACHED_BYTES:
                self._texts, self._cached = {}, 0
            found = self._texts[stored] = self._blob(stored)
            self._cached += len(found)
        return found

    def _blob(self, ref: str) -> str:
        data = self.unsaved.get(ref)
        if data is None:
            if self.source is None or not blobs.REFERENCE.fullmatch(f'"{ref}"'):
                raise self.damaged("a value is missing")
            data = self.source.blob(ref)
            if blobs.reference(data) != ref:
                raise self.damaged("a value does not match its hash")
        try:
            return to_text(data)
        except ValueError as error:
            raise self.damaged(error) from None

    def signed_by_user(self) -> bool:
        with self._lock:
            while self._verified < len(self.heads):
                at = self._verified
                chain = sign(self._chain, "\n".join(self.line(at, part) for part in (HEAD, BODY, DELTA)))
                expected = self.signatures.get(at, chain if at + 1 < len(self.heads) else "")
                if chain != expected:
                    return False
                self._verified, self._chain = at + 1, chain
            return True

    def segments(self) -> tuple[list[tuple[int, bytes]], dict[str, bytes]]:
        """The packed rows, and the blobs that they consist of."""
        rows, texts, first = [], {}, 0
        for last in sorted(self.signatures):
            if last + 1 - first >= SEGMENT or last + 1 == len(self.heads):
                parts = [
                    to_bytes("\n".join(self.line(at, p) for at in range(first, last + 1))) for p in range(3)
                ]
                refs = [blobs.reference(part) for part in parts]
                texts.update(zip(refs, parts, strict=True))
                rows.append((last, to_bytes("\n".join([self.signatures[last], *refs]))))
                first = last + 1
        return rows, texts

    def references(self) -> Iterator[str]:
        """The long texts that the events refer to. Some come more than once."""
        for position in range(len(self.heads)):
            for part in (BODY, DELTA):
                yield from blobs.REFERENCE.findall(self.line(position, part))

    def whole(self) -> tuple[list[tuple[int, bytes]], dict[str, bytes]]:
        """The packed rows, and every blob that they need."""
        rows, texts = self.segments()
        texts.update((ref, to_bytes(self.text(ref))) for ref in set(self.references()))
        return rows, texts
