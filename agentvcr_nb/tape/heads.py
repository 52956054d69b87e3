"""Writes and reads the line that has an event's head."""

from collections.abc import Callable
from typing import cast

from msgspec.structs import replace

from . import json_lines, signing
from .events import AnyEvent, Event, StartEvent

_MOST_BYTES = 2**24
"""Of one segment. Parsed, heads take many times their size in memory."""
_ONE = cast(type[Event], AnyEvent)
_MANY = cast(type[list[Event]], list[AnyEvent])


def _with_keys(head: StartEvent, change: Callable[[str], str]) -> StartEvent:
    asked = change(head.asked) if head.asked else head.asked
    return replace(head, key=change(head.key), asked=asked, effect_keys=tuple(map(change, head.effect_keys)))


def line(head: Event) -> str:
    """Raises `ValueError` for a head that a reader would refuse, since it would spoil the whole run."""
    if isinstance(head, StartEvent) and head.hides:
        head = _with_keys(head, signing.hide)
    written = json_lines.quickly(head)
    json_lines.parse(written, _ONE)
    return written


def read(stored: list[str]) -> list[Event]:
    text = f"[{','.join(stored)}]"
    if len(text) > _MOST_BYTES:
        raise ValueError(f"the descriptions of its steps are over the limit of {_MOST_BYTES >> 20} MB")
    found = json_lines.parse(text, _MANY)
    if len(found) != len(stored):
        raise ValueError("its events are not one to a line")
    for at, head in enumerate(found):
        if isinstance(head, StartEvent) and head.hides:
            found[at] = _with_keys(head, signing.unhide)
    return found
