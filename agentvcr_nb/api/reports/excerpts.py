"""Any recorded value as JSON data of a bounded size. Runs none of the value's own code."""

import difflib
from typing import Any

from ...errors import VCRError
from ...secrets.vault import vault
from ...state import paths
from ...state.paths import Item, Key
from ...state.previews import brief, clip
from ...state.values.contents import MISSING
from ..values import image_url, label, parts, type_label
from ..wire import cut
from .answers import Excerpt

ROOM = 6000
"""About how many characters an excerpt may have."""
_PAGE = 40
_LEAST = 60
_DEEPEST = 12
_MOST_CUT = 8


def at_path(roots: dict[str, Any], path: str, where: str) -> tuple[object, str]:
    """The value at a path, and the path as it is usually written. `a.b` also finds `a['b']`."""
    value: object = roots
    found = ""
    for wanted in paths.parse(path):
        if isinstance(wanted, Item) and type(wanted.key) is int and wanted.key < 0:
            wanted = Item(wanted.key + len(parts(value))) if isinstance(value, list | tuple) else wanted
        children = parts(value)
        exact = (child for child in children if child[0] == wanted)
        alike = (child for child in children if label(child[0]) == label(wanted))
        key, held = next(exact, None) or next(alike, (wanted, MISSING))
        if held is MISSING:
            raise VCRError(f"There is no {clip(paths.join(found, key), 200)} {where}. {_nearest(key, value)}")
        value, found = held, paths.join(found, key)
    return value, found


def _nearest(key: Key, holder: object) -> str:
    names = [label(other) for other, _ in parts(holder)]
    if isinstance(holder, list | tuple):
        return f"The {type(holder).__name__} has {len(names):,} items."
    if near := difflib.get_close_matches(label(key), names[:5000], n=1):
        return f"Did you mean {clip(near[0])}?"
    return f"There is: {clip(', '.join(names[:20]), 400) or 'nothing inside it'}."


def excerpt(value: object, path: str, start: int = 0, room: int = ROOM) -> Excerpt:
    """One page of a text's characters or of a container's parts."""
    made = Excerpt(path, type_label(value), None, start=start)
    if type(value) is str and not image_url(value):
        text = vault.mask(value)
        made.value, made.size, stop = text[start : start + room], len(text), start + room
    elif children := parts(value):
        page = children[start : start + _PAGE]
        made.value, made.size = _container(value, page, path, room, 0, made.cut), len(children)
        stop = start + _PAGE
    else:
        made.value = _leaf(value, room)
        return made
    made.stop = stop if stop < made.size else None
    made.cut = made.cut[:_MOST_CUT]
    return made


def _leaf(value: object, room: int) -> object:
    if value is None or type(value) in (bool, float) or (type(value) is int and value.bit_length() < 200):
        return value
    if image_url(value):
        return "<image>"
    if type(value) in (list, tuple, dict):
        return {} if type(value) is dict else []
    return brief(value, room)


def _fitted(value: object, path: str, room: int, depth: int, cut_at: list[str]) -> object:
    room = max(room, _LEAST)
    if type(value) is str and not image_url(value):
        if len(value) > room:
            cut_at.append(path)
        return cut(value, room)
    children = parts(value)
    if not children:
        return _leaf(value, room)
    is_too_long = len(children) * _LEAST > room and _size(value, room) > room
    if is_too_long or depth >= _DEEPEST:
        cut_at.append(path)
        size = f"<{type_label(value)} of {len(children):,}>"
        return f"{size} {brief(value, min(room, 200))}"
    return _container(value, children, path, room, depth, cut_at)


def _container(
    value: object, page: list[tuple[Key, object]], path: str, room: int, depth: int, cut_at: list[str]
) -> object:
    """The small parts are shown whole, and the large ones share the room that is left."""
    sizes = [_size(held, room) for _, held in page]
    shares = [0] * len(page)
    for done, at in enumerate(sorted(range(len(page)), key=sizes.__getitem__)):
        shares[at] = max(room, 0) // (len(page) - done)
        room -= min(sizes[at], shares[at])
    shown = [
        _fitted(held, vault.mask(paths.join(path, key)), share, depth + 1, cut_at)
        for (key, held), share in zip(page, shares, strict=True)
    ]
    if not isinstance(value, dict) and all(isinstance(key, Item) for key, _ in page):
        return shown
    named: dict[str, object] = {}
    for (key, _), held in zip(page, shown, strict=True):
        name = cut(label(key), 100)
        while name in named:  # 7 and "7" are two keys
            name += "'"
        named[name] = held
    return named


def _size(value: object, most: int) -> int:
    """About how long its JSON is. The count stops soon after `most`, so a value may hold itself."""
    size, todo = 0, [value]
    while todo and size <= most:
        value = todo.pop()
        if type(value) is str:
            size += len(value) + 4
        elif children := parts(value):
            size += sum(4 + min(len(label(key)), 100) for key, _ in children[:most])
            todo += (held for _, held in children[:most])
        else:
            size += len(str(_leaf(value, most)))
    return size
