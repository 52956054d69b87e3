"""Works out which format a file is in, from what it holds.

The registered readers are asked first. A file that none of them claims may still have one of the two general
shapes: an event log, or a list of messages.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from ..errors import StoreError
from ..state.previews import clip
from . import registry
from .conversions import TableText
from .files import documents
from .files.documents import Flaws, NotJson
from .files.source import FileText
from .readers import events, messages
from .registry import Reader
from .values import chat
from .values.fields import Fields

_SAMPLE = 200
"""How many records are looked at."""
_WRAPPERS = 2
"""How many levels of wrappers are taken off."""

MESSAGES = Reader.of_module(messages)


class UnknownFormat(StoreError):
    """A file is in no format that can be read. `problem` says why, without the list of formats."""

    def __init__(self, problem: str) -> None:
        self.problem = problem
        names = ", ".join(reader.name for reader in registry.readers())
        super().__init__(
            f"{problem} The formats that can be read: event logs (JSON objects with a kind and a timestamp), "
            f"OpenAI and Anthropic message lists, {names}, and agentvcr's own .avcr. {events.HINT}"
        )


@dataclass
class Detected:
    """A file whose format is known."""

    source: FileText
    reader: Reader | None
    """None for an event log, which is not read as a whole, and so has no records here."""
    records: list[Fields]
    notes: list[str]

    @property
    def format(self) -> str:
        return events.NAME if self.reader is None else self.reader.name


def detect(text: FileText) -> Detected:
    if not text.data or text.data.isspace():
        raise UnknownFormat(f"{text.name} is empty.")
    flaws, detector = Flaws(text.name), _Detector()
    if isinstance(text, TableText):
        return _table(text, [Fields(row) for row in documents.lines(text, flaws)], detector)
    if documents.one_a_line(text):
        lines = documents.lines(text, flaws)
        found = list(islice(lines, _SAMPLE))
        if detector.is_event_log(detector.records(found)) and not documents.is_one_line(text):
            return Detected(text, None, [], [])
        found += lines
    else:
        try:
            found = documents.in_a_row(text, flaws)
        except NotJson as error:
            raise UnknownFormat(f"{text.name} is not valid JSON: {error}.") from None
    records = detector.records(found)
    if detector.is_event_log(records):
        return Detected(text, None, [], [])
    reader = detector.claimant(records)
    if reader is None and any(map(messages.matches, records[:_SAMPLE])):
        reader = MESSAGES
    if reader is None and (held := messages.conversations_in(records)):
        reader, records = MESSAGES, held
    if reader is None:
        raise _unknown(text, records, flaws, detector.failures)
    return Detected(text, reader, records, text.notes + flaws.notes())


def _table(text: TableText, rows: list[Fields], detector: "_Detector") -> Detected:
    """Nearly any table has a kind and a time, so only a format with marks of its own is read."""
    if reader := detector.claimant(rows):
        return Detected(text, reader, rows, text.notes)
    columns = ", ".join(key[:40] for key in islice(rows[0].raw, 8))
    raise UnknownFormat(f"{text.name} is a table in no known format: it has the columns {columns}.")


def _unknown(text: FileText, records: list[Fields], flaws: Flaws, failures: dict[str, str]) -> UnknownFormat:
    if records and records[0].raw:
        keys = ", ".join(key[:40] for key in islice(records[0].raw, 8))
        problem = f"{text.name} is in no known format: its first object has the keys {keys}."
    else:
        problem = f"{text.name} is in no known format: it holds no JSON object with fields."
    if flaws.skipped:
        problem += f" Skipped {flaws.reasons()}."
    for name, error in failures.items():
        problem += f" The reader {name!r} raised {error} when it was asked."
    return UnknownFormat(problem)


class _Detector:
    """Asks the readers about the records of one file."""

    def __init__(self) -> None:
        self._readers = registry.readers()
        self.failures: dict[str, str] = {}
        """For each reader whose `matches` has raised, its first exception."""

    def records(self, found: Sequence[object], depth: int = 0) -> list[Fields]:
        """The objects, out of their arrays and out of wrappers such as `{"data": [...]}`."""
        records = _objects(found)
        if depth == _WRAPPERS or self.claimant(records):
            return records
        are_events = any(map(events.matches, records[:_SAMPLE]))
        # One document with a type and a time may be a wrapper. Among many events, a payload is only that.
        if are_events and len(records) > 1:
            return records
        keys: list[str] = []
        for wrapper in records[:3]:
            for key, held in islice(wrapper.raw.items(), _SAMPLE):
                probe = held[:_SAMPLE] if isinstance(held, list) else held
                inner = self.records([probe], depth + 1)
                if self.claimant(inner):
                    return self._under(key, records, depth)
                if not are_events and self.is_event_log(inner) and not messages.matches(wrapper):
                    keys.append(key)
        return self._under(keys[0], records, depth) if keys else records

    def _under(self, key: str, wrappers: list[Fields], depth: int) -> list[Fields]:
        return self.records([wrapper.raw.get(key) for wrapper in wrappers], depth + 1)

    def claimant(self, records: list[Fields]) -> Reader | None:
        """The registered reader that matches the earliest record."""
        for record in records[:_SAMPLE]:
            for reader in self._readers:
                if self._matches(reader, record):
                    return reader
        return None

    def is_event_log(self, records: list[Fields]) -> bool:
        sample = records[:_SAMPLE]
        # Messages may have a type and a time too, and so may a document that holds a conversation.
        if not any(map(events.matches, sample)) or all(map(messages.is_one, sample)):
            return False
        if all(map(messages.is_a_saved_conversation, sample)):
            return False
        return self.claimant(sample) is None

    def _matches(self, reader: Reader, record: Fields) -> bool:
        """Each reader is asked about every file, so its exceptions and the keys that it pops stay here."""
        try:
            return bool(reader.matches(dict(record.raw)))
        except Exception as error:
            self.failures.setdefault(reader.name, clip(repr(error)))
            return False


def _objects(found: Sequence[object]) -> list[Fields]:
    records: list[Fields] = []
    for value in found:
        if isinstance(value, dict):
            records.append(Fields(value))
        elif isinstance(value, list):
            is_one_of_many_talks = len(found) > 1 and value and all(map(chat.is_message, value[:3]))
            if is_one_of_many_talks:
                records.append(Fields({"messages": value}))
            else:
                records += _objects(value)
    return records
