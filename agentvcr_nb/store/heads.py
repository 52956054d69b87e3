"""An event's head: the few fields that a listing of the steps needs."""

import json
from typing import Any

from . import signing

Head = dict[str, Any]
TEXTS = ("name", "error", "text", "agent", "model")
"""The fields that may hold the user's data."""
KEYS = ("key", "asked")
"""The hashes of a call's arguments. Where the head says `hides`, they are stored hidden."""

dumps = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False).encode


def line(head: Head) -> str:
    if "hides" in head:
        head = {**head, **{field: signing.hide(head[field]) for field in KEYS if field in head}}
    return dumps(head)


def read(parsed: Any) -> Head:
    if type(parsed) is not dict:
        raise TypeError("an event is not an object")
    if "hides" in parsed:
        parsed.update({field: signing.unhide(parsed[field]) for field in KEYS if field in parsed})
    return parsed
