"""Finds runs: in this process, in a store, in a file."""

import weakref
from collections.abc import Callable
from pathlib import Path

from ..engine.log import Log
from ..model.errors import StoreError
from ..store import archive, locate
from ..store.events import Events, Source
from ..store.rows import Row
from ..store.store import Store

_made: "weakref.WeakValueDictionary[str, Log]" = weakref.WeakValueDictionary()
"""The runs that this process has written. It has all of them, even if the store failed."""
_unsaved: dict[str, Log] = {}
_stores: dict[str, Store] = {}


def remember(log: Log) -> None:
    _made[log.id] = log
    if isinstance(log.events.source, Store):
        _stores[log.events.source.location] = log.events.source


def keep_unsaved(log: Log) -> None:
    """Its effects must still count in its tree."""
    _unsaved[log.id] = log


def is_own(log: Log) -> bool:
    return _made.get(log.id) is log


def open_log(source: Source, row: Row) -> Log:
    own = _made.get(row.id)
    if own is not None and own.events.source is source:
        return own
    log = Log(row, Events(row.id, source))
    _pull(log)
    if not log.events.heads:
        raise log.events.damaged("it has no events")
    return log


def _pull(log: Log) -> None:
    log.events.pull()
    log.catch_up()
    if log.finish:
        log.row.status, log.row.duration_s = log.finish["status"], log.finish["d"]
        log.row.forked_at = log.finish.get("at")


def refresh(log: Log) -> None:
    """Follows a run that another process is writing."""
    source = log.events.source
    if log.row.status in ("running", "paused") and source is not None and not is_own(log):
        # The row first: if its process has died by then, the events that follow are all there are.
        rows = source.rows(id=log.id)
        log.row.status = rows[0].status if rows else "interrupted"
        _pull(log)


def stores() -> list[Store]:
    """The default store, and those that this process has recorded to."""
    default = locate.open_store()
    others = [
        locate.open_store(store.location) if "://" not in where else store for where, store in _stores.items()
    ]
    return [store for store in dict.fromkeys([default, *others]) if locate.exists(store)]


def newest(sources: list[Store], **equal: str) -> Log | None:
    found = [(row.started, row, source) for source in sources for row in source.rows(**equal)]
    own = [log for log in _unsaved.values() if all(getattr(log.row, k) == v for k, v in equal.items())]
    latest = max(found, key=lambda item: item[0], default=None)
    if own and (latest is None or own[-1].row.started >= latest[0]):
        return own[-1]
    return latest and open_log(latest[2], latest[1])


def related(log: Log, wanted: Callable[[Row], bool], known: dict[str, Log] | None = None) -> list[Log]:
    """The runs of the tree, oldest first. `known` keeps those that are open already."""
    known = {} if known is None else known
    source = log.home
    rows = {row.id: row for row in (source.rows(tree=log.row.tree) if source else ())}
    for other in [*_unsaved.values(), log]:
        if other.row.tree == log.row.tree and other.events.source is not None:
            known[other.id], rows[other.id] = other, other.row
    found = []
    for row in sorted(filter(wanted, rows.values()), key=lambda row: row.started):
        if row.id not in known:
            assert source
            known[row.id] = open_log(source, row)
        refresh(known[row.id])
        found.append(known[row.id])
    return found


def parent_of(log: Log) -> Log:
    found = related(log, lambda row: row.id == log.row.parent)
    if not found:
        raise StoreError(
            f"Run {log.id} stopped before its fork point, and its parent {log.row.parent} is gone."
        )
    return found[0]


def open_file(path: Path) -> Log:
    file = archive.Archive(path)
    return open_log(file, file.main)


def save_file(log: Log, path: Path) -> None:
    others = related(log, lambda row: row.effects > 0 and row.id != log.id)
    archive.write(path, [(run.row, run.events) for run in (log, *others)])


def store_for(log: Log) -> Store:
    """Where the branches of a run go. A file's runs move into the default store first."""
    source = log.home
    if isinstance(source, Store):
        return source
    store = locate.open_store()
    for other in related(log, lambda row: True):
        if not store.rows(id=other.id):
            store.write(other.id, *other.events.whole(), other.row)
    return store
