"""Opens a file or a directory in whichever format it is."""

import os
from collections.abc import Callable
from pathlib import Path

from ..errors import StoreError
from .detect import Detected, UnknownFormat, detect
from .files import source
from .files.naming import as_path, id_of, name_of
from .imported import ImportedRun
from .readers import events, jsonl
from .steps.contents import ImportedSteps, Listed
from .steps.draft import Reading
from .values.doubts import noted


def read(path: str | os.PathLike[str]) -> ImportedRun:
    """The run in a file, or in the files of a directory, which must be of one format."""
    path = as_path(path)
    found = _in_directory(path) if os.path.isdir(path) else [detect(source.load(path))]
    if found[0].format is events:
        return events.from_sources([file.source for file in found], path if path.is_dir() else None)
    return ImportedRun(_contents(path, found), found[0].format.NAME, _follower(path, found))


def _in_directory(directory: Path) -> list[Detected]:
    found, unknown = [], []
    for file in source.files_in(directory):
        text = source.load(file)
        try:
            found.append(detect(text))
        except UnknownFormat as error:
            unknown.append((text, error.problem))
    if not found:
        raise UnknownFormat(" ".join([f"{directory} holds no trace.", *(why for _, why in unknown[:3])]))
    if len(formats := {file.format.NAME: file.source.name for file in found}) > 1:
        listed = ", ".join(f"{Path(name).name} ({format})" for format, name in formats.items())
        raise StoreError(f"{directory} holds files of several formats: {listed}. Load them one by one.")
    if found[0].format is events:
        return found + [Detected(text, events, [], []) for text, _ in unknown]
    found[0].notes += [f"Left out: {why}" for _, why in unknown]
    return found


def _contents(path: Path, found: list[Detected]) -> ImportedSteps:
    with noted(str(path)) as doubts:
        reading: Reading = found[0].format.read([record for file in found for record in file.records])
    reading.notes += doubts
    reading.notes += [note for file in found for note in file.notes]
    reading.facts.id = reading.facts.id or id_of(*(file.source.data for file in found))
    reading.facts.name = reading.facts.name or name_of(path)
    return Listed(reading)


def _follower(path: Path, found: list[Detected]) -> Callable[[], ImportedSteps | None] | None:
    """A file with one record a line, such as a transcript, is read again when it has grown."""
    text, format = found[0].source, found[0].format
    if text.path != path or not text.plain or not text.data.partition(b"\n")[0].rstrip().endswith(b"}"):
        return None
    if format is jsonl:
        return None
    size, mark = text.size, id_of(text.data)
    length = len(text.data)

    def grown() -> ImportedSteps | None:
        nonlocal size, mark, length
        if source.size_of(path) in (None, size):
            return None
        now = source.load(path)
        if id_of(now.data[:length]) != mark or (again := detect(now)).format is not format:
            raise StoreError(f"{path} was cut short or replaced. Load it again to see the new file.")
        size, mark, length = now.size, id_of(now.data), len(now.data)
        return _contents(path, [again])

    return grown
