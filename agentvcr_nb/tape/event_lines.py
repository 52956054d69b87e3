"""One run's events, read as far as they are asked for.

An event is three lines of JSON: a small head, a body with its payloads, and a delta of the state.
While a run goes on, each event is a row. When it ends, rows are packed into segments.
"""

import contextlib
import threading
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from operator import itemgetter
from typing import Any, Protocol, TypeVar

from ..data.json_values import map_text
from ..errors import StoreError
from ..state.codec.nodes import Delta, StoredChange, delta_from
from ..state.values.bulk import in_bulk
from . import blobs, file_items, heads, json_lines, segments
from .blobs import MARK, to_bytes, to_text
from .bodies import BODY_OF
from .events import Event, FilesEvent
from .fields import Record
from .row import RunRow
from .segments import SEGMENT
from .signing import sign

HEAD, BODY, DELTA = range(3)
T = TypeVar("T")
R = TypeVar("R", bound=Record)
_CHANGES = list[StoredChange]
_CACHED_BYTES = 2**26
_LONG_LINE = 50_000


class RunSource(Protocol):
    """A store or an `.avcr` file."""

    location: str

    def rows(self, **equal: object) -> list[RunRow]: ...
    def events(self, run: str, since: int = 0) -> list[tuple[int, bytes]]: ...
    def blob(self, ref: str) -> bytes: ...

    def find_blobs(self, refs: Iterable[str]) -> dict[str, bytes]:
        """Those that are there and match their hashes, where reading many at once is quicker."""


