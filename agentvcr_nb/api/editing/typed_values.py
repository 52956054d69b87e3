"""Values that JSON lacks, such as a date or an array. Each is edited as JSON, and keeps its type.

The Python takes the class from the recorded value, since the notebook may know it under any name, or none.
"""

import datetime as dt
import enum
import math
from decimal import Decimal
from fractions import Fraction
from pathlib import PurePath
from typing import Any
from uuid import UUID

from ...data.json_values import map_text
from ...errors import EditError
from ...secrets.vault import MASK, vault
from ...state.previews import brief
from ...state.values.contents import MISSING

_MOMENTS = (dt.datetime, dt.date, dt.time)
_FROM_THEIR_TEXT = (Decimal, UUID, Fraction, complex)
_MOST_CELLS = 2000


def picture(value: Any) -> object:
    """`MISSING` for any other value."""
    cls, package = type(value), type(value).__module__.partition(".")[0]
    shown: object = MISSING
    if isinstance(value, enum.Enum):
        shown = value._name_
    elif cls in (*_MOMENTS, *_FROM_THEIR_TEXT) or isinstance(value, PurePath):
        shown = str(value)
    elif cls is dt.timedelta:
        shown = {"days": value.days, "seconds": value.seconds + value.microseconds / 1e6}
    elif cls is bytes and (text := value.decode(errors="replace")).encode() == value:
        shown = text
    elif package == "numpy" and _has_plain_cells(value):
        shown = value.tolist()
    elif package == "pandas" and cls.__name__ == "Timestamp":
        shown = str(value)
    elif package == "pandas" and cls.__name__ == "DataFrame" and _is_a_plain_table(value):
        shown = value.to_dict("list")
    return map_text(shown, vault.mask)


def _has_plain_cells(array: Any) -> bool:
    is_an_array = hasattr(array, "tolist") and hasattr(array, "dtype")
    return is_an_array and array.dtype.kind in "biufU" and array.size <= _MOST_CELLS


def _is_a_plain_table(frame: Any) -> bool:
    if frame.size > _MOST_CELLS or not frame.columns.is_unique:
        return False
    plain = (type(None), bool, int, float, str)
    columns = frame.to_dict("list").items()
    return all(type(name) is str and all(type(cell) in plain for cell in cells) for name, cells in columns)


def revived(value: Any, typed: Any, where: str, recorded: str) -> tuple[object, str]:
    """What `typed` means in place of `value`, and Python for it. `recorded` is Python for `value`."""
    if MASK.search(str(typed)):
        raise EditError(
            f"{where} would hold a secret's mask. Type the value without it, or fork from Python."
        )
    try:
        new, code = _revived(value, typed, recorded)
        if _is_spoilt_by_a_cast(new, typed):
            raise ValueError
    except (KeyError, ValueError, TypeError, ArithmeticError, AttributeError):
        kind = type(value).__name__
        choices = (
            f" It is one of: {', '.join(type(value).__members__)}." if isinstance(value, enum.Enum) else ""
        )
        raise EditError(f"{where} is a {kind}, and {brief(typed)} is not one.{choices}") from None
    return new, code


def _revived(value: Any, typed: Any, recorded: str) -> tuple[Any, str]:
    cls, its_class, given = type(value), f"type({recorded})", _literal(typed)
    if isinstance(value, enum.Enum):
        return cls[typed], f"{its_class}[{given}]"
    if cls in _MOMENTS:
        return cls.fromisoformat(typed), f"{its_class}.fromisoformat({given})"
    if cls is dt.timedelta:
        return cls(**typed), f"{its_class}(**{given})"
    if cls is bytes:
        return typed.encode(), repr(typed.encode())
    if cls.__name__ == "ndarray":
        import numpy as np

        dtype = "U" if value.dtype.kind == "U" else str(value.dtype)
        return np.array(typed, dtype), f"numpy.array({given}, {dtype!r})"
    if cls.__name__ == "DataFrame":
        new, code = cls(typed), f"{its_class}({given})"
        if len(new) == len(value):
            new, code = new.set_axis(value.index), f"{code}.set_axis({recorded}.index)"
        if list(new.columns) == list(value.columns):
            new, code = new.astype(value.dtypes), f"{code}.astype({recorded}.dtypes)"
        return new, code
    if cls in _FROM_THEIR_TEXT and type(typed) in (int, float):
        return cls(str(typed)), f"{its_class}({str(typed)!r})"
    return cls(typed), f"{its_class}({given})"


def _is_spoilt_by_a_cast(new: Any, typed: object) -> bool:
    """numpy turns 1.5 into 1 without a word. Only a short float may be near what was typed."""
    dtypes = list(getattr(new, "dtypes", [])) or [getattr(new, "dtype", None)]
    if any(str(dtype).lower() in ("none", "float16", "float32") for dtype in dtypes):
        return False
    return _literal(_as_floats(picture(new))) != _literal(_as_floats(typed))


def _as_floats(data: object) -> object:
    if isinstance(data, dict):
        return {name: _as_floats(held) for name, held in data.items()}
    if isinstance(data, list):
        return list(map(_as_floats, data))
    return float(data) if type(data) is int else data


def _literal(data: object) -> str:
    """`repr` gives a bare `nan`, which is no Python."""
    if isinstance(data, dict):
        return "{" + ", ".join(f"{name!r}: {_literal(held)}" for name, held in data.items()) + "}"
    if isinstance(data, list):
        return f"[{', '.join(map(_literal, data))}]"
    return f"float({str(data)!r})" if isinstance(data, float) and not math.isfinite(data) else repr(data)
