"""What takes the place of a built-in function, such as `time.time`, while a run is active."""

import functools
import pkgutil
from collections.abc import Callable


class StandIn:
    """Unlike a Python function, it does not become a method when a class holds it.

    The state stores it as it would store the built-in.
    """

    def __init__(self, original: Callable[..., object], hooked: Callable[..., object], place: str) -> None:
        """`place` is where the original is found, as `module:name`."""
        functools.update_wrapper(self, original, updated=())
        self.original, self._hooked, self._place = original, hooked, place

    def __call__(self, *args: object, **kwargs: object) -> object:
        return self._hooked(*args, **kwargs)

    def __reduce__(self) -> tuple[Callable[[str], object], tuple[str]]:
        return pkgutil.resolve_name, (self._place,)

    def __repr__(self) -> str:
        return repr(self.original)
