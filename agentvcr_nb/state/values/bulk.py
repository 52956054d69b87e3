"""Holds Python's collector back while many objects are made at once.

None of them is garbage, and it would go through them again and again: that is about 40% of the work.
"""

import gc
import os

_holding: set["in_bulk"] = set()


class in_bulk:
    """Use it only around our own work. Whoever has switched the collector off switches it on again."""

    __slots__ = ()

    def __enter__(self) -> None:
        if gc.isenabled():
            _holding.add(self)
            gc.disable()

    def __exit__(self, *exception: object) -> None:
        if self in _holding:
            gc.enable()
            _holding.discard(self)


def _after_fork() -> None:
    """The thread that would have switched it on is not in the new process."""
    if _holding:
        _holding.clear()
        gc.enable()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
