"""Opens a file or a directory as many runs: one for each trace, session, sample or conversation."""

import os
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from ..errors import StoreError, VCRWarning
from . import conversions
from .detect import Detected, UnknownFormat, detect
from .eventlog import field_names, run_ids
from .eventlog.field_names import FieldNames
from .files.naming import as_path, id_of, name_of
from .imported import ImportedRun
from .masked import masked_value
from .readers import events
from .reading import check_trust, contents_of, joined, pieces_of, with_companions
from .registry import Reader
from .steps.contents import ImportedSteps
from .values.doubts import noted
from .values.fields import Fields
from .values.run_fields import fields_of
from .values.spellings import RUN

_DEEPEST = 4
"""How many levels of folders are searched. Codex CLI keeps a session under its year, month and day."""


@dataclass
class _Run:
    """A run that has been read, and that has no settled id or fields yet."""

    contents: ImportedSteps
    format: str
    digest: str
    """A hash of its records."""


def read_each(
    path: str | os.PathLike[str], *, fields: Mapping[str, str] | None = None, trust: bool = False
) -> list[ImportedRun]:
    """The runs in a file or a directory, in its order. Each has the file's scalars about it as `fields`.

    With `fields`, it is an event log. The runs do not follow a file that grows.
    """
    path = as_path(path)
    names = None if fields is None else field_names.checked(fields)
    runs: list[_Run] = []
    notes: list[str] = []
    for found in _alike(path, names, notes):
        with noted(str(path)) as doubts:
            if reader := found[0].reader:
                check_trust(path, reader, trust)
                runs += _of_a_reader(path, reader, found)
            else:
                runs += _of_event_logs(found, names or (), notes)
        notes += doubts + [note for file in found for note in file.notes]
    # Agents leave files that hold only bookkeeping beside their sessions.
    runs = [run for run in runs if _says_something(run.contents)] or runs
    _settle_ids(runs)
    named = fields_of([run.contents.facts.about for run in runs])
    _warn(notes, runs)
    return [_opened(run, masked_value(own)) for run, own in zip(runs, named, strict=True)]


def _alike(path: Path, names: FieldNames | None, notes: list[str]) -> list[list[Detected]]:
    """The files to read, grouped by their folder and format."""
    if not os.path.isdir(path):
        text = conversions.load(path)
        return [with_companions(path, text) if names is None else [Detected(text, None, [], [])]]
    problems: list[str] = []
    groups = list(_in_directory(path, names, problems, _DEEPEST))
    if not groups:
        raise UnknownFormat(" ".join([f"{path} holds no trace.", *problems[:3]]))
    if problems:
        more = f" So are {len(problems) - 3:,} more files." if len(problems) > 3 else ""
        notes.append(f"Left out: {' '.join(problems[:3])}{more}")
    return groups


def _in_directory(
    directory: Path, names: FieldNames | None, problems: list[str], depth: int
) -> Iterator[list[Detected]]:
    """The folders inside are searched only if it has no trace of its own."""
    formats: dict[str, list[Detected]] = {}
    for file in conversions.files_in(directory):
        try:
            text = conversions.load(file)
            found = detect(text) if names is None else Detected(text, None, [], [])
        except StoreError as error:
            problems.append(error.problem if isinstance(error, UnknownFormat) else str(error))
        else:
            formats.setdefault(found.format, []).append(found)
    yield from formats.values()
    if not formats and depth:
        for inner in sorted(directory.iterdir()):
            if inner.is_dir() and not inner.is_symlink() and not inner.name.startswith("."):
                yield from _in_directory(inner, names, problems, depth - 1)


def _of_a_reader(path: Path, reader: Reader, found: list[Detected]) -> Iterator[_Run]:
    pieces = [(file, pieces_of(path, reader, file.records)) for file in found]
    for file, records in joined(pieces):
        contents = contents_of(file, reader, records, alone=True)
        yield _Run(contents, reader.name, _digest(records))


def _of_event_logs(found: list[Detected], names: FieldNames, notes: list[str]) -> Iterator[_Run]:
    logged = [events.records_in(file.source, names, notes, strict=len(found) == 1) for file in found]
    key = run_ids.key_of([event for listed in logged for event in listed], names)
    if (given := dict(names).get(RUN)) and not run_ids.is_used(logged, given):
        raise StoreError(f"No event in {found[0].source.name} has {given!r}, which fields= names as its run.")
    pieces = [(file, run_ids.split(listed, key)) for file, listed in zip(found, logged, strict=True)]
    for file, records in joined(pieces):
        facts = run_ids.facts_of(records, key, names)
        contents = events.table_of(records, str(file), names)
        contents.facts = replace(contents.facts, name=name_of(file)).overruled_by(facts)
        yield _Run(contents, events.NAME, _digest(records))


def _digest(records: Sequence[Fields]) -> str:
    return id_of(msgspec.json.encode([record.raw for record in records], order="sorted"))


def _says_something(contents: ImportedSteps) -> bool:
    return bool(len(contents) or contents.facts.id or contents.facts.error or contents.facts.about)


def _settle_ids(runs: list[_Run]) -> None:
    """A run has the file's id for it, or else a hash of its records, whatever its place in the file."""
    stated = Counter(run.contents.facts.id for run in runs)
    taken = Counter[str]()
    for run in runs:
        facts = run.contents.facts
        if not facts.id:
            facts.id = run.digest
        elif stated[facts.id] > 1:
            facts.id = f"{facts.id}-{run.digest}"
        taken[facts.id] += 1
        if taken[facts.id] > 1:
            facts.id += f"-{taken[facts.id]}"


def _warn(notes: list[str], runs: list[_Run]) -> None:
    """What holds for the file is said once. Each run keeps that, and its own."""
    doubtful = [run.contents for run in runs if run.contents.notes]
    said = list(notes)
    if len(runs) == 1:
        said += runs[0].contents.notes
    elif doubtful:
        said.append(
            f"{len(doubtful):,} of {len(runs):,} runs have warnings of their own, in trace.warnings. "
            f"For {doubtful[0].facts.id}: {doubtful[0].notes[0]}"
        )
    for note in said:
        warnings.warn(note, VCRWarning, stacklevel=4)
    for run in runs:
        run.contents.notes += notes


def _opened(run: _Run, fields: dict[str, object]) -> ImportedRun:
    kind = events.EventLog if run.format == events.NAME else ImportedRun
    return kind(run.contents, run.format, None, fields)
