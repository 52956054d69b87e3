"""Patches a method wherever a subclass defines it, since an override need not call its base."""

from collections.abc import Iterable
from types import FunctionType
from typing import Any

from .patches import Hook, Patches


def wrap_everywhere(base: type, names: Iterable[str], make: Hook, patches: Patches) -> None:
    """Also in the subclasses that are defined while the patches are in."""
    names, seen, ended = list(names), set[tuple[type, str]](), list[bool]()

    def patch(cls: type) -> None:
        for name in names:
            # A mixin that is no subclass may supply the method.
            owner = next((owner for owner in cls.__mro__ if name in vars(owner)), None)
            if owner and (owner, name) not in seen and type(vars(owner)[name]) is FunctionType:
                seen.add((owner, name))
                patches.wrap(owner, name, make)
        subclasses: list[type] = type.__subclasses__(cls)
        for subclass in subclasses:
            patch(subclass)

    before = vars(base).get("__init_subclass__")

    def init_subclass(cls: Any, /, **options: object) -> None:
        (before.__get__(None, cls) if before else super(base, cls).__init_subclass__)(**options)  # type: ignore[arg-type]
        if not ended:
            patch(cls)

    patch(base)
    patches.set(base, "__init_subclass__", classmethod(init_subclass))
    patches.later(lambda: ended.append(True))
