"""Opens a file or a directory in whichever format it is."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from ..errors import StoreError, VCRError
from ..state.previews import clip
from . import conversions
from .detect import Detected, UnknownFormat, detect
from .eventlog import field_names
from .files import companions, source
from .files.naming import as_path, id_of, name_of
from .imported import ImportedRun
from .readers import events, jsonl, typed
from .registry import Reader
from .steps import replies
from .steps.contents import ImportedSteps, Listed
from .steps.draft import Reading
from .steps.logged import reading_of
from .steps.pieces import Piece, tied
from .values.doubts import noted
from .values.fields import Fields

_ROTATION = re.compile(r"(\.\d+)?(\.gz|\.zst)?$")


class ReaderFailed(StoreError):
    """A reader claimed a file, and then raised an exception, which is this one's cause."""


def read(
    path: str | os.PathLike[str], *, trust: bool = False, fields: Mapping[str, str] | None = None
) -> ImportedRun:
    """The run in a file, or in the files of a directory, which must be of one format.

    With `fields`, it is an event log.
    """
    path = as_path(path)
    directory = path if os.path.isdir(path) else None
    if fields is not None:
        names = field_names.checked(fields)
        files = conversions.files_in(path) if directory else [path]
        return events.from_sources(
            [conversions.load(file) for file in files], directory, names, last_resort=True
        )
    found = _in_directory(directory) if directory else with_companions(path, conversions.load(path))
    reader = found[0].reader
    if reader is None:
        return events.from_sources([file.source for file in found], directory, last_resort=True)
    check_trust(path, reader, trust)
    return ImportedRun(_contents(path, reader, found), reader.name, _follower(path, reader, found[0].source))


def check_trust(path: Path, reader: Reader, trust: bool) -> None:
    if reader.name == typed.NAME and not trust:
        raise StoreError(
            f"{path} is a jsonpickle export, and decoding one can run any code. If you trust where it came "
            "from, open it with vcr.load(path, trust=True)."
        )


def with_companions(path: Path, text: source.FileText) -> list[Detected]:
    """A file, and those of its format that hold the rest of its session, such as its subagents."""
    first = detect(text)
    found = [first]
    for file in companions.of_file(path) if first.reader else ():
        try:
            other = detect(source.load(file))
        except StoreError as error:
            first.notes.append(f"Left out: {error.problem if isinstance(error, UnknownFormat) else error}")
            continue
        if other.format == first.format:
            found.append(other)
        else:
            first.notes.append(f"Left out: {file} is in another format, {other.format}.")
    return found


def _in_directory(directory: Path) -> list[Detected]:
    found, unknown = [], []
    for file in conversions.files_in(directory):
        text = conversions.load(file)
        try:
            found.append(detect(text))
        except UnknownFormat as error:
            unknown.append((text, error.problem))
    if not found:
        raise UnknownFormat(" ".join([f"{directory} holds no trace.", *(why for _, why in unknown[:3])]))
    if len(formats := {file.format: file.source.name for file in found}) > 1:
        listed = ", ".join(f"{Path(name).name} ({format})" for format, name in formats.items())
        raise StoreError(f"{directory} holds files of several formats: {listed}. Load them one by one.")
    if found[0].reader is None:
        # A log that is still empty, or has only a part of its first line, may grow.
        return found + [Detected(text, None, [], []) for text, _ in unknown]
    found[0].notes += [f"Left out: {why}" for _, why in unknown]
    return found


def _contents(path: Path, reader: Reader, found: list[Detected]) -> ImportedSteps:
    contents = contents_of(path, reader, [record for file in found for record in file.records])
    contents.notes += [note for file in found for note in file.notes]
    contents.facts.id = contents.facts.id or id_of(*(file.source.data for file in found))
    runs = len(joined([(file, pieces_of(path, reader, file.records)) for file in found]))
    if runs > 1:
        contents.notes.append(events.holds_several(str(path), f"{runs:,}"))
    return contents


def contents_of(path: Path, reader: Reader, records: list[Fields], *, alone: bool = False) -> ImportedSteps:
    """With `alone`, the records are known to be those of one run, so what they say about it counts."""
    with noted(str(path)) as doubts, _blaming(path, reader):
        given = reader.read([record.raw for record in records])
        reading = given if isinstance(given, Reading) else reading_of(given)
        if alone and reader.facts_of:
            reading.facts = reading.facts.overruled_by(reader.facts_of(records))
    reading.notes += doubts
    reading.facts.name = reading.facts.name or name_of(path)
    contents = Listed(reading)
    if not reading.exact:
        reading.notes += replies.warnings_of(str(path), [*map(contents.draft, range(len(contents)))])
    has_calls = any(draft.kind in ("llm_call", "tool_call") for draft in reading.drafts)
    if reading.guesses_kinds and not has_calls:
        reading.notes.append(
            f"{path} was read as {reader.name}, and no model or tool call was found in it. If it has calls, "
            "they are in a form that this reader does not know."
        )
    return contents


def pieces_of(path: Path, reader: Reader, records: list[Fields]) -> list[Piece]:
    with _blaming(path, reader):
        return list(reader.split(records)) if reader.split else [Piece(records)]


def joined(files: list[tuple[Detected, list[Piece]]]) -> list[tuple[Path, list[Fields]]]:
    """For each run, the file in which it starts, and its records."""
    pieces = [(file.source.name, piece, len(cut)) for file, cut in files for piece in cut]
    referred_to = {tie for _, piece, _ in pieces for tie in piece.ties}
    ties = []
    for name, piece, count in pieces:
        aliases = {piece.alias}
        if count == 1:  # A file with one run can be referred to by its name.
            aliases.add(os.path.basename(name))
        ties.append([*piece.ties, *(aliases & referred_to)])
        if count == 1 and not any(piece.ties):  # With no id, a log and its rotated files are one run.
            ties[-1].append(_ROTATION.sub("", name))
    return [
        (Path(pieces[places[0]][0]), [record for at in places for record in pieces[at][1].records])
        for places in tied(ties)
        if any(pieces[at][1].leads for at in places)
    ]


@contextmanager
def _blaming(path: Path, reader: Reader) -> Iterator[None]:
    try:
        yield
    except VCRError:
        raise
    except Exception as error:
        raise ReaderFailed(
            f"The reader {reader.name!r} took {path} for one of its files, and failed on it with "
            f"{type(error).__name__}: {clip(str(error), 200)}. The file or the reader is at fault."
        ) from error


def _follower(path: Path, reader: Reader, text: source.FileText) -> Callable[[], ImportedSteps | None] | None:
    """A file with one record a line, such as a transcript, is read again when it has grown."""
    starts_with_a_record = text.data.partition(b"\n")[0].rstrip().endswith(b"}")
    is_our_export = reader.name in (jsonl.NAME, typed.NAME)
    if text.path != path or not text.plain or not starts_with_a_record or is_our_export:
        return None
    size, mark, length = text.size, id_of(text.data), len(text.data)

    def grown() -> ImportedSteps | None:
        nonlocal size, mark, length
        if source.size_of(path) in (None, size):
            return None
        now = source.load(path)
        if id_of(now.data[:length]) != mark or (again := with_companions(path, now))[0].format != reader.name:
            raise StoreError(f"{path} was cut short or replaced. Load it again to see the new file.")
        size, mark, length = now.size, id_of(now.data), len(now.data)
        return _contents(path, reader, again)

    return grown
