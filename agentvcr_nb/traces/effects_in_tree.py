"""The runs of a tree that had effects.

A fork asks for them several times, and the 300th must not open 299.
"""

import contextlib
from dataclasses import dataclass, field

from ..errors import StoreError
from ..store import spool
from ..store.store import Store
from ..tape.log import Log
from ..tape.row import RunRow
from . import catalog

_FEW = 8


@dataclass
class _Known:
    ids: list[tuple[str]] | None = None
    """As the store last listed them, if all of them had ended."""
    logs: list[Log] = field(default_factory=list)


def _known(log: Log) -> _Known:
    return _Known()


def with_effects(log: Log) -> list[Log]:
    """Oldest first. The store is asked each time, since another process may have added one."""
    known, ids = log.kept(_known), _listed(log)
    if ids is None or ids != known.ids:
        opened = {other.id: other for other in known.logs}
        known.logs = catalog.related(log, lambda row: row.effects > 0, opened, _rows(log, ids, opened))
        known.ids = None if any(other.row.status in ("running", "paused") for other in known.logs) else ids
    for other in known.logs if log.trust else ():
        other.trust = True
    return list(known.logs)


def _rows(log: Log, ids: list[tuple[str]] | None, opened: dict[str, Log]) -> list[RunRow] | None:
    """The rows of those runs, where all but a few are open."""
    new = [run for (run,) in ids or () if run not in opened]
    if ids is None or len(new) > _FEW or not isinstance(log.home, Store):
        return None
    found = [row for run in new for row in log.home.rows(id=run)]
    return [opened[run].row for (run,) in ids if run in opened] + found


def _listed(log: Log) -> list[tuple[str]] | None:
    home, tree = log.home, log.row.tree
    if isinstance(home, Store) and all(
        each.row.tree != tree for each in catalog.of_this_process.unsaved.values()
    ):
        spool.deliver(home)
        with contextlib.suppress(StoreError):
            return home.checked.query("SELECT id FROM {runs} WHERE tree = ? AND effects > 0", [tree])
    return None
