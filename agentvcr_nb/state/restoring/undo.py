"""Puts the notebook's variables back as they were before a fork."""

import contextlib
import pickle
from collections.abc import Iterable
from typing import Any

from ...data.undo_stack import UndoStack
from ..codec.encode import Shadow
from ..tracking.bytecode import is_shell_name
from ..values import contents, kinds, opaque
from ..values.chunks import Chunked, chunked
from ..values.contents import Globals, Namespace


class Undo(UndoStack):
    """Notes what values hold before they are written to."""

    def __init__(self) -> None:
        super().__init__()
        self._noted: set[int] = set()

    def note(self, value: object, kind: str) -> None:
        """Remembers what a value holds now, unless it was noted before."""
        if type(value) is Namespace:
            self.note_variables(value.values)
        elif self._first(value) and kind not in (kinds.OPAQUE, kinds.SCALAR):
            items, attrs = contents.read(value, kind)
            self.later(lambda: contents.write(value, kind, items, attrs))

    def note_array(self, array: Any) -> None:
        if self._first(array):
            before = array.copy()
            self.later(lambda: opaque.overwrite(array, before))

    def note_shadow(self, shadow: Shadow) -> None:
        value, frozen = shadow.value, shadow.frozen
        if shadow.left_out is not None:
            self.note(value, kinds.OBJECT)
        elif shadow.kind != kinds.OPAQUE:
            self.note(value, shadow.kind)
        elif self._first(value):
            self.later(lambda: _put_back_pickled(value, frozen))

    def note_plain(self, found: Iterable[tuple[Any, list[Any]]]) -> None:
        """The same for many plain dicts and lists, each with the items that it has now."""
        fresh = [each for each in found if id(each[0]) not in self._noted]
        self._noted.update(id(value) for value, _ in fresh)

        def put_back() -> None:
            for value, items in fresh:
                kind = kinds.DICT if type(value) is dict else kinds.LIST
                if not contents.identical(items, contents.read(value, kind)[0]):
                    with contextlib.suppress(Exception):
                        contents.write(value, kind, items, [])

        self.later(put_back)

    def note_variables(self, values: Globals) -> None:
        if not self._first(values):
            return
        before = {name: held for name, held in values.items() if not is_shell_name(name)}

        def put_back() -> None:
            for name in [name for name in values if name not in before and not is_shell_name(name)]:
                del values[name]
            values.update(before)

        self.later(put_back)

    def _first(self, value: object) -> bool:
        first = id(value) not in self._noted
        self._noted.add(id(value))
        return first


def _put_back_pickled(value: object, frozen: bytes | Chunked) -> None:
    """It may have grown past the limit, or have been given something that cannot be pickled."""
    with contextlib.suppress(opaque.Uncopyable):
        now = chunked(value, frozen) if isinstance(frozen, Chunked) else opaque.freeze(value, len(frozen))
        if now == frozen:
            return
    opaque.overwrite(value, frozen.value() if isinstance(frozen, Chunked) else pickle.loads(frozen))
