"""The timeline: scrub, inspect, edit and fork a run."""

from typing import Any

from ..traces.base import ReadableRun, RunHolder
from . import static
from .widget import MimeBundle, RunWidget


class Timeline(RunWidget):
    """The widget for one run. Read, set or observe `step`; `run` is the run in view.

    >>> timeline = trace.timeline()
    >>> timeline.step = 3

    `label` is the run's variable, for the Python that the widget shows.
    """

    def __init__(self, run: RunHolder | ReadableRun, label: str = "trace") -> None:
        super().__init__(run, label)

    def _tag(self, tags: dict[int, str]) -> "Timeline":
        """Labels these steps in place of any others, and selects the first."""
        home = self._runs.home
        assert home is not None
        with self._lock:
            home.tags = tags
            home.version += 1
            self._show(home, next(iter(tags), self.step))
        return self

    def _repr_mimebundle_(self, **kwargs: Any) -> MimeBundle:
        data, metadata = super()._repr_mimebundle_(**kwargs) or ({}, {})
        home = self._runs.home
        assert home is not None
        # A new output must be of the run that was asked for, whichever branch an earlier one went on to.
        if self._runs.current is not home and not self._work:
            self._show(home)
        self._push()
        return {**data, "text/plain": static.text(home.run), "text/html": static.html(home.run)}, metadata
