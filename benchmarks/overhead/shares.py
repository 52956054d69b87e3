"""Where a run's CPU goes, by sampling the stack. A tracing profiler would inflate the many small calls."""

import signal
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from types import FrameType
from typing import Any

from ours import Notebook, sdk_notebook
from workload import WARM_UP

SDK, REST = "The SDK", "The rest: binding arguments, hashing, previews, headers, the tape"
PARTS = {
    "state.blocks": "Looking for changes in old values",
    "engine.snapshots": "Taking in new values and frames",
    "capture.http.wire": "Parsing the request and comparing it with the last",
    "engine.requests": "Parsing the request and comparing it with the last",
    "store.scribe": "Masking, encoding and signing events",
    "store.store": "Compressing and committing",
}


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


def _percent(work: Callable[[], Any]) -> dict[str, float]:
    samples: Counter[str | None] = Counter()
    signal.signal(signal.SIGPROF, lambda number, frame: samples.update([_part(frame)]))
    signal.setitimer(signal.ITIMER_PROF, 0.001, 0.001)
    work()
    signal.setitimer(signal.ITIMER_PROF, 0)
    del samples[None]
    return {part: 100 * samples[part] / samples.total() for part in (*PARTS.values(), REST, SDK)}


def of_tools(folder: Path, steps: int) -> dict[str, float]:
    notebook = Notebook()
    notebook.run("agent", WARM_UP, folder / "warm")
    return _percent(lambda: notebook.run("agent", steps, folder / "store"))


def of_sdk(folder: Path, steps: int, url: str, replay: bool) -> dict[str, float]:
    notebook = sdk_notebook(folder, url)
    recorded = _percent(lambda: notebook.run("sdk_agent", steps, folder / "store"))
    return _percent(notebook.variables["trace"].replay) if replay else recorded
