"""A column of a table of runs, of any type: how it is written, sorted, filtered and totalled."""

import operator
import re
import sys
from collections.abc import Callable
from datetime import UTC, tzinfo
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from ..analysis.units import money, seconds
from ..errors import VCRError
from ..state.previews import brief
from .wire import cut

Kind = Literal["number", "time", "flag", "text"]
Mask = np.ndarray[Any, np.dtype[np.bool_]]
"""Whether each row passes."""

_WIDTH = 600
_MOST_CHOICES = 12
_CONDITION = re.compile(r"(!?)\s*(>=|<=|==|>|<|=|)\s*(.*)", re.DOTALL)
_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    ">": operator.gt,
    ">=": operator.ge,
    "<": operator.lt,
    "<=": operator.le,
}
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("integer", "floating", "mixed-integer-float", "decimal"), "number"),
    "datetime64": "time",
    "boolean": "flag",
}
_SUMMED = re.compile(r"steps|duration_s|.*_(tokens|usd)")
_NOT_AMOUNTS = re.compile(r"forked_at|(.*_)?(id|index|seed|trial|year)")


class Column:
    """`values` has the positions of the rows as its index."""

    def __init__(self, title: str, values: "pd.Series[Any]") -> None:
        if isinstance(values.dtype, pd.CategoricalDtype):
            values = values.astype(object)
        self.title, self.values = title, values
        self.kind = _KINDS.get(pd.api.types.infer_dtype(values, skipna=True), "text")
        if self.kind == "number" and values.dtype == object and any(map(_overflows, values)):
            self.kind = "text"

    @cached_property
    def _texts(self) -> "pd.Series[str]":
        """What a search reads."""
        if self.kind == "flag":
            return self._keys.map({1.0: "true", 0.0: "false"}).fillna("").astype("string")
        if isinstance(self.values.dtype, pd.StringDtype):
            return self.values.fillna("").str.lower()
        return self.values.astype(object).map(_as_text).astype("string").str.lower()

    @cached_property
    def _keys(self) -> "pd.Series[Any]":
        """What orders the rows. An empty cell is missing."""
        if self.kind == "text":
            return self._texts.mask(self._texts == "")
        if self.kind == "time":
            return pd.to_datetime(self.values, utc=True)
        return pd.Series(self.values.to_numpy(float, na_value=np.nan))

    @cached_property
    def is_empty(self) -> bool:
        return bool(self._keys.isna().all())

    @cached_property
    def choices(self) -> list[str]:
        if self.kind == "flag":
            return ["true", "false"]
        if self.kind != "text":
            return []
        firsts = self._keys.dropna().drop_duplicates().index
        if len(firsts) > _MOST_CHOICES:
            return []
        texts = sorted(_as_text(self.values[row]) for row in firsts)
        return [f"={cut(text, 60)}" for text in texts if len(text) <= 60 and text.isprintable()]

    def cell(self, row: int, zone: tzinfo = UTC) -> str:
        key = self._keys[row]
        if pd.isna(key):
            return ""
        if self.kind == "number":
            value = self.values[row]
            is_label = _NOT_AMOUNTS.fullmatch(self.title) and key.is_integer()
            return str(int(value)) if is_label else self._amount(key)
        if self.kind == "time":
            return f"{key.tz_convert(zone):%Y-%m-%d %H:%M:%S}"
        if self.kind == "flag":
            return str(bool(key))
        return cut(_as_text(self.values[row]), _WIDTH)

    def _amount(self, number: float) -> str:
        if not np.isfinite(number):
            return str(number)
        if self.title.endswith("_usd"):
            return money(number)
        if self.title == "duration_s":
            return seconds(number)
        if 1000 <= abs(number) < 1e15:
            return f"{number:,.0f}" if number.is_integer() else f"{number:,.2f}"
        return f"{number:.4g}"

    def total(self, rows: Mask) -> str:
        """Counts, time and money are summed. Any other number may be a score, so it gives its mean."""
        if self.kind not in ("number", "flag") or _NOT_AMOUNTS.fullmatch(self.title):
            return ""
        known = self._keys[rows].dropna()
        if known.empty:
            return ""
        if self.kind == "flag":
            return f"{int(known.sum()):,} of {len(known):,}"
        if _SUMMED.fullmatch(self.title):
            return self._amount(float(known.sum()))
        if pd.api.types.is_integer_dtype(self.values) and not self._keys.dropna().between(0, 10).all():
            return ""  # Such a field numbers the tasks more often than it rates them.
        return f"mean {self._amount(float(known.mean()))}"

    def order(self, *, descending: bool) -> "pd.Index[int]":
        """The rows, with the empty cells last."""
        return self._keys.sort_values(ascending=not descending, kind="stable", na_position="last").index

    def holds(self, text: str) -> Mask:
        return self._texts.str.contains(text.lower(), regex=False).to_numpy(bool)

    def passes(self, condition: str, zone: tzinfo) -> Mask:
        """A condition is a value with `=`, `<`, `<=`, `>`, `>=` or nothing before it, or `*` for any value.

        `!` before it turns it round. One that has no value yet lets all pass.
        """
        match = _CONDITION.fullmatch(condition.strip())
        assert match
        negated, sign, value = match.groups()
        if not value:
            return np.ones(len(self.values), bool)
        found = self._keys.notna() if (sign, value) == ("", "*") else self._compare(sign, value, zone)
        passing = pd.Series(found).fillna(False).to_numpy(bool)
        return ~passing if negated else passing

    def _compare(self, sign: str, value: str, zone: tzinfo) -> "pd.Series[bool] | Mask":
        compare = _COMPARISONS.get(sign, operator.eq)
        if self.kind == "number":
            return compare(self._keys, self._number(value))
        if self.kind == "time":
            local = self._keys.dt.tz_convert(zone).dt.tz_localize(None)
            if sign in _COMPARISONS:
                return compare(local, self._time(value))
            return local.dt.floor("s").astype("string").str.contains(value, regex=False)
        return compare(self._texts.mask(self._texts == ""), value.lower()) if sign else self.holds(value)

    def _number(self, value: str) -> float:
        try:
            return float(value.removeprefix("$").replace(",", ""))
        except ValueError:
            raise VCRError(f"{self.title} holds numbers. Filter it like 3, >0.5 or <=100.") from None

    def _time(self, value: str) -> pd.Timestamp:
        try:
            return pd.to_datetime(value, format="ISO8601").tz_localize(None)
        except ValueError:
            raise VCRError(f"{self.title} holds times. Filter it like >2026-03-01 14:30.") from None


def _overflows(value: object) -> bool:
    return isinstance(value, int) and abs(value) > sys.float_info.max


def _as_text(value: object) -> str:
    """A list, such as a run's notes, has an item on each line."""
    if isinstance(value, str):
        return value.encode(errors="replace").decode()
    if type(value) is list or type(value) is tuple:
        return "\n".join(map(_as_text, value[:50]))
    if value is None or (pd.api.types.is_scalar(value) and pd.isna(value)):
        return ""
    return _as_text(str(value) if pd.api.types.is_scalar(value) else brief(value, _WIDTH))
