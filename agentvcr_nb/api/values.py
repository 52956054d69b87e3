"""Any recorded value as a tree that opens a level at a time. Runs none of the value's own code."""

import base64
import json
import math

from ..data.state import Handle, Inert
from ..errors import VCRError
from ..secrets.vault import vault
from ..state.paths import Attr, Key, children, join, suffix
from ..state.previews import brief, clip
from ..state.values import kinds
from .answers.steps import ValueNode
from .arguments import Trail
from .wire import cut

PAGE = 50
LONGEST = 1_000_000
_SHOWN = 300
_SHOWN_ALONE = 4000
"""For a text that is the whole value, such as a tool's result."""
_MOST_PARTS = 100_000
_IMAGES = {b"\x89PNG\r\n\x1a\n": "png", b"\xff\xd8\xff": "jpeg", b"GIF87a": "gif", b"GIF89a": "gif"}


def label(key: Key) -> str:
    if isinstance(key, Attr):
        return key.name
    return key.key if type(key.key) is str else brief(key.key)


def parts(value: object) -> list[tuple[Key, object]]:
    """The value's children, with the mask in place of each that is named like a secret."""
    return [
        (key, vault.named(label(key), held) if type(held) is str else held) for key, held in children(value)
    ]


def leaf_text(value: object) -> str:
    return value if type(value) is str else brief(value, _SHOWN)


def type_label(value: object) -> str:
    if type(value) is Handle:
        name = value.type
    elif type(value) is Inert:
        name = value._type
    else:
        name = type(value).__name__
    return clip(name.rpartition(":")[2], 60)


def is_idle_handle(value: object) -> bool:
    """A function, module or client that holds no state to look at."""
    return type(value) is Handle and all(type(part) is Handle for part in value.parts.values())


def image_url(value: object) -> str | None:
    if type(value) is str and value.startswith("data:image/"):
        return value
    if type(value) is bytes:
        for signature, kind in _IMAGES.items():
            if value.startswith(signature):
                return f"data:image/{kind};base64,{base64.b64encode(value).decode()}"
    return None


class TreeBuilder:
    """Makes the nodes of a value. Children are sent ahead of a click, within a `budget` and a `depth`."""

    def __init__(self, *, budget: int, depth: int) -> None:
        self._budget, self._depth = budget, depth

    def node(self, value: object) -> ValueNode:
        return self._node(Attr(""), value, "", 0)

    def page(self, value: object, path: str, start: int) -> list[ValueNode]:
        return self._nodes(parts(value)[start : start + PAGE], path, 1)

    def _nodes(self, found: list[tuple[Key, object]], path: str, depth: int) -> list[ValueNode]:
        self._budget -= len(found)
        return [self._node(key, held, join(path, key), depth) for key, held in found]

    def _node(self, key: Key, value: object, path: str, depth: int) -> ValueNode:
        node = ValueNode(key=clip(label(key)), path=path[:2000], type=type_label(value), text="")
        if image_url(value):
            node.image = True
        elif type(value) is str:
            width = _SHOWN if depth else _SHOWN_ALONE
            node.text, node.length, node.more = cut(value, width), len(value), len(value) > width
        else:
            found = parts(value)
            node.text, node.size, node.idle = _preview(value), len(found), is_idle_handle(value)
            first = found[:PAGE]
            fits = depth < self._depth and len(first) <= self._budget
            if found and (depth == 0 or fits):
                node.children = self._nodes(first, path, depth + 1)
        return node


def _preview(value: object) -> str:
    if kinds.kind_of(type(value)) == kinds.OPAQUE and type(value).__module__.startswith(("numpy", "pandas")):
        return cut(repr(value), 2000)
    return brief(value, 100)


def as_text(value: object) -> str:
    """A text as it is, and any other value as JSON. What JSON lacks is there as its preview."""
    if type(value) is str:
        return value
    left = _MOST_PARTS

    def data(value: object, around: tuple[int, ...]) -> object:
        nonlocal left
        left -= 1
        if (
            value is None
            or type(value) in (bool, int, str)
            or (type(value) is float and math.isfinite(value))
        ):
            return value
        found = parts(value)
        is_plain = bool(found) or type(value) in (dict, list, tuple)
        if not is_plain or left < 0 or id(value) in around or len(around) > 50:
            return _preview(value)
        inner = [data(held, (*around, id(value))) for _, held in found]
        if type(value) in (list, tuple):
            return inner
        names = [label(key) for key, _ in found]
        if len(set(names)) < len(names):  # such as 7 and "7"
            names = [suffix(key) for key, _ in found]
        return dict(zip(names, inner, strict=True))

    return json.dumps(data(value, ()), ensure_ascii=False, indent=2)


def descend(value: object, trail: Trail) -> tuple[object, str]:
    """The part that a trail leads to, and its path.

    A path would not do in place of the trail, because a key that is no literal cannot be read back from one.
    """
    path = ""
    for at in trail:
        found = parts(value)
        if not 0 <= at < len(found):
            raise VCRError("This value is not there at this step.")
        key, value = found[at]
        path = join(path, key)
    return value, path
