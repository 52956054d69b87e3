"""What the results of a sweep and of a retest have in common."""

import pandas as pd

from ..analysis.spend import Spend


class ResultTable(pd.DataFrame):
    """What is derived from it is a plain DataFrame."""

    _metadata = ["forks", "notes", "spent", "saved", "stopped"]  # noqa: RUF012
    forks: pd.DataFrame
    """One row per fork. `vcr.load` opens a fork by its `id`."""
    notes: list[str]
    """Where the forks ran, what was not tested, what stopped any fork, and what they warned of."""
    spent: Spend
    saved: Spend
    """What the forks were served, and full runs would have paid for."""
    stopped: str | None
    """Why not every fork was made."""

    @property
    def df(self) -> pd.DataFrame:
        return pd.DataFrame(self)
