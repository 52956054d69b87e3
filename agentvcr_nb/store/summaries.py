"""A run's cells in the table of runs, and the index by which it is found.

Both follow from its events and its annotations. They are stored so that a listing need not read those.
"""

import dataclasses
import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import msgspec

from ..errors import StoreError
from ..state.codec.decode import Builder
from ..state.codec.nodes import PickleNode
from ..tape import blobs
from ..tape.log import Log
from . import annotations, cells, compression
from .annotations import SCORES, Annotation, Change
from .cells import Cell
from .cipher import Cipher
from .store import CALLS, UNSUMMARIZED, Store

UNTOUCHED = Change()
_NUMPYS_NUMBER = re.compile(r"numpy:(bool_?|(u?int|float)\d+)")


class Cells(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    """The cells that may hold the user's data. They are encrypted together."""

    fields: dict[str, Cell] = {}
    """By their columns, as are the scores."""
    result: Cell = None
    error: str | None = None
    scores: dict[str, Cell] = {}
    notes: str | None = None
    name: str | None = None
    """The name that the run was given."""
    priced_with: str = ""
    """The version of the price list, if it lacked a price for this run. A later one may have it."""

    def by_column(self) -> dict[str, Cell]:
        own = {"result": self.result, "error": self.error, "notes": self.notes, "name": self.name}
        return {**self.fields, **self.scores, **own}


class ModelCall(msgspec.Struct, array_like=True, gc=False):
    """All that the price of one step depends on. The price list takes a second to load, so pricing waits."""

    model: str | None
    api: str
    time: float
    usage: tuple[int | None, ...]
    bill: str


class Ending(NamedTuple):
    """What the events of a run that is over say of it."""

    result: Cell
    error: str | None
    input_tokens: int
    output_tokens: int
    calls: list[ModelCall]


class _ResultBuilder(Builder):
    """Makes no object but NumPy's numbers, which a reward often is, and those only in a trusted run."""

    def class_named(self, name: str) -> None:
        return None

    def unpickler(self, node: PickleNode) -> Callable[[bytes], object] | None:
        return super().unpickler(node) if _NUMPYS_NUMBER.fullmatch(node.type_name) else None


def _result(log: Log) -> object:
    stored = log.finish_body().result
    return _ResultBuilder(stored, str, log.trusted).build(stored.root)


def ending_of(log: Log) -> Ending:
    """Reads the heads of all steps and the result. It runs none of the run's code."""
    with log.reporting_damage():
        used = [each for each in log.entries if each.end.bill or any(each.end.usage)]
        calls = [
            ModelCall(e.head.model or e.end.model, e.name, e.head.time, e.end.usage, e.end.bill) for e in used
        ]
        return Ending(
            cells.cell("result", _result(log)),
            cells.cell("error", log.error),
            sum(each.usage.input_tokens or 0 for each in used),
            sum(each.usage.output_tokens or 0 for each in used),
            calls,
        )


def annotate(found: Cells, given: Sequence[Annotation]) -> None:
    """Sets the cells that follow from the annotations."""
    fields = {
        each.name: each.value for each in given if each.kind == "field" and each.name not in cells.TAKEN
    }
    scores = {
        _column_of(each.name, fields): each.value
        for each in given
        if each.kind in SCORES and each.step is None
    }
    notes = "\n".join(each.value for each in given if each.kind == "note")
    found.fields, found.scores, found.notes = fields, scores, cells.shortened(notes) or None
    found.name = next((each.value for each in given if each.kind == "name"), None)


def _column_of(score: str, fields: dict[str, Cell]) -> str:
    return f"score_{score}" if score in cells.TAKEN or score in fields else score


def place(run: str) -> bytes:
    return f"{run} summary".encode()


def index_name(column: str, lock: Cipher | None) -> str:
    if lock:
        return lock.blind(b"column " + blobs.to_bytes(column)).hex()
    return column if column.isprintable() and 0 < len(column) <= 200 else blobs.reference(column.encode())


def index_value(column: str, value: Cell, lock: Cipher | None) -> bytes:
    found = cells.key(value)
    return lock.blind(b"cell %b %b" % (blobs.to_bytes(column), found)) if lock else found


_decoder = msgspec.json.Decoder(Cells)
_calls_decoder = msgspec.json.Decoder(list[ModelCall])


def decoded(store: Store, run: str, data: bytes) -> Cells:
    try:
        return _decoder.decode(store.opened(data, place(run)))
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise StoreError(f"The summary of run {run} in {store.location} is damaged: {error}.") from None


def update(store: Store, run: str, change: Change = UNTOUCHED, ending: Ending | None = None) -> None:
    """Changes a run's annotations, its summary and its index in one transaction."""
    database = store.writable
    with database.alone(f"summary {run}"):
        store.cipher_to_write()  # a missing key must not be taken for damage below
        given = annotations.write(store, run, change)
        statement = (
            "SELECT s.input_tokens, s.output_tokens, s.cost_usd, s.data "
            "FROM {runs} r LEFT JOIN {summaries} s ON s.run = r.id WHERE r.id = ?"
        )
        # The notes on the run of a file have no row to stand beside.
        for *numbers, data in database.query(statement, [run]):
            try:
                found = Cells() if ending or data is None else decoded(store, run, data)
            except StoreError:  # the next listing makes it again
                found, numbers = Cells(), [None] * 3
            if ending:
                found.result, found.error = ending.result, ending.error
                numbers = [ending.input_tokens, ending.output_tokens, None if ending.calls else 0.0]
                _write_calls(store, run, ending.calls)
            annotate(found, given)
            _write(store, run, numbers, found)


def _write(store: Store, run: str, numbers: Sequence[float | None], found: Cells) -> None:
    lock = store.cipher_to_write()
    index = [
        (run, index_name(column, lock), index_value(column, value, lock), b"")
        for column, value in found.by_column().items()
        if value is not None or column not in cells.TAKEN
    ]
    if numbers[0] is None:
        index.append((run, UNSUMMARIZED, b"", b""))
    summary = (run, *numbers, store.sealed(msgspec.json.encode(found), place(run)))
    store.writable.change(
        [
            ("DELETE FROM {fields} WHERE run = ?", [[run]]),
            ("INSERT INTO {fields} VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING", index),
            ("DELETE FROM {summaries} WHERE run = ?", [[run]]),
            ("INSERT INTO {summaries} VALUES (?, ?, ?, ?, ?)", [summary]),
        ]
    )


def _write_calls(store: Store, run: str, calls: list[ModelCall]) -> None:
    if calls:
        data = compression.compress(msgspec.json.encode(calls), 1)
        store.write(run, [(CALLS, data)], {})


def model_calls(store: Store, runs: Sequence[str]) -> dict[str, list[ModelCall]]:
    """A run that has none stored is left out."""
    try:
        return {
            run: _calls_decoder.decode(compression.decompress(data))
            for run, data in store.rows_at(CALLS, runs)
        }
    except (msgspec.DecodeError, ValueError) as error:
        raise StoreError(f"The store at {store.location} is damaged: {error!s:.200}.") from None


@dataclasses.dataclass(frozen=True)
class Priced:
    """A run's cost, and the summary that it was worked out for."""

    run: str
    cost_usd: float | None
    cells: Cells
    stored: bytes


def keep_prices(store: Store, prices: Iterable[Priced]) -> None:
    """A summary that has changed meanwhile stays as it is, and is priced again."""
    rows = [
        (each.cost_usd, store.sealed(msgspec.json.encode(each.cells), place(each.run)), each.run, each.stored)
        for each in sorted(prices, key=lambda each: each.run)
    ]
    store.writable.change(
        [("UPDATE {summaries} SET cost_usd = ?, data = ? WHERE run = ? AND data = ?", rows)]
    )
