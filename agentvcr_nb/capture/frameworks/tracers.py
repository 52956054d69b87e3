"""Keeps the frameworks' own trace exporters out of a run.

Their threads start at the first span, and would send fresh ids as the run's steps, at times of their own.
"""

from collections.abc import Callable
from types import ModuleType

from ...engine import Patches, unrecorded

_ENTRANCES = {
    "agents.tracing.processors": ("BatchTraceProcessor", ("on_trace_start", "on_span_end", "force_flush")),
    "langsmith.client": ("Client", ("__init__", "create_run", "update_run", "flush")),
}


def _unrecorded(original: Callable[..., object]) -> Callable[..., object]:
    def export(*args: object, **kwargs: object) -> object:
        with unrecorded():
            return original(*args, **kwargs)

    return export


def install(module: ModuleType, patches: Patches) -> None:
    owner, names = _ENTRANCES[module.__name__]
    if not hasattr(module, owner):  # It is a module of the user's own with that name.
        return
    for name in names:
        patches.wrap(getattr(module, owner), name, _unrecorded)
