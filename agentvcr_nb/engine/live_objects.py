"""What this process has of its runs and cannot store: their live objects, stubs and breakpoints."""

from collections import OrderedDict
from collections.abc import Iterable

from ..session import session
from ..state.restoring.restorer import LiveObjects
from .plan import BreakCheck

_KEPT = 16
"""Older runs find their objects by path, as after a restart. Keeping all would keep their memory."""


class Unstored:
    """Each table is by the id of a run."""

    def __init__(self) -> None:
        self._objects: OrderedDict[str, LiveObjects] = OrderedDict()
        self.stubs: dict[str, dict[str, object]] = {}
        self.breakpoints: dict[str, BreakCheck] = {}
        """Of the runs that were unwound at one."""

    def objects(self, run: str) -> LiveObjects:
        found = self._objects.pop(run, None) or LiveObjects()
        self._objects[run] = found
        while len(self._objects) > _KEPT:
            self._objects.popitem(last=False)
        return found

    def forget(self, runs: Iterable[str]) -> None:
        for run in runs:
            for table in (self._objects, self.stubs, self.breakpoints):
                table.pop(run, None)


unstored = session.part(Unstored)
