"""The variables at each step, as the edits that lead there from the state before."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

Keys = tuple[str | int, ...]


class StateEdit(NamedTuple):
    """With no keys, it sets all of the variables."""

    action: Literal["set", "insert", "remove"]
    keys: Keys
    value: object = None


def edits(before: Any, after: Any, keys: Keys = ()) -> Iterator[StateEdit]:
    """Both are JSON data. A part that they share is not looked into."""
    if before is after:
        return
    if type(before) is list and type(after) is list:
        yield from _of_a_list(before, after, keys)
    elif type(before) is dict and type(after) is dict:
        yield from (StateEdit("remove", (*keys, key)) for key in before if key not in after)
        for key, held in after.items():
            if key in before:
                yield from edits(before[key], held, (*keys, key))
            else:
                yield StateEdit("set", (*keys, key), held)
    elif type(before) is not type(after) or before != after:
        yield StateEdit("set", keys, after)


def _of_a_list(before: list[object], after: list[object], keys: Keys) -> Iterator[StateEdit]:
    for at, (old, new) in enumerate(zip(before, after, strict=False)):
        if old is not new:
            yield from edits(old, new, (*keys, at))
    yield from (StateEdit("remove", (*keys, at)) for at in reversed(range(len(after), len(before))))
    yield from (StateEdit("insert", (*keys, at), after[at]) for at in range(len(before), len(after)))
