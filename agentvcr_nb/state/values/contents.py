"""Reads and writes what a value holds, through its built-in base: no property or override runs.

Contents are two flat lists. `items` has a sequence's elements, or a dict's keys and values in turn.
`attrs` has attribute names and values in turn.
"""

import contextlib
import dis
import functools
import types
from collections import OrderedDict, deque
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from ...data.state import Handle
from . import data_handles, kinds
from .addresses import identical as identical
from .kinds import DEQUE, DICT, ERROR, FROZENSET, HANDLE, LIST, SET, TUPLE
from .usercode import code_of, is_user_class, is_user_function

Contents = tuple[list[Any], list[Any]]
Globals = dict[str, Any]
"""The variables of a module or of a notebook."""
MISSING: Any = type("Missing", (), {"__repr__": lambda self: "<missing>"})()

_SEQUENCES: dict[str, Any] = {LIST: list, TUPLE: tuple, SET: set, FROZENSET: frozenset, DEQUE: deque}
_ARGS: types.GetSetDescriptorType = vars(BaseException)["args"]
_MUTABLE_DEFAULTS = (list, dict, set)


class Namespace:
    """The part of a module's globals that the agent's code names."""

    def __init__(self, values: Globals) -> None:
        self.values = values
        self.names: dict[str, None] = {}

    @property
    def module(self) -> str:
        return self.values.get("__name__", "__main__")


def pairs(flat: list[Any]) -> Iterator[tuple[Any, Any]]:
    return zip(flat[::2], flat[1::2], strict=True)


def _flat(entries: Iterable[tuple[object, object]]) -> list[object]:
    while True:
        try:
            return list(chain.from_iterable(entries))
        except RuntimeError:  # another thread resized it
            continue


def dict_base(value: object) -> Any:
    return OrderedDict if issubclass(type(value), OrderedDict) else dict


def own_dict(value: object) -> Globals | None:
    if type(value).__dictoffset__ == 0:
        return None
    try:
        found = object.__getattribute__(value, "__dict__")
    except (AttributeError, TypeError):
        return None
    return found if isinstance(found, dict) else None


def _attrs(value: object) -> list[object]:
    attrs = _flat(dict.items(own_dict(value) or {}))
    # An exception's unset field reads as None, but setting it to None changes the message.
    error = issubclass(type(value), BaseException)
    for name, slot in kinds.slots_of(type(value)).items():
        try:
            held = slot.__get__(value)
        except AttributeError:
            continue
        if held is not None or not error:
            attrs += (name, held)
    return attrs


def _cells(function: types.FunctionType) -> dict[str, types.CellType]:
    return dict(zip(code_of(function).co_freevars, function.__closure__ or (), strict=True))


def _function_parts(function: types.FunctionType) -> dict[str, object]:
    parts = {}
    if not is_user_function(function):
        if "__wrapped__" in vars(function):
            parts["__wrapped__"] = vars(function)["__wrapped__"]
        for name, cell in _cells(function).items():
            with contextlib.suppress(ValueError):
                if kinds.is_memory(name, cell.cell_contents):
                    parts[name] = cell.cell_contents
    else:
        for name, cell in _cells(function).items():
            with contextlib.suppress(ValueError):
                parts[name] = cell.cell_contents
        parts.update((k, v) for k, v in vars(function).items() if not k.startswith("__"))
        code, defaults = code_of(function), function.__defaults__ or ()
        named = dict(zip(reversed(code.co_varnames[: code.co_argcount]), reversed(defaults), strict=False))
        named.update(function.__kwdefaults__ or {})
        parts.update((k, v) for k, v in named.items() if type(v) in _MUTABLE_DEFAULTS)
    return parts


def _class_parts(cls: type) -> dict[str, object]:
    if not is_user_class(cls) or kinds.kind_of(cls) == kinds.ENUM:
        return {}
    return {
        name: value
        for name, value in list(vars(cls).items())
        if not name.startswith(("__", "_abc_", "_field", "_is_", "model_config"))
        and not hasattr(type(value), "__get__")
    }


def _own_attributes(cls: type) -> set[str]:
    """What the user's subclass of a library's class adds to it: the attributes that its code sets."""
    found: set[str] = set()
    for base in filter(is_user_class, cls.__mro__):
        found.update(getattr(base, "__annotations__", ()))
        for function in filter(is_user_function, vars(base).values()):
            found.update(_set_by(code_of(function)))
    return found


@functools.lru_cache(maxsize=1024)
def _set_by(code: types.CodeType) -> list[str]:
    return [step.argval for step in dis.get_instructions(code) if step.opname == "STORE_ATTR"]


