"""An event's head: the few fields that a listing of the steps needs."""

from typing import Any

from . import lines, signing

Head = dict[str, Any]
TEXTS = ("name", "error", "text", "agent", "model")
"""The fields that may hold the user's data."""
KEYS = ("key", "asked")
"""The hashes of a call's arguments. Where the head says `hides`, they are stored hidden."""


def line(head: Head) -> str:
    if "hides" in head:
        head = {**head, **{field: signing.hide(head[field]) for field in KEYS if field in head}}
    return lines.quickly(head)


def read(parsed: Any) -> Head:
    if type(parsed) is not dict:
        raise TypeError("an event is not an object")
    if "hides" in parsed:
        parsed.update({field: signing.unhide(parsed[field]) for field in KEYS if field in parsed})
    return parsed
