"""A value as JSON to edit, and the edited JSON as changes to that value.

The JSON is a picture of the value and is never decoded into objects: only what differs from the picture
is used. So an object, a tuple or a masked secret that the user left alone stays exactly what it was.
"""

import datetime as dt
import enum
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import reduce
from pathlib import PurePath
from typing import Any
from uuid import UUID

from ...data.state import Handle, Inert
from ...errors import EditError
from ...secrets.vault import MASK, vault
from ...state.compare import same
from ...state.paths import Attr, Item, Key, Path, children, join, suffix
from ...state.previews import brief
from ...state.values.contents import MISSING
from ..values import parts, type_label

_DEEPEST = 30
_ATOMS = (type(None), bool, int, float, str)
_MOMENTS = (dt.datetime, dt.date, dt.time)


@dataclass(frozen=True)
class Difference:
    path: Path
    before: Any
    """`MISSING` for a new key."""
    after: Any
    code: str
    """Python for `after`."""


def written(path: Path) -> str:
    return reduce(join, path, "")


def picture(value: Any, most: int = 200_000) -> Any:
    """`most` bounds the parts, since objects that refer to each other have too many paths to walk."""
    return _picture(value, (), iter(range(most)))


def _picture(value: Any, above: tuple[int, ...], budget: Iterator[int]) -> Any:
    if next(budget, None) is None:
        raise EditError("This value is too large to edit whole. Pick a part of it in the tree.")
    cls = type(value)
    if cls in _ATOMS:
        return vault.mask(value) if cls is str else value
    if isinstance(value, enum.Enum):
        return value._name_
    if cls in (*_MOMENTS, Decimal, UUID) or isinstance(value, PurePath):
        return vault.mask(str(value))
    if cls in (set, frozenset) and all(type(item) in (int, str) for item in value):
        return sorted(map(picture, value), key=repr)
    found = named(value)
    if id(value) in above or len(above) > _DEEPEST or not (found or isinstance(value, dict | list | tuple)):
        return f"<{type_label(value)}>"
    inner = {name: _picture(held, (*above, id(value)), budget) for name, (_, held) in found.items()}
    return list(inner.values()) if is_array(value) else inner


def named(value: Any) -> dict[str, tuple[Key, Any]]:
    """The value's parts by their names in the JSON. The key 7 is `[7]`, to tell it from "7"."""
    found: dict[str, tuple[Key, Any]] = {}
    for key, held in parts(value):
        name = key.name if isinstance(key, Attr) else key.key if type(key.key) is str else suffix(key)
        name = vault.mask(name)
        while name in found:
            name += "'"
        found[name] = key, held
    return found


def is_array(value: Any) -> bool:
    return isinstance(value, list | tuple) and all(isinstance(key, Item) for key, _ in parts(value))


def write(shown: Any) -> str:
    text = json.dumps(shown, indent=2, ensure_ascii=False)
    # Half a surrogate pair cannot be sent, but its JSON escape can.
    return text.encode(errors="backslashreplace").decode()


def read(text: str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_unique)
    except json.JSONDecodeError as error:
        raise EditError(f"Invalid JSON at line {error.lineno}, column {error.colno}: {error.msg}.") from None
    except (ValueError, RecursionError) as error:
        raise EditError(f"Invalid JSON: {error}.") from None


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, value in pairs:
        if name in found:
            raise ValueError(f"the key {name!r} appears twice")
        found[name] = value
    return found


def differences(
    value: Any, shown: Any, typed: Any, path: Path, source: Callable[[Path], str]
) -> Iterator[Difference]:
    """The smallest edits that turn `value`, pictured as `shown`, into `typed`.

    `source(path)` is Python for the recorded value at a path.
    """
    if same(shown, typed):
        return
    found = named(value)
    if type(shown) is dict and type(typed) is dict and (shown.keys() <= typed.keys() or not path):
        if removed := [name for name in shown if name not in typed]:
            raise EditError(f"{removed[0]!r} cannot be removed. Put it back, or set it to null.")
        for name, new in typed.items():
            if name in shown:
                key, held = found[name]
                yield from differences(held, shown[name], new, (*path, key), source)
            else:
                key = Item(name) if isinstance(value, dict) else Attr(name)
                yield Difference((*path, key), MISSING, *rebuild(None, new, (*path, key), source))
    elif found and type(shown) is list and type(typed) is list and _in_place(shown, typed):
        for (key, held), old, new in zip(found.values(), shown, typed, strict=True):
            yield from differences(held, old, new, (*path, key), source)
    else:
        yield Difference(path, value, *rebuild(value, typed, path, source))


