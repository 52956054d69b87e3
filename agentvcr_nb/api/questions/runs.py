"""Questions about a table of runs. None is about any one run."""

from ..answers.runs import RetestGrid, RunPage
from ..arguments import Index
from .base import Question


class AskRuns(Question[RunPage], tag="runs"):
    """One page of a table of runs."""

    text: str
    """Words that the run's texts must all hold."""
    start: Index
    sort: tuple[Index, bool] | None = None
    """The position of a column, and whether to descend. None is the table's own order."""
    filters: tuple[tuple[Index, str], ...] = ()
    """Positions of columns, each with a condition such as `>5`, `=ok` or `!timeout`."""
    zone: str = "UTC"
    """The name of the time zone in which times are written and read."""


class AskRetest(Question[RetestGrid], tag="retest"):
    """One page of a retest, as a grid of runs by variants."""

    outcome: str
    """Keeps the runs that had this outcome under some variant. Empty keeps all."""
    start: Index


RunsQuestion = AskRuns | AskRetest
