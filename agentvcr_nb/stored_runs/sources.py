"""What a `store=` argument names: stores, or a file of many traces."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..errors import StoreError
from ..session import session
from ..store import archive, locate
from ..store.store import Store
from ..tape import blobs
from ..traces import catalog
from ..traces.base import ReadableRun
from ..traces.recorded import RecordedRun

Location = str | os.PathLike[str]
_DEEPEST = 5


@dataclass(eq=False)
class FileRuns:
    """The runs in a file that is no store, or in a folder of files."""

    location: str
    runs: dict[str, ReadableRun]
    """By their ids, in the file's order."""
    stamp: object
    rows: dict[str, tuple[Any, ...]] = field(default_factory=dict)
    """What does not change of each run's row, once that has been worked out."""

    def find(self, ref: str) -> ReadableRun | None:
        return self.runs.get(ref) or next(
            (run for run in reversed(self.runs.values()) if run.name == ref), None
        )


Source = Store | FileRuns


class _Listed:
    def __init__(self) -> None:
        self.sources: dict[str, Source] = {}
        """Those that this process has listed, by their locations, the latest last.

        A table has only the location, which holds no password and lasts through pandas' copies.
        """


_listed = session.part(_Listed)


def remember(sources: list[Source]) -> None:
    for source in sources:
        _listed.sources.pop(source.location, None)
        _listed.sources[source.location] = source


def listed_before(first: list[str]) -> list[Source]:
    """Where the ids of a table may be: where it says, in the usual stores, or in any that was listed."""
    found: list[Source] = []
    for location in first:
        if location in _listed.sources:
            found.append(_listed.sources[location])
        elif not locate.is_server(location) and os.path.exists(location):
            # A table that was read from a file must not make us connect to a server of its choosing.
            found += of(location)
    return list(dict.fromkeys([*found, *catalog.stores(), *reversed(_listed.sources.values())]))


def stores(store: Location | None) -> list[Store]:
    if store is None:
        return catalog.stores()
    opened = locate.open_store(store)
    return [opened] if locate.exists(opened) else []


def of(store: Location | None, *, trust: bool = False) -> list[Source]:
    if isinstance(store, str | os.PathLike) and os.fspath(store) and "://" not in os.fspath(store):
        path = Path(os.path.expanduser(store))
        if _may_have_traces(path):
            if not (stamp := _stamp(path)):  # SQLite would take an empty log for a database
                return []
            from ..formats.detect import UnknownFormat

            try:
                return [_file_runs(path.resolve(), stamp, trust)]
            except UnknownFormat:
                if not path.is_dir():  # any folder may yet become a store
                    raise
    return list(stores(store))


def _may_have_traces(path: Path) -> bool:
    return path.suffix not in locate.SUFFIXES and os.path.exists(path) and not locate.is_store(path)


def _stamp(path: Path, depth: int = _DEEPEST) -> list[tuple[str, int, int]]:
    """It changes when the files do. Empty files do not count."""
    try:
        if not path.is_dir():
            found = path.stat()
            return [(path.name, found.st_size, found.st_mtime_ns)] if found.st_size else []
        inside = sorted(each for each in path.iterdir() if depth and not each.name.startswith("."))
    except OSError:
        return []
    return [file for each in inside for file in _stamp(each, depth - 1)]


def _file_runs(path: Path, stamp: object, trust: bool) -> FileRuns:
    known = _listed.sources.get(str(path))
    if isinstance(known, FileRuns) and known.stamp == stamp and not trust:
        return known
    runs: dict[str, ReadableRun] = {}
    for run in _read(path, trust):
        if runs.setdefault(run.id, run) is not run and not isinstance(run, RecordedRun):
            raise StoreError(f"{path} has two runs with the id {run.id!r:.80}. Open its files one by one.")
    found = FileRuns(str(path), runs, stamp)
    if not trust:
        remember([found])
    return found


def _read(path: Path, trust: bool) -> list[ReadableRun]:
    files = sorted(path.glob("*.avcr")) if path.is_dir() else [path]
    if files and archive.is_archive(files[0]):
        saved = [archive.Archive(file) for file in files]
        logs = [catalog.open_log(file, row) for file in saved for row in file.rows()]
        return [RecordedRun(log) for log in sorted(logs, key=lambda log: log.row.started)]
    from .. import formats

    return list(formats.read_each(path, trust=trust))


def holding(runs: dict[str, ReadableRun], locations: list[str]) -> FileRuns:
    """A source for runs that are in no store: the file that they were listed from, or else just they."""
    for file in map(_listed.sources.get, locations):
        if isinstance(file, FileRuns) and runs.keys() <= file.runs.keys():
            return file
    return FileRuns(f"traces {blobs.digest(repr(sorted(runs)).encode()).hex()}", runs, None)
