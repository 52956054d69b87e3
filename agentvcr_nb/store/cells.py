"""Values as the table of runs has them: small, plain and masked."""

import datetime
import decimal
import enum
import math
import pathlib
import re
import sys
import uuid
from itertools import islice
from typing import Any

import msgspec

from ..data.json_values import map_text
from ..data.state import Inert
from ..secrets.vault import vault
from ..state.previews import brief, brief_arguments, clip
from ..state.values.contents import MISSING
from ..tape import blobs

Cell = Any
"""None, a bool, a number, a text, or a small list or dict of those."""

BUILT_IN = (
    *("id", "name", "status", "parent", "forked_at", "started", "duration_s", "steps", "pinned"),
    *("result", "error", "input_tokens", "output_tokens", "cost_usd", "notes"),
)
"""The columns that every table of runs has, in their order."""
TAKEN = frozenset((*BUILT_IN, "store"))
"""No field or score can have one of these as its column. `store` is an argument of `vcr.runs`."""
LONGEST = 1000
"""The characters in one cell."""
_SHOWN = 200
_MOST_ITEMS = 100
_LAST_WORD = re.compile(r"\S{0,200}\Z")


def scalar(value: object) -> Cell:
    """A single value as a bool, a number, a text or None. `MISSING` for anything else."""
    cls = type(value)
    numpy, pandas = sys.modules.get("numpy"), sys.modules.get("pandas")
    if value is None or cls is bool:
        return value
    if pandas and (value is getattr(pandas, "NA", None) or value is getattr(pandas, "NaT", None)):
        return None
    # `type` and the base classes' methods are used, so that none of the value's own code runs.
    if issubclass(cls, enum.Enum):
        inside = scalar(vars(value).get("_value_"))
        return vars(value).get("_name_") if inside is MISSING else inside
    if issubclass(cls, str):
        return str.encode(value, "utf-8", "backslashreplace").decode()  # type: ignore[arg-type]
    if issubclass(cls, int):
        number = int.__int__(value)  # type: ignore[arg-type]
        return number if number.bit_length() < 64 else _digits(number)
    if issubclass(cls, float):
        return _finite(float.__float__(value))  # type: ignore[arg-type]
    if numpy and cls.__module__ == "numpy" and isinstance(value, numpy.number | numpy.bool_):
        item = value.item()
        return MISSING if type(item) is cls else scalar(item)
    return _of_the_standard_library(value)


def _digits(number: int) -> str:
    return str(number) if number.bit_length() < 4096 else hex(number)


def _finite(number: float) -> float | str | None:
    if math.isnan(number):
        return None
    return number if math.isfinite(number) else str(number)


def _of_the_standard_library(value: Any) -> Cell:
    cls = type(value)
    if cls is decimal.Decimal:
        return None if value.is_nan() else _finite(float(value))
    if cls is uuid.UUID or issubclass(cls, pathlib.PurePath):
        return scalar(str(value))
    for base in (datetime.datetime, datetime.date, datetime.time):
        if issubclass(cls, base):
            return base.isoformat(value)
    return MISSING


def _plain(value: Any, room: list[int]) -> Cell:
    """A copy of a list or a dict of single values. `room` has how many items may still come."""
    cls = type(value)
    if cls is not list and cls is not dict:
        return scalar(value)
    room[0] -= len(value) + 1
    if room[0] < 0 or (cls is dict and any(type(key) is not str or scalar(key) != key for key in value)):
        return MISSING
    items = [_plain(item, room) for item in (value.values() if cls is dict else value)]
    if any(item is MISSING for item in items):
        return MISSING
    return dict(zip(value, items, strict=True)) if cls is dict else items


def unmasked(value: object) -> Cell:
    """A copy that later changes to the value do not reach. What is not plain becomes a short text."""
    found = scalar(value)
    if found is MISSING:
        found = _plain(value, [_MOST_ITEMS])
    return scalar(_described(value)) if found is MISSING else found


def _described(value: object) -> str:
    if type(value) is Inert:  # a stored object, whose class was not looked for
        inside = value._shown or brief_arguments(dict(islice(vars(value).items(), 12)), _SHOWN)
        return clip(f"{value._type.rpartition(':')[2]}({inside})", _SHOWN)
    return brief(value, _SHOWN)


def cell(name: str, value: object) -> Cell:
    """What is stored for a value. Its name may say that it is a secret."""
    found = map_text(vault.learn_json({name: unmasked(value)})[name], vault.mask)
    if type(found) is str:
        return shortened(found)
    if type(found) in (list, dict) and len(msgspec.json.encode(found)) > LONGEST:
        return brief(found, _SHOWN)
    return found


def shortened(text: str) -> str:
    """A long text ends in a hash of all of it, so that two with the same start stay apart."""
    if len(text) <= LONGEST:
        return text
    # Half a word may be half a secret, which no mask would recognise later.
    start = text[: LONGEST - 12]
    start = start[:-200] + _LAST_WORD.sub("", start[-200:], count=1)
    return f"{start}… #{blobs.digest(text.encode()).hex()[:8]}"


def spellings(name: str, value: object) -> list[Cell]:
    """All that may be stored for a value. Whoever stored it may have known other secrets."""
    given = unmasked(value)
    if type(given) is not str:
        return [given, cell(name, given)]
    return [shortened(given), cell(name, given), vault.fingerprint(given)]


def key(value: Cell) -> bytes:
    """Equal for cells that are equal in Python, such as 1, 1.0 and True. It is short."""
    if type(value) is bool or (type(value) is float and value.is_integer() and abs(value) < 2**63):
        value = int(value)
    text = msgspec.json.encode(value, order="sorted")
    return text if len(text) <= 48 else b"#" + blobs.digest(text)
