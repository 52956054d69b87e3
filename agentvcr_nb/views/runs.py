"""Lets a DataFrame of runs, or of a retest, be browsed in a notebook.

A table of runs stays a plain DataFrame, since a recording would neither copy nor mask a subclass of ours.
pandas hands its `attrs` on to each frame that is made from it, and a formatter knows those by them.
"""

from __future__ import annotations

import copy
import sys
import weakref
from collections.abc import Callable, Hashable, Iterable
from typing import TYPE_CHECKING, Any

from ..session import session
from ..traces.base import RunHolder

if TYPE_CHECKING:
    import pandas as pd

    from .widget import MimeBundle, RunWidget

Load = Callable[[str], RunHolder]
"""Opens a run by its id."""


class _Tables:
    def __init__(self) -> None:
        self.loads: dict[str, tuple[dict[Hashable, Any], Load]] = {}
        """The `attrs` of each table that was made, with what opens its runs."""


_tables = session.part(_Tables)
_taught: weakref.WeakSet[object] = weakref.WeakSet()
"""The formatters of IPython that know such tables."""


def browsable(frame: pd.DataFrame, load: Load) -> pd.DataFrame:
    """The same frame, which now displays as a table of runs that open.

    If it has `attrs`, so does a frame that is made from it, as long as each row of that is still a run.
    """
    object.__setattr__(frame, "_repr_mimebundle_", lambda **_: _runs_bundle(frame, load))
    ipython = sys.modules.get("IPython")
    shell = ipython and ipython.get_ipython()
    if frame.attrs and shell:
        _tables.loads[repr(frame.attrs)] = copy.deepcopy(frame.attrs), load
        _teach(shell.display_formatter.mimebundle_formatter, type(frame))
    return frame


def _teach(formatter: Any, frames: type) -> None:
    if formatter in _taught:
        return

    def bundle(frame: pd.DataFrame) -> object:
        # IPython asks a formatter first, and then nobody else. So what would have been asked is asked here.
        if earlier and (found := earlier(frame)):
            return found
        if callable(own := getattr(frame, "_repr_mimebundle_", None)):
            return own(include=None, exclude=None)
        for attrs, load in _tables.loads.values():
            if attrs.items() <= frame.attrs.items():
                return _runs_bundle(frame, load)
        return None

    earlier = formatter.for_type(frames, bundle)
    _taught.add(formatter)


def _runs_bundle(frame: pd.DataFrame, load: Load) -> MimeBundle | None:
    from ..api.run_list import lists_runs

    if not lists_runs(frame):
        return None
    from .runs_widget import RunsWidget

    return _bundle(RunsWidget(frame, load))


def retest_bundle(frame: pd.DataFrame, load: Load, notes: Iterable[str]) -> MimeBundle | None:
    """What a retest's `_repr_mimebundle_` returns: a grid of runs by variants, or None to show the frame.

    `frame` has a row for each `run` and `variant`, with its `outcome` and the id of its `fork`.
    """
    from ..api.retest_grid import is_a_retest

    if not is_a_retest(frame):
        return None
    from .runs_widget import RetestWidget

    return _bundle(RetestWidget(frame, load, notes))


def _bundle(widget: RunWidget) -> MimeBundle:
    data, metadata = widget._repr_mimebundle_() or ({}, {})
    # IPython fills in the frame's own text.
    return {kind: value for kind, value in data.items() if kind != "text/plain"}, metadata
