"""The table of runs."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from ..engine.context import within
from ..errors import StoreError, warn
from ..store import cells, listing, spool, summaries
from ..store.cells import BUILT_IN
from ..store.listing import Listing, Where
from ..store.store import Store
from ..store.summaries import Cells
from ..trace import Trace
from ..traces.base import ReadableRun, readable
from ..traces.recorded import RecordedRun
from ..workspace import rollback
from . import completing, filters, frames, loading, sources
from .sources import FileRuns, Location, Source

if TYPE_CHECKING:
    import pandas as pd


def runs(store: Location | None = None, **where: object) -> pd.DataFrame:
    """The stored runs, oldest first, with their results, costs, fields and scores. None of them is opened.

    >>> vcr.runs(user="alice", status=["error", "blocked"])

    store: a store, or a file or a folder of traces. With none, the default and those recorded to.
    where: column -> its value, or a list of values. None stands for no value.
    """
    with within(None):
        rollback.complete_journals()
        places, wanted = sources.of(store), filters.read(where)
        if store is not None and not places and not os.path.isdir(store):
            warn(f"There is no store and no trace at {store}.")
        found = _listed(places, wanted)
        _check_columns(places, wanted, found)
        return _table(found, places)


def table_of(ids: Iterable[str], store: Location | Store | None = None) -> pd.DataFrame:
    """The rows of these runs, in this order. One that is not in the store is left out."""
    ids = list(ids)
    places: list[Source] = [store] if isinstance(store, Store) else sources.of(store)
    with within(None):
        return _table(_in_order(_listed(places, {"id": ids}), ids), places)


def of_traces(traces: Sequence[Trace], locations: list[str]) -> pd.DataFrame:
    """The rows of runs from any stores and files. `locations` are those of the table that they came from."""
    ids, runs = [trace.id for trace in traces], [readable(trace) for trace in traces]
    homes = [run.log.events.source if isinstance(run, RecordedRun) else None for run in runs]
    places: list[Source] = list(dict.fromkeys(home for home in homes if isinstance(home, Store)))
    if others := {run.id: run for run, home in zip(runs, homes, strict=True) if not isinstance(home, Store)}:
        places.append(sources.holding(others, locations))
    return _table(_in_order(_listed(places, {"id": ids}), ids), places)


def _in_order(found: Listing, ids: list[str]) -> Listing:
    places = {run: at for at, run in enumerate(found.id)}
    return found.only([places[run] for run in ids if run in places])


def _table(found: Listing, places: list[Source]) -> pd.DataFrame:
    from ..views.runs import browsable

    sources.remember(places)
    frame = frames.frame(found)
    frame.attrs[loading.STORES] = [place.location for place in places]
    return browsable(frame, lambda run: loading.opened(run, places))


def _listed(places: list[Source], where: Where) -> Listing:
    """A store that fails is an error only if no other has a run."""
    parts, failures = [], []
    for place in places:
        try:
            parts.append(_of_a_store(place, where) if isinstance(place, Store) else _of_a_file(place, where))
        except StoreError as error:
            failures.append(error)
    parts = [part for part in parts if part.id]
    if failures and not parts:
        raise failures[0]
    for failure in failures:
        warn(f"{failure} Its runs are left out.")
    if len(parts) == 1:
        return parts[0]
    return Listing.of([row for _, row in sorted(_timed(parts), key=lambda each: each[0])])


def _timed(parts: list[Listing]) -> Iterable[tuple[float, tuple[object, ...]]]:
    for part in parts:
        yield from zip((started or 0 for started in part.started), part.rows(), strict=True)


def _of_a_store(store: Store, where: Where) -> Listing:
    spool.deliver(store)
    found, left, locked = listing.read(store, where)
    if locked:
        warn(f"{locked} Until then, results, fields, notes, scores and costs are left out.")
    else:
        completing.complete(store, found)
    return filters.applied(found, {column: where[column] for column in left})


def _of_a_file(file: FileRuns, where: Where) -> Listing:
    wanted, rows = set(where.get("id", file.runs)), []
    for run in (each for each in file.runs.values() if each.id in wanted):
        if run.id not in file.rows:
            file.rows[run.id] = _row(run)
        *row, result, error = file.rows[run.id]
        found = Cells(result=result, error=error)
        summaries.annotate(found, run.annotated.to_show())
        rows.append((*row, None, found))
    return filters.applied(Listing.of(rows), where)


def _row(run: ReadableRun) -> tuple[object, ...]:
    """The first columns of a `Listing`, and then the result and the error."""
    from ..analysis.columns import columns
    from ..analysis.spend import spend

    used, started = spend(columns(run)), run.started and run.started.timestamp()
    return (
        *(run.id, run.name, run.status, run.parent, run.forked_at, started, run.duration_s, len(run), 0),
        *(used.input_tokens, used.output_tokens, used.cost_usd),
        *(cells.cell("result", run.result), cells.cell("error", run.error)),
    )


def _check_columns(places: list[Source], where: Where, found: Listing) -> None:
    """A column that no run has is taken for a typo, unless there are no runs."""
    doubted = [
        column for column in where if column not in BUILT_IN and (not found.id or None in where[column])
    ]
    if not doubted:
        return
    stores = [place for place in places if isinstance(place, Store)]
    files = [place for place in places if isinstance(place, FileRuns)]
    known = {column for file in files for column in frames.own_columns(_of_a_file(file, {}))}
    with contextlib.suppress(StoreError):  # the listing has told of it
        for column in doubted:
            if column in known or any(listing.has_column(store, column) for store in stores):
                continue
            if files or not all(map(listing.is_empty, stores)):
                raise filters.unknown_column(column, known.union(*map(listing.all_columns, stores)))
