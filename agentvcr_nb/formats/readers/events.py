"""Generic event logs: JSON objects with a kind and a time."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, cast

from ...errors import StoreError
from ...state.previews import clip
from ..eventlog import run_ids
from ..eventlog.field_names import FieldNames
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
    from ..eventlog.chunk import Chunk
    from ..eventlog.file import EventFile
    from ..eventlog.table import EventTable

NAME = "event log"
HINT = 'If its events have other keys, name them: vcr.load(path, fields={"kind": ..., "timestamp": ...}).'
_SAMPLE = 400
"""About how many events are looked at, to see whether a log holds several runs."""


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


def from_sources(
    texts: list[FileText], directory: Path | None = None, names: FieldNames = (), *, last_resort: bool = False
) -> ImportedRun:
    """As the `last_resort`, the files may be in some unknown format, so a log with no call warns."""
    if directory and not texts:
        raise StoreError(f"{directory} has no .jsonl, .ndjson, .json or .log file. Check the path.")
    facts = Facts(id_of(*(text.data for text in texts)), name_of(directory or texts[0].path))
    files = [_file(text, names, strict=directory is None) for text in texts]
    return _log(files, facts, directory, names, last_resort=last_resort)


def records_in(text: FileText, names: FieldNames, notes: list[str], *, strict: bool) -> list[Fields]:
    """The events of a file that can be read. What was wrong with the others is added to `notes`."""
    file = _file(text, names, strict=strict)
    found = [Fields(chunk.row(at)) for chunk in file.chunks for at in range(len(chunk))]
    if strict and not found:
        _refuse_if_flawed([file], names)
    notes += file.notes() + _lacking(text.name, file.chunks, names)
    return found


def table_of(events: list[Fields], where: str, names: FieldNames) -> EventTable:
    """The steps of some of a file's events."""
    from ..eventlog import unread
    from ..eventlog.file import EventFile
    from ..eventlog.table import EventTable

    file = EventFile(FileText(where, _as_lines(event.raw for event in events)), "item", names)
    table = EventTable(file.chunks, Facts(), [], names)
    table.notes += unread.warnings_of(where, table)
    return table


def holds_several(where: str, count: str) -> str:
    return f"{where} holds {count} runs, which are shown as one. vcr.runs({where!r}) opens each by itself."


def _file(text: FileText, names: FieldNames, *, strict: bool) -> EventFile:
    from ..eventlog.file import EventFile

    if text.data.isspace() or not text.data:
        return EventFile(text, names=names)
    if documents.one_a_line(text) and not documents.is_one_line(text):
        return EventFile(text, names=names)
    flaws = Flaws(text.name)
    try:
        found = documents.in_a_row(text, flaws)
    except (NotJson, StoreError) as error:
        # A log's first line may still be being written, and a directory may hold anything.
        if strict and isinstance(error, StoreError) and b"\n" in text.data.strip():
            raise
        return EventFile(text, names=names)
    if len(found) == 1 and _is_event(found[0], names) and documents.is_one_line(text):
        return EventFile(text, names=names)
    notes = text.notes + flaws.notes()
    return EventFile(FileText(text.name, _as_lines(_items(found, names)), notes), "item", names)


def _is_event(value: object, names: FieldNames) -> bool:
    record = Fields(value)
    given = {usual[0]: record.get(key, key.partition(".")[0]) for usual, key in names}
    if isinstance(given.get("kind"), dict):  # The kind lies inside it.
        given["kind"] = ""
    return matches(Fields(record.raw | given))


def _items(found: list[object], names: FieldNames) -> Iterable[object]:
    for value in found:
        held = () if _is_event(value, names) else Fields(value).raw.values()
        lists = (item for item in held if isinstance(item, list))
        events = next((item for item in lists if any(_is_event(event, names) for event in item[:50])), value)
        yield from events if isinstance(events, list) else [events]


def _as_lines(events: Iterable[object]) -> bytes:
    return "".join(json.dumps(event, ensure_ascii=False) + "\n" for event in events).encode(errors="replace")


def _log(
    files: list[EventFile],
    facts: Facts,
    directory: Path | None,
    names: FieldNames = (),
    *,
    last_resort: bool = False,
) -> ImportedRun:
    from ..eventlog import unread
    from ..eventlog.table import EventTable

    def table() -> EventTable:
        chunks = [chunk for file in files for chunk in file.chunks]
        notes = [note for file in files for note in file.notes()]
        found = EventTable(chunks, Facts(facts.id, facts.name), notes, names)
        where = str(directory or files[0].name)
        notes += _lacking(where, chunks, names)
        if last_resort and len(found) and not any(map(f.is_call, found.kinds)):
            notes.append(_no_call(where, found.kinds))
        if last_resort:
            notes += unread.warnings_of(where, found)
        if last_resort and run_ids.are_several(_sample(chunks), names):
            notes.append(holds_several(where, "several"))
        return found

    def grown() -> EventTable | None:
        changed = [file.read_on() for file in files]
        if directory and directory.is_dir():
            known = {file.name for file in files}
            for path in source.files_in(directory):
                if str(path) not in known:
                    files.append(_file(source.load(path), names, strict=False))
                    changed.append(True)
        return table() if any(changed) else None

    first = table()
    if not len(first):
        _refuse_if_flawed(files, names)
    return EventLog(first, NAME, grown if directory or files[0].path else None)


def _sample(chunks: list[Chunk]) -> list[Fields]:
    """Events from all over a log, which may be too large to decode."""
    stride = 1 + sum(map(len, chunks)) // _SAMPLE
    return [Fields(chunk.row(at)) for chunk in chunks for at in range(0, len(chunk), stride)]


def _lacking(where: str, chunks: list[Chunk], names: FieldNames) -> list[str]:
    lacking = [key for usual, key in names if usual != f.RUN and not any(key in c.named for c in chunks)]
    if not lacking or not chunks:
        return []
    return [f"No event in {where} has {' or '.join(map(repr, lacking))}, which fields= names."]


def _refuse_if_flawed(files: list[EventFile], names: FieldNames) -> None:
    # A log whose only line is cut off may still be being written.
    problems = [flaws for file in files if set((flaws := file.flaws()).skipped) - {documents.CUT_OFF}]
    if problems:
        raise StoreError(
            f"{problems[0].name} has no event that can be read: {problems[0].reasons()}. Each must be a JSON "
            f"object with a kind ({_sought(f.KIND, names)}) and a time ({_sought(f.TIME, names)}). {HINT}"
        )


def _sought(usual: tuple[str, ...], names: FieldNames) -> str:
    return dict(names).get(usual) or ", ".join(usual[:5])


def _no_call(where: str, kinds: list[str]) -> str:
    listed = ", ".join(clip(kind, 40) for kind in kinds[:8]) + ", ..." * (len(kinds) > 8)
    return (
        f"{where} was read as a plain event log, and no model or tool call was found in it. Its kinds are: "
        f"{listed}. If it has calls, their kind is under another key, which fields= can name, or its format "
        "needs a reader of its own."
    )
