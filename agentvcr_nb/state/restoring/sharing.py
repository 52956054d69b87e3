"""Finds the tables and views that a fork replaces by copies, and that shared data with other variables."""

from collections.abc import Container, Iterator
from typing import Any, NamedTuple

from ..values.insides import insides, is_numpy_array

_MOST = 50
"""So many of each are compared."""


class Pickled(NamedTuple):
    """A live value that the recorded run has changed."""

    value: Any
    path: str
    is_replaced: bool


def _overlap(array: Any, inside: dict[int, Any]) -> bool:
    import numpy as np

    return any(is_numpy_array(each) and np.may_share_memory(array, each) for each in inside.values())


def parted(changed: list[Pickled], restored: Container[int]) -> Iterator[str]:
    """`restored` has the ids of what was restored in place.

    Two tables that share memory do not count: pandas parts them at the first write.
    """
    for copied in [each for each in changed if each.is_replaced][:_MOST]:
        inside = insides(copied.value)
        shared = (
            other.path
            for other in changed[:_MOST]
            if other.value is not copied.value
            and (id(other.value) in inside or (is_numpy_array(other.value) and _overlap(other.value, inside)))
        )
        holds_a_variable = any(key in restored for key in inside)
        if other := next(shared, "another variable" if holds_a_variable else ""):
            yield (
                f"{copied.path} shares data with {other}. In this run it is a copy, "
                "so a change to one of them does not show in the other."
            )
