"""What people have said of a run. It stands beside the trace, which never changes."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True)
class Note:
    """A remark on a run, or on one of its steps."""

    text: str
    step: int | None
    """None for the run as a whole."""
    who: str
    when: datetime


@dataclass(frozen=True)
class Score:
    """A number, a verdict or a label for a run, or for one of its steps."""

    name: str
    value: bool | int | float | str
    step: int | None
    """None for the run as a whole. Only such a score is a column of `vcr.runs()`."""
    who: str
    when: datetime
