"""What of an array or a table goes into a call's key. Keys are stored, so a released rule never changes."""

import hashlib
from collections.abc import Callable
from enum import Enum
from typing import Any

from ..values.kinds import library_of

_MOST_BROAD = 10_000
_PLAIN_CELLS = {"str", "int", "float", "bool", "NoneType", "NAType"}


class Rule(Enum):
    FORMAT_1 = 1
    """That of runs with matching 1."""
    EXACT = 2
    """Types and cells count. How they lie in memory does not."""
    BROAD = 3
    """In a small table, only the names and the cells count, and 120 is 120.0."""


class TableContents:
    """Gives a value as parts whose pickles are equal for equal content."""

    def __init__(self, rule: Rule, digest_of: Callable[[object], str]) -> None:
        """`digest_of` fingerprints any cells."""
        self._rule, self._digest_of = rule, digest_of

    def of(self, value: Any) -> list[object]:
        library = library_of(type(value))
        if library == "numpy" and hasattr(value, "dtype"):
            return self._of_numpy(value)
        if library == "pandas" and hasattr(value, "index") and hasattr(value, "dtypes"):
            columns = [column for _, column in value.items()] if value.ndim == 2 else [value]
            if self._rule is Rule.FORMAT_1:
                parts = (value.index, *columns)
                return [(part.name, str(part.dtype), self.of(part.to_numpy())) for part in parts]
            named = [(each.name, self._of_pandas(each)) for each in columns]
            headings = [name for name in value.columns.names if name is not None] if value.ndim == 2 else []
            return [self.of(value.index), named, self._digest_of(value.attrs), *headings]
        if self._rule is Rule.FORMAT_1:
            return [value]
        if library == "pandas" and hasattr(value, "get_level_values"):
            levels = map(value.get_level_values, range(value.nlevels))
            return [(level.name, self._of_pandas(level)) for level in levels]
        if library == "pandas" and hasattr(value, "dtype") and hasattr(value, "to_numpy"):
            return self._of_pandas(value)
        if library in ("pyarrow", "polars") and hasattr(value, "__len__"):
            return self._of_arrow(value)
        return [value]

    def _is_broad(self, cells: int) -> bool:
        return self._rule is Rule.BROAD and cells <= _MOST_BROAD

    def _of_numpy(self, array: Any) -> list[object]:
        if self._is_broad(array.size) and array.dtype.kind in "iuf" and array.itemsize <= 8:
            return [array.shape, self._digest_of(array.tolist())]
        if array.dtype.hasobject or (array.dtype.kind in "SU" and self._rule is not Rule.FORMAT_1):
            return [array.shape, self._of_cells(array.tolist())]
        return [array.shape, str(array.dtype), hashlib.blake2b(array.tobytes()).digest()]

    def _of_cells(self, cells: object) -> str:
        if type(cells) is list and self._rule is not Rule.FORMAT_1 and not self._is_broad(len(cells)):
            types = set(map(type, cells))
            if all(each.__name__ in _PLAIN_CELLS and library_of(each) != "numpy" for each in types):
                return hashlib.blake2b(ascii(cells).encode()).hexdigest()
        return self._digest_of(cells)

    def _of_pandas(self, column: Any) -> list[object]:
        """`to_numpy()` alone would turn whole numbers with a gap into floats, and times into objects."""
        dtype = column.dtype
        if library_of(type(dtype)) == "numpy":
            cells = column.to_numpy()
        elif hasattr(dtype, "pyarrow_dtype"):
            return self._of_arrow(getattr(column, "array", column).__arrow_array__())
        elif dtype.kind == "M" and hasattr(dtype, "unit"):
            return [str(dtype), *self._of_numpy(column.to_numpy(f"datetime64[{dtype.unit}]"))]
        else:
            cells = column.astype(object)
            cells = cells.to_numpy() if hasattr(cells, "to_numpy") else cells
        if self._is_broad(len(cells)):
            return self._of_numpy(cells)
        order = self.of(dtype.categories) if getattr(dtype, "ordered", False) else None
        return [str(dtype), order, *self._of_numpy(cells)]

    def _of_arrow(self, value: Any) -> list[object]:
        """Those of PyArrow and Polars. Their pickles have all of the memory that a slice was cut from."""
        if hasattr(value, "get_columns"):
            return [self.of(column) for column in value.get_columns()]
        if hasattr(value, "column_names"):
            return [
                (name, self.of(each)) for name, each in zip(value.column_names, value.columns, strict=True)
            ]
        if hasattr(value, "to_pylist"):
            name, dtype, gaps, cells = "", str(value.type), value.null_count, value.to_pylist
        elif hasattr(value, "to_list") and hasattr(value, "null_count"):
            name, dtype, gaps, cells = value.name, str(value.dtype), value.null_count(), value.to_list
        else:
            return [value]
        if self._is_broad(len(value)):
            return [name, self._digest_of(cells())]
        if not gaps and dtype.lower().startswith(("int", "uint", "float", "double")) and dtype[-3:] != "128":
            return [name, dtype, *self._of_numpy(value.to_numpy())]
        return [name, dtype, self._of_cells(cells())]
