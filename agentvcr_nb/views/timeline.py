"""The timeline: scrub, inspect, edit and fork a run."""

from collections.abc import Callable

from IPython.display import DisplayHandle

from ..traces.base import ReadableRun, RunHolder
from . import static
from .lasting import LastingWidget
from .widget import MimeBundle


class Timeline(LastingWidget):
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

    def _bundle(self) -> MimeBundle:
        home = self._runs.home
        assert home is not None
        # A new output must be of the run that was asked for, whichever branch an earlier one went on to.
        if self._runs.current is not home and not self._work:
            self._show(home)
        self._push()
        data, metadata = super()._bundle()
        return {**data, "text/plain": static.text(home.run)}, metadata

    def _display_updatable(self) -> Callable[[], None]:
        """Displays the widget. Returns the function that brings that output's static forms up to date."""
        handle = DisplayHandle()

        def send(how: Callable[..., object]) -> None:
            data, metadata = self._bundle()
            how(data, metadata=metadata, raw=True)

        send(handle.display)
        self._send_spare("after")
        return lambda: send(handle.update)
