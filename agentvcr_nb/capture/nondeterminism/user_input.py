"""`input()`."""

import builtins
from collections.abc import Callable

from ...engine import Patches, ask


def _input(original: Callable[[object], str]) -> Callable[[object], object]:
    def asked(prompt: object = "") -> object:
        return ask(prompt, lambda: original(prompt))

    return asked


def install(patches: Patches) -> None:
    patches.wrap(builtins, "input", _input)
