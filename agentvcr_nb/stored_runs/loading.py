"""Opens runs: one by its id, its name or its file, and many from a table."""

import contextlib
import difflib
import os
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import StoreError, VCRError
from ..secrets.vault import vault
from ..state.previews import brief
from ..store import archive, listing, locate
from ..store.store import Store
from ..trace import Trace
from ..traces import catalog
from ..traces.recorded import RecordedRun
from ..workspace import rollback
from . import sources
from .sources import FileRuns, Location, Source

if TYPE_CHECKING:
    import pandas as pd

STORES = "agentvcr_stores"
"""The key in a table's `attrs` under which it has the locations that it was listed from."""


def last() -> Trace:
    """The newest run that this process has recorded or forked."""
    newest = catalog.of_this_process.newest
    if newest is None:
        raise VCRError(
            "This process has made no run yet. vcr.runs() lists the stored ones, and vcr.load opens one."
        )
    return Trace._of(newest)


def load(
    ref: Location,
    trust: bool = False,
    *,
    store: Location | None = None,
    fields: Mapping[str, str] | None = None,
) -> Trace:
    """A run by its id, by its name (the newest), or from a file or a folder. Opening it runs no code.

    Someone else's run has inert stand-ins for its objects, and cannot be forked, unless `trust` is true.
    `store` is a store, or a file of many traces, as for `vcr.runs`.
    A `.jsonpickle` export opens only with `trust`, since decoding it can run code.
    `fields` opens an event log whose keys are its own: `fields={"kind": "what", "timestamp": "meta.when"}`.
    """
    if not isinstance(ref, str | os.PathLike):
        raise VCRError(f"load takes an id, a name or a path, not {type(ref).__name__}.")
    rollback.complete_journals(trust=trust)
    text = os.fspath(ref)
    path = Path(os.path.expanduser(text))
    if fields is not None:
        from .. import formats

        if locate.is_server(ref) or locate.is_store(path) or (path.is_file() and archive.is_archive(path)):
            raise VCRError("fields= is for an event log. A stored run opens without it.")
        return Trace(formats.read(path, fields=fields))
    may_be_a_name = (
        isinstance(ref, str) and text.isprintable() and not os.path.isfile(path) and not locate.is_server(ref)
    )
    places = sources.of(store, trust=trust) if may_be_a_name else []
    if found := _in_files(places, text, trust):
        return found
    log = catalog.find([each for each in places if isinstance(each, Store)], text)
    if log is None:
        if not locate.is_server(ref) and not os.path.exists(path):
            raise unknown(text, places)
        if locate.is_server(ref) or locate.is_store(path):
            whole = locate.open_store(text)
            log = catalog.newest([whole])
            if log is None:
                raise StoreError(f"The store at {whole.location} has no runs.")
        elif path.is_file() and archive.is_archive(path):
            log = catalog.open_file(path)
        else:
            from .. import formats

            return Trace(formats.read(path, trust=trust))
    if not catalog.is_own(log):
        log.trust = trust
    return Trace(RecordedRun(log))


def _in_files(places: list[Source], ref: str, trust: bool) -> Trace | None:
    for run in (each.find(ref) for each in places if isinstance(each, FileRuns)):
        if isinstance(run, RecordedRun) and (file := run.log.events.source):
            # Trust and a fork's store belong to one opening, so each gets a log of its own.
            log = catalog.open_log(file, run.log.row)
            log.trust = trust
            return Trace(RecordedRun(log))
        if run is not None:
            return Trace(run)
    return None


def unknown(ref: str, places: Iterable[Source]) -> VCRError:
    places = list(places)
    stores = [each for each in places if isinstance(each, Store)]
    names = {row.name for row, _ in catalog.listed(stores)}
    names.update(run.name for each in places if isinstance(each, FileRuns) for run in each.runs.values())
    for store in stores:
        with contextlib.suppress(StoreError):
            names.update(listing.given_names(store))
    near = difflib.get_close_matches(ref, sorted(filter(None, names)), n=1)
    where = places[0].location if places else locate.open_store().location
    advice = f"Did you mean {near[0]!r}?" if near else "vcr.runs() lists the runs."
    return VCRError(
        f"{vault.mask(ref)!r:.200} is no file, and no run in {where} has that id or name. {advice}"
    )


def members(runs: object) -> tuple[list[Trace | str], list[str]]:
    """The traces or ids in a set of runs, and the locations that it was listed from."""
    pandas = sys.modules.get("pandas")
    locations = []
    if pandas and isinstance(runs, pandas.DataFrame | pandas.Series):
        named = runs.attrs.get(STORES)
        locations = [each for each in named if isinstance(each, str)] if isinstance(named, list) else []
        runs = _ids_in(runs)
    if isinstance(runs, Trace | str):
        runs = [runs]
    if not isinstance(runs, Iterable) or isinstance(runs, bytes | Mapping):
        raise VCRError(
            f"Runs are given as a table from vcr.runs(), or as traces or ids, not as {brief(runs)}."
        )
    given = list(runs)
    for run in given:
        if not isinstance(run, Trace | str):
            raise VCRError(f"A run is given as a Trace, an id or a name, not as {type(run).__name__}.")
    return given, locations


def _ids_in(table: "pd.DataFrame | pd.Series") -> list[object]:
    import pandas as pd

    if isinstance(table, pd.Series):
        # It is one row of a table, or one column.
        return [table["id"]] if "id" in table.index else table.tolist()
    if "id" in table.columns:
        return table["id"].tolist()
    if "id" in table.index.names:
        return table.index.get_level_values("id").tolist()
    raise VCRError("A table of runs needs its column `id`. Keep it when you choose columns.")


def traces_of(runs: object) -> list[Trace]:
    """Opens a set of runs: a table from `vcr.runs()`, however it was filtered, or any traces or ids."""
    return traces_in(*members(runs))


def traces_in(given: list[Trace | str], locations: list[str]) -> list[Trace]:
    if all(isinstance(run, Trace) for run in given):
        return [run for run in given if isinstance(run, Trace)]
    rollback.complete_journals()
    places = sources.listed_before(locations)
    return [run if isinstance(run, Trace) else opened(run, places) for run in given]


def opened(ref: str, places: list[Source]) -> Trace:
    failure = None
    for place in places:
        try:
            if isinstance(place, FileRuns):
                if ref in place.runs and (found := _in_files([place], ref, False)):
                    return found
            elif locate.exists(place) and (log := catalog.newest([place], id=ref)):
                return Trace(RecordedRun(log))
        except StoreError as error:
            failure = failure or error
    if failure:
        raise failure
    return load(ref)


class TraceLoader:
    """Reads generic event logs. An event needs only a kind and a timestamp."""

    @staticmethod
    def from_jsonl(path: Location) -> Trace:
        """One event a line."""
        from ..formats.readers import events

        return Trace(events.from_jsonl(path))

    @staticmethod
    def from_list(events: Iterable[Mapping[str, object]]) -> Trace:
        """Events as dicts."""
        from ..formats.readers import events as logs

        return Trace(logs.from_list(events))

    @staticmethod
    def from_directory(path: Location) -> Trace:
        """The logs in a folder, merged by time."""
        from ..formats.readers import events

        return Trace(events.from_directory(path))
