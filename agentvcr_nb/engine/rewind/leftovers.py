"""Context variables and weak tables. They are not recorded, but a fork must leave nothing in them."""

from contextvars import ContextVar
from functools import partial
from types import FrameType
from typing import Any
from weakref import WeakKeyDictionary, WeakSet, WeakValueDictionary

from ...data.undo_stack import UndoStack
from ...state.values.contents import MISSING
from ...tape.log import Log
from .resource import Rewindable
from .variables import Variables


def _refill(table: Any, content: object) -> None:
    table.clear()
    table.update(content)


class Leftovers(Rewindable):
    """Notes what they hold when a replay or a fork starts."""

    def __init__(self, variables: Variables) -> None:
        self._variables, self._undo = variables, UndoStack()
        self._is_due = False

    def restore(self, tape: Log) -> list[str]:
        self._is_due = True
        return []

    def snapshot(self, root: dict[str, object], frames: list[FrameType] | None) -> None:
        handles = self._variables.snapshots.handles
        if not (self._is_due and handles):
            return
        self._is_due = False
        for value in (shadow.value for shadow in handles):
            if type(value) is ContextVar and (held := value.get(MISSING)) is not MISSING:
                self._undo.later(partial(value.set, held))
            elif type(value) in (WeakKeyDictionary, WeakValueDictionary, WeakSet):
                self._undo.later(partial(_refill, value, value.copy()))

    def roll_back(self) -> None:
        self._undo.roll_back()
