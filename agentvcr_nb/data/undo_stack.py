"""Takes changes back in the reverse of their order."""

import contextlib
from collections.abc import Callable


class UndoStack:
    """The functions that undo the changes made so far."""

    def __init__(self) -> None:
        self._steps: list[Callable[[], object]] = []

    def later(self, undo: Callable[[], object]) -> None:
        """Has `undo` called when the changes are taken back."""
        self._steps.append(undo)

    def roll_back(self) -> None:
        """Takes every change back. One that fails does not keep the others from it."""
        while self._steps:
            with contextlib.suppress(Exception):
                self._steps.pop()()
