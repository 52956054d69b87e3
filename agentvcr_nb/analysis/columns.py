"""A run's steps as one DataFrame, built once for a finished run. Tables, queries and figures read it."""

from __future__ import annotations

import weakref
from collections.abc import Mapping
from dataclasses import dataclass
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from ..data.step_kinds import MODEL
from ..traces.base import ReadableRun

if TYPE_CHECKING:
    import pandas as pd

TEXT = "text"
TIME = "datetime64[us, UTC]"
DTYPES = {
    "kind": TEXT,
    "name": TEXT,
    "timestamp": TIME,
    "duration_s": "float64",
    "parent": "Int64",
    "agent": TEXT,
    "origin": TEXT,
    "error": TEXT,
    "model": TEXT,
    "input_tokens": "Int64",
    "output_tokens": "Int64",
    "cost_usd": "float64",
    "input_preview": TEXT,
    "output_preview": TEXT,
    "turn": "Int64",
    "lane": TEXT,
    "first_token_s": "float64",
    "cached_tokens": "Int64",
    "cache_write_tokens": "Int64",
    "reasoning_tokens": "Int64",
    "effect": "bool",
    "cost_note": TEXT,
    "role": TEXT,
}
TOKENS = [name for name in DTYPES if name.endswith("_tokens")]
_DEFAULTS = {"name": "", "origin": "imported", "lane": "main", "effect": False}


@dataclass
class _Built:
    frame: pd.DataFrame
    version: tuple[int, int]
    """The run's length and version at the time."""
    from_steps: bool
    """Whether the run gave steps, which may have bills, and not columns."""
    has_prices: bool = False


_finished: weakref.WeakKeyDictionary[ReadableRun, _Built] = weakref.WeakKeyDictionary()


def columns(run: ReadableRun, *, priced: bool = True) -> pd.DataFrame:
    """The frame that all analyses share, so nobody may change it.

    With `priced=False`, `cost_usd` and `cost_note` may be unfilled.
    """
    from .costs import with_prices

    finished = run.status not in ("running", "paused")
    version = len(run), run.version
    built = _finished.get(run)
    if built is None or built.version != version:
        given = run.columns()
        if given and not run.searches_itself:
            given = {**given, "role": _roles(run, given["kind"])}
        built = _Built(_frame(given or _from_steps(run), len(run)), version, from_steps=not given)
    frame = built.frame
    if priced and not built.has_prices:
        frame["cost_usd"], notes = with_prices(frame, run if built.from_steps else ())
        for note, rows in notes.items():
            frame.loc[rows, "cost_note"] = note
        built.has_prices = True
    if finished:
        _finished[run] = built
    return frame


def _roles(run: ReadableRun, kinds: Any) -> list[str | None]:
    return [run[at].role if kind == MODEL else None for at, kind in enumerate(kinds)]


def _frame(given: Mapping[str, Any], count: int) -> pd.DataFrame:
    import pandas as pd

    if pd.api.types.is_list_like(given["kind"]):
        count = len(given["kind"])  # the run may have grown since it gave its columns
    index = pd.RangeIndex(count, name="step")
    data = {name: typed(given.get(name, _DEFAULTS.get(name)), kind, count) for name, kind in DTYPES.items()}
    # A run may give a negative parent for "none". In the frame that is a missing value.
    negative = (data["parent"] < 0).to_numpy(dtype=bool, na_value=False)
    if negative.any():
        data["parent"] = pd.arrays.IntegerArray(
            data["parent"].to_numpy("int64", na_value=-1), negative | data["parent"].isna()
        )
    return frame_of(data, index)


def _from_steps(run: ReadableRun) -> dict[str, object]:
    steps = list(run)
    previews = [step.preview for step in steps]
    found: dict[str, object] = {
        "input_preview": [asked for asked, _ in previews],
        "output_preview": [answered for _, answered in previews],
        "cost_usd": None,
        "cost_note": None,
    }
    for name in DTYPES.keys() - found.keys():
        found[name] = list(map(attrgetter(f"usage.{name}" if name in TOKENS else name), steps))
    return found


def frame_of(data: dict[str, Any], index: pd.RangeIndex) -> pd.DataFrame:
    """A frame of typed arrays, with no copy and no guessing of dtypes."""
    import pandas as pd

    series = {name: pd.Series(array, index, dtype=array.dtype, copy=False) for name, array in data.items()}
    return pd.DataFrame(series, index, copy=False)


def typed(values: Any, dtype: str, count: int) -> Any:
    """`values`, or one scalar `count` times, as an array of one of our dtypes or of `object`."""
    import numpy as np
    import pandas as pd

    if not pd.api.types.is_list_like(values):
        return typed([values], dtype, 1).repeat(count)
    if isinstance(values, pd.Series | pd.Index):
        values = values.array
    if dtype == "object":
        return np.fromiter(values, object, count)
    if dtype == TIME:
        return pd.DatetimeIndex(pd.to_datetime(values, utc=True)).as_unit("us").array
    if dtype == "bool":
        return np.asarray(values, bool)
    if dtype == "float64":
        if hasattr(values, "to_numpy"):
            return values.to_numpy("float64", na_value=np.nan)
        return np.asarray(values, "float64")
    if dtype != TEXT:
        return pd.array(values, dtype=dtype, copy=False)
    if isinstance(values, pd.Categorical):
        return pd.api.extensions.take(typed(values.categories, TEXT, 0), values.codes, allow_fill=True)
    try:
        # Unlike Arrow's strings, Python's share one object among equal values, and accept lone surrogates.
        return pd.array(values, dtype=pd.StringDtype("python", np.nan), copy=False)
    except TypeError:  # pandas 2.2
        return np.asarray(values, object)
