"""`from time import time` copies a built-in, whose code cannot be swapped. So the copy is rebound."""

from collections.abc import Callable
from typing import Any

from ...engine import (
    Patches,
)
from ...state.values.usercode import user_modules

_pending: dict[int, tuple[Any, Any]] = {}


def wrap(patches: Patches, owner: Any, name: str, make: Callable[[Any], Any]) -> None:
    """Patches a function. `apply` then does the same wherever the user has imported it."""
    original = getattr(owner, name)
    patches.wrap(owner, name, make)
    _pending[id(original)] = (original, getattr(owner, name))


def _rebind(replacements: dict[int, tuple[Any, Any]]) -> None:
    for module in user_modules():
        variables = vars(module)
        variables.update(
            {name: replacements[id(v)][1] for name, v in list(variables.items()) if id(v) in replacements}
        )


def apply(patches: Patches) -> None:
    made = dict(_pending)
    _pending.clear()
    _rebind(made)
    # Also where an import during the run has copied the patch.
    patches.later(lambda: _rebind({id(new): (new, old) for old, new in made.values()}))