class EventLines:
    """The signed lines of one run. They are fetched and parsed when they are first asked for."""

    def __init__(self, run: str, source: RunSource | None, *, own: bool = False) -> None:
        self.run, self.source = run, source
        self._heads: list[Any] = []
        self._skimmed: list[tuple[int, int]] = []
        """Where each segment starts and stops. Its heads are None until one is asked for."""
        self.unsaved: dict[str, bytes] = {}
        """Blobs that the store does not have yet."""
        self.signature = ""
        """It covers all the events so far."""
        self.discredited = False
        """True if the run's row or its file was tampered with. The signature then counts for nothing."""
        self.in_store = not own
        """Whether any of it has reached its source."""
        self.lender: EventLines | None = None
        """The run whose files this one names. It has the blobs that this one's source may lack."""
        self._own = own
        self._lines: tuple[list[Any], ...] = ([], [], [])
        """A line, or the segment that holds it as `(reference, first event, last event)`."""
        self._texts: dict[str, str] = {}
        self._cached = 0
        self._verified, self._chain = 0, ""
        self._lock = threading.RLock()

    def __len__(self) -> int:
        return len(self._heads)

    @property
    def heads(self) -> list[Event]:
        if self._skimmed:
            with self._lock:
                for first, _ in self._skimmed:
                    self.head(first)
                self._skimmed = []
        return self._heads

    def head(self, position: int) -> Event:
        if self._heads[position] is None:
            with self._lock:
                if self._heads[position] is None:
                    self._parse(*self._skimmed[bisect_right(self._skimmed, position, key=itemgetter(0)) - 1])
        return self._heads[position]

    def _parse(self, start: int, stop: int) -> None:
        self.line(start, HEAD)
        try:
            self._heads[start:stop] = heads.read(self._lines[HEAD][start:stop])
        except (ValueError, TypeError, RecursionError) as error:
            raise self.damaged(error) from None

    def add(self, head: Event, lines: tuple[str, ...]) -> bytes:
        """Signs it. Returns it as a row."""
        data = to_bytes("\n".join(lines))
        with self._lock:
            self.signature = sign(self.signature, data)
            mine = self._lines
            mine[HEAD].append(lines[HEAD])
            mine[BODY].append(lines[BODY])
            mine[DELTA].append(lines[DELTA])
            self._heads.append(head)
            return b"%b\n%b" % (self.signature.encode(), data)

    def become(self, other: "EventLines") -> None:
        """Takes over the lines of a masked copy of itself.

        The heads change in place, since steps hold them.
        """
        with self._lock:
            for mine, theirs in zip(self.heads, other.heads, strict=False):
                for name in mine.__struct_fields__:
                    setattr(mine, name, getattr(theirs, name))
            self._lines, self.signature = other._lines, other.signature
            self._heads += other.heads[len(self) :]

    def pull(self, *, skim: bool = False) -> None:
        """Reads what the source has gained. With `skim`, a packed run's heads wait until they are wanted."""
        with self._lock:
            rows = self.source.events(self.run, len(self)) if self.source else []
            try:
                for last, data in rows:
                    signature, *parts = to_text(data).split("\n", 3)
                    if skim and parts[HEAD].startswith(MARK):
                        self._skim(last, *parts)
                    else:
                        self._take(last, *parts)
                    self.signature = signature
            except (ValueError, TypeError, LookupError, RecursionError) as error:
                raise self.damaged(error) from None

    def _skim(self, last: int, head: str, body: str, delta: str) -> None:
        first = len(self)
        if not 0 <= last - first < SEGMENT:
            raise ValueError("some of its events are missing")
        for lines, ref in zip(self._lines, (head, body, delta), strict=True):
            lines += [(ref, first, last)] * (last + 1 - first)
        self._skimmed.append((first, last + 1))
        self._heads += [None] * (last + 1 - first)

    def _take(self, last: int, head: str, body: str, delta: str) -> None:
        rest: tuple[object, object] = body, delta
        packed = head.startswith(MARK)
        raw = (self._blob(head) if packed else head).split("\n", SEGMENT - 1)
        first = last + 1 - len(raw)
        if packed:
            rest = (body, first, last), (delta, first, last)
        if not 0 <= first <= len(self) <= last:
            raise ValueError("some of its events are missing")
        raw = raw[len(self) - first :]
        found = heads.read(raw)
        self._lines[HEAD].extend(raw)
        self._lines[BODY].extend([rest[0]] * len(raw))
        self._lines[DELTA].extend([rest[1]] * len(raw))
        self._heads += found

    def damaged(self, cause: object) -> StoreError:
        where = f" in {self.source.location}" if self.source else ""
        return StoreError(f"Run {self.run}{where} is damaged: {cause!s:.200}.")

    def line(self, position: int, part: int) -> str:
        lines = self._lines[part]
        if type(lines[position]) is tuple:
            with self._lock:
                if type(segment := lines[position]) is tuple:
                    ref, first, last = segment
                    found = self._blob(ref).split("\n", SEGMENT)
                    if len(found) != last + 1 - first:
                        raise self.damaged("some of its events are missing")
                    for at, line in enumerate(found, first):
                        if lines[at] is segment:
                            lines[at] = line
        return lines[position]

    def delta(self, position: int, *, with_texts: bool = False) -> Delta:
        """Without `with_texts`, its long texts are still references: `text` gives them."""
        line = self.line(position, DELTA)
        if not line:
            return []
        with in_bulk() if len(line) > _LONG_LINE else contextlib.nullcontext():
            return delta_from(self._parsed(line, _CHANGES, with_texts))

    def body(self, position: int, shape: type[R], *, with_texts: bool = True) -> R:
        return self._parsed(self.line(position, BODY) or "{}", shape, with_texts)

    def body_of_any(self, position: int) -> Record | None:
        """For copying a run: the body of whatever event is there, if it has one."""
        shape = BODY_OF.get(type(self.head(position)))
        return self.body(position, shape) if shape else None

    def _parsed(self, line: str, shape: type[T], with_texts: bool) -> T:
        try:
            if with_texts and MARK in line:
                return json_lines.convert(map_text(json_lines.parse(line, object), self.text), shape)
            return json_lines.parse(line, shape)
        except (ValueError, TypeError, RecursionError) as error:
            raise self.damaged(error) from None

    def text(self, stored: str) -> str:
        if not stored.startswith(MARK):
            return stored
        found = self._texts.get(stored)
        if found is None:
            found = self._blob(stored)
            self.remember(stored, found)
        return found

    def prefetch(self, refs: Iterable[str]) -> None:
        """Reads many long texts at once. What is missing or damaged is left for `text` to report."""
        wanted = [ref for ref in refs if ref not in self._texts]
        if wanted and self.source and self.in_store:
            with contextlib.suppress(StoreError, ValueError):
                for ref, data in self.source.find_blobs(wanted).items():
                    self.remember(ref, to_text(data))

    def remember(self, ref: str, text: str) -> None:
        if self._cached > _CACHED_BYTES:
            self._texts, self._cached = {}, 0
        self._texts[ref] = text
        self._cached += len(text)

    def data(self, ref: str) -> bytes:
        """A blob of this run."""
        if (data := self.unsaved.get(ref)) is not None:
            return data
        if self.lender:
            with contextlib.suppress(StoreError):
                return self.lender.data(ref)
        if self.source is None or not blobs.REFERENCE.fullmatch(f'"{ref}"'):
            raise self.damaged("a value is missing")
        data = self.source.blob(ref)
        if blobs.reference(data) != ref:
            raise self.damaged("a value does not match its hash")
        return data

    def loader(self, refs: Iterable[str]) -> Callable[[str], bytes]:
        """Like `data`, with these blobs read at once."""
        found = self.source.find_blobs(refs) if self.source and self.in_store else {}
        return lambda ref: found.get(ref) or self.data(ref)

    def _blob(self, ref: str) -> str:
        try:
            return to_text(self.data(ref))
        except ValueError as error:
            raise self.damaged(error) from None

    def pages(self) -> list[str]:
        """The references of the pages that list its files."""
        listed = (ref for head in self.heads if type(head) is FilesEvent for ref in head.pages)
        return list(dict.fromkeys(listed))

    def page(self, ref: str) -> file_items.Tree:
        try:
            return file_items.read_page(self.data(ref))
        except (ValueError, RecursionError) as error:
            raise self.damaged(error) from None

    def file_references(self) -> set[str]:
        """The pages, and the blobs of all files in them."""
        pages = self.pages()
        return {*pages, *(ref for page in pages for item in self.page(page).values() for ref in item.refs)}

    def signed_by_user(self) -> bool:
        if self._own or self.discredited:
            return not self.discredited
        with self._lock:
            while self._verified < len(self):
                lines = "\n".join(self.line(self._verified, part) for part in (HEAD, BODY, DELTA))
                self._verified, self._chain = self._verified + 1, sign(self._chain, to_bytes(lines))
            return bool(self.signature) and self._chain == self.signature

    def segments(self) -> tuple[list[tuple[int, bytes]], dict[str, bytes]]:
        """The packed rows, and the blobs that they consist of."""
        signature, count = self._end()
        lines = [self._loaded(part, 0, count) for part in (HEAD, BODY, DELTA)]
        return segments.packed(self.heads[:count], lines, signature)

    def _end(self) -> tuple[str, int]:
        with self._lock:
            return "" if self.discredited else self.signature, len(self)

    def references(self, stop: int | None = None) -> Iterator[str]:
        """The long texts that the events refer to. Some come more than once."""
        count = len(self) if stop is None else stop
        for part in (BODY, DELTA):
            for start in range(0, count, SEGMENT):
                text = "\n".join(self._loaded(part, start, min(start + SEGMENT, count)))
                yield from blobs.REFERENCE.findall(text)

    def _loaded(self, part: int, start: int, stop: int) -> list[str]:
        found = self._lines[part][start:stop]
        return [self.line(at, part) for at in range(start, stop)] if tuple in map(type, found) else found

    def whole(self) -> tuple[list[tuple[int, bytes]], dict[str, bytes]]:
        """The packed rows, and every blob that they need."""
        rows, texts = self.segments()
        texts.update((ref, to_bytes(self.text(ref))) for ref in dict.fromkeys(self.references()))
        texts.update((ref, self.data(ref)) for ref in sorted(self.file_references()))
        return rows, texts
