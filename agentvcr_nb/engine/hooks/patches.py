"""Patches that can all be taken back."""

import ctypes
import functools
import gc
from collections.abc import Callable
from typing import Any

from ...data.undo_stack import UndoStack
from ...errors import VCRError

Hook = Callable[[Callable[..., Any]], Callable[..., object]]
"""Given a library's function, it gives the one to put in its place."""
_ABSENT = object()
_IMMUTABLE = 1 << 8
"""CPython's `Py_TPFLAGS_IMMUTABLETYPE`."""


def _assign(owner: object, name: str, value: object) -> None:
    """A built-in class refuses assignment, and a subclass in its place would not reach its objects."""
    if isinstance(owner, type) and owner.__flags__ & _IMMUTABLE:
        (table,) = gc.get_referents(vars(owner))
        if value is _ABSENT:
            del table[name]
        else:
            table[name] = value
        ctypes.pythonapi.PyType_Modified(ctypes.py_object(owner))
    elif value is _ABSENT:
        delattr(owner, name)
    else:
        setattr(owner, name, value)


class Patches(UndoStack):
    """Changes to other people's modules and classes. They are taken back when no run is active any more."""

    def set(self, owner: object, name: str, new: object) -> None:
        """Sets an attribute, also of a built-in class."""
        old = vars(owner).get(name, _ABSENT)
        _assign(owner, name, new)

        def undo() -> None:
            # Somebody who patched on top of ours keeps theirs. Ours does nothing outside a run.
            if vars(owner).get(name) is new:
                _assign(owner, name, old)

        self.later(undo)

    def wrap(self, owner: object, name: str, make: Hook) -> None:
        """Replaces a function or a method by `make(original)`. It is an error if there is none."""
        original = getattr(owner, name, None)
        if original is None:
            owner = owner if hasattr(owner, "__name__") else type(owner)
            where = getattr(owner, "__module__", None) or owner.__name__
            raise VCRError(
                f"This version of {where.partition('.')[0]} has no {owner.__name__}.{name}, which "
                "agentvcr_nb needs to see its calls. Upgrade agentvcr_nb, or pin an older version of it."
            )
        self.set(owner, name, functools.wraps(original)(make(original)))
