"""Finds runs: in this process, in a store, in a file."""

import contextlib
import dataclasses
import os
import re
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from ..errors import StoreError, VCRError, warn
from ..secrets.vault import vault
from ..session import session
from ..settings import settings
from ..store import annotations, archive, listing, locate, spool, summaries
from ..store.annotations import Annotation
from ..store.store import Store
from ..tape import masking
from ..tape.event_lines import EventLines, RunSource
from ..tape.events import FinishEvent
from ..tape.log import Log
from ..tape.row import RunRow
from ..tape.skimmed import SkimmedLog
from . import keeping

ID = re.compile("[0-9a-f]{12}")
WITHOUT_STATE = "This run was saved with state=False. It has its calls, and no variables, code or files."
"""The one warning of such a run, by which it is known."""


class Catalog:
    """The runs that this process has made."""

    def __init__(self) -> None:
        self.made: weakref.WeakValueDictionary[str, Log] = weakref.WeakValueDictionary()
        """It has all of each, even if the store failed."""
        self.unsaved: dict[str, Log] = {}
        """Those that the store lacks a part of. They are kept alive, since their effects still count."""
        self.stores: dict[str, Store] = {}
        """The stores that they went to, by their locations."""
        self.newest: Log | None = None
        """What `vcr.last()` gives."""


of_this_process = session.part(Catalog)


def remember(log: Log) -> None:
    of_this_process.made[log.id] = log
    if isinstance(log.events.source, Store):
        of_this_process.stores[log.events.source.location] = log.events.source


def keep_unsaved(log: Log) -> None:
    of_this_process.unsaved[log.id] = log


def forget(runs: list[str]) -> None:
    """Drops runs that were pruned. One that was never saved whole stays if it had effects."""
    for run in runs:
        if run in of_this_process.unsaved and not of_this_process.unsaved[run].row.effects:
            del of_this_process.unsaved[run]


def is_own(log: Log) -> bool:
    return of_this_process.made.get(log.id) is log


def _as_loaded(own: Log) -> Log:
    """The trust that made a branch of someone else's run is not handed to whoever loads that branch."""
    if not own.begin.foreign or own.row.is_live:
        return own
    log = Log(own.row, own.events)
    log.catch_up()
    log.home, log.unsaved_note = own.home, own.unsaved_note
    return log


def open_log(source: RunSource, row: RunRow, *, skim: bool = False) -> Log:
    """Opens a stored run. With `skim`, damage in its middle shows only when that part is read."""
    own = of_this_process.made.get(row.id)
    if own is not None and own.events.source is source:
        return _as_loaded(own)
    events = EventLines(row.id, source)
    events.pull(skim=skim)
    if not len(events):
        raise events.damaged("it has no events")
    if skim and isinstance(last := events.head(len(events) - 1), FinishEvent):
        log: Log = SkimmedLog(row, events, last)
    else:
        log = Log(row, events)
        log.catch_up()
    _settle_status(log)
    # The row is not signed. What it says of the run's family is checked against the first event, which is.
    begin = log.begin
    fits = (row.parent, row.tree) == (begin.parent, begin.tree)
    in_order = not isinstance(source, archive.Archive) or source.signed_by_user
    log.events.discredited = not (fits and in_order and (row.name is None or _is_named(log, row.name)))
    return log


def _is_named(log: Log, name: str) -> bool:
    return log.begin.name in (name, vault.mask(name))


def _settle_status(log: Log) -> None:
    if finish := log.finish:
        log.row.status, log.row.duration_s, log.row.forked_at = (
            finish.status,
            finish.elapsed,
            finish.forked_at,
        )
    elif not log.row.is_live:
        log.row.status = "interrupted"
        log.unsaved_note = [
            f"This trace is incomplete: its process ended, or lost its store, after {len(log.entries)} steps."
        ]


def refresh(log: Log) -> None:
    """Follows a run that another process is writing."""
    source = log.events.source
    if log.row.status in ("running", "paused") and source is not None and not is_own(log):
        # The row is read first. If it shows that the process has died, the events read next are complete.
        rows = [row for row in _stored_rows(source, log.row.tree) if row.id == log.id]
        log.row.status = rows[0].status if rows else "interrupted"
        log.events.pull()
        log.catch_up()
        _settle_status(log)