def _in_place(shown: list[Any], typed: list[Any]) -> bool:
    """Whether each item is still an edit of the item that was there, and not one that has moved."""
    if len(shown) != len(typed):
        return False
    changed = [new for old, new in zip(shown, typed, strict=True) if not same(old, new)]
    return not any(type(new) is dict and new in shown for new in changed)


def rebuild(value: Any, typed: Any, path: Path, source: Callable[[Path], str]) -> tuple[Any, str]:
    """What `typed` means in place of `value`, and Python for it. Parts that are unchanged are kept."""
    cls, where = type(value), written(path) or "The value"
    if not _is_plain(value) and same(picture(value), typed):
        refuse_stand_ins(value, where)
        return value, source(path)
    if type(typed) is str:
        return _from_text(value, typed, where)
    if type(typed) not in (list, dict):
        return typed, f"float({str(typed)!r})" if repr(typed) in ("nan", "inf", "-inf") else repr(typed)
    found = dict(zip(named(value), children(value), strict=True))
    if found and cls not in (dict, list, tuple):
        raise EditError(f"{where} is a {type_label(value)}. Its values can be edited, but not its shape.")
    if type(typed) is dict:
        keys = [found[name] if cls is dict and name in found else (Item(name), None) for name in typed]
        built = [
            (key.key, *rebuild(held, new, (*path, key), source))  # type: ignore[union-attr]
            for (key, held), new in zip(keys, typed.values(), strict=True)
        ]
        return {key: new for key, new, _ in built}, "{" + ", ".join(f"{k!r}: {c}" for k, _, c in built) + "}"
    old = list(found.values()) if cls is not dict else []
    pictures = [picture(held) for _, held in old]
    items = []
    for at, new in enumerate(typed):
        key, held = old[pictures.index(new)] if new in pictures else (Item(at), None)
        if held is None and any(
            type(other) not in (*_ATOMS, dict, list) and _alike(other, new) for _, other in old
        ):
            raise EditError(f"{where} holds objects. Change their values or their order, not both at once.")
        items.append(rebuild(held, new, (*path, key), source))
    values, code = [new for new, _ in items], "[" + ", ".join(code for _, code in items) + "]"
    if cls not in (tuple, set, frozenset):
        return values, code
    try:
        return cls(values), f"{cls.__name__}({code})"
    except TypeError:
        raise EditError(f"{where} is a set, which can hold only numbers and strings.") from None


def _alike(value: Any, typed: Any) -> bool:
    shown = picture(value)
    return type(shown) is dict and type(typed) is dict and shown.keys() == typed.keys()


def _from_text(value: Any, text: str, where: str) -> tuple[Any, str]:
    if MASK.search(text):
        raise EditError(
            f"{where} would hold a secret's mask. Type the value without it, or fork from Python."
        )
    cls = type(value)
    try:
        if isinstance(value, enum.Enum):
            return cls[text], f"{cls.__name__}[{text!r}]"
        if cls in _MOMENTS:
            return cls.fromisoformat(text), f"{cls.__name__}.fromisoformat({text!r})"
        if cls in (Decimal, UUID) or isinstance(value, PurePath):
            return cls(text), f"{'Path' if isinstance(value, PurePath) else cls.__name__}({text!r})"
    except (KeyError, ValueError, ArithmeticError):
        raise EditError(f"{where} is a {cls.__name__}, and {brief(text)} is not one.") from None
    return text, repr(text)


def _is_plain(value: Any, depth: int = 0) -> bool:
    """Whether the picture says all that there is to say."""
    cls = type(value)
    if cls in _ATOMS:
        return cls is not str or vault.mask(value) == value
    if depth > _DEEPEST or cls not in (list, dict):
        return False
    if cls is dict and not all(
        type(key) is str and (type(held) is not str or vault.named(key, held) == held)
        for key, held in value.items()
    ):
        return False
    return all(_is_plain(held, depth + 1) for held in (value.values() if cls is dict else value))


def refuse_stand_ins(value: Any, where: str) -> None:
    if _holds_stand_in(value, set()):
        raise EditError(
            f"{where} holds an object that is live or was not restored, so it cannot be passed to a fork. "
            "Edit single values, or fork from Python."
        )


def _holds_stand_in(value: Any, seen: set[int]) -> bool:
    if type(value) in (Handle, Inert):
        return True
    if id(value) in seen:
        return False
    seen.add(id(value))
    return any(_holds_stand_in(held, seen) for _, held in children(value))
