"""Generic event logs: JSON objects with a kind and a time."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, cast

from ...errors import StoreError
from ..files import documents, source
from ..files.documents import Flaws, NotJson
from ..files.naming import as_path, id_of, name_of
from ..files.source import FileText
from ..imported import ImportedRun
from ..steps.draft import Facts
from ..values import spellings as f
from ..values.fields import Fields
from ..values.plain import plain

if TYPE_CHECKING:
    from ..eventlog.file import EventFile
    from ..eventlog.table import EventTable

NAME = "event log"


class EventLog(ImportedRun):
    """A run from an event log. It answers a query from the text, without making a `Step` of each event."""

    searches_itself = True

    def data_column(self, key: str) -> Iterable[object]:
        import pandas as pd

        return pd.Series(cast("EventTable", self._contents).data_column(key), dtype=object, copy=False)

    def steps_holding(self, text: str) -> Iterable[int]:
        return cast("EventTable", self._contents).holding(text).tolist()


def matches(record: Fields) -> bool:
    return any(isinstance(record.get(name), str) for name in f.KIND) and record.has(*f.TIME)


def from_jsonl(path: str | os.PathLike[str]) -> ImportedRun:
    """The events of one file, which may still be growing."""
    return from_sources([source.load(as_path(path))])


def from_list(events: Iterable[Mapping[str, object]]) -> ImportedRun:
    """Events that are in memory. Their values are copied, as JSON would hold them."""
    if isinstance(events, str | bytes | Mapping) or not isinstance(events, Iterable):
        raise StoreError(f"Expected a list of events, each a dict, not a {type(events).__name__}.")
    text = FileText("The list", _as_lines(plain(event) for event in events))
    from ..eventlog.file import EventFile

    return _log([EventFile(text, "item")], Facts(id_of(text.data)), None)


def from_directory(path: str | os.PathLike[str]) -> ImportedRun:
    """The events of every log in a directory, merged by time. Files that appear later join in."""
    directory = as_path(path)
    return from_sources([source.load(file) for file in source.files_in(directory)], directory)


def from_sources(texts: list[FileText], directory: Path | None = None) -> ImportedRun:
    if directory and not texts:
        raise StoreError(f"{directory} has no .jsonl, .ndjson, .json or .log file. Check the path.")
    facts = Facts(id_of(*(text.data for text in texts)), name_of(directory or texts[0].path))
    return _log([_file(text, strict=directory is None) for text in texts], facts, directory)


def _file(text: FileText, *, strict: bool) -> EventFile:
    from ..eventlog.file import EventFile

    if text.data.isspace() or not text.data:
        return EventFile(text)
    if documents.one_a_line(text) and not documents.is_one_line(text):
        return EventFile(text)
    flaws = Flaws(text.name)
    try:
        found = documents.in_a_row(text, flaws)
    except (NotJson, StoreError) as error:
        # A log's first line may still be being written, and a directory may hold anything.
        if strict and isinstance(error, StoreError) and b"\n" in text.data.strip():
            raise
        return EventFile(text)
    if len(found) == 1 and matches(Fields(found[0])) and documents.is_one_line(text):
        return EventFile(text)
    notes = text.notes + flaws.notes()
    return EventFile(FileText(text.name, _as_lines(_items(found)), notes), "item")


def _items(found: list[object]) -> Iterable[object]:
    for value in found:
        held = Fields(value)
        lists = (item for item in held.raw.values() if isinstance(item, list) and not matches(held))
        events = next((item for item in lists if any(matches(Fields(event)) for event in item[:50])), value)
        yield from events if isinstance(events, list) else [events]


def _as_lines(events: Iterable[object]) -> bytes:
    return "".join(json.dumps(event, ensure_ascii=False) + "\n" for event in events).encode(errors="replace")


def _log(files: list[EventFile], facts: Facts, directory: Path | None) -> ImportedRun:
    from ..eventlog.table import EventTable

    def table() -> EventTable:
        chunks = [chunk for file in files for chunk in file.chunks]
        return EventTable(chunks, Facts(facts.id, facts.name), [n for file in files for n in file.notes()])

    def grown() -> EventTable | None:
        changed = [file.read_on() for file in files]
        if directory and directory.is_dir():
            known = {file.name for file in files}
            for path in source.files_in(directory):
                if str(path) not in known:
                    files.append(_file(source.load(path), strict=False))
                    changed.append(True)
        return table() if any(changed) else None

    first = table()
    # A log whose only line is cut off may still be being written.
    problems = [flaws for file in files if set((flaws := file.flaws()).skipped) - {documents.CUT_OFF}]
    if not len(first) and problems:
        raise StoreError(
            f"{problems[0].name} has no event that can be read: {problems[0].reasons()}. Each must be a JSON "
            f"object with a kind ({', '.join(f.KIND[:5])}) and a time ({', '.join(f.TIME[:3])})."
        )
    return EventLog(first, NAME, grown if directory or files[0].path else None)
