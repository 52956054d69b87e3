"""Lets a DataFrame of runs be browsed in a notebook."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ..traces.base import RunHolder

if TYPE_CHECKING:
    import pandas as pd

_COLUMNS = {"id", "name", "status", "parent", "forked_at", "started", "duration_s", "steps"}


def browsable(frame: pd.DataFrame, load: Callable[[str], RunHolder]) -> pd.DataFrame:
    """The same frame, which now displays as a list of runs that open. A frame made from it does not."""

    def mimebundle(**kwargs: Any) -> object:
        if frame.empty or not _COLUMNS.issubset(frame.columns):
            return None
        from .runs_widget import RunsWidget

        data, metadata = RunsWidget(frame, load)._repr_mimebundle_(**kwargs) or ({}, {})
        # IPython fills in the frame's own text and HTML.
        return {kind: value for kind, value in data.items() if kind != "text/plain"}, metadata

    object.__setattr__(frame, "_repr_mimebundle_", mimebundle)
    return frame
