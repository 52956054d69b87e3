"""Puts the notebook's variables back as they were before a fork."""

import contextlib
import pickle
from collections.abc import Callable
from typing import Any

from ..codec.encode import Shadow
from ..tracking.bytecode import is_shell_name
from ..values import contents, kinds, opaque
from ..values.contents import Namespace


class Undo:
    def __init__(self) -> None:
        self._noted: set[int] = set()
        self._steps: list[Callable[[], Any]] = []

    def later(self, step: Callable[[], Any]) -> None:
        self._steps.append(step)

    def note(self, value: Any, kind: str) -> None:
        """Remembers what a value holds now, unless it was noted before."""
        if type(value) is Namespace:
            self.note_variables(value.values)
        elif self._first(value) and kind not in (kinds.OPAQUE, kinds.SCALAR):
            items, attrs = contents.read(value, kind)
            self.later(lambda: contents.write(value, kind, items, attrs))

    def note_shadow(self, shadow: Shadow) -> None:
        value, frozen = shadow.value, shadow.frozen
        if shadow.kind != kinds.OPAQUE:
            self.note(value, shadow.kind)
        elif self._first(value):
            self.later(
                lambda: opaque.freeze(value) == frozen or opaque.overwrite(value, pickle.loads(frozen))
            )

    def note_variables(self, values: dict[str, Any]) -> None:
        if not self._first(values):
            return
        before = {name: held for name, held in values.items() if not is_shell_name(name)}

        def put_back() -> None:
            for name in [name for name in values if name not in before and not is_shell_name(name)]:
                del values[name]
            values.update(before)

        self.later(put_back)

    def _first(self, value: Any) -> bool:
        first = id(value) not in self._noted
        self._noted.add(id(value))
        return first

    def roll_back(self) -> None:
        while self._steps:
            # One value that refuses must not keep the others from going back.
            with contextlib.suppress(Exception):
                self._steps.pop()()
