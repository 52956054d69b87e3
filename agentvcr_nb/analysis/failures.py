"""Finds the calls of a run that failed: by raising, or by returning an error."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING

from ..data.step_kinds import HTTP, MEMORY, TOOL
from ..traces.base import ReadableRun
from .tool_errors import error_in

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

CALLS = (TOOL, MEMORY, HTTP)
_READ = 2000
"""The most results that are loaded. In a run with more, the previews say which."""
_HINTS = ("rror", "RROR", "xception", "ail", "raceback", "xit", "eturncode", "False", "false")
_CHUNK = 64


@dataclass(frozen=True)
class Failures:
    """The failed steps of a run."""

    failed: np.ndarray
    """For each step, whether it raised or returned an error."""
    returned: dict[int, str]
    is_complete: bool
    """Whether every result was read."""


def failures(run: ReadableRun, frame: pd.DataFrame) -> Failures:
    import numpy as np

    failed = frame["error"].notna().to_numpy().copy()
    rows = np.flatnonzero(frame["kind"].isin(CALLS).to_numpy() & ~failed)
    is_complete = len(rows) <= _READ
    suspects = rows.tolist() if is_complete else islice(_hinted(frame, rows), _READ)
    returned = {at: error for at in suspects if (error := error_in(run[at].output))}
    failed[list(returned)] = True
    return Failures(failed, returned, is_complete)


def _hinted(frame: pd.DataFrame, rows: np.ndarray) -> Iterator[int]:
    """The rows whose preview may be an error's. One search of many joined previews is quick."""
    previews = frame["output_preview"].take(rows).fillna("").tolist()
    for start in range(0, len(rows), _CHUNK):
        chunk = previews[start : start + _CHUNK]
        if hints := list(filter("".join(chunk).__contains__, _HINTS)):
            for at, preview in enumerate(chunk, start):
                if any(hint in preview for hint in hints):
                    yield int(rows[at])
