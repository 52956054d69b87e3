"""A value as JSON to edit, and the edited JSON as changes to that value.

The JSON is a picture of the value and is never decoded into objects: only what differs from the picture
is used. So an object, a tuple or a masked secret that the user left alone stays exactly what it was.
"""

import json
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce

from ...data.state import Handle, Inert
from ...errors import EditError
from ...secrets.vault import MASK, vault
from ...state.compare import same
from ...state.paths import Attr, Item, Key, Path, children, join, suffix
from ...state.values.contents import MISSING
from ..values import parts, type_label
from . import typed_values

_DEEPEST = 30
_ATOMS = (type(None), bool, int, float, str)

CodeAt = Callable[[Path], str]
"""Gives Python for the recorded value at a path."""


@dataclass(frozen=True)
class Difference:
    """One edit: the value at `path` is replaced."""

    path: Path
    before: object
    """`MISSING` for a new key."""
    after: object
    code: str
    """Python for `after`."""


def path_text(path: Path) -> str:
    return reduce(join, path, "")


def picture(value: object, most: int = 200_000) -> object:
    """The value as JSON data.

    `most` bounds the parts, since objects that refer to each other have too many paths to walk.
    """
    return _picture(value, (), iter(range(most)))


def _picture(value: object, above: tuple[int, ...], budget: Iterator[int]) -> object:
    if next(budget, None) is None:
        raise EditError("This value is too large to edit whole. Pick a part of it in the tree.")
    if type(value) is str:
        return vault.mask(value)
    if type(value) in _ATOMS:
        return value
    if (shown := typed_values.picture(value)) is not MISSING:
        return shown
    if (type(value) is set or type(value) is frozenset) and all(type(item) in (int, str) for item in value):
        return sorted(map(picture, value), key=repr)
    found = named(value)
    is_container = bool(found) or isinstance(value, dict | list | tuple)
    if id(value) in above or len(above) > _DEEPEST or not is_container:
        return f"<{type_label(value)}>"
    inner = {name: _picture(held, (*above, id(value)), budget) for name, (_, held) in found.items()}
    return list(inner.values()) if is_array(value) else inner


def named(value: object) -> dict[str, tuple[Key, object]]:
    """The value's parts by their names in the JSON. The key 7 is `[7]`, to tell it from "7"."""
    found: dict[str, tuple[Key, object]] = {}
    for key, held in parts(value):
        if isinstance(key, Attr):
            name = key.name
        elif type(key.key) is str:
            name = key.key
        else:
            name = suffix(key)
        name = vault.mask(name)
        while name in found:
            name += "'"
        found[name] = key, held
    return found


def is_array(value: object) -> bool:
    return isinstance(value, list | tuple) and all(isinstance(key, Item) for key, _ in parts(value))


def write(shown: object) -> str:
    text = json.dumps(shown, indent=2, ensure_ascii=False)
    # Half a surrogate pair cannot be sent, but its JSON escape can.
    return text.encode(errors="backslashreplace").decode()


def read(text: str) -> object:
    try:
        return json.loads(text, object_pairs_hook=_unique)
    except json.JSONDecodeError as error:
        raise EditError(f"Invalid JSON at line {error.lineno}, column {error.colno}: {error.msg}.") from None
    except (ValueError, RecursionError) as error:
        raise EditError(f"Invalid JSON: {error}.") from None


def _unique(pairs: list[tuple[str, object]]) -> dict[str, object]:
    found: dict[str, object] = {}
    for name, value in pairs:
        if name in found:
            raise ValueError(f"the key {name!r} appears twice")
        found[name] = value
    return found


def differences(
    value: object, shown: object, typed: object, path: Path, code_at: CodeAt
) -> Iterator[Difference]:
    """The smallest edits that turn `value`, pictured as `shown`, into `typed`."""
    if same(shown, typed):
        return
    found = named(value)
    if typed_values.picture(value) is not MISSING:
        yield Difference(path, value, *rebuild(value, typed, path, code_at))
    elif type(shown) is dict and type(typed) is dict and (shown.keys() <= typed.keys() or not path):
        removed = [name for name in shown if name not in typed]
        if removed:
            raise EditError(f"{removed[0]!r} cannot be removed. Put it back, or set it to null.")
        for name, new in typed.items():
            if name in shown:
                key, held = found[name]
                yield from differences(held, shown[name], new, (*path, key), code_at)
            else:
                key = Item(name) if isinstance(value, dict) else Attr(name)
                yield Difference((*path, key), MISSING, *rebuild(None, new, (*path, key), code_at))
    elif found and type(shown) is list and type(typed) is list and _in_place(shown, typed):
        for (key, held), old, new in zip(found.values(), shown, typed, strict=True):
            yield from differences(held, old, new, (*path, key), code_at)
    else:
        yield Difference(path, value, *rebuild(value, typed, path, code_at))


