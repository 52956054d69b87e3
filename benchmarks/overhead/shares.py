"""Where a run's CPU goes, by sampling the stack. A tracing profiler would inflate the many small calls."""

import signal
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from types import FrameType
from typing import Any

from ours import Notebook, sdk_notebook
from workload import WARM_UP

SDK, REST = "The SDK", "The rest: binding arguments, call keys, headers, the tape, starting the run"
PARTS = {
    "store.sqlite": "SQLite",
    "store.store": "Compressing",
    "tape.encoder": "Masking, encoding and signing events",
    "state.previews": "Masked previews",
    "engine.rewind.snapshots": "Looking at the state, and taking in new values",
    "state.tracking.tracker": "Looking at the state, and taking in new values",
    "capture.http.parsing": "Finding what is new in the request",
    "tape.requests": "Finding what is new in the request",
}
_STEPS = 4000
"""Runs are repeated until they have made about as many."""


def _part(frame: FrameType | None) -> str | None:
    found = None
    while frame:
        package, _, module = frame.f_globals.get("__name__", "").partition(".")
        if package in ("openai", "httpx", "httpx2"):
            return found or SDK
        if package == "agentvcr_nb":
            if module in PARTS:
                return PARTS[module]
            found = REST
        frame = frame.f_back
    return found


def _percent(work: Callable[[int], Any], steps: int) -> dict[str, float]:
    samples: Counter[str | None] = Counter()
    signal.signal(signal.SIGPROF, lambda number, frame: samples.update([_part(frame)]))
    signal.setitimer(signal.ITIMER_PROF, 0.001, 0.001)
    for turn in range(_STEPS // steps):
        work(turn)
    signal.setitimer(signal.ITIMER_PROF, 0)
    del samples[None]
    return {part: 100 * samples[part] / samples.total() for part in (*PARTS.values(), REST, SDK)}


def of_tools(folder: Path, steps: int) -> dict[str, float]:
    notebook = Notebook()
    notebook.run("agent", WARM_UP, folder / "warm")
    return _percent(lambda turn: notebook.run("agent", steps, folder / str(turn)), steps)


def of_sdk(folder: Path, steps: int, url: str, replay: bool) -> dict[str, float]:
    notebook = sdk_notebook(folder, url)
    if not replay:
        return _percent(lambda turn: notebook.run("sdk_agent", steps, folder / str(turn)), steps)
    notebook.run("sdk_agent", steps, folder / "store")
    return _percent(lambda turn: notebook.variables["trace"].replay(), steps)
