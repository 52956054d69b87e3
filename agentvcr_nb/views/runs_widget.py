"""The list of runs, each of which opens in a timeline."""

from collections.abc import Callable

import pandas as pd
import traitlets

from ..api.questions import AskRuns
from ..api.run_list import RunList
from ..traces.base import RunHolder
from .messages import Request
from .widget import RunWidget


class RunsWidget(RunWidget):
    """Shows the rows of `vcr.runs()`. `load` opens a run by its id."""

    _mode = traitlets.Unicode("runs").tag(sync=True)

    def __init__(self, frame: pd.DataFrame, load: Callable[[str], RunHolder]) -> None:
        self._list = RunList(frame)
        super().__init__(None, "", load=load)

    def _answer(self, request: Request) -> object:
        if isinstance(request.question, AskRuns):
            return self._list.answer(request.question)
        return super()._answer(request)
