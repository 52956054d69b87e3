"""Pins runs, and prunes the others."""

from collections.abc import Iterable
from datetime import timedelta

from ..engine.live_objects import unstored
from ..errors import VCRError
from ..store import locate, pruning, spool
from ..store.store import Store
from ..tape.row import RunRow, is_elsewhere
from ..trace import Trace
from ..traces import catalog
from .loading import members, unknown
from .sources import Location, stores


def _stored(run: Trace | str, sources: list[Store]) -> tuple[RunRow, Store]:
    ref = run.id if isinstance(run, Trace) else run
    if not isinstance(ref, str):
        raise VCRError(f"A run is given as a Trace, an id or a name, not as {type(run).__name__}.")
    if found := catalog.listed(sources, id=ref):
        return found[-1]
    found, given = catalog.listed(sources, name=ref), catalog.given_the_name(sources, ref)
    if given and (not found or given.comes_before(found[-1][0])):
        return given.row, given.store
    if not found:
        raise unknown(ref, sources)
    return found[-1]


def pin(run: Trace | str, *, store: Location | None = None) -> None:
    """Keeps a run, given as a Trace, an id or a name, from being pruned."""
    row, source = _stored(run, stores(store))
    source.set_pinned(row.id, True)


def unpin(run: Trace | str, *, store: Location | None = None) -> None:
    """Lets a pinned run be pruned again."""
    row, source = _stored(run, stores(store))
    source.set_pinned(row.id, False)


def prune(
    *,
    older_than: timedelta | float | str | None = None,
    keep: int | None = None,
    max_bytes: int | str | None = None,
    ids: Iterable[Trace | str] = (),
    dry_run: bool = False,
    store: Location | None = None,
) -> pruning.Pruned:
    """Removes each run that any of the limits names. Pinned and running ones stay.

    So does one with a note, a given name or a score from `trace.score`, unless it is among `ids`.

    >>> vcr.prune(older_than="30d", max_bytes="500MB", dry_run=True)

    older_than: "30d", "12h", a timedelta or seconds
    keep: how many of the newest runs stay, besides those that stay anyway
    max_bytes: "500MB" or a number; the oldest runs go until the data of the rest fits
    ids: these runs, whatever their age; also a table from `vcr.runs()`
    """
    limits = pruning.limits(older_than, keep, max_bytes)
    source = locate.open_store(store)
    sources = [source] if locate.exists(source) else []
    chosen = [_stored(run, sources)[0] for run in members(ids)[0]]
    if limits == pruning.Limits() and not chosen:
        raise VCRError('Say what to prune: older_than="30d", keep=100, max_bytes="500MB" or ids=[...].')
    for row in chosen:
        if row.pinned or (row.is_live and not is_elsewhere(row.owner)):
            advice = "pinned. Call vcr.unpin first" if row.pinned else f"{row.status}. Let it end first"
            raise VCRError(f"Nothing was pruned: run {row.id} is {advice}.")
    if not sources:
        return pruning.Pruned([], [], 0, dry_run)
    spool.deliver(source)
    pruned = pruning.prune(source, limits, {row.id for row in chosen}, dry_run=dry_run)
    if not dry_run:
        catalog.forget(pruned.removed)
        unstored.forget(set(pruned.removed) - set(pruned.retained))
    return pruned
