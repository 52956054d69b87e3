"""The editor alone, for one step."""

import traitlets

from ..api.values import is_idle_handle, parts
from ..api.values import label as name_of
from ..state.previews import brief, clip
from ..traces.base import ReadableRun, RunHolder, readable
from .lasting import LastingWidget
from .widget import MimeBundle


class StateEditor(LastingWidget):
    """Edits the state, input or output of step `at` as JSON, and forks there. `run` is then the branch."""

    _mode = traitlets.Unicode("editor").tag(sync=True)

    def __init__(self, run: RunHolder | ReadableRun, at: int, label: str = "trace") -> None:
        at = readable(run).index(at)
        variables = parts(dict(readable(run).state_at(at)))
        self._variables = [f"{clip(name_of(k))} = {brief(v)}" for k, v in variables if not is_idle_handle(v)]
        super().__init__(run, label, at)

    def _bundle(self) -> MimeBundle:
        data, metadata = super()._bundle()
        lines = [f"State before step {self.step}:", *self._variables[:50]]
        return {**data, "text/plain": "\n  ".join(lines)}, metadata