def parts(value: Any) -> dict[str, Any]:
    """The state that a handle holds."""
    cls = type(value)
    if cls is Namespace:
        return {
            name: held
            for name in list(value.names)
            if (held := value.values.get(name, MISSING)) is not MISSING
        }
    if cls is Handle:
        return {}
    if cls is types.FunctionType:
        return _function_parts(value)
    if issubclass(cls, type):
        return _class_parts(value)
    if cls is types.MethodType:
        # A copy of an opaque object would not be the one that the method is bound to.
        return {} if kinds.kind_of(type(value.__self__)) == kinds.OPAQUE else {"__self__": value.__self__}
    if cls is types.BuiltinMethodType:
        return {"__self__": value.__self__} if type(value.__self__) in kinds.CONTAINERS else {}
    if cls in data_handles.TYPES:
        return data_handles.parts(value)
    if cls is functools.partial:
        return {"func": value.func, "args": value.args, "keywords": value.keywords}
    if names := kinds.parts_of(cls):
        own = _own_attributes(cls)
        return {name: held for name, held in pairs(_attrs(value)) if name in names or name in own}
    if is_user_class(cls) and hasattr(cls, "__del__"):  # Only its finaliser made it a handle.
        return dict(pairs(_attrs(value)))
    return {}


def read(value: Any, kind: str) -> Contents:
    cls = type(value)
    if cls is dict and kind == DICT:
        return _flat(value.items()), []
    if cls is list and kind == LIST:
        return value.copy(), []
    if kind == HANDLE:
        return [], _flat(parts(value).items())
    if kind in _SEQUENCES:
        base = _SEQUENCES[kind]
        return list(base.__iter__(value)), [] if cls is base else _attrs(value)
    if kind == DICT:
        return _flat(dict_base(value).items(value)), _attrs(value)
    if kind == ERROR:
        return list(_ARGS.__get__(value)), _attrs(value)
    return [], _attrs(value)


def set_attr(value: object, name: str, new: object) -> None:
    """Sets an attribute or a part. `MISSING` deletes it."""
    if type(value) in data_handles.TYPES:
        if new is not MISSING:
            data_handles.set_part(value, name, new)
    elif new is MISSING:
        _delete_attr(value, name)
    elif type(value) is types.FunctionType and name in (cells := _cells(value)):
        cells[name].cell_contents = new
    elif type(value) is types.FunctionType and name not in vars(value) and name in _function_parts(value):
        _set_default(value, name, new)
    elif issubclass(type(value), type):
        type.__setattr__(value, name, new)
    elif slot := kinds.slots_of(type(value)).get(name):
        with contextlib.suppress(AttributeError):  # It is read-only, and was set when the value was made.
            slot.__set__(value, new)
    elif (table := _table_of(value)) is not None:
        dict.__setitem__(table, name, new)


def _delete_attr(value: object, name: str) -> None:
    if type(value) is types.FunctionType and name in (cells := _cells(value)):
        del cells[name].cell_contents
    elif issubclass(type(value), type):
        type.__delattr__(value, name)
    elif slot := kinds.slots_of(type(value)).get(name):
        with contextlib.suppress(AttributeError):
            slot.__delete__(value)
    elif (table := _table_of(value)) is not None:
        dict.pop(table, name, None)


def _table_of(value: object) -> Globals | None:
    return value.values if type(value) is Namespace else own_dict(value)


def _set_default(function: types.FunctionType, name: str, new: object) -> None:
    old = _function_parts(function)[name]
    if function.__kwdefaults__ and name in function.__kwdefaults__:
        function.__kwdefaults__[name] = new
    else:
        function.__defaults__ = tuple(new if d is old else d for d in function.__defaults__ or ())


def write(value: object, kind: str, items: list[Any], attrs: list[Any]) -> None:
    """Makes a value hold these contents, in place. What already agrees is not touched."""
    old_items, old_attrs = read(value, kind)
    if not identical(items, old_items):
        _write_items(value, kind, items)
    if not identical(attrs, old_attrs):
        old, new = dict(pairs(old_attrs)), dict(pairs(attrs))
        reordered = kind != HANDLE and list(old) != list(new)
        for name in old:
            if name not in new or (reordered and name not in kinds.slots_of(type(value))):
                set_attr(value, name, MISSING)
        for name, held in new.items():
            if reordered or old.get(name, MISSING) is not held:
                set_attr(value, name, held)


def _write_items(value: Any, kind: str, items: list[object]) -> None:
    if kind == LIST:
        list.__setitem__(value, slice(None), items)
    elif kind == DICT:
        base = dict_base(value)
        base.clear(value)
        for key, held in pairs(items):
            base.__setitem__(value, key, held)
    elif kind == SET:
        # The set is not cleared, so that it keeps its order. But an equal object is not the same object.
        wanted = set(map(id, items))
        for member in list(set.__iter__(value)):
            if id(member) not in wanted and kinds.kind_of(type(member)) not in (kinds.ATOM, kinds.SCALAR):
                set.discard(value, member)
        if not set.issubset(value, items):
            set.intersection_update(value, items)
        set.update(value, items)
    elif kind == DEQUE:
        deque.clear(value)
        deque.extend(value, items)
    elif kind == ERROR:
        _ARGS.__set__(value, tuple(items))
