"""Chooses the runs to remove, and removes them without taking from a fork what it needs."""

import math
import re
import time
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import timedelta

from ..errors import StoreError, VCRError
from ..session import session
from ..settings import settings
from ..tape.event_lines import EventLines
from ..tape.events import FinishEvent
from ..tape.row import RunRow
from . import annotations
from .store import Store

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_BYTES = {
    "": 1,
    "b": 1,
    "kb": 1e3,
    "mb": 1e6,
    "gb": 1e9,
    "tb": 1e12,
    "kib": 2**10,
    "mib": 2**20,
    "gib": 2**30,
}
_FEW_RUNS, _POLICY_EVERY_S = 200, 60.0


class _Schedule:
    def __init__(self) -> None:
        self.due: dict[str, float] = {}
        """When the policy may next prune each large store."""


_schedule = session.part(_Schedule)


@dataclass(frozen=True, repr=False)
class Pruned:
    """What `vcr.prune` did, or would do."""

    removed: list[str]
    """The ids of the runs that are gone from the list, oldest first."""
    retained: list[str]
    """Those of them whose data stays, because a fork of another run needs it."""
    freed_bytes: int
    dry_run: bool
    noted: list[str] = field(default_factory=list)
    """The runs that a limit names, and that stay for their notes, scores or names."""

    def __repr__(self) -> str:
        count, size = len(self.removed), self.freed_bytes
        amount = f"{size / 1e6:,.1f} MB" if size >= 1e5 else f"{size / 1e3:.1f} kB"
        verbs = ("Would remove", "free") if self.dry_run else ("Removed", "freed")
        text = f"{verbs[0]} {count} run{'' if count == 1 else 's'} and {verbs[1]} {amount}."
        if self.retained:
            text += f" The data of {len(self.retained)} stays while other runs of the same tree need it."
        if self.noted:
            stay = "run stays for its" if len(self.noted) == 1 else "runs stay for their"
            text += f" {len(self.noted)} more {stay} notes, scores or names: ids= removes those too."
        return text


@dataclass(frozen=True)
class Limits:
    """What a store is pruned to, in seconds, runs and bytes."""

    older_than: float | None = None
    keep: int | None = None
    max_bytes: float | None = None


def _amount(name: str, given: object, units: Mapping[str, float], example: str) -> float | None:
    if isinstance(given, timedelta) and units is _SECONDS:
        given = given.total_seconds()
    match = (
        re.fullmatch(r"(\d{1,20}(?:\.\d+)?) ?([a-z]*)", given.strip().lower()) if type(given) is str else None
    )
    if match and match[2] in units:
        return float(match[1]) * units[match[2]]
    if given is None or (
        isinstance(given, int | float) and not isinstance(given, bool) and 0 <= given < math.inf
    ):
        return given
    raise VCRError(f"{name} is written like {example}, not {given!r:.80}.")


def limits(older_than: object = None, keep: object = None, max_bytes: object = None) -> Limits:
    if keep is not None and (type(keep) is not int or keep < 0):
        raise VCRError(f"keep is a number of runs, not {keep!r:.80}.")
    return Limits(
        _amount("older_than", older_than, _SECONDS, '"30d", "12h", a timedelta or a number of seconds'),
        keep,
        _amount("max_bytes", max_bytes, _BYTES, '"500MB" or a number of bytes'),
    )


class _Sizes:
    """What the runs take up together, as some of them go. A blob counts once."""

    def __init__(self, store: Store, rows: list[RunRow]) -> None:
        query = store.checked.query
        stored = dict(query("SELECT hash, length(data) FROM {blobs}"))
        self._own = {
            run: int(n) for run, n in query("SELECT run, sum(length(data)) FROM {events} GROUP BY run")
        }
        pages_read: dict[bytes, set[bytes]] = {}
        self._uses = {row.id: _uses(store, row, pages_read) for row in rows}
        self._users = Counter(used for uses in self._uses.values() for used in uses)
        self._blobs = {
            used: next((stored[name] for name in store.names_of(used) if name in stored), 0)
            for used in self._users
        }
        self.total = sum(self._own.values()) + sum(self._blobs.values())

    def drop(self, run: str) -> None:
        self.total -= self._own.pop(run, 0)
        for used in self._uses.pop(run, ()):
            self._users[used] -= 1
            self.total -= 0 if self._users[used] else self._blobs[used]


