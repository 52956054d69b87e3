"""Keeps the frameworks' own trace exporters out of a run.

Their threads start at the first span, and would send fresh ids as the run's steps, at times of their own.
"""

from types import ModuleType
from typing import Any

from ...engine import (
    Patches,
    unrecorded,
)

_ENTRANCES = {
    "agents.tracing.processors": ("BatchTraceProcessor", ("on_trace_start", "on_span_end", "force_flush")),
    "langsmith.client": ("Client", ("__init__", "create_run", "update_run", "flush")),
}


def _unrecorded(original: Any) -> Any:
    def export(*args: Any, **kwargs: Any) -> Any:
        with unrecorded():
            return original(*args, **kwargs)

    return export


def install(module: ModuleType, patches: Patches) -> None:
    owner, names = _ENTRANCES[module.__name__]
    for name in names if hasattr(module, owner) else ():
        patches.wrap(getattr(module, owner), name, _unrecorded)
