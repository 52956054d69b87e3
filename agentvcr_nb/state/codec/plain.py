"""Tells the dicts and lists in which no name says that something is a secret.

Most of a large value is such.
"""

from ...secrets import containers
from ...secrets.names import label_of
from .shadow import Shadow

_KEY_TYPES = frozenset({str, int})
_NO_NAMES = frozenset({dict, list, int, float})
_MOST_KEYS = 500_000
_plain_keys: set[object] = set()


def is_plain(shadow: Shadow) -> bool:
    """For a `dict` or a `list` that has been read."""
    items = shadow.items
    if shadow.label is not None:
        return False
    if type(shadow.value) is list:
        if not items or type(items[0]) in _NO_NAMES:
            return True
        is_listed = bool(shadow.via) and type(shadow.via[1]) is int
        return not containers.of_items(items, None, is_listed=is_listed)
    keys = items[::2]
    if not _KEY_TYPES.issuperset(map(type, keys)):
        return False
    if _plain_keys.issuperset(keys):
        return True
    new = set(keys) - _plain_keys
    if len(_plain_keys) > _MOST_KEYS:
        _plain_keys.clear()
    plain = [key for key in new if type(key) is int or not (label_of(key) or key in containers.VALUES)]
    _plain_keys.update(plain)
    return len(plain) == len(new)
