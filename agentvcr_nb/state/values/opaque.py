"""Values that cannot be walked, such as arrays and tables. They are copied whole, by pickle."""

import array
import ast
import contextlib
import io
import itertools
import pickle
import warnings
from typing import Any

from .kinds import library_of

TOO_LARGE = "larger than the size limit, so its changes are neither seen nor rolled back"


class Uncopyable(Exception):
    """A value cannot be pickled, or is too large. The message says which."""


class _Capped(io.BytesIO):
    limit: float

    def write(self, data: Any) -> int:
        if self.tell() + memoryview(data).nbytes > self.limit:
            raise Uncopyable(TOO_LARGE)
        return super().write(data)


class _Counter:
    """Pickles an `itertools.count`, which Python itself does only up to 3.13."""

    def __init__(self, counter: "itertools.count[Any]") -> None:
        self._counter = counter

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        start, step = _count_of(self._counter)
        return itertools.count, (start,) if type(step) is int and step == 1 else (start, step)


def _is_an_array_or_a_table(value: object) -> bool:
    return library_of(type(value)) in ("numpy", "pandas")


def never_changes(value: object) -> bool:
    """A number of NumPy's or a time of pandas', such as each row of a table has."""
    library, name = library_of(type(value)), type(value).__name__
    if library == "numpy":
        return any(
            base.__name__ in ("number", "bool", "bool_", "datetime64", "str_") for base in type(value).__mro__
        )
    return library == "pandas" and name in ("Timestamp", "Timedelta", "NaTType", "NAType")


def size_of(value: Any) -> int:
    """The bytes in an array or a table. Pickling to find out would copy one that is not contiguous."""
    if not _is_an_array_or_a_table(value):
        return 0
    if type(value).__name__ == "DataFrame":
        return int(value.memory_usage(index=False).sum())
    return int(getattr(value, "nbytes", 0))


def freeze(value: object, limit: float) -> bytes:
    sink = _Capped()
    sink.limit = limit
    try:
        if size_of(value) > limit:
            raise Uncopyable(TOO_LARGE)
        if type(value) is itertools.count:
            return pickle.dumps(_Counter(value), 5)
        if type(value).__module__ == "itertools":
            with warnings.catch_warnings(action="ignore"):
                return pickle.dumps(value, 5)
        pickle.dump(value, sink, 5)
    except Uncopyable:
        raise
    except Exception as error:
        raise Uncopyable(f"cannot be copied ({type(error).__name__})") from None
    return sink.getvalue()


def shown(value: object, *, is_large: bool = False) -> str:
    """The shape of an array or a table, for where its pickle cannot be opened."""
    has_data = _is_an_array_or_a_table(value) and (is_large or size_of(value))
    shape = getattr(value, "shape", None) if has_data else None
    return f"shape={shape}" if isinstance(shape, tuple) else ""


def _count_of(counter: "itertools.count[Any]") -> tuple[Any, ...]:
    """Its next number and its step. Only its repr tells them."""
    return (*ast.literal_eval(f"{repr(counter).removeprefix('count')[:-1]},)"), 1)[:2]


def _advance(live: "itertools.count[Any]", copy: "itertools.count[Any]") -> None:
    """A counter can only go forward."""
    (start, step), (stop, _) = _count_of(live), _count_of(copy)
    count = round((stop - start) / step)
    next(itertools.islice(live, count, count), None)


def overwrite(live: Any, copy: Any) -> bool:
    """Makes `live` equal `copy` in place, where its type has a way to."""
    with contextlib.suppress(Exception):
        if isinstance(live, bytearray | array.array):
            live[:] = copy
        elif type(live) is itertools.count:
            _advance(live, copy)
        elif type(live).__name__ == "ndarray" and live.shape == copy.shape:
            live[...] = copy
        else:
            live.__setstate__(copy.__reduce_ex__(2)[2])
        return True
    return False
