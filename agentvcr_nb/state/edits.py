"""Rule 7: checks an edit against the recorded value, before anything runs."""

import difflib
from collections import deque
from typing import Any

from ..data.state import Handle, Inert
from ..errors import EditError
from . import paths
from .codec.encode import Encoder, document
from .codec.nodes import HandleNode
from .paths import Attr, Item, Path
from .previews import brief
from .values import kinds
from .values.contents import MISSING


def check(values: dict[str, Any], text: str, new: object, where: str, *, force: bool) -> Any:
    """The value that the edit replaces, or `MISSING` for a new key."""
    path = paths.parse(text)
    holder: Any = values
    for depth, key in enumerate(paths.in_mapping(path)):
        found = paths.child(holder, key)
        if found is MISSING:
            if isinstance(holder, Handle):
                raise _live(paths.render(path[:depth]), holder)
            if force and depth == len(path) - 1 and _can_add(holder, key):
                return MISSING
            raise EditError(_unknown(holder, path, depth, where))
        holder = found
    if isinstance(holder, Handle):
        raise _live(text, holder)
    if not force and not _same_type(holder, new):
        raise EditError(
            f"{text} is {_a(holder)} {where}, and {brief(new)} is {_a(new)}. "
            "Pass force=True to change its type."
        )
    return holder


def check_storable(what: str, new: object) -> None:
    """An edit is part of the tape, so it must be something that a later replay can make again."""
    encoder = Encoder()
    nodes = document(new, encoder).nodes
    for shadow, node in zip(encoder.shadows.values(), nodes, strict=True):
        if (isinstance(node, HandleNode) and not node.link.name) or type(shadow.value) in (Inert, Handle):
            raise EditError(
                f"The new value of {what} holds a live {node.type_name.rpartition(':')[2]}, "
                "which cannot be stored "
                "with the branch. Edit the plain values inside it, each by its own path."
            )


def _live(text: str, handle: Handle) -> EditError:
    return EditError(f"{text} is a live {handle.type}, which was not copied, so it cannot be edited.")


def _can_add(holder: object, key: paths.Key) -> bool:
    if isinstance(key, Attr):
        return kinds.kind_of(type(holder)) in (kinds.OBJECT, kinds.FOREIGN)
    return isinstance(holder, dict) or (isinstance(holder, list | deque) and key.key == len(holder))


def _unknown(holder: object, path: Path, depth: int, where: str) -> str:
    keys = [key for key, _ in paths.children(holder)]
    if depth == 0:
        keys = [Attr(k.key) if isinstance(k, Item) and str(k.key).isidentifier() else k for k in keys]
    by_word = {_word(key): key for key in keys}
    near = difflib.get_close_matches(_word(path[depth]), by_word, n=3, cutoff=0.7)
    options = [f'"{paths.render((*path[:depth], by_word[word], *path[depth + 1 :]))}"' for word in near]
    if isinstance(holder, list | tuple | deque) and isinstance(path[depth], Item):
        hint = f"{paths.render(path[:depth])} has {len(holder)} items."
    elif options:
        hint = f"Did you mean {' or '.join(options)}?"
    else:
        hint = f"There is: {', '.join(list(by_word)[:12]) or 'nothing inside it'}."
    return f'no "{paths.render(path)}" {where}. {hint} Pass force=True to add a key.'


def _word(key: paths.Key) -> str:
    return key.name if isinstance(key, Attr) else str(key.key)


def _same_type(old: object, new: object) -> bool:
    if old is None or new is None or {type(old), type(new)} <= {int, float}:
        return True
    name = old._type if isinstance(old, Inert) else kinds.type_name(type(old))
    return name == kinds.type_name(type(new))


def _a(value: object) -> str:
    name = type(value).__name__
    return f"{'an' if name[0] in 'aeiouAEIOU' else 'a'} {name}"
