"""Finds the end of each start, among events that are in order of time."""

from collections import defaultdict

import numpy as np

from ..values.spellings import END, START

_LOOK_BACK = 64


def ends_of(
    ids: np.ndarray, phases: np.ndarray, families: np.ndarray, names: np.ndarray | None
) -> np.ndarray:
    """For each event, the one that ends it, or -1. Family 0 is that of a bare `end`, which fits any."""
    ends = np.full(len(ids), -1)
    rows = np.flatnonzero((ids != 0) & (phases != 0))
    rows = rows[np.argsort(ids[rows], kind="stable")]
    firsts = np.flatnonzero(np.diff(ids[rows], prepend=0))
    sizes = np.diff(firsts, append=len(rows))

    # An id that just two events have needs no search, and their order does not matter.
    a, b = rows[firsts[sizes == 2]], rows[firsts[sizes == 2] + 1]
    start, end = np.where(phases[a] == START, (a, b), (b, a))
    fits = (phases[start] == START) & (phases[end] == END)
    fits &= (families[start] == families[end]) | (families[start] == 0) | (families[end] == 0) | (start < end)
    ends[start[fits]] = end[fits]

    # One request's id may be on every call that was made for it.
    shared = rows[np.repeat(sizes > 2, sizes)]
    held = [None] * len(shared) if names is None else names[shared]
    columns = shared.tolist(), ids[shared].tolist(), phases[shared].tolist(), families[shared].tolist(), held
    waiting: dict[int, list[tuple[int, int, str | None]]] = defaultdict(list)
    for row, key, phase, family, name in zip(*columns, strict=True):
        if key not in waiting:
            waiting.clear()
        started = waiting[key]
        if phase == START:
            started.append((row, family, name))
            continue
        for at in range(len(started) - 1, max(-1, len(started) - 1 - _LOOK_BACK), -1):
            _, its_family, its_name = started[at]
            if family in (0, its_family) and (name == its_name or None in (name, its_name)):
                ends[started.pop(at)[0]] = row
                break
    return ends
