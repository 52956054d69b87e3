"""Reads the table of runs from a store, with a filter that the database applies. No run is opened."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import msgspec

from ..data.run import Status
from ..errors import StoreError
from ..tape.row import is_gone
from . import summaries
from .cells import BUILT_IN, Cell
from .cipher import SEALED, Cipher, KeyProblem
from .store import UNSUMMARIZED, Store
from .summaries import Cells

Where = Mapping[str, Sequence[Cell]]
"""Column -> the stored values, one of which a run must have. None stands for no value."""

_OF_THE_ROW = ("id", "status", "parent", "forked_at", "duration_s", "steps", "pinned")
_NUMBERS = ("input_tokens", "output_tokens")
_OF_THE_ENDING = ("result", "error")
LEFT_TO_CHECK = ("name", "status", "started", "cost_usd", *_NUMBERS, *_OF_THE_ENDING)
"""For these columns the database also gives the runs of which it cannot tell, such as a killed one."""
_MOST_VALUES = 5000
"""A longer list is checked afterwards too, since a statement takes only so many values."""
_ROW = "r.id, r.name, r.status, r.parent, r.forked_at, r.started, r.duration_s, r.steps, r.pinned"
_LIVE = ("running", "paused")
_decoder = msgspec.json.Decoder(list[Cells])


@dataclass
class Listing:
    """Some runs, with one list for each column."""

    id: list[str]
    name: list[str | None]
    """The name that it was recorded under."""
    status: list[Status]
    parent: list[str | None]
    forked_at: list[int | None]
    started: list[float | None]
    duration_s: list[float | None]
    steps: list[int]
    pinned: list[int]
    input_tokens: list[int | None]
    """None until the run has a summary of its end."""
    output_tokens: list[int | None]
    cost_usd: list[float | None]
    stored: list[bytes | None]
    """The cells as the store has them."""
    cells: list[Cells]

    @classmethod
    def of(cls, rows: Sequence[Sequence[Any]]) -> "Listing":
        """`rows` may lack the last columns."""
        given = list(map(list, zip(*rows, strict=True)))
        return cls(*given, *([None] * len(rows) for _ in range(len(given), len(fields(cls)))))

    def only(self, places: Sequence[int]) -> "Listing":
        return Listing(*([column[at] for at in places] for column in vars(self).values()))

    def rows(self) -> list[tuple[Any, ...]]:
        return list(zip(*vars(self).values(), strict=True))

    def column(self, name: str) -> list[Cell]:
        if name == "name":
            return [each.name or recorded for each, recorded in zip(self.cells, self.name, strict=True)]
        if name in ("result", "error", "notes"):
            return [getattr(each, name) for each in self.cells]
        if name in BUILT_IN:
            return getattr(self, name)
        return [each.fields[name] if name in each.fields else each.scores.get(name) for each in self.cells]


class _Filter:
    """Builds the conditions of one statement."""

    def __init__(self, locks: list[Cipher | None] | None) -> None:
        """`locks` has the ways in which the index is written. With None there is no index."""
        self._locks = locks
        self.conditions = ["r.pruned = 0"]
        self.values: list[object] = []

    def add(self, column: str, wanted: Sequence[Cell]) -> None:
        given = [value for value in wanted if value is not None]
        if column == "status" and "interrupted" in given:
            given += _LIVE
        if not wanted:
            either = []
        elif column in _OF_THE_ROW:
            either = self._plain(f"r.{column}", given, or_none=None in wanted)
        elif column == "started":
            either = self._near(given)
        elif column == "name" and None not in wanted:
            either = [self._named(given)]
        elif self._locks is None or column in ("name", "cost_usd"):
            return
        elif column in _NUMBERS:
            either = self._plain(f"s.{column}", given, or_none=True)
        else:
            either = self._indexed(column, given, or_none=None in wanted)
        self.conditions.append(f"({' OR '.join(either) or '1 = 0'})")

    def _marks(self, values: Iterable[object]) -> str:
        distinct = list(dict.fromkeys(values))
        self.values += distinct
        return f"({', '.join('?' * len(distinct))})"

    def _plain(self, column: str, given: list[Cell], *, or_none: bool) -> list[str]:
        either = [f"{column} IN {self._marks(given)}"] if given else []
        return [*either, f"{column} IS NULL"] if or_none else either

    def _near(self, times: list[float]) -> list[str]:
        """The table has whole microseconds, and the store a float."""
        self.values += [min(times, default=0) - 2e-6, max(times, default=0) + 2e-6]
        return ["r.started BETWEEN ? AND ?"]

    def _named(self, names: list[str]) -> str:
        recorded = f"SELECT id FROM {{runs}} WHERE name IN {self._marks(names)}"
        if self._locks is None:
            return f"r.id IN ({recorded})"
        return f"r.id IN ({recorded} UNION ALL {self.having('name', names)})"

    def having(self, column: str, given: list[Cell]) -> str:
        locks = self._locks or []
        names = self._marks(summaries.index_name(column, lock) for lock in locks)
        keys = self._marks(summaries.index_value(column, value, lock) for value in given for lock in locks)
        return f"SELECT run FROM {{fields}} WHERE name IN {names} AND value IN {keys}"

    def _indexed(self, column: str, given: list[Cell], *, or_none: bool) -> list[str]:
        either, locks = [], self._locks or []
        if given:
            having = self.having(column, given)
            if column in _OF_THE_ENDING:
                having += f" UNION ALL SELECT run FROM {{fields}} WHERE name = '{UNSUMMARIZED}'"
            either.append(f"r.id IN ({having})")
        if or_none:
            names = self._marks(summaries.index_name(column, lock) for lock in locks)
            nothing = self._marks(summaries.index_value(column, None, lock) for lock in locks)
            either.append(
                "NOT EXISTS (SELECT 1 FROM {fields} f "
                f"WHERE f.run = r.id AND f.name IN {names} AND f.value NOT IN {nothing})"
            )
        return either


def _locks(store: Store, where: Where) -> list[Cipher | None]:
    """Runs from before the store had a key stay in the clear."""
    try:
        lock = store.cipher_to_read()
    except KeyProblem:
        if any(column not in (*_OF_THE_ROW, *_NUMBERS, "name", "started") for column in where):
            raise
        return [None]
    return [None, lock] if lock else [None]


def read(store: Store, where: Where) -> tuple[Listing, list[str], KeyProblem | None]:
    """Gives the runs that may match, the columns that are left to check, and why any cells are missing."""
    store.look_again()
    is_indexed = store.has_todays_tables()
    chosen = _Filter(_locks(store, where) if is_indexed else None)
    left = [column for column in where if column in LEFT_TO_CHECK or not is_indexed]
    for column, wanted in where.items():
        if len(chosen.values) + len(wanted) <= _MOST_VALUES:
            chosen.add(column, wanted)
        else:
            left.append(column)
    columns, tables = _ROW, "{runs} r"
    if is_indexed:
        columns += ", s.input_tokens, s.output_tokens, s.cost_usd, s.data"
        tables += " LEFT JOIN {summaries} s ON s.run = r.id"
    statement = f"SELECT {columns} FROM {tables} WHERE {' AND '.join(chosen.conditions)} ORDER BY r.started"
    found = Listing.of(store.checked.query(statement, chosen.values))
    _find_the_killed(store, found)
    return found, left, _decode(store, found)


def _find_the_killed(store: Store, found: Listing) -> None:
    if not any(status in found.status for status in _LIVE):
        return
    owners = dict(store.checked.query("SELECT id, owner FROM {runs} WHERE status IN (?, ?)", _LIVE))
    for at, status in enumerate(found.status):
        if status in _LIVE and is_gone(owners.get(found.id[at], "")):
            # It may have ended in good order since it was listed.
            for row in store.rows(id=found.id[at]):
                found.status[at], found.duration_s[at], found.steps[at] = (
                    row.status,
                    row.duration_s,
                    row.steps,
                )


def _decode(store: Store, found: Listing) -> KeyProblem | None:
    """One call decodes them all, unless some are damaged or the key is missing."""
    try:
        stored = [data or b"[]" for data in found.stored]
        if lock := store.cipher_to_read():
            stored = [
                lock.open(data, summaries.place(run), "") if data[:1] == SEALED else data
                for run, data in zip(found.id, stored, strict=True)
            ]
        found.cells = _decoder.decode(b"[%b]" % b",".join(stored))
        if len(found.cells) == len(found.id):
            return None
    except (StoreError, msgspec.DecodeError, ValueError, TypeError, RecursionError):
        pass
    found.cells, problem = [], None
    for at, (run, data) in enumerate(zip(found.id, found.stored, strict=True)):
        try:
            found.cells.append(summaries.decoded(store, run, data) if data else Cells())
        except StoreError as error:
            found.cells.append(Cells())
            if isinstance(error, KeyProblem):
                problem = error
            else:  # it is made again from the run
                found.input_tokens[at] = None
    return problem


def has_column(store: Store, column: str) -> bool:
    """Whether any run has this field or score."""
    if not store.has_todays_tables():
        return False
    statement = "SELECT 1 FROM {fields} WHERE name = ? LIMIT 1"
    locks = _locks(store, {column: []})
    return any(store.checked.query(statement, [summaries.index_name(column, lock)]) for lock in locks)


def all_columns(store: Store) -> set[str]:
    """The fields and the scores of all runs. The index may hide their names, so runs are asked."""
    if not store.has_todays_tables():
        return set()
    statement = "SELECT run, data FROM {summaries} WHERE run IN (SELECT min(run) FROM {fields} GROUP BY name)"
    found = [summaries.decoded(store, run, data) for run, data in store.checked.query(statement)]
    return {column for each in found for column in (*each.fields, *each.scores)}


def given_the_name(store: Store, name: str) -> list[str]:
    """The ids of the runs that were given this name."""
    if not store.has_todays_tables():
        return []
    chosen = _Filter(_locks(store, {}))
    return [run for (run,) in store.checked.query(chosen.having("name", [name]), chosen.values)]


def given_names(store: Store) -> list[str]:
    if not store.has_todays_tables():
        return []
    statement = (
        "SELECT run, data FROM {summaries} WHERE run IN (SELECT run FROM {annotations} WHERE kind = ?)"
    )
    found = (summaries.decoded(store, run, data) for run, data in store.checked.query(statement, ["name"]))
    return [each.name for each in found if each.name]


def is_empty(store: Store) -> bool:
    return not store.checked.query("SELECT 1 FROM {runs} WHERE pruned = 0 LIMIT 1")
