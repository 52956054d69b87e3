"""Keeps a widget's output readable once its kernel has gone.

A front end draws only one form of an output. JupyterLab picks the widget whenever the notebook is trusted,
and if the widget's model is missing it prints an error and never tries the HTML beside it. So each widget
has its summary in three places:

- As the HTML of its own output, for an untrusted notebook, GitHub, and nbconvert without widget state.
- In a hidden *spare* output next to that. Its style sheet shows it in place of a widget that was not drawn.
- In a trait, which a view that has lost its kernel draws in place of its controls.
"""

import contextlib
import time
from typing import Any, Literal

import traitlets
from IPython.core.getipython import get_ipython
from IPython.display import display

from ..traces.base import ReadableRun
from . import reloading, static
from .live import Follower
from .widget import MimeBundle, RunWidget

Side = Literal["before", "after"]
"""Where a spare stands, seen from its widget."""

_PAUSE_S = 1
_ROW = ".jp-OutputArea-child"
_WIDGET = ':is([data-mime-type*="widget-view"],.jupyter-widgets)'


def _spare(summary: str, side: Side) -> dict[str, object]:
    spare = f"{_ROW}:has(.avcr-{side})"
    # A widget that was drawn has a `div` in it. Any other has a message, or in nbconvert's page, scripts.
    undrawn = f":has(>{_WIDGET}):not(:has(>{_WIDGET}>div))"
    if side == "before":
        hidden = f"{spare}:not(:has(+*>{_WIDGET})),{spare}:has(+*>{_WIDGET}>div),{spare}+{undrawn}"
    else:
        hidden = f"{spare}:not({undrawn}+*),{_ROW}:has(+* .avcr-after){undrawn}"
    style = f"{_ROW} .avcr-{side}{{display:block!important}}{hidden}{{display:none!important}}"
    # Sanitisers differ in which of these two they keep, and JupyterLab's drops an attribute with no value.
    start = f'<div class="avcr-{side}" hidden="hidden" style="display:none">'
    return {"text/html": f"{start}<style>{style}</style>{summary}</div>", "text/plain": ""}


class LastingWidget(RunWidget):
    """A widget whose output stays readable, and says how to load its run again."""

    _summary = traitlets.Unicode().tag(sync=True)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._spares: set[Side] = set()
        self._last_branch: ReadableRun | None = None
        self._summariser = Follower(self._summarise_later)
        super().__init__(*args, **kwargs)
        self._summarise()
        self.observe(lambda _: self._summariser.wake(), "_scene_json")

    def _as_html(self) -> str:
        """The summary: the widget's own run, and the way back to it and to the last branch in view."""
        home, shown = self._runs.home, self._runs.current
        assert home is not None and shown is not None
        if shown.run.id != home.run.id:
            self._last_branch = shown.run
        runs = {reloading.variable(self._scene.label): home.run}
        if self._last_branch is not None:
            runs["other" if "branch" in runs else "branch"] = self._last_branch
        return static.html(home.run, reloading.advice(runs))

    def _summarise(self) -> None:
        with self._lock:
            summary = self._as_html()
            if summary != self._summary:
                self._summary = summary
                for side in self._spares:
                    self._send_spare(side, update=True)

    def _summarise_later(self) -> bool:
        """A kernel can die at any step, so the summary follows a run that is going."""
        time.sleep(_PAUSE_S)
        # The view itself tells of a run that cannot be read, and the last summary stays.
        with contextlib.suppress(Exception):
            if self.comm is not None:
                self._summarise()
        return False

    def _send_spare(self, side: Side, *, update: bool = False) -> None:
        if getattr(get_ipython(), "kernel", None) is not None:
            display(
                _spare(self._summary, side), raw=True, display_id=f"{self.model_id}-{side}", update=update
            )
            self._spares.add(side)

    def _bundle(self) -> MimeBundle:
        """The widget's own output."""
        data, metadata = super()._repr_mimebundle_() or ({}, {})
        self._summarise()
        return {**data, "text/html": self._summary}, metadata

    def _repr_mimebundle_(self, **kwargs: Any) -> MimeBundle:
        # IPython sends the bundle right after this returns, so the spare is its neighbour.
        bundle = self._bundle()
        self._send_spare("before")
        return bundle
