"""A time-travel debugger for LLM agents that lives in Jupyter.

>>> %load_ext agentvcr_nb
>>> %%record trace
... run_agent("Refund order 992")
>>> trace.fork(2, state={"policy['limit']": 50})
"""

import importlib as _importlib
import os as _os
import typing as _typing

if _typing.TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell as _Shell

    from . import plugins
    from .analysis.contrast import Contrast
    from .analysis.debugger import Debugger
    from .analysis.diff import Diff
    from .analysis.provenance import Provenance
    from .analysis.query import Query
    from .analysis.summary import Summary
    from .configuration import configure
    from .data.check import Check, Problem
    from .data.footprint import Footprint
    from .data.notes import Note, Score
    from .data.run import Divergence, Edit, Held
    from .data.state import State
    from .data.step import Retry, Step
    from .decorators import llm, memory, tool, track
    from .errors import EditError, StepError, StoreError, VCRError, VCRWarning
    from .experiments.finding import Finding
    from .experiments.retest_table import Retest
    from .experiments.sweep import Sweep
    from .propagation import traceparent
    from .sets import contrast, retest
    from .store.pruning import Pruned
    from .stored_runs import TraceLoader, last, load, meta, pin, prune, runs, score, unpin
    from .trace import Trace

__version__ = "0.1.0"
__path__.append(_os.path.join(__path__[0], "_released"))

# Imported on first use: pytest loads this package in every project that has it installed.
_HOMES = {
    "analysis.contrast": ("Contrast",),
    "analysis.debugger": ("Debugger",),
    "analysis.diff": ("Diff",),
    "analysis.provenance": ("Provenance",),
    "analysis.query": ("Query",),
    "analysis.summary": ("Summary",),
    "configuration": ("configure",),
    "data.check": ("Check", "Problem"),
    "data.footprint": ("Footprint",),
    "data.notes": ("Note", "Score"),
    "data.run": ("Divergence", "Edit", "Held"),
    "data.step": ("Retry", "Step"),
    "data.state": ("State",),
    "decorators": ("llm", "memory", "tool", "track"),
    "errors": ("EditError", "StepError", "StoreError", "VCRError", "VCRWarning"),
    "experiments.finding": ("Finding",),
    "experiments.retest_table": ("Retest",),
    "experiments.sweep": ("Sweep",),
    "propagation": ("traceparent",),
    "sets": ("contrast", "retest"),
    "store.pruning": ("Pruned",),
    "stored_runs": ("TraceLoader", "last", "load", "meta", "pin", "prune", "runs", "score", "unpin"),
    "trace": ("Trace",),
}

__all__ = [
    "Check",
    "Contrast",
    "Debugger",
    "Diff",
    "Divergence",
    "Edit",
    "EditError",
    "Finding",
    "Footprint",
    "Held",
    "Note",
    "Problem",
    "Provenance",
    "Pruned",
    "Query",
    "Retest",
    "Retry",
    "Score",
    "State",
    "Step",
    "StepError",
    "StoreError",
    "Summary",
    "Sweep",
    "Trace",
    "TraceLoader",
    "VCRError",
    "VCRWarning",
    "configure",
    "contrast",
    "last",
    "llm",
    "load",
    "memory",
    "meta",
    "pin",
    "plugins",
    "prune",
    "retest",
    "runs",
    "score",
    "tool",
    "traceparent",
    "track",
    "unpin",
]


def __getattr__(name: str) -> object:
    if name == "plugins":
        return _importlib.import_module(".plugins", __name__)
    for module, names in _HOMES.items():
        if name in names:
            return globals().setdefault(name, getattr(_importlib.import_module(f".{module}", __name__), name))
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*__all__, "__version__"])


def load_ipython_extension(shell: "_Shell") -> None:
    from . import magics

    magics.load(shell)


def unload_ipython_extension(shell: "_Shell") -> None:
    from . import magics

    magics.unload(shell)
