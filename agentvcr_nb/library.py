"""Finding runs, and settings."""

from __future__ import annotations

import difflib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .model.errors import StoreError, VCRError
from .model.settings import settings
from .recordings import catalog, launch
from .recordings.recording import Recording
from .store import archive, locate
from .store.store import Store
from .trace import Trace

if TYPE_CHECKING:
    import pandas as pd

Location = str | os.PathLike[str]
_UNSET: Any = object()


def last() -> Trace:
    """The newest run that this process has recorded or forked."""
    if not launch.newest:
        raise VCRError(
            "This process has made no run yet. vcr.runs() lists the stored ones, and vcr.load opens one."
        )
    return Trace._of(launch.newest[0])


def _stores(store: Location | None) -> list[Store]:
    return catalog.stores() if store is None else [s for s in [locate.open_store(store)] if locate.exists(s)]


def runs(store: Location | None = None) -> pd.DataFrame:
    """The stored runs, oldest first. None of them is opened."""
    import pandas as pd

    from .views.runs import browsable

    rows = sorted((row for source in _stores(store) for row in source.rows()), key=lambda row: row.started)
    types = {"id": "string", "name": "string", "status": "string", "parent": "string", "forked_at": "Int64"}
    types |= {"started": "float64", "duration_s": "float64", "steps": "int64"}
    frame = pd.DataFrame(
        {name: pd.Series([getattr(row, name) for row in rows], dtype=t) for name, t in types.items()}
    )
    frame["started"] = pd.to_datetime(frame["started"], unit="s", utc=True).astype("datetime64[us, UTC]")
    return browsable(frame, lambda run_id: load(run_id, store=store))


def load(ref: Location, trust: bool = False, *, store: Location | None = None) -> Trace:
    """A run by its id, by its name (the newest), or from a file or a folder. Opening it runs no code.

    Someone else's run has inert stand-ins for its objects, and cannot be forked, unless `trust` is true.
    """
    if not isinstance(ref, str | os.PathLike):
        raise VCRError(f"load takes an id, a name or a path, not {type(ref).__name__}.")
    sources = _stores(store) if isinstance(ref, str) and not Path(ref).is_file() else []
    log = catalog.newest(sources, id=str(ref)) or catalog.newest(sources, name=str(ref))
    path = Path(ref).expanduser()
    if log is None:
        if not path.exists():
            raise _unknown(str(ref), sources)
        if locate.is_store(path):
            log = catalog.newest([locate.open_store(path)])
            if log is None:
                raise StoreError(f"The store at {path} has no runs.")
        elif path.is_file() and archive.is_archive(path):
            log = catalog.open_file(path)
        else:
            from . import formats

            return Trace(formats.read(path))
    log.trust = log.trust or trust
    return Trace(Recording(log))


def _unknown(ref: str, sources: list[Store]) -> VCRError:
    names = {row.name for source in sources for row in source.rows() if row.name}
    near = difflib.get_close_matches(ref, sorted(names), n=1)
    where = sources[0].location if sources else locate.open_store().location
    advice = f"Did you mean {near[0]!r}?" if near else "vcr.runs() lists the runs."
    return VCRError(f"{ref!r} is no file, and no run in {where} has that id or name. {advice}")


class TraceLoader:
    """Reads generic event logs. An event needs only a kind and a timestamp."""

    @staticmethod
    def from_jsonl(path: Location) -> Trace:
        """One event a line."""
        from .formats import events

        return Trace(events.from_jsonl(path))

    @staticmethod
    def from_list(events: Iterable[Any]) -> Trace:
        """Events as dicts."""
        from .formats import events as logs

        return Trace(logs.from_list(events))

    @staticmethod
    def from_directory(path: Location) -> Trace:
        """The logs in a folder, merged by time."""
        from .formats import events

        return Trace(events.from_directory(path))


def configure(
    *,
    store: Location | None = _UNSET,
    exclude: Iterable[str] = _UNSET,
    max_value_bytes: int = _UNSET,
    max_items: int = _UNSET,
    patience_s: float = _UNSET,
) -> None:
    """Sets what is given, for this process.

    store: a folder or a SQLite file. None is `AGENTVCR_STORE`, or else `.agentvcr/` in the working directory.
    exclude: names of variables that are never recorded
    max_value_bytes, max_items: a larger value or container is a live handle, and is not copied
    patience_s: how long a replay waits for a call that is due, before it is `diverged`
    """
    limits = {"max_value_bytes": max_value_bytes, "max_items": max_items, "patience_s": patience_s}
    changes: dict[str, Any] = {name: value for name, value in limits.items() if value is not _UNSET}
    for name, value in changes.items():
        if not isinstance(value, int | float) or not value > 0:
            raise VCRError(f"{name} must be a positive number, not {value!r}.")
    if store is not _UNSET:
        locate.open_store(store)
        changes["store"] = store and os.fspath(store)
    if exclude is not _UNSET:
        changes["exclude"] = frozenset([exclude] if isinstance(exclude, str) else exclude)
    vars(settings).update(changes)
