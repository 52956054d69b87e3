"""A time-travel debugger for LLM agents that lives in Jupyter.

>>> %load_ext agentvcr_nb
>>> %%record trace
... run_agent("Refund order 992")
>>> trace.fork(2, state={"policy['limit']": 50})
"""

import importlib
import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .analysis.debugger import Debugger
    from .configuration import configure
    from .data.step import Step
    from .decorators import llm, memory, tool, track
    from .errors import EditError, VCRError, VCRWarning
    from .propagation import traceparent
    from .stored_runs import TraceLoader, last, load, pin, prune, runs, unpin
    from .trace import Trace

__path__.append(os.path.join(__path__[0], "_released"))

# Imported on first use: pytest loads this package in every project that has it installed.
_HOMES = {
    "analysis.debugger": ("Debugger",),
    "configuration": ("configure",),
    "decorators": ("llm", "memory", "tool", "track"),
    "stored_runs": ("TraceLoader", "last", "load", "pin", "prune", "runs", "unpin"),
    "errors": ("EditError", "VCRError", "VCRWarning"),
    "data.step": ("Step",),
    "propagation": ("traceparent",),
    "trace": ("Trace",),
}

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


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return globals().setdefault(name, getattr(importlib.import_module(f".{module}", __name__), name))
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


def load_ipython_extension(shell: Any) -> None:
    from . import magics

    magics.load(shell)


def unload_ipython_extension(shell: Any) -> None:
    from . import magics

    magics.unload(shell)
