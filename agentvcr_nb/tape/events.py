"""An event's head: the few fields that a listing of the steps needs."""

from typing import Any

from . import json_lines, signing

Head = dict[str, Any]
TEXTS = ("name", "error", "text", "agent", "model")
"""The fields that may hold the user's data."""
KEYS = ("key", "asked")
"""The hashes of a call's arguments. Where the head says `hides`, they are stored hidden."""
_MOST_BYTES = 2**24
"""Of one segment. Parsed, heads take many times their size in memory."""


def line(head: Head) -> str:
    if "hides" in head:
        head = {**head, **{field: signing.hide(head[field]) for field in KEYS if field in head}}
    return json_lines.quickly(head)


def read(stored: list[str]) -> list[Head]:
    text = f"[{','.join(stored)}]"
    if len(text) > _MOST_BYTES:
        raise ValueError(f"the descriptions of its steps are over the limit of {_MOST_BYTES >> 20} MB")
    found = json_lines.parse(text)
    if len(found) != len(stored):
        raise ValueError("its events are not one to a line")
    for head in found:
        if type(head) is not dict:
            raise TypeError("an event is not an object")
        if "hides" in head:
            head.update({field: signing.unhide(head[field]) for field in KEYS if field in head})
    return found