def _uses(store: Store, row: RunRow, pages_read: dict[bytes, set[bytes]]) -> set[bytes]:
    try:
        return store.uses(row.id, pages_read)
    except StoreError:  # a damaged run can still be removed
        return set()


class _Choice:
    """The runs that are taken off the list, and those of them whose data can go."""

    def __init__(self, store: Store, rows: list[RunRow]) -> None:
        self._store = store
        self.removed: list[str] = []
        self._listed = {row.id for row in rows if not row.pruned}
        self._trees: dict[str, list[RunRow]] = {}
        self._early: dict[str, bool] = {}
        for row in rows:
            self._trees.setdefault(row.tree, []).append(row)

    def remove(self, row: RunRow) -> None:
        if row.id in self._listed:
            self._listed.remove(row.id)
            self.removed.append(row.id)

    def unneeded(self, tree: str | None = None) -> list[str]:
        """The runs that are off the list, and that can really go."""
        if tree is None:
            return [run for tree in self._trees for run in self.unneeded(tree)]
        rows = self._trees[tree]
        staying = [row for row in rows if row.id in self._listed]
        return [row.id for row in rows if row.id not in self._listed and not self._is_needed(row, staying)]

    def _is_needed(self, row: RunRow, staying: list[RunRow]) -> bool:
        # Without the record of a payment, a later fork would make it again.
        if staying and row.effects:
            return True
        return any(other.parent == row.id and self._stopped_early(other) for other in staying)

    def _stopped_early(self, row: RunRow) -> bool:
        """Whether a branch stopped before its fork point. It then needs its parent's tape to go on."""
        if row.status == "ok":
            return False
        if row.id not in self._early:
            events = EventLines(row.id, self._store)
            try:
                events.pull()
                ends = [head for head in events.heads if isinstance(head, FinishEvent)]
                self._early[row.id] = not ends or ends[-1].early
            except StoreError:
                self._early[row.id] = True
        return self._early[row.id]


def prune(
    store: Store, to: Limits, ids: Collection[str] = (), *, dry_run: bool = False, spare: str | None = None
) -> Pruned:
    """`spare` is the tree that was just recorded, and stays.

    The store is then not compacted: more is to come.
    """
    store.check_key()
    database = store.checked if dry_run else store.writable
    with database.alone():
        rows = store.rows()
        unpinned = [row for row in rows if not row.pruned and not row.pinned]
        noted = annotations.keeping(store).difference(ids)
        listed = [row for row in unpinned if row.id not in noted]
        free = {row.id: row for row in listed if row.id in ids or not (row.is_live or row.tree == spare)}
        oldest = -math.inf if to.older_than is None else time.time() - to.older_than
        choice, sizes = _Choice(store, rows), _Sizes(store, rows)
        before = sizes.total
        past_a_limit = set(_named(listed, to.keep, oldest))
        for row in free.values():
            if row.id in ids or row.id in past_a_limit:
                choice.remove(row)
        for run in choice.unneeded():
            sizes.drop(run)
        for row in free.values():
            if to.max_bytes is not None and sizes.total > to.max_bytes:
                choice.remove(row)
                for run in choice.unneeded(row.tree):
                    sizes.drop(run)
        gone, chosen = set(choice.unneeded()), set(choice.removed)
        removed = [run for run in free if run in chosen]
        retained = [run for run in removed if run not in gone]
        too_large = to.max_bytes is not None and sizes.total > to.max_bytes
        named = _named(unpinned, to.keep, math.inf if too_large else oldest)
        if not dry_run:
            store.unlist(retained)
            store.delete(gone)
            if gone:
                store.sweep()
    if gone and not dry_run:
        database.tidy(thorough=spare is None)
    return Pruned(removed, retained, before - sizes.total, dry_run, [run for run in named if run in noted])


def _named(rows: list[RunRow], keep: int | None, oldest: float) -> list[str]:
    """Those that are older than a time, or beyond the newest few."""
    beyond = 0 if keep is None else len(rows) - keep
    return [row.id for at, row in enumerate(rows) if at < beyond or row.started < oldest]


def by_policy(store: Store, spare: str) -> None:
    """Prunes to the configured limits. That reads every run's row, so a large store is pruned rarely."""
    if settings.prune and time.monotonic() >= _schedule.due.get(store.location, 0):
        prune(store, limits(**settings.prune), spare=spare)
        if store.checked.query("SELECT count(*) FROM {runs}")[0][0] > _FEW_RUNS:
            _schedule.due[store.location] = time.monotonic() + _POLICY_EVERY_S
