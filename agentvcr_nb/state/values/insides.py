"""Lists what lies inside a value that is copied by pickle, without copying its arrays."""

import contextlib
import io
import pickle
from typing import Any

from .kinds import IMMUTABLE, library_of


def is_numpy_array(value: object) -> bool:
    return any(base.__name__ == "ndarray" and library_of(base) == "numpy" for base in type(value).__mro__)


class _Lister(pickle.Pickler):
    def __init__(self) -> None:
        super().__init__(io.BytesIO(), 5, buffer_callback=lambda buffer: False)
        self.met: dict[int, Any] = {}
        self.cells: list[object] = []

    def persistent_id(self, value: Any) -> int | None:
        """What gets an id here is not pickled."""
        cls = type(value)
        if cls in IMMUTABLE or id(value) in self.met:
            return None if cls is int else 0
        self.met[id(value)] = value
        if is_numpy_array(value):
            if value.dtype == object and not IMMUTABLE.issuperset(map(type, value.flat)):
                self.cells += value.flat
            return 0
        return 0 if library_of(cls) in ("pyarrow", "polars") or isinstance(value, type) else None


def insides(value: object) -> dict[int, Any]:
    """The value and the objects in it, by their ids. Of a value that cannot be pickled, it gives some."""
    lister = _Lister()
    with contextlib.suppress(Exception):
        lister.dump(value)
        while lister.cells:
            cells, lister.cells = lister.cells, []
            lister.dump(cells)
    return lister.met
