"""Knows a call again after its tool, or the class of an argument, has been rewritten."""

from collections.abc import Iterable

from ..state.compare import differences, same
from .call import Arguments


def _is_alike(recorded: object, passed: object) -> bool:
    """An object may have gained or lost a field."""
    changes = differences(recorded, passed, "value")
    return all(change.change != "changed" and not change.path.endswith("]") for change in changes)


def _spread(values: Iterable[object]) -> list[object]:
    """With the items of `*args` one by one."""
    return [each for value in values for each in (value if type(value) is tuple else [value])]


def has_other_fields_only(recorded: Arguments, passed: Arguments) -> bool:
    is_each_alike = all(name in recorded and _is_alike(recorded[name], held) for name, held in passed.items())
    return is_each_alike and not all(same(recorded[name], held) for name, held in passed.items())


def fits_another_signature(recorded: Arguments, passed: Arguments) -> bool:
    """Arguments whose names both calls have must agree. The others must come in the recorded order."""
    if not all(_is_alike(recorded[name], held) for name, held in passed.items() if name in recorded):
        return False
    left = iter(_spread(held for name, held in recorded.items() if name not in passed))
    renamed = _spread(held for name, held in passed.items() if name not in recorded)
    return all(any(_is_alike(old, new) for old in left) for new in renamed)
