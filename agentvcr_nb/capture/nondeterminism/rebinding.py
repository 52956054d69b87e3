"""`from time import time` copies a built-in, whose code cannot be swapped. So each copy is replaced."""

from collections.abc import Callable
from types import BuiltinFunctionType, ModuleType

from ...engine import Hook, Patches
from ...state.values.stand_ins import StandIn
from . import pydantic_defaults
from .holders import Search

_pending: list[StandIn] = []
_clean: dict[int, set[int]] = {}
"""What the last search gave, by the number of functions that it sought: NumPy's may come later."""


def wrap(patches: Patches, module: ModuleType, name: str, make: Hook) -> None:
    """Patches a function. `apply` then does the same wherever the user's code holds it."""
    original = getattr(module, name)
    patches.set(module, name, also(original, make(original), f"{module.__name__}:{name}"))


def also(original: Callable[..., object], hooked: Callable[..., object], place: str) -> StandIn:
    """Has `apply` replace a function that is patched in some other way."""
    _pending.append(StandIn(original, hooked, place))
    return _pending[-1]


def apply(patches: Patches) -> None:
    if not (count := len(_pending)):
        return
    by_id = {id(each.original): each for each in _pending}
    # Each `datetime.now` is a new object, and equal to the others.
    by_equality = {each.original: each for each in _pending if type(each.original) is BuiltinFunctionType}
    _pending.clear()

    def stand_in(value: object) -> object:
        if type(value) is BuiltinFunctionType:
            return by_equality.get(value, value)
        return by_id.get(id(value), value)

    def original(value: object) -> object:
        return value.original if type(value) is StandIn else value

    search = Search(stand_in, lambda cls: pydantic_defaults.replace(cls, stand_in, patches))
    clean = _clean[count] = search.run(_clean.get(count, set()))
    # They are searched again at the end, since the run may have copied a stand-in.
    patches.later(lambda: Search(original).run(clean))