def stores() -> list[Store]:
    """The default store, and those that this process has recorded to."""
    others = [
        store if store.database.remote else locate.open_store(where)
        for where, store in of_this_process.stores.items()
    ]
    return [store for store in dict.fromkeys([locate.open_store(), *others]) if locate.exists(store)]


def listed(sources: list[Store], **equal: str) -> list[tuple[RunRow, Store]]:
    """The runs of all stores, oldest first. A store that fails is an error only if no other has one."""
    found: list[tuple[RunRow, Store]] = []
    failures = []
    for source in sources:
        spool.deliver(source)
        try:
            found += [(row, source) for row in source.rows(pruned=0, **equal)]
        except StoreError as error:
            failures.append(error)
    if failures and not found:
        raise failures[0]
    for failure in failures:
        warn(f"{failure} Its runs are left out.")
    return sorted(found, key=lambda item: item[0].started)


def newest(sources: list[Store], **equal: str) -> Log | None:
    own = [
        log
        for log in of_this_process.unsaved.values()
        if all(getattr(log.row, k) == v for k, v in equal.items())
    ]
    try:
        found = listed(sources, **equal)
    except StoreError:
        if not own:
            raise
        found = []
    if own and (not found or own[-1].row.started >= found[-1][0].started):
        return _as_loaded(own[-1])
    return open_log(found[-1][1], found[-1][0], skim=True) if found else None


def find(sources: list[Store], ref: str) -> Log | None:
    """The run with this id, or else the one that got this name last, by a recording or by `rename`."""
    if by_id := ID.fullmatch(ref) and newest(sources, id=ref):
        return by_id
    recorded, given = newest(sources, name=ref), given_the_name(sources, ref)
    if given and (recorded is None or given.comes_before(recorded.row)):
        log = open_log(given.store, given.row, skim=True)
        if not given.is_signed and not is_own(log):
            log.events.discredited = True
        return log
    return recorded or newest(sources, id=ref)


class Named(NamedTuple):
    """A run that was given a name. One that this user has named comes before any other."""

    is_signed: bool
    when: float
    row: RunRow
    store: Store

    def comes_before(self, recorded: RunRow) -> bool:
        """Whether the name means this run, and not one that was recorded under it."""
        return self.is_signed and self.when > recorded.started


def given_the_name(sources: list[Store], name: str) -> Named | None:
    found = []
    for store in sources:
        # A store that fails has been told of by whoever has looked for the recorded names.
        with contextlib.suppress(StoreError):
            for run in listing.given_the_name(store, vault.mask(name)):
                for given in annotations.read(store, run, "name"):
                    is_signed = given.signature == annotations.signature(run, given.value)
                    if given.value == vault.mask(name):
                        found += [Named(is_signed, given.when, row, store) for row in store.rows(id=run)]
    return max(found, key=lambda each: each[:2], default=None)


def _stored_rows(source: RunSource | None, tree: str) -> list[RunRow]:
    if isinstance(source, Store):
        spool.deliver(source)
    try:
        return source.rows(tree=tree) if source else []
    except StoreError:
        # No other process can have forked a recording of which nothing was ever stored.
        if tree in of_this_process.unsaved and not of_this_process.unsaved[tree].events.in_store:
            return []
        raise


def related(
    log: Log,
    wanted: Callable[[RunRow], bool],
    known: dict[str, Log] | None = None,
    among: list[RunRow] | None = None,
) -> list[Log]:
    """The runs of the tree, oldest first. `known` keeps those that are open already.

    `among` has the store's rows, if the caller has read them.

    A damaged run is left out, unless it is wanted for its effects: a fork must not go on without those.
    """
    known = {} if known is None else known
    source = log.home
    rows = {row.id: row for row in (_stored_rows(source, log.row.tree) if among is None else among)}
    for other in [*of_this_process.unsaved.values(), log]:
        if other.row.tree == log.row.tree and other.events.source is not None:
            known[other.id], rows[other.id] = other, other.row
    found = []
    for row in sorted(filter(wanted, rows.values()), key=lambda row: row.started):
        try:
            if row.id not in known:
                assert source
                known[row.id] = open_log(source, row)
            refresh(known[row.id])
        except StoreError:
            if wanted(dataclasses.replace(row, effects=0)):
                continue
            raise
        found.append(known[row.id])
    return found


