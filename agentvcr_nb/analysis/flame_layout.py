"""The geometry of the flame view: a bar for each step, under the step that it ran inside."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

from ..errors import VCRError
from ..state.previews import clip
from ..traces.base import ReadableRun
from .columns import columns
from .nesting import ancestors_of, parents
from .spend import SERVED, counts, is_own
from .units import counted

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

Unit = Literal["seconds", "steps", "tokens", "usd"]
_UNITS: dict[str, Unit] = {"time": "seconds", "tokens": "tokens", "cost": "usd"}


@dataclass(frozen=True, slots=True)
class Bar:
    """A step in the flame view, or several steps that are too small to draw apart."""

    step: int
    """The step's index. A merged bar has that of its first step."""
    row: int
    """Row 0 is at the top. Calls that ran side by side are on different rows."""
    start: float
    width: float
    label: str
    kind: str
    """A merged bar has the kind that takes most of its width."""
    served: bool
    """Whether all its steps came from the tape."""
    errors: int
    count: int = 1
    """How many steps it stands for."""
    widest: int = 0
    """The index of the widest of those steps that have its kind. A click on it means that one."""


@dataclass(frozen=True)
class Flame:
    """The bars of a run, placed in rows along one axis."""

    bars: tuple[Bar, ...]
    rows: int
    total: float
    """Where the run ends. It starts at 0."""
    unit: Unit
    """`steps` stands in for `seconds` where a log has no times."""


def layout(
    run: ReadableRun, by: str = "time", *, window: tuple[float, float] | None = None, max_bars: int = 1500
) -> Flame:
    """By `tokens` or `cost`, a bar is as wide as its own and its children's together.

    With more than `max_bars` steps in the `window`, the smallest are merged with their neighbours.
    """
    import numpy as np

    if not isinstance(by, str) or by not in _UNITS:
        raise VCRError(f"flame() cannot measure by {by!r}. Choose 'time', 'tokens' or 'cost'.")
    frame = columns(run, priced=by == "cost")
    if not len(frame):
        return Flame((), 0, 0.0, _UNITS[by])
    parent = parents(frame)
    unit = _UNITS[by]
    if by == "tokens":
        own = counts(frame, "input_tokens") + counts(frame, "output_tokens")
        start, width = _stacked(parent, own * is_own(frame))
    elif by == "cost":
        own = np.nan_to_num(frame["cost_usd"].to_numpy())
        start, width = _stacked(parent, own * is_own(frame))
    elif frame["timestamp"].notna().any():
        start, width = _timed(frame, run.status == "running")
    else:
        innermost = ~ancestors_of(parent, np.ones(len(frame), bool))
        own = np.nan_to_num(frame["duration_s"].to_numpy()) * innermost
        if not own.any():
            unit, own = "steps", innermost
        start, width = _stacked(parent, own)
    total = float((start + width).max(initial=0))
    low, high = window or (0.0, total)
    shown = (start <= high) & (start + width >= low) & ((width > 0) | (by == "time"))
    shown |= ancestors_of(parent, shown)
    bars = _bars(frame, parent, start, width, shown, (low, high), max(max_bars, 8))
    placed = _place(bars, parent, 0.001 if unit == "seconds" else total * 1e-9)
    return Flame(placed, max((bar.row + 1 for bar in placed), default=0), total, unit)


def _timed(frame: pd.DataFrame, running: bool) -> tuple[np.ndarray, np.ndarray]:
    """The start and width of each bar, in seconds since the first step."""
    import numpy as np

    stamps = frame["timestamp"].ffill().bfill()
    start = (stamps - stamps.min()).dt.total_seconds().to_numpy()
    width = frame["duration_s"].to_numpy()
    end = (start + np.nan_to_num(width)).max()
    # A step that never ended lasted at least as long as those inside it.
    unended = running | ancestors_of(parents(frame), np.ones(len(frame), bool))
    return start, np.where(np.isnan(width), (end - start) * unended, np.maximum(width, 0))


