"""What the workloads share: an IPython shell with the default settings, and ways to measure."""

import gc
import pickle
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

CALLS = 30
_START = """
%load_ext agentvcr_nb
import time
import numpy
import agentvcr_nb as vcr

def repeat(call, times):
    took = []
    for turn in range(times):
        start = time.process_time()
        call(turn)
        took.append(1000 * (time.process_time() - start))
    return took
"""


class Notebook:
    def __init__(self, source: str, **variables: Any) -> None:
        warnings.simplefilter("ignore")
        self._shell = InteractiveShell.instance(config=Config({"HistoryManager": {"enabled": False}}))
        self.variables = self._shell.user_ns
        self.variables.update(variables)
        self.cell(_START + source)
        self.record("vcr.tool(lambda: None)()")  # so that no import is counted
        self.variables["trace"].replay()

    def cell(self, cell: str) -> None:
        self._shell.run_cell(cell).raise_error()

    def record(self, cell: str) -> float:
        """CPU milliseconds of the whole cell."""
        return timed(lambda: self.cell(f"%%record trace --quiet\n{cell}\npass"))

    def calls(self, call: str) -> tuple[float, float]:
        """The milliseconds of the first of many calls in one run, and the mean of the others."""
        self.record(f"took = repeat(lambda turn: {call}, {CALLS + 1})")
        first, *others = self.variables["took"]
        return first, sum(others) / CALLS

    def replay(self) -> float:
        statuses = []
        took = timed(lambda: statuses.append(self.variables["trace"].replay().status))
        assert statuses == ["ok"], statuses
        return took


def timed(work: Callable[[], object]) -> float:
    gc.collect()
    start = time.process_time()
    work()
    return 1000 * (time.process_time() - start)


def one_pickle(value: object) -> float:
    return median(timed(lambda: pickle.dumps(value)) for _ in range(5))


def disk_kb() -> float:
    return sum(file.stat().st_size for file in Path(".agentvcr").rglob("*") if file.is_file()) / 1000
