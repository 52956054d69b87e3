"""Finds signs of trouble in a run. Suspects are picked from the frame, and only their payloads are read."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import TYPE_CHECKING, Literal

from ..state.compare import same
from ..state.previews import clip
from ..traces.base import ReadableRun
from .failures import CALLS, Failures
from .nesting import ancestors_of, parents
from .spend import counts, is_own
from .units import counted

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from .repeats import Repeats

_MOST = 10
"""The most flags of one kind. The largest cases are kept."""
_SUSPECTS = 100
_CONFIRMED = 100
"""The most payloads that are loaded to confirm one suspect."""
_LONGEST_CYCLE, _LAPS = 8, 3
_GROWTH, _GROWTH_TOKENS = 2, 5000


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


def flags(run: ReadableRun, frame: pd.DataFrame, failures: Failures) -> list[Flag]:
    import numpy as np

    from .repeats import Repeats

    tools = frame["kind"].isin(CALLS).to_numpy()
    models = frame["kind"].isin(["llm_call"]).to_numpy()
    failed = failures.failed
    # A failed model call is left out: the SDK sends it again by itself, which is not the agent's repeat.
    rows = np.flatnonzero(tools | (models & ~failed))
    calls = np.full(len(frame), -1)
    calls[rows] = _codes(frame, rows, "name", "input_preview", "input_tokens")
    agents = np.zeros(len(frame), "int64")
    named = np.flatnonzero(frame["agent"].notna().to_numpy() & (tools | models))
    agents[named] = 1 + _codes(frame, named, "agent")
    speakers = agents.copy()
    with_a_role = np.flatnonzero(frame["role"].notna().to_numpy())
    speakers[with_a_role] = 1 + agents.max(initial=0) + _codes(frame, with_a_role, "agent", "role")

    loops = list(islice(_loops(run, calls, _by_agent(np.flatnonzero(tools), agents), agents, failed), _MOST))
    calls[[at for loop in loops for at in loop.steps]] = -1
    return [
        *loops,
        *islice(_repeats(run, calls, Repeats(run, frame, failed, speakers), failed), _MOST),
        *islice(_swallowed(run, frame, tools, models, failures), _MOST),
        *_growth(frame, _by_agent(np.flatnonzero(models & is_own(frame)), speakers), speakers),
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


def _loops(
    run: ReadableRun, calls: np.ndarray, rows: np.ndarray, agents: np.ndarray, failed: np.ndarray
) -> Iterator[Flag]:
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
                if _got_somewhere(run, steps, period, failed):
                    continue
                cycle = " → ".join(clip(run[index].name, 40) for index in steps[:period])
                message = (
                    f"Loop: {cycle} came {len(steps) // period:,} times in a row with the same arguments"
                )
                yield Flag("loop", message, tuple(steps))


def _got_somewhere(run: ReadableRun, steps: list[int], period: int, failed: np.ndarray) -> bool:
    """Whether a cycle is a retry that succeeded, or only polls or pages and had news in its last lap."""
    from .repeats import may_be_repeated

    before, last = steps[-2 * period : -period], steps[-period:]
    if failed[last].any() or failed[before].any():
        return not failed[last].any()
    has_news = not all(same(run[a].output, run[b].output) for a, b in zip(before, last, strict=True))
    return has_news and all(may_be_repeated(run[index]) for index in last)


def _repeats(run: ReadableRun, calls: np.ndarray, judge: Repeats, failed: np.ndarray) -> Iterator[Flag]:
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
        for _, equal in groups:
            if len(equal) > 1 and (steps := judge.needless(equal)):
                step = run[steps[0]]
                times = counted(len(steps), "time")
                if len(examined) < len(suspects):
                    times = f"at least {times}"
                if step.kind == "llm_call":
                    what = "the same request went to the model"
                else:
                    what = f"{clip(step.name, 40)}({clip(step.preview[0], 60)})"
                    what += " failed" if failed[step.index] else " was called"
                yield Flag("repeated_call", f"Repeated call: {what} {times}", tuple(steps))


def _swallowed(
    run: ReadableRun, frame: pd.DataFrame, tools: np.ndarray, models: np.ndarray, failures: Failures
) -> Iterator[Flag]:
    import numpy as np

    parent = parents(frame)
    failed = tools & failures.failed
    failed = failed & ~(failed[parent] & (parent >= 0))
    if run.status != "ok" and failed.any():
        last = np.arange(len(frame)) == len(frame) - 1
        failed &= ~(last | ancestors_of(parent, last))
        # Of calls that ran side by side, the one that ended the run need not be the last.
        has_runs_error = frame["error"].isin([run.error]).to_numpy()
        if not has_runs_error[-1]:
            failed[np.flatnonzero(has_runs_error & failed)[-1:]] = False
    rows = np.flatnonzero(failed)
    if not len(rows):
        return
    rows = rows[~_made_good(frame, rows, np.flatnonzero(tools & ~failures.failed), np.flatnonzero(models))]
    errors = frame[["name", "error"]].take(rows).reset_index(drop=True)
    for position, at in enumerate(rows.tolist() if failures.returned else ()):
        if at in failures.returned:
            errors.loc[position, "error"] = failures.returned[at]
    for alike in _largest(_codes(errors, np.arange(len(rows)), "name", "error"), 1):
        name, error = errors.iloc[alike[0]]
        verb = "returned" if rows[alike[0]] in failures.returned else "raised"
        message = f"Swallowed error: the run went on after {clip(name, 40)} {verb} {clip(error, 100)}"
        yield Flag("swallowed_error", message, tuple(rows[alike].tolist()))


def _made_good(
    frame: pd.DataFrame, failed: np.ndarray, succeeded: np.ndarray, models: np.ndarray
) -> np.ndarray:
    """Whether the tool later succeeded: with the same arguments, or with others once a model had its turn."""
    import numpy as np

    def last_success(*names: str) -> np.ndarray:
        codes = _codes(frame, np.concatenate([failed, succeeded]), *names)
        last = np.full(codes.max() + 1, -1)
        np.maximum.at(last, codes[len(failed) :], succeeded)
        return last[codes[: len(failed)]]

    next_turn = np.append(models, len(frame))[models.searchsorted(failed)]
    return (last_success("name", "input_preview") > failed) | (last_success("name") > next_turn)


def _growth(frame: pd.DataFrame, rows: np.ndarray, speakers: np.ndarray) -> Iterator[Flag]:
    import numpy as np
    import pandas as pd

    sizes = counts(frame, "input_tokens")[rows]
    # A long conversation that goes on after a short call on the side has not grown.
    before, after = pd.Series(sizes).groupby(speakers[rows]).cummax().to_numpy()[:-1], sizes[1:]
    sudden = (after >= before * _GROWTH) & (after - before >= _GROWTH_TOKENS) & (before > 0)
    found = np.flatnonzero(sudden & (np.diff(speakers[rows]) == 0))
    for at in found[np.argsort((before - after)[found], kind="stable")[:_MOST]]:
        message = f"Sudden growth: the context went from {before[at]:,} to {after[at]:,} tokens"
        yield Flag("context_growth", message, (int(rows[at + 1]),))