def _stacked(parent: np.ndarray, own: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The start and width of each bar, with children side by side from their parent's left edge."""
    import numpy as np
    import pandas as pd

    levels = [np.flatnonzero(parent < 0)]
    while len(levels[-1]):
        levels.append(np.flatnonzero(np.isin(parent, levels[-1])))
    width = own.astype("float64")
    for level in reversed(levels[1:]):
        np.add.at(width, parent[level], width[level])
    start = pd.Series(width).groupby(parent).cumsum().to_numpy() - width
    for level in levels[1:]:
        start[level] += start[parent[level]]
    return start, width


def _bars(
    frame: pd.DataFrame,
    parent: np.ndarray,
    start: np.ndarray,
    width: np.ndarray,
    shown: np.ndarray,
    window: tuple[float, float],
    most: int,
) -> list[Bar]:
    import numpy as np
    import pandas as pd

    alone, slots = shown, most // 3
    slot = (window[1] - window[0]) / slots or 1.0
    if shown.sum() > most:
        wide = np.flatnonzero(shown & (width >= slot))
        alone = np.zeros(len(shown), bool)
        alone[wide[np.argsort(-width[wide], kind="stable")[:slots]]] = True
        alone |= ancestors_of(parent, alone)

    # A step inside a merged step joins the same bar. `top` is the outermost merged step around each.
    rows = np.flatnonzero(shown)
    top = np.where(alone | (parent < 0) | alone[parent], np.arange(len(parent)), parent)
    while not np.array_equal(top[top], top):
        top = top[top]
    top = top[rows]
    # No merged bar reaches across a sibling that has its own, or the two would look parallel.
    after = pd.Series(alone).groupby(parent).cumsum().to_numpy()[top]
    steps = pd.DataFrame({"step": rows, "start": start[top], "end": (start + width)[top]})
    steps["kind"], kind_names = frame["kind"].array.take(rows).factorize(use_na_sentinel=False)
    steps["name"] = frame["name"].array.take(rows).factorize()[0]
    steps["served"] = frame["origin"].isin(SERVED).to_numpy()[rows]
    steps["errors"] = frame["error"].notna().to_numpy()[rows]
    while True:
        place = np.where(alone[top], -1 - top, np.maximum(start[top] - window[0], 0) // slot)
        groups = steps.groupby([parent[top], after, place], sort=False)
        if groups.ngroups <= most or slot > window[1] - window[0]:
            break
        slot *= 2
    first, last, size = groups.min(), groups.max(), groups.size()
    names = frame["name"].array.take(first["step"].to_numpy())
    by_kind = pd.Series(width[rows] * (top == rows)).groupby([groups.ngroup(), steps["kind"]])
    leading = list(by_kind.sum().groupby(level=0).idxmax())
    kinds = kind_names.take([kind for _, kind in leading])
    widest = rows[by_kind.idxmax().loc[leading].to_numpy()]
    bars = []
    for low, high, count, errors, kind, name, step in zip(
        first.to_dict("records"),
        last.to_dict("records"),
        size,
        groups["errors"].sum(),
        kinds,
        names,
        widest,
        strict=True,
    ):
        if count == 1:
            label = clip(str(name), 60)
        elif low["name"] == high["name"]:
            label = f"{clip(str(name), 60)} \N{MULTIPLICATION SIGN} {count:,}"
        else:
            label = counted(count, "step")
        kind = clip(str(kind), 40)
        extent = low["start"], high["end"] - low["start"]
        served = bool(low["served"])
        bars.append(Bar(low["step"], 0, *extent, label, kind, served, int(errors), int(count), int(step)))
    return bars


def _place(bars: list[Bar], parent: np.ndarray, slack: float) -> tuple[Bar, ...]:
    """A bar and all that is inside it form a block. Blocks that overlap are put one below the other."""
    children: dict[int, list[Bar]] = defaultdict(list)
    for bar in sorted(bars, key=lambda bar: (bar.start, bar.step)):
        children[int(parent[bar.step])].append(bar)
    height: dict[int, int] = {}
    offset: dict[int, int] = {}
    end = {bar.step: bar.start + bar.width for bar in bars}
    for owner in sorted(children, reverse=True):
        busy_until: list[float] = []
        for bar in children[owner]:
            tall = 1 + height.get(bar.step, 0)
            row = 0
            while any(until > bar.start for until in busy_until[row : row + tall]):
                row += 1
            # A small overlap is ignored: clocks disagree a little, and a merged bar's edges are rough.
            blur = bar.width / 2 if bar.count > 1 else min(slack, bar.width / 10)
            busy_until[row : row + tall] = [end[bar.step] - blur] * tall
            offset[bar.step] = row
            end[owner] = max(end.get(owner, 0), end[bar.step])
        height[owner] = len(busy_until)
    rows = {-1: -1}
    for bar in sorted(bars, key=lambda bar: bar.step):
        rows[bar.step] = rows[int(parent[bar.step])] + 1 + offset[bar.step]
    return tuple(replace(bar, row=rows[bar.step]) for bar in bars)