def _in_place(shown: list[object], typed: list[object]) -> bool:
    """Whether each item is still an edit of the item that was there, and not one that has moved."""
    if len(shown) != len(typed):
        return False
    changed = [new for old, new in zip(shown, typed, strict=True) if not same(old, new)]
    return not any(type(new) is dict and new in shown for new in changed)


def rebuild(value: object, typed: object, path: Path, code_at: CodeAt) -> tuple[object, str]:
    """What `typed` means in place of `value`, and Python for it. Parts that are unchanged are kept."""
    where = path_text(path) or "The value"
    if not _is_plain(value) and same(picture(value), typed):
        refuse_stand_ins(value, where)
        return value, code_at(path)
    if typed is not None and typed_values.picture(value) is not MISSING:
        return typed_values.revived(value, typed, where, code_at(path))
    if isinstance(typed, str) and MASK.search(typed):
        raise EditError(
            f"{where} would hold a secret's mask. Type the value without it, or fork from Python."
        )
    if isinstance(typed, float) and not math.isfinite(typed):
        return typed, f"float({str(typed)!r})"
    if not isinstance(typed, list | dict):
        return typed, repr(typed)
    if children(value) and type(value) not in (dict, list, tuple):
        raise EditError(f"{where} is a {type_label(value)}. Its values can be edited, but not its shape.")
    if isinstance(typed, dict):
        return _from_object(value, typed, path, code_at)
    return _from_array(value, typed, path, code_at, where)


def _from_object(value: object, typed: dict[str, object], path: Path, code_at: CodeAt) -> tuple[object, str]:
    """A name that the recorded dict has stands for that entry's key, which need not be a string."""
    old = dict(zip(named(value), value.items(), strict=True)) if type(value) is dict else {}
    built, codes = {}, []
    for name, new in typed.items():
        key, held = old.get(name, (name, None))
        built[key], code = rebuild(held, new, (*path, Item(key)), code_at)
        codes.append(f"{key!r}: {code}")
    return built, "{" + ", ".join(codes) + "}"


def _from_array(
    value: object, typed: list[object], path: Path, code_at: CodeAt, where: str
) -> tuple[object, str]:
    """An item that looks like a recorded one is that item, wherever it has moved to."""
    old = [] if type(value) is dict else children(value)
    pictures = [picture(held) for _, held in old]
    objects = [held for _, held in old if type(held) not in (*_ATOMS, dict, list)]
    items = []
    for at, new in enumerate(typed):
        if new in pictures:
            key, held = old[pictures.index(new)]
        else:
            key, held = Item(at), None
        if held is None and any(_has_same_names(other, new) for other in objects):
            raise EditError(f"{where} holds objects. Change their values or their order, not both at once.")
        items.append(rebuild(held, new, (*path, key), code_at))
    values, code = [new for new, _ in items], "[" + ", ".join(code for _, code in items) + "]"
    for cls in (tuple, set, frozenset):
        if type(value) is cls:
            try:
                return cls(values), f"{cls.__name__}({code})"
            except TypeError:
                raise EditError(f"{where} is a set, which can hold only numbers and strings.") from None
    return values, code


def _has_same_names(value: object, typed: object) -> bool:
    shown = picture(value)
    return type(shown) is dict and type(typed) is dict and shown.keys() == typed.keys()


def _is_plain(value: object, depth: int = 0) -> bool:
    """Whether the value is JSON data with no secret in it, so that its picture is the value itself."""
    if type(value) is str:
        return vault.mask(value) == value
    if type(value) in _ATOMS:
        return True
    if depth > _DEEPEST:
        return False
    if type(value) is list:
        return all(_is_plain(held, depth + 1) for held in value)
    if type(value) is not dict:
        return False
    for key, held in value.items():
        if type(key) is not str or (type(held) is str and vault.named(key, held) != held):
            return False
    return all(_is_plain(held, depth + 1) for held in value.values())


def refuse_stand_ins(value: object, where: str) -> None:
    if _holds_stand_in(value, set()):
        raise EditError(
            f"{where} holds an object that is live or was not restored, so it cannot be passed to a fork. "
            "Edit single values, or fork from Python."
        )


def _holds_stand_in(value: object, seen: set[int]) -> bool:
    if type(value) in (Handle, Inert):
        return True
    if id(value) in seen:
        return False
    seen.add(id(value))
    return any(_holds_stand_in(held, seen) for _, held in children(value))
