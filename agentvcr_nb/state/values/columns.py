"""Reads the cells of an array or a table that lie under the name of a secret."""

import contextlib
from collections.abc import Iterator
from typing import Any

from ...secrets import containers, names
from ...secrets.names import Label, Rank
from . import contents
from .insides import insides, is_numpy_array
from .kinds import library_of

_TEXT_KINDS = "OSUT"
"""The kinds of NumPy's types that can hold text."""


def labelled_cells(value: object, label: Label | None) -> list[tuple[Label, str]]:
    """The texts in a value that is copied by pickle, if they have a label. `label` is the value's own."""
    found: list[tuple[Label, str]] = []
    with contextlib.suppress(Exception):  # A library's object may refuse any question.
        for own, cells in _columns(value, label):
            if own and own.rank is not Rank.NONE:
                found += ((own, text) for text in dict.fromkeys(_texts(cells)))
    return found


def packed_texts(value: object) -> set[str]:
    """The texts that arrays keep end to end, where nothing shows at which byte a secret would start."""
    found: set[str] = set()
    for each in insides(value).values():
        with contextlib.suppress(Exception):  # A library's object may refuse any question.
            for cells in _packed(each):
                found.update(cells if {str}.issuperset(map(type, cells)) else _texts(cells))
    return found


def _packed(value: Any) -> Iterator[list[Any]]:
    library = library_of(type(value))
    if is_numpy_array(value):
        for column in [value[name] for name in value.dtype.names] if value.dtype.names else [value]:
            if column.dtype.kind in "SU":
                yield column.ravel().tolist()
    elif library == "pyarrow":
        for column in getattr(value, "columns", [value]):
            if "string" in str(column.type):
                yield (column if column.type.num_fields else column.unique()).to_pylist()
    elif library == "polars":
        for column in value.get_columns() if hasattr(value, "get_columns") else [value]:
            if any(name in str(column.dtype) for name in ("String", "Categorical", "Enum")):
                yield column.to_list()


def _texts(cells: object) -> Iterator[str]:
    if isinstance(cells, str):
        yield str.__str__(cells)
    elif isinstance(cells, bytes | bytearray):
        yield cells.decode("latin-1")
    elif isinstance(cells, list | tuple | dict):
        for cell in cells.values() if isinstance(cells, dict) else cells:
            yield from _texts(cell)


def _columns(value: Any, label: Label | None) -> Iterator[tuple[Label | None, object]]:
    library, cls = library_of(type(value)), type(value).__name__

    def of_column(name: object) -> Label | None:
        return containers.of_entry(name[-1] if type(name) is tuple else name, (), label)

    if isinstance(value, str | bytes | bytearray):
        yield label, value
    elif library == "numpy" and cls == "ndarray":
        if label and value.dtype.kind in _TEXT_KINDS:
            yield label, value.tolist()
        for name in value.dtype.names or ():
            if own := of_column(name):
                yield own, value[name].tolist()
    elif library == "pandas" and cls == "DataFrame":
        for at, name in enumerate(value.columns.tolist()):
            if own := of_column(name):
                yield own, _cells(value.iloc[:, at])
            elif 0 < len(value) <= 1000 and type(value.iat[0, at]) is dict:
                tables = (cell for cell in value.iloc[:, at] if type(cell) is dict)
                yield from ((of_column(key), held) for table in tables for key, held in table.items())
        if value.shape[1] == 2 and len(value) <= 1000:  # settings, with their names in the first column
            pairs = value.itertuples(index=False, name=None)
            yield from ((containers.of_entry(name, (), None), cell) for name, cell in pairs)
        for name in value.index.names:
            if type(name) is str and (own := names.label_of(name)):
                yield own, _cells(value.index.get_level_values(name))
    elif library == "pandas" and cls == "Series":
        yield from _of_series(value, label)
    elif library == "pyarrow" and cls in ("Table", "RecordBatch"):
        yield from ((own, value[name].to_pylist()) for name in value.column_names if (own := of_column(name)))
    elif library == "polars" and cls == "DataFrame":
        yield from ((own, value[name].to_list()) for name in value.columns if (own := of_column(name)))
    else:
        yield from ((of_column(name), held) for name, held in (contents.own_dict(value) or {}).items())


def _cells(column: Any) -> object:
    return column.tolist() if column.dtype.kind in _TEXT_KINDS else []


def _of_series(series: Any, label: Label | None) -> Iterator[tuple[Label | None, object]]:
    """A series is a column of a table, or else a row, whose index has the names."""
    if type(series.name) is str:
        label = names.label_of(series.name) or label
    if label:
        yield label, _cells(series)
    elif len(series) <= 1000 and series.dtype.kind in _TEXT_KINDS:
        yield from ((containers.of_entry(name, (), None), cell) for name, cell in series.items())
