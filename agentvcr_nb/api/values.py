"""Any recorded value as a tree that opens a level at a time. Runs none of the value's own code."""

import base64
from typing import Any

from ..data.state import Handle, Inert
from ..errors import VCRError
from ..secrets.vault import vault
from ..state.paths import Attr, Key, children, join
from ..state.previews import brief, clip
from ..state.values import kinds

PAGE = 50
LONGEST = 1_000_000
_SHOWN = 300
_IMAGES = {b"\x89PNG\r\n\x1a\n": "png", b"\xff\xd8\xff": "jpeg", b"GIF87a": "gif", b"GIF89a": "gif"}


def cut(text: str, width: int) -> str:
    """Masks before it cuts, since half a secret is no longer recognised. Keeps the line breaks."""
    text = vault.mask(text[: width + 4000])
    return text if len(text) <= width else text[: width - 1] + "…"


def label(key: Key) -> str:
    if isinstance(key, Attr):
        return key.name
    return key.key if type(key.key) is str else brief(key.key)


def parts(value: Any) -> list[tuple[Key, Any]]:
    """The value's children, with the mask in place of each that is named like a secret."""
    return [
        (key, vault.named(label(key), held) if type(held) is str else held) for key, held in children(value)
    ]


def leaf_text(value: Any) -> str:
    return value if type(value) is str else brief(value, _SHOWN)


def type_label(value: Any) -> str:
    cls = type(value)
    name = value.type if cls is Handle else value._type if cls is Inert else cls.__name__
    return clip(name.rpartition(":")[2], 60)


def is_idle_handle(value: Any) -> bool:
    """A function, module or client that holds no state to look at."""
    return type(value) is Handle and all(type(part) is Handle for part in value.parts.values())


def image_url(value: Any) -> str | None:
    if type(value) is str and value.startswith("data:image/"):
        return value
    if type(value) is bytes and (kind := next((k for s, k in _IMAGES.items() if value.startswith(s)), None)):
        return f"data:image/{kind};base64,{base64.b64encode(value).decode()}"
    return None


class Tree:
    """Builds nodes, and opens them ahead of a click until `budget` nodes are spent."""

    def __init__(self, budget: int, depth: int, *, whole: bool = False) -> None:
        self._budget, self._depth, self._whole = budget, depth, whole

    def node(self, value: Any) -> dict[str, Any]:
        return self._node(Attr(""), value, "", 0)

    def page(self, value: Any, path: str, start: int) -> list[dict[str, Any]]:
        return self._nodes(parts(value)[start : start + PAGE], path, 1)

    def _nodes(self, found: list[tuple[Key, Any]], path: str, depth: int) -> list[dict[str, Any]]:
        self._budget -= len(found)
        return [self._node(key, held, join(path, key), depth) for key, held in found]

    def _node(self, key: Key, value: Any, path: str, depth: int) -> dict[str, Any]:
        node: dict[str, Any] = {"key": clip(label(key)), "path": path[:2000], "type": type_label(value)}
        if image := image_url(value):
            return {**node, "text": image if self._whole else "", "image": True}
        if type(value) is str:
            width = LONGEST if self._whole else _SHOWN
            return {**node, "text": cut(value, width), "length": len(value), "more": len(value) > width}
        found = parts(value)
        node |= {"text": _preview(value), "size": len(found), "idle": is_idle_handle(value)}
        first = found if self._whole else found[:PAGE]
        if found and (depth == 0 or (depth < self._depth and len(first) <= self._budget)):
            node["children"] = self._nodes(first, path, depth + 1)
        return node


def _preview(value: Any) -> str:
    if kinds.kind_of(type(value)) == kinds.OPAQUE and type(value).__module__.startswith(("numpy", "pandas")):
        return cut(repr(value), 2000)
    return brief(value, 100)


def descend(value: Any, trail: list[int]) -> tuple[Any, str]:
    """The value and path that positions lead to. A key that is no literal has no path to follow."""
    path = ""
    for at in trail:
        found = parts(value)
        if not 0 <= at < len(found):
            raise VCRError("This value is not there at this step.")
        key, value = found[at]
        path = join(path, key)
    return value, path
