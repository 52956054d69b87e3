"""`agentvcr ls`."""

import argparse
from datetime import UTC, datetime
from typing import Any

from ..analysis.units import seconds
from ..errors import StoreError
from ..state.previews import clip
from ..store import locate
from ..tape.row import RunRow
from ..traces import catalog
from . import terminal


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


def ls(given: argparse.Namespace) -> int:
    stored = stored_rows(given.store)
    rows = [
        row
        for row in stored
        if given.name in (None, row.name)
        and given.status in (None, row.status)
        and not (given.no_forks and row.made_by == "fork")
    ][-(given.last or 0) :]
    if given.json:
        terminal.print_json([described(row) for row in rows])
    elif rows:
        terminal.say(listing(rows))
    elif stored:
        terminal.tell("no run matches.")
    else:
        where = locate.open_store(given.store).location
        terminal.tell(f"no runs in {where}. `agentvcr run script.py` records one.")
    return 0


def listing(rows: list[RunRow]) -> str:
    head = ("id", "name", "status", "steps", "started", "took", "forked from")
    return terminal.table([head, *map(_cells, rows)])


def _cells(row: RunRow) -> tuple[str, ...]:
    return (
        row.id,
        clip(row.name or "-", 40),
        f"{row.status}, pinned" if row.pinned else row.status,
        str(row.steps),
        f"{datetime.fromtimestamp(row.started):%Y-%m-%d %H:%M:%S}",
        "-" if row.duration_s is None else seconds(row.duration_s),
        f"{row.parent} at {row.forked_at}" if row.parent else "",
    )
