"""Writes the table of steps as CSV or Parquet, with payloads as JSON text."""

from __future__ import annotations

import json
from typing import IO, TYPE_CHECKING

from ...analysis.tables import table
from ...errors import VCRError
from ...traces.base import ReadableRun

if TYPE_CHECKING:
    import pandas as pd

_FORMULA = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")


def write_csv(run: ReadableRun, file: IO[bytes]) -> None:
    import csv

    frame = _frame(run)
    for name in frame.select_dtypes(["object", "string"]):
        frame[name] = frame[name].map(_as_text)
    # With every text quoted, a spreadsheet that splits on semicolons cannot find a formula inside one.
    frame.to_csv(file, encoding="utf-8-sig", quoting=csv.QUOTE_NONNUMERIC, lineterminator="\r\n")


def write_parquet(run: ReadableRun, file: IO[bytes]) -> None:
    try:
        import pyarrow  # noqa: F401
    except ImportError:
        raise VCRError("Parquet needs pyarrow. Install it with: pip install pyarrow") from None
    _frame(run).reset_index().to_parquet(file, engine="pyarrow", index=False)


def _frame(run: ReadableRun) -> pd.DataFrame:
    frame = table(run, "steps")
    for name in ("input", "output", "tool_calls", "data"):
        frame[name] = [
            None if value is None else json.dumps(value, ensure_ascii=False) for value in frame[name]
        ]
    return frame


def _as_text(cell: object) -> object:
    """A leading quote keeps a spreadsheet from running a text as a formula."""
    if isinstance(cell, str) and (cell.lstrip().startswith(_FORMULA) or cell.startswith(("\t", "\r"))):
        return "'" + cell
    return cell
