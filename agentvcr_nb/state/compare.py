"""Finds where two values differ, without trusting their `__eq__` or `__repr__`."""

import functools
import pickle
import reprlib
from collections.abc import Callable, Iterator
from typing import Any

from ..model.state import Change, Handle, Inert
from . import kinds
from .addresses import common_start
from .contents import MISSING
from .paths import Item, Key, children, join
from .secrets import vault

_LEAVES = (kinds.ATOM, kinds.SCALAR, kinds.ENUM, kinds.OPAQUE, kinds.SET, kinds.FROZENSET)


def differences(
    before: Any, after: Any, path: str = "", *, into: Callable[[Any], bool] = lambda value: True
) -> Iterator[Change]:
    """The smallest parts that differ, in order. The order of keys is no difference."""
    seen: dict[tuple[int, int], Any] = {}
    todo = [(path, before, after)]
    while todo:
        path, a, b = todo.pop()
        if a is b or (id(a), id(b)) in seen:
            continue
        if a is MISSING:
            yield Change(path, "added", None, b)
        elif b is MISSING:
            yield Change(path, "removed", a, None)
        elif _label(a) != _label(b):
            yield Change(path, "changed", a, b)
        elif kinds.kind_of(type(a)) in _LEAVES:
            if not _equal_leaves(a, b):
                yield Change(path, "changed", a, b)
        elif into(a):
            seen[id(a), id(b)] = (a, b)  # held, so that the ids stay theirs
            todo += reversed([(join(path, key), x, y) for key, x, y in _paired(a, b) if x is not y])


def same(a: Any, b: Any) -> bool:
    return next(differences(a, b), None) is None


def _label(value: Any) -> str:
    """By name, because a class that a cell defines is a new class on each run."""
    cls = type(value)
    if cls is Handle:
        return value.type
    return f"{value._type} {value._shown}" if cls is Inert else kinds.type_name(cls)


def _equal_leaves(a: Any, b: Any) -> bool:
    kind = kinds.kind_of(type(a))
    try:
        if kind == kinds.ENUM:
            return a._name_ == b._name_
        if kind == kinds.OPAQUE:
            return pickle.dumps(a) == pickle.dumps(b) or bool(a.equals(b) if hasattr(a, "equals") else a == b)
        if kind in (kinds.SET, kinds.FROZENSET) and a != b:
            return len(a) == len(b) and all(any(same(x, y) for y in b) for x in a - b)
        return bool(a == b) or (a != a and b != b)
    except Exception:
        return False


def _paired(a: Any, b: Any) -> Iterator[tuple[Key, Any, Any]]:
    if type(a) is list and type(b) is list:
        yield from _aligned(a, b)
        return
    old, new = dict(children(a)), dict(children(b))
    unmatched = [key for key in new if key not in old]
    for key, value in old.items():
        # Keys that hash by identity are other objects in each copy.
        twin = key if key in new else next((k for k in unmatched if _same_key(key, k)), None)
        yield key, value, new.pop(twin, MISSING) if twin else MISSING
    for key, value in new.items():
        yield key, MISSING, value


def _same_key(a: Key, b: Key) -> bool:
    return isinstance(a, Item) and isinstance(b, Item) and type(a.key) is not str and same(a.key, b.key)


def _aligned(a: list[Any], b: list[Any]) -> Iterator[tuple[Key, Any, Any]]:
    """By index, except that a common end is set aside: one removal is not a change of all that follows."""
    start, end_a, end_b = common_start(a, b), len(a), len(b)
    if (
        end_a != end_b
        and start < min(end_a, end_b)
        and not same(a[min(end_a, end_b) - 1], b[min(end_a, end_b) - 1])
    ):
        while min(end_a, end_b) > start and same(a[end_a - 1], b[end_b - 1]):
            end_a, end_b = end_a - 1, end_b - 1
    for index in range(start, max(end_a, end_b)):
        yield Item(index), a[index] if index < end_a else MISSING, b[index] if index < end_b else MISSING


class _Brief(reprlib.Repr):
    """Masks before it cuts, since half a secret is no longer recognised."""

    def repr_str(self, x: str, level: int) -> str:
        return repr(clip(x, self.maxstring))

    def repr_dict(self, x: dict[Any, Any], level: int) -> str:
        if level <= 0:
            return "{...}"
        shown = [
            f"{self.repr1(key, level - 1)}: {self.repr1(_named(key, held), level - 1)}"
            for (key, held), _ in zip(x.items(), range(self.maxdict), strict=False)
        ]
        return "{" + ", ".join(shown + ["..."] * (len(x) > self.maxdict)) + "}"

    def repr_instance(self, x: Any, level: int) -> str:
        cls = type(x)
        kind = kinds.kind_of(cls)
        if kind in (kinds.ATOM, kinds.SCALAR, kinds.ENUM) or cls in (Handle, Inert) or x is MISSING:
            return clip(repr(x), self.maxstring)
        found = children(x)[: self.maxdict] if level > 0 and kind != kinds.HANDLE else []
        names = [(join("", key), held) for key, held in found]
        shown = ", ".join(f"{name}={self.repr1(_named(name, held), level - 1)}" for name, held in names)
        return f"{cls.__name__}({shown or '...'})"


@functools.cache
def _brief_of(width: int) -> _Brief:
    short = _Brief()
    short.maxstring, short.maxdict = width, 6
    return short


def _named(name: Any, value: Any) -> Any:
    return vault.named(name, value) if type(name) is str and type(value) is str else value


def clip(text: str, width: int = 80) -> str:
    """One masked line of at most `width` characters."""
    whole = vault.mask(text[: width + 4000])
    text = " ".join(whole[: width + 16].split())
    if len(text) <= width and len(whole) > width + 16:
        text = " ".join(whole.split(None, width))
    return text if len(text) <= width else text[: width - 1] + "…"


def brief(value: Any, width: int = 80) -> str:
    """A short, masked repr that runs none of the value's own code."""
    try:
        return clip(_brief_of(width).repr1(value, 3), width)
    except Exception:
        return f"<{type(value).__name__}>"


def brief_arguments(arguments: dict[str, Any], width: int = 80) -> str:
    shown = [f"{name}={brief(_named(name, held), width)}" for name, held in arguments.items()]
    return clip(", ".join(shown), width)


def around_difference(a: Any, b: Any, width: int = 100) -> tuple[str, str]:
    """Two short reprs. Long texts are cut so that their first difference shows."""
    if type(a) is str and type(b) is str:
        a, b = vault.mask(a), vault.mask(b)
        at = next((i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))
        start = max(0, at - width // 2)
        cut = [
            ("…" if start else "") + t[start : start + width] + "…" * (len(t) > start + width) for t in (a, b)
        ]
        return repr(cut[0]), repr(cut[1])
    return brief(a, width), brief(b, width)
