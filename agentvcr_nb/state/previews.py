"""Short, masked texts for values, as messages and tables show them."""

import functools
import reprlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

from ..data.state import Handle, Inert
from ..secrets import containers
from ..secrets.names import Label, Rank
from ..secrets.vault import vault
from .paths import children, join
from .values import kinds
from .values.contents import MISSING
from .values.scalars import encode_secret

_DEPTH = 3


@dataclass
class _Closed:
    """A container or an object under the name of a secret. Only its type is shown."""

    value: object


class _Brief(reprlib.Repr):
    """Masks before it cuts, since half a secret is no longer recognised."""

    def repr_str(self, x: str, level: int) -> str:
        return repr(clip(x, self.maxstring))

    def repr__Closed(self, x: _Closed, level: int) -> str:
        return self.repr1(x.value, 0)

    def repr_bytes(self, x: bytes, level: int) -> str:
        text = vault.mask(x[: self.maxstring + 4000].decode("latin-1"))
        return clip(repr(text.encode("latin-1")), self.maxstring)

    def repr_list(self, x: list[object], level: int) -> str:
        return super().repr_list(_items(x, level), level)

    def repr_tuple(self, x: tuple[object, ...], level: int) -> str:
        return super().repr_tuple(tuple(_items(x, level)), level)

    def repr_dict(self, x: dict[Any, Any], level: int) -> str:
        if level <= 0:
            return "{...}"
        entries = list(islice(x.items(), self.maxdict))
        flat = list(chain.from_iterable(entries))
        shown = [
            f"{self.repr1(key, level - 1)}: {self.repr1(_named(key, held, flat), level - 1)}"
            for key, held in entries
        ]
        if len(x) > self.maxdict:
            shown.append("...")
        return "{" + ", ".join(shown) + "}"

    def repr_instance(self, x: object, level: int) -> str:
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


def _named(name: object, value: object, flat: Sequence[object] = ()) -> object:
    if type(name) is str and type(value) is str:
        value = vault.named(name, value)
    return _labelled(containers.of_entry(name, flat, None), value)


def _items(items: Sequence[object], level: int) -> list[object]:
    """The first items of a sequence, one more than are shown."""
    labels = containers.of_items(items, None, is_listed=level < _DEPTH)
    return [_labelled(labels.get(at), item) for at, item in enumerate(items[:7])]


def _labelled(label: Label | None, value: object) -> object:
    if label is None:
        return value
    if type(value) is str:
        return vault.labelled(label, value)
    if secret := encode_secret(value, label):
        return secret[1]
    return _Closed(value) if label.rank >= Rank.AMBIGUOUS else value


def clip(text: str, width: int = 80) -> str:
    """One masked line of at most `width` characters."""
    whole = vault.mask(text[: width + 4000])
    text = " ".join(whole[: width + 16].split())
    if len(text) <= width and len(whole) > width + 16:
        text = " ".join(whole.split(None, width))
    return text if len(text) <= width else text[: width - 1] + "…"


def brief(value: object, width: int = 80) -> str:
    """A short, masked repr that runs none of the value's own code."""
    try:
        return clip(_brief_of(width).repr1(value, _DEPTH), width)
    except Exception:
        return f"<{type(value).__name__}>"


def brief_arguments(arguments: dict[str, Any], width: int = 80) -> str:
    shown = [f"{name}={brief(_named(name, held), width)}" for name, held in arguments.items()]
    return clip(", ".join(shown), width)


def around_difference(a: object, b: object, width: int = 100) -> tuple[str, str]:
    """Two short reprs. Long texts are cut so that their first difference shows."""
    if type(a) is str and type(b) is str:
        a, b = vault.mask(a), vault.mask(b)
        at = next((i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))
        start = max(0, at - width // 2)
        return repr(_excerpt(a, start, start + width)), repr(_excerpt(b, start, start + width))
    return brief(a, width), brief(b, width)


def _excerpt(text: str, start: int, stop: int) -> str:
    before = "…" if start > 0 else ""
    after = "…" if stop < len(text) else ""
    return before + text[start:stop] + after
