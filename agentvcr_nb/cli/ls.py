"""`agentvcr ls`."""

import argparse
import json
from datetime import UTC, datetime
from typing import Any

from ..analysis.units import counted, seconds
from ..api.reports.answers import Next
from ..errors import StoreError
from ..state.previews import clip
from ..store import locate
from ..store.cells import BUILT_IN
from ..tape.row import RunRow
from ..traces import catalog
from . import asking, imports, selection, terminal, text

_PAGE = 50
_MOST_FIELDS = 4
_WIDTH = 40
_FLAGS = ("name", "status")
_HEAD = ("id", "name", "status", "steps", "started", "took", "forked from")


def stored_rows(location: str | None) -> list[RunRow]:
    store = locate.open_store(location)
    if locate.exists(store):
        return [row for row, _ in catalog.listed([store])]
    if location:
        raise StoreError(f"There is no store at {store.location}. Check the path after --store.")
    return []


def described(row: RunRow) -> dict[str, Any]:
    """A run as plain data, with the columns of `vcr.runs()`."""
    names = ("id", "name", "status", "parent", "forked_at", "duration_s", "steps")
    started = datetime.fromtimestamp(row.started, UTC).isoformat()
    return {**{name: getattr(row, name) for name in names}, "started": started, "pinned": bool(row.pinned)}


@imports.careful()
def ls(given: argparse.Namespace) -> int:
    where = [
        *given.where,
        *(f"{name}={json.dumps(vars(given)[name])}" for name in _FLAGS if vars(given)[name]),
    ]
    frame = selection.table(given.store, where, forks=not given.no_forks)
    # A program gets all that it asks for, since a list has no place to say that it was cut.
    most = given.last or (len(frame) if given.json or given.all else _PAGE)
    stop = max(len(frame) - given.skip, 0)
    page = frame.iloc[max(stop - most, 0) : stop]
    own = [column for column in page.columns if column not in BUILT_IN and page[column].notna().any()]
    rows = selection.records(page, [*(column for column in page.columns if column in BUILT_IN), *own])
    if given.json:
        terminal.print_json(rows)
    elif rows:
        terminal.say(_wide_listing(rows, own))
        _tell_what_is_next(given, where, rows, older=stop - len(page))
    elif len(selection.table(given.store, None, forks=True)):
        terminal.tell("no run matches.")
    else:
        terminal.tell(f"no runs in {selection.location(given.store)}. `agentvcr run script.py` records one.")
    return 0


def _wide_listing(rows: list[dict[str, Any]], own: list[str]) -> str:
    """The fields that are shown are first those that the most runs have."""
    fields = sorted(own, key=lambda name: sum(row[name] is None for row in rows))[:_MOST_FIELDS]
    more = [name for name in ("result", "error", *fields) if any(row[name] is not None for row in rows)]
    lines = [(*_HEAD, *(clip(name, _WIDTH) for name in more))]
    for row in rows:
        started = row["started"] and datetime.fromisoformat(row["started"]).timestamp()
        known = {name: row[name] for name in ("id", "name", "status", "parent", "forked_at", "duration_s")}
        listed = RunRow(**known, tree="", started=started, steps=row["steps"], pinned=row["pinned"])
        lines.append((*_cells(listed), *(clip(text.cell(row[name]), _WIDTH) for name in more)))
    return terminal.table(lines)


def _tell_what_is_next(
    given: argparse.Namespace, where: list[str], rows: list[dict[str, Any]], older: int
) -> None:
    last = next((row for row in reversed(rows) if row["status"] != "ok"), rows[-1])
    asked = [Next(f"why run {last['id']} ended as it did", "why", {"run": last["id"]})]
    if older:
        page = {
            "where": where,
            "no_forks": given.no_forks,
            "last": given.last,
            "skip": given.skip + len(rows),
        }
        asked.insert(0, Next(f"{counted(older, 'older run')}; --all lists all", "runs", page))
    asking.suggest(asked, given)


def listing(rows: list[RunRow]) -> str:
    return terminal.table([_HEAD, *map(_cells, rows)])


def _cells(row: RunRow) -> tuple[str, ...]:
    return (
        row.id,
        clip(row.name or "-", 40),
        f"{row.status}, pinned" if row.pinned else row.status,
        str(row.steps),
        f"{datetime.fromtimestamp(row.started):%Y-%m-%d %H:%M:%S}" if row.started else "-",
        "-" if row.duration_s is None else seconds(row.duration_s),
        f"{row.parent} at {row.forked_at}" if row.parent else "",
    )
