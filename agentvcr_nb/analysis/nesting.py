"""How steps lie inside and beside each other."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from ..data.step import Step

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

_CLOCK_SLACK_S = 0.001
"""A start comes from the wall clock and a duration from the monotonic one, and logs round both."""


def parents(frame: pd.DataFrame) -> np.ndarray:
    """Each step's parent, or -1. A parent starts before its child, so following these always ends."""
    import numpy as np

    found = frame["parent"].to_numpy("int64", na_value=-1)
    return np.where(found < np.arange(len(found)), found, -1)


def ancestors_of(parent: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Which steps have a chosen step somewhere inside them."""
    import numpy as np

    found = np.zeros(len(parent), bool)
    level = parent[chosen]
    while len(level):
        level = level[(level >= 0) & ~found[level]]
        found[level] = True
        level = parent[level]
    return found


def overlaps(earlier: Step, later: Step) -> bool:
    """Whether `earlier` was still running when `later` began."""
    if earlier.timestamp is None or later.timestamp is None or not earlier.duration_s:
        return False
    gap = (later.timestamp - earlier.timestamp).total_seconds()
    return gap < earlier.duration_s - min(_CLOCK_SLACK_S, earlier.duration_s / 10)


def starts_and_ends(steps: Sequence[Step]) -> Iterator[tuple[Step, bool]]:
    """Each step twice, in the order in which things happened. True marks its end."""
    running: list[Step] = []
    parent = {step.index: step.parent for step in steps}
    for step in steps:
        inside, above = set(), step.parent
        while above is not None and above not in inside:
            inside.add(above)
            above = parent.get(above)
        ended = [other for other in running if other.index not in inside and not overlaps(other, step)]
        for other in reversed(ended):
            running.remove(other)
            yield other, True
        running.append(step)
        yield step, False
    for other in reversed(running):
        yield other, True
