"""What this process knows of its recent runs and cannot store: their live objects and stubs."""

from collections import OrderedDict
from typing import Any

from ..state.restoring.restorer import LiveObjects

_KEPT = 16
"""Older runs find their objects by path, as after a restart. Keeping all would keep their memory."""

_memories: OrderedDict[str, LiveObjects] = OrderedDict()
stubs: dict[str, dict[str, Any]] = {}
functions: dict[str, Any] = {}
"""Run -> the function of a tracked call, for one that no name leads to."""


def of(run: str) -> LiveObjects:
    if run not in _memories:
        _memories[run] = LiveObjects()
    _memories.move_to_end(run)
    while len(_memories) > _KEPT:
        functions.pop(_memories.popitem(last=False)[0], None)
    return _memories[run]