def parent_of(log: Log) -> Log:
    found = related(log, lambda row: row.id == log.row.parent)
    if not found:
        raise StoreError(
            f"Run {log.id} stopped before its fork point, and its parent {log.row.parent} is gone or damaged."
        )
    return found[0]


def open_file(path: Path) -> Log:
    file = archive.Archive(path)
    return open_log(file, file.main)


def fully_masked(log: Log) -> archive.SavedRun:
    """The run, masked again for the secrets that the process has learned since it ended."""
    events = log.events
    if settings.patterns or masking.holds_any(events, vault.learned, len(events.heads)):
        events = masking.with_known_secrets_masked(events)
    return archive.SavedRun(log.row, events, [each.masked(vault.mask) for each in _annotations_to_save(log)])


def _annotations_to_save(log: Log) -> list[Annotation]:
    try:
        return keeping.of_a_log(log).read()
    except StoreError as error:
        # Saving is how a run is rescued from a store that has failed.
        if log.id not in of_this_process.unsaved:
            warn(f"{error} The file lacks the fields, notes and scores that the store has of run {log.id}.")
        return keeping.of_a_log(log).brought


def _needed_beside(log: Log) -> list[Log]:
    """The other runs that a fork of this one must know of: those with effects, and maybe its parent."""
    try:
        others = related(log, lambda row: row.effects > 0 and row.id != log.id)
    except StoreError as error:
        if log.id not in of_this_process.unsaved:
            raise
        others = [
            o
            for o in of_this_process.unsaved.values()
            if o.row.tree == log.row.tree and o.row.effects and o is not log
        ]
        if log.row.parent:
            warn(f"{error} The file lacks the effects of the other runs of its tree. A fork may repeat them.")
    if log.stopped_early and all(other.id != log.row.parent for other in others):
        others += related(log, lambda row: row.id == log.row.parent)
    return others


def save_file(log: Log, path: Path) -> list[Log]:
    """Writes an `.avcr` file with all that a fork needs, and gives the other runs in it."""
    vault.learn_environment(os.environ)
    others = _needed_beside(log)
    with log.reporting_damage():
        archive.write(path, [fully_masked(run) for run in (log, *others)])
    return others


def check_runnable(log: Log) -> None:
    if log.begin.view_only and WITHOUT_STATE in log.notes:
        raise VCRError(
            f"Run {log.id} was saved with state=False, so it can be looked at, but not forked or run: "
            "it has no variables to start from. Use the original, or a file from a plain save()."
        )
    if log.begin.view_only:
        raise VCRError(
            f"Run {log.id} was exported with mask=, so it can be looked at, but not run: the agent would be "
            "given the masked text. Use the original, or a file from save()."
        )
    if log.row.status == "paused" and log.row.is_live and not is_own(log):
        raise VCRError(f"Run {log.id} is paused in another process. Go on with it there, or abort() it.")
    home, tree = log.home, log.row.tree
    if not isinstance(home, Store) or any(
        other.row.tree == tree for other in of_this_process.unsaved.values()
    ):
        return
    spool.deliver(home)
    if not (home.rows(id=log.id) if log.events.source is home else home.rows(tree=tree)):
        raise StoreError(
            f"Run {log.id} was pruned from {home.location}, and the record of what its forks did may have "
            "gone with it. Record it again. vcr.pin(run) keeps a run from being pruned."
        )


def store_for(log: Log) -> Store:
    """Where the branches of a run go. A file's runs move into the default store first."""
    source = log.home
    if isinstance(source, Store):
        return source
    store = locate.open_store()
    for other in related(log, lambda row: row.effects > 0 or row.id in (log.id, log.row.parent)):
        # The copy gets no name, so that it never stands in for the user's own run of that name.
        copy_into(store, other, dataclasses.replace(other.row, name=None, made_by="file"))
    return store


def copy_into(store: Store, log: Log, row: RunRow | None = None) -> None:
    """Puts the run of a file into a store, with its annotations. If the store has it, it gets only those."""
    ending = None
    if not store.rows(id=log.id):
        rows, texts = log.events.whole()
        store.write(log.id, rows, texts, row or log.row, uses=texts)
        ending = summaries.ending_of(log)
    brought = keeping.of_a_log(log).brought
    if ending or brought:
        summaries.update(store, log.id, annotations.Change(brought), ending)
