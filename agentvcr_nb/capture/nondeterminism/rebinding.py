"""`from time import time` copies a built-in, whose code cannot be swapped. So the copy is rebound."""

from ...engine import Hook, Patches
from ...state.values.usercode import user_modules

Replacements = dict[int, tuple[object, object]]
"""Pairs of a function and the one to put in its place, by the id of the first."""

_pending: Replacements = {}


def wrap(patches: Patches, owner: object, name: str, make: Hook) -> None:
    """Patches a function. `apply` then does the same wherever the user has imported it."""
    original = getattr(owner, name)
    patches.wrap(owner, name, make)
    _pending[id(original)] = (original, getattr(owner, name))


def _rebind(replacements: Replacements) -> None:
    for module in user_modules():
        variables = vars(module)
        for name, value in list(variables.items()):
            if id(value) in replacements:
                _, variables[name] = replacements[id(value)]


def apply(patches: Patches) -> None:
    made = dict(_pending)
    _pending.clear()
    _rebind(made)
    # The modules are searched again at the end, since an import during the run may have copied a patch.
    patches.later(lambda: _rebind({id(new): (new, old) for old, new in made.values()}))
