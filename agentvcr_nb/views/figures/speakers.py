"""Whose each step is: its agent's, or where one agent calls a model in several roles, its role's."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...data.step_kinds import MODEL
from ...traces.base import ReadableRun

if TYPE_CHECKING:
    import pandas as pd

MOST = 6
"""Any more are counted together."""


def speakers(run: ReadableRun, frame: pd.DataFrame) -> pd.Series[str]:
    """A name for each row of the run's `frame`. It is missing for a step of no agent and no role."""
    names = frame["agent"].astype(object).reset_index(drop=True)
    # A log that is read by columns may have a million calls, and no time to read their prompts.
    if run.searches_itself:
        return names
    agents = names[frame["kind"].isin([MODEL]).to_numpy()].fillna("")
    for agent, calls in agents.groupby(agents, sort=False).groups.items():
        roles = [run[int(index)].role for index in calls]
        if len(set(filter(None, roles))) > 1:
            prefix = f"{agent} / " if agent and agents.nunique() > 1 else ""
            names[calls] = [f"{prefix}{role}" if role else agent or None for role in roles]
    return names


def leading(names: pd.Series[str], amounts: pd.Series[float]) -> pd.Series[str]:
    """The same names, with one for all but those that have the largest amounts."""
    totals = amounts.groupby(names).sum()
    if len(totals) <= MOST:
        return names
    return names.where(names.isin(totals.nlargest(MOST - 1).index), f"{len(totals) - MOST + 1:,} others")
