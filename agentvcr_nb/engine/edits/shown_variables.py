"""Shows what a framework holds, such as a graph's state, as variables that can be seen and edited.

State is read from frames, and edits land in them. While a framework owns the loop, no frame of the user's
has these values. So they get a frame of their own: that of a generator which never runs.
"""

from collections.abc import Iterator
from types import FrameType, FunctionType
from typing import Any

_GLOBALS = {"__name__": __name__}


def _never_run() -> Iterator[None]:
    yield


class ShownVariables:
    """Some values under names.

    `Scope.showing` puts them into the state. Reading one back gives it as edited.
    """

    def __init__(self, framework: str, holder: str, **values: object) -> None:
        """The state shows them as the locals of a function `holder` in the file `<framework>`."""
        code = _never_run.__code__.replace(co_name=holder, co_qualname=holder, co_filename=f"<{framework}>")
        self._generator = FunctionType(code, _GLOBALS)()
        self.frame: FrameType = self._generator.gi_frame
        for name, value in values.items():
            self.frame.f_locals[name] = value

    def __getitem__(self, name: str) -> Any:
        return self.frame.f_locals[name]
