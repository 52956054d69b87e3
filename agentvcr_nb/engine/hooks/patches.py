"""Patches that can all be taken back."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any

from ...errors import VCRError

_ABSENT = object()


class Patches:
    def __init__(self) -> None:
        self._undo: list[Callable[[], Any]] = []

    def later(self, undo: Callable[[], Any]) -> None:
        self._undo.append(undo)

    def set(self, owner: Any, name: str, new: Any) -> None:
        old = vars(owner).get(name, _ABSENT)
        setattr(owner, name, new)

        def undo() -> None:
            # Somebody who patched on top of ours keeps theirs. Ours does nothing outside a run.
            if vars(owner).get(name) is new:
                delattr(owner, name) if old is _ABSENT else setattr(owner, name, old)

        self.later(undo)

    def wrap(self, owner: Any, name: str, make: Callable[[Any], Any]) -> None:
        """Replaces a function or a method by `make(original)`. A seam that is gone is an error."""
        original = getattr(owner, name, None)
        if original is None:
            owner = owner if hasattr(owner, "__name__") else type(owner)
            where = getattr(owner, "__module__", None) or owner.__name__
            raise VCRError(
                f"This version of {where.partition('.')[0]} has no {owner.__name__}.{name}, which "
                "agentvcr_nb needs to see its calls. Upgrade agentvcr_nb, or pin an older version of it."
            )
        self.set(owner, name, functools.wraps(original)(make(original)))

    def undo(self) -> None:
        while self._undo:
            with contextlib.suppress(Exception):
                self._undo.pop()()
