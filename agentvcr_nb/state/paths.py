"""Python-style paths into state, such as `messages[0]['content']`. They are parsed, never evaluated."""

import ast
import copy
from collections import deque
from dataclasses import dataclass
from typing import Any

from ..data.state import Handle, Inert
from ..errors import EditError
from ..secrets import containers
from ..secrets.names import Label
from .values import contents, kinds
from .values.contents import MISSING, pairs

_LONGEST = 2000


@dataclass(frozen=True)
class Attr:
    """`.name`, or a variable's name at the start of a path."""

    name: str


@dataclass(frozen=True)
class Item:
    """`[key]`"""

    key: Any


Key = Attr | Item
Path = tuple[Key, ...]


def parse(text: str) -> Path:
    problem = EditError(
        f"{text!r:.200} is not a path. Write it as in Python: policy['limit'], self.items[0]."
    )
    if not isinstance(text, str) or len(text) > _LONGEST:
        raise problem
    keys: list[Key] = []
    try:
        # An input's key need not be an identifier: ['content-type'].
        bare = text.lstrip().startswith("[")
        source = f"_{text.strip()}" if bare else text.strip()
        node = ast.parse(source, mode="eval").body
        while not isinstance(node, ast.Name):
            if isinstance(node, ast.Attribute):
                keys.append(Attr(node.attr))
            elif isinstance(node, ast.Subscript):
                keys.append(Item(ast.literal_eval(node.slice)))
                hash(keys[-1])
            else:
                raise problem
            node = node.value
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        raise problem from None
    return tuple(reversed(keys if bare else [*keys, Attr(node.id)]))


def render(path: Path) -> str:
    return "".join(map(suffix, path)).removeprefix(".")


def suffix(key: Key) -> str:
    return f".{key.name}" if isinstance(key, Attr) else f"[{key.key!r}]"


def join(path: str, key: Key) -> str:
    """One step further. At the top, a key that is an identifier is written as a name."""
    if not path and isinstance(key, Item) and isinstance(key.key, str) and key.key.isidentifier():
        return key.key
    return path + suffix(key) if path else suffix(key).removeprefix(".")


def last_word(text: str) -> str:
    """The name or key that a path ends with, such as `password` in `db['password']`."""
    return text.rstrip("'\"]").replace("'", ".").replace('"', ".").rpartition(".")[2]


def label_at(path: Path) -> Label | None:
    """What the names along a path say about secrets."""
    label = None
    for key in path:
        name = key.name if isinstance(key, Attr) else key.key
        if type(name) is not int:
            label = containers.of_entry(name, (), label)
        elif label and label.is_login and name == 1:
            label = containers.password_of(label)
        else:
            label = containers.inherited(label)
    return label


def children(value: Any) -> list[tuple[Key, Any]]:
    """What a path can go on to from `value`. Empty for a leaf. A set is a leaf."""
    cls = type(value)
    if cls is dict:
        return [(Item(key), held) for key, held in value.copy().items()]
    if cls is Handle:
        return [(Attr(name), held) for name, held in value.parts.items()]
    if cls is Inert:
        return [(Attr(name), held) for name, held in vars(value).items()]
    kind = kinds.kind_of(cls)
    if kind in (kinds.ATOM, kinds.SCALAR, kinds.ENUM, kinds.OPAQUE, kinds.SET, kinds.FROZENSET):
        return []
    items, attrs = contents.read(value, kind)
    found: list[tuple[Key, Any]]
    if kind == kinds.DICT:
        found = [(Item(key), held) for key, held in pairs(items)]
    elif kind == kinds.TUPLE and hasattr(cls, "_fields"):
        found = [(Attr(name), held) for name, held in zip(cls._fields, items, strict=False)]
    elif kind == kinds.ERROR:
        found = [(Attr("args"), tuple(items))]
    else:
        found = [(Item(index), held) for index, held in enumerate(items)]
    for name, held in pairs(attrs):
        if name in ("__pydantic_extra__", "__pydantic_private__"):
            found += [(Attr(extra), item) for extra, item in (held or {}).items()]
        elif name not in ("__pydantic_fields_set__", "default_factory", "__orig_class__"):
            found.append((Attr(name), held))
    return found


def child(value: object, key: Key) -> Any:
    """One step along a path, or `MISSING`."""
    if isinstance(key, Item):
        if isinstance(value, dict):
            return dict.get(value, key.key, MISSING)
        if isinstance(value, list | tuple | deque) and type(key.key) is int:
            return value[key.key] if -len(value) <= key.key < len(value) else MISSING
        return MISSING
    return next((held for other, held in children(value) if other == key), MISSING)


def follow(value: object, path: Path) -> Any:
    for key in path:
        if value is MISSING:
            break
        value = child(value, key)
    return value


def in_mapping(path: Path) -> Path:
    """The same path, for a start that is a mapping of names."""
    return (Item(path[0].name), *path[1:]) if isinstance(path[0], Attr) else path


def assign(value: Any, path: Path, new: object, *, in_place: bool) -> Any:
    """`value` with `new` at `path`. What is immutable is rebuilt; the rest is changed, or else copied."""
    if not path:
        return new
    key = path[0]
    old = child(value, key)
    new = assign(old, path[1:], new, in_place=in_place)
    if new is old:
        return value
    if isinstance(value, tuple):
        items = list(value)
        items[key.key if isinstance(key, Item) else value._fields.index(key.name)] = new  # type: ignore[attr-defined]
        return tuple.__new__(type(value), items)
    value = value if in_place else copy.copy(value)
    if isinstance(key, Attr):
        slots = dict(pairs(contents.read(value, kinds.OBJECT)[1]))
        tables = [slots.get("__pydantic_extra__"), slots.get("__pydantic_private__")]
        table = next((table for table in tables if table and key.name in table), None)
        if table is None:
            contents.set_attr(value, key.name, new)
        else:
            table[key.name] = new
        if isinstance(slots.get("__pydantic_fields_set__"), set):
            slots["__pydantic_fields_set__"].add(key.name)
    elif isinstance(value, dict):
        contents.dict_base(value).__setitem__(value, key.key, new)
    elif key.key == len(value):
        value.append(new)
    else:
        value[key.key] = new
    return value
