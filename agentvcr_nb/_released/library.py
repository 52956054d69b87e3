"""`agentvcr_nb.library`."""

from agentvcr_nb.configuration import configure
from agentvcr_nb.stored_runs import TraceLoader, last, load, pin, prune, runs, unpin

__all__ = ["TraceLoader", "configure", "last", "load", "pin", "prune", "runs", "unpin"]
