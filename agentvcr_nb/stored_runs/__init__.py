"""Finding, opening, scoring, pinning and pruning runs."""

from ..runner.fields import meta
from .loading import TraceLoader, last, load, traces_of
from .pruning import pin, prune, unpin
from .scoring import score
from .table import runs, table_of

__all__ = [
    "TraceLoader",
    "last",
    "load",
    "meta",
    "pin",
    "prune",
    "runs",
    "score",
    "table_of",
    "traces_of",
    "unpin",
]
