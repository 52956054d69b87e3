"""A time-travel debugger for LLM agents that lives in Jupyter.

>>> %load_ext agentvcr_nb
>>> %%record trace
... run_agent("Refund order 992")
>>> trace.fork(2, state={"policy['limit']": 50})
"""

from typing import Any

from .analysis.debugger import Debugger
from .configuration import configure
from .decorators import llm, memory, tool, track
from .library import TraceLoader, last, load, pin, prune, runs, unpin
from .model.errors import EditError, VCRError, VCRWarning
from .model.step import Step
from .propagation import traceparent
from .trace import Trace

__all__ = [
    "Debugger",
    "EditError",
    "Step",
    "Trace",
    "TraceLoader",
    "VCRError",
    "VCRWarning",
    "configure",
    "last",
    "llm",
    "load",
    "memory",
    "pin",
    "prune",
    "runs",
    "tool",
    "traceparent",
    "track",
    "unpin",
]


def load_ipython_extension(shell: Any) -> None:
    from . import magics

    magics.load(shell)


def unload_ipython_extension(shell: Any) -> None:
    from . import magics

    magics.unload(shell)
