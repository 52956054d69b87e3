"""Finds signs of trouble in a run. Suspects are picked from the frame, and only their payloads are read."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import TYPE_CHECKING, Literal

from ..state.compare import same
from ..state.previews import clip
from ..traces.base import ReadableRun
from .nesting import ancestors_of, parents
from .spend import counts, is_own
from .units import counted

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

_MOST = 10
"""The most flags of one kind. The largest cases are kept."""
_SUSPECTS = 100
_CONFIRMED = 100
"""The most payloads that are loaded to confirm one suspect."""
_LONGEST_CYCLE, _LAPS = 8, 3
_GROWTH, _GROWTH_TOKENS = 2, 1000
_TOOLS = ("tool_call", "memory_call", "http_call")


@dataclass(frozen=True)
class Flag:
    """A sign of trouble in a run, such as a loop, with the steps that show it."""

    kind: Literal["loop", "repeated_call", "swallowed_error", "context_growth"]
    message: str
    steps: tuple[int, ...] = field(repr=False)

    def __str__(self) -> str:
        listed = ", ".join(map(str, self.steps[:6]))
        if len(self.steps) > 6:
            listed += ", …"
        noun = "steps" if len(self.steps) > 1 else "step"
        return f"{self.message} ({noun} {listed})"


def flags(run: ReadableRun, frame: pd.DataFrame) -> list[Flag]:
    import numpy as np

    tools = frame["kind"].isin(_TOOLS).to_numpy()
    models = frame["kind"].isin(["llm_call"]).to_numpy()
    failed = frame["error"].notna().to_numpy()
    # A failed model call is left out: the SDK sends it again by itself, which is not the agent's repeat.
    rows = np.flatnonzero(tools | (models & ~failed))
    calls = np.full(len(frame), -1)
    calls[rows] = _codes(frame, rows, "name", "input_preview", "input_tokens")
    agents = np.zeros(len(frame), "int64")
    named = np.flatnonzero(frame["agent"].notna().to_numpy() & (tools | models))
    agents[named] = 1 + _codes(frame, named, "agent")

    loops = list(islice(_loops(run, calls, _by_agent(np.flatnonzero(tools), agents), agents), _MOST))
    calls[[at for loop in loops for at in loop.steps]] = -1
    return [
        *loops,
        *islice(_repeats(run, calls), _MOST),
        *islice(_swallowed(run, frame, tools & failed), _MOST),
        *_growth(frame, _by_agent(np.flatnonzero(models & is_own(frame)), agents), agents),
    ]


def _codes(frame: pd.DataFrame, rows: np.ndarray, *names: str) -> np.ndarray:
    """A number for each row, equal where the rows are equal in these columns."""
    import numpy as np
    import pandas as pd

    found = np.zeros(len(rows), "int64")
    for name in names:
        if name.endswith("_tokens"):
            column = counts(frame, name)[rows]
        else:  # Python's `hash` is quicker than that of pandas, because a string caches it.
            column = np.fromiter(map(hash, np.asarray(frame[name])[rows]), "int64", len(rows))
        found = found * 1_000_003 ^ column
    return pd.factorize(found)[0]


def _by_agent(rows: np.ndarray, agents: np.ndarray) -> np.ndarray:
    return rows[agents[rows].argsort(kind="stable")]


def _largest(codes: np.ndarray, least: int) -> Iterator[np.ndarray]:
    """The positions of each code from 0 up that occurs often enough, the most common first."""
    import numpy as np

    sizes = np.bincount(codes[codes >= 0])
    common = np.flatnonzero(sizes >= least)
    for code in common[np.argsort(-sizes[common], kind="stable")[:_SUSPECTS]]:
        yield np.flatnonzero(codes == code)


def _loops(run: ReadableRun, calls: np.ndarray, rows: np.ndarray, agents: np.ndarray) -> Iterator[Flag]:
    import numpy as np

    sequence = calls[rows] * (agents.max(initial=0) + 2) + agents[rows]
    taken = np.zeros(len(rows), bool)
    for period in range(1, _LONGEST_CYCLE + 1):
        again = np.concatenate([[False], sequence[period:] == sequence[:-period], [False]])
        starts, stops = np.flatnonzero(np.diff(again)).reshape(-1, 2).T
        long = np.flatnonzero(stops - starts >= period * (_LAPS - 1))
        for at in long[np.argsort((starts - stops)[long], kind="stable")[: _SUSPECTS // _LONGEST_CYCLE]]:
            stretch = slice(starts[at], stops[at] + period)
            if taken[stretch].all():
                continue
            steps = rows[stretch].tolist()
            inputs = [run[index].input for index in steps[:_CONFIRMED]]
            if all(a is not None and same(a, b) for a, b in zip(inputs, inputs[period:], strict=False)):
                taken[stretch] = True
                cycle = " → ".join(clip(run[index].name, 40) for index in steps[:period])
                message = (
                    f"Loop: {cycle} came {len(steps) // period:,} times in a row with the same arguments"
                )
                yield Flag("loop", message, tuple(steps))


def _repeats(run: ReadableRun, calls: np.ndarray) -> Iterator[Flag]:
    loads = 5 * _CONFIRMED
    for suspects in _largest(calls, 2):
        groups: list[tuple[object, list[int]]] = []
        examined = suspects[: min(_CONFIRMED, loads)].tolist()
        loads -= len(examined)
        for index in examined:
            asked = run[index].input
            if asked is None:  # an imported log may lack the input
                continue
            group = next((steps for other, steps in groups[-8:] if same(other, asked)), None)
            if group:
                group.append(index)
            else:
                groups.append((asked, [index]))
        for _, steps in groups:
            if len(steps) > 1:
                step = run[steps[0]]
                times = counted(len(steps), "time")
                if len(examined) < len(suspects):
                    times = f"at least {times}"
                if step.kind == "llm_call":
                    what = "the same request went to the model"
                else:
                    what = f"{clip(step.name, 40)}({clip(step.preview[0], 60)}) was called"
                yield Flag("repeated_call", f"Repeated call: {what} {times}", tuple(steps))


def _swallowed(run: ReadableRun, frame: pd.DataFrame, failed: np.ndarray) -> Iterator[Flag]:
    import numpy as np

    parent = parents(frame)
    failed = failed & ~(failed[parent] & (parent >= 0))
    if run.status != "ok" and failed.any():
        last = np.arange(len(frame)) == len(frame) - 1
        failed &= ~(last | ancestors_of(parent, last))
        # Of calls that ran side by side, the one that ended the run need not be the last.
        has_runs_error = frame["error"].isin([run.error]).to_numpy()
        if not has_runs_error[-1]:
            failed[np.flatnonzero(has_runs_error & failed)[-1:]] = False
    rows = np.flatnonzero(failed)
    for alike in _largest(_codes(frame, rows, "name", "error"), 1):
        name, error = frame["name"].iloc[rows[alike[0]]], frame["error"].iloc[rows[alike[0]]]
        message = f"Swallowed error: the run went on after {clip(name, 40)} raised {clip(error, 100)}"
        yield Flag("swallowed_error", message, tuple(rows[alike].tolist()))


def _growth(frame: pd.DataFrame, rows: np.ndarray, agents: np.ndarray) -> Iterator[Flag]:
    import numpy as np

    sizes = counts(frame, "input_tokens")[rows]
    before, after = sizes[:-1], sizes[1:]
    sudden = (after >= before * _GROWTH) & (after - before >= _GROWTH_TOKENS) & (before > 0)
    found = np.flatnonzero(sudden & (np.diff(agents[rows]) == 0))
    # A long conversation that goes on after a short call on the side has not grown.
    found = found[
        (found == 0)
        | (after[found] >= sizes[found - 1] * _GROWTH)
        | (agents[rows[found - 1]] != agents[rows[found]])
    ]
    for at in found[np.argsort((before - after)[found], kind="stable")[:_MOST]]:
        message = f"Sudden growth: the context went from {before[at]:,} to {after[at]:,} tokens"
        yield Flag("context_growth", message, (int(rows[at + 1]),))
