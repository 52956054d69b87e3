"""Masked copies that keep their types, for jsonpickle.

jsonpickle writes whatever an object holds, drains iterators and corrupts DataFrames. So it is only given a
copy that is made here, in which each text is masked and all that cannot be masked or written is a summary.
"""

import inspect
import json
import sys
from collections import deque
from collections.abc import Callable, Mapping
from datetime import datetime, time, timezone
from enum import Enum
from pathlib import PurePath
from re import Pattern
from types import FunctionType
from typing import TypeVar
from uuid import UUID
from zoneinfo import ZoneInfo

from ...data.json_values import map_text
from ...data.state import Handle, Inert
from ...errors import VCRError
from ...secrets.vault import vault
from ...state.codec.decode import allocate
from ...state.values import contents, kinds, opaque
from ...state.values.usercode import PACKAGE
from ..files import limits
from .secret_names import name_for

K = TypeVar("K")

SUMMARY = "agentvcr/summary"
"""The key that marks a dict as standing for a value that was left out."""

_DEEPEST = limits.DEPTH - 16
"""In levels of JSON. It leaves room for what an export wraps around a value."""
_LEVELS_OF_AN_OBJECT = 4
"""jsonpickle takes up to this many levels for anything but a list or a dict."""
_FACTORIES = (*kinds.CONTAINERS, int, float, str, bool)
"""The classes that a `defaultdict` keeps as its factory."""


def encode(copy: object) -> str:
    """The text of what `TypedCopy` has made."""
    from jsonpickle.pickler import Pickler

    try:
        flat = Pickler(keys=True).flatten(copy)
    except Exception as error:
        raise VCRError(
            f"jsonpickle cannot write one of the values ({type(error).__name__}). "
            "An export as .jsonl holds them as plain JSON."
        ) from error
    return json.dumps(map_text(flat, _whole_characters), ensure_ascii=False)


def _whole_characters(text: str) -> str:
    return text.encode(errors="replace").decode()


class TypedCopy:
    """Copies one value from a trace. It imports no class, and so an inert stand-in stays inert."""

    def __init__(self, mask: Callable[[str], str]) -> None:
        self._mask = mask
        self._made: dict[int, tuple[object, object]] = {}
        """Each original with its copy. Holding the original keeps its id from being used again."""
        self._depth = 0
        self._keys_left_out = 0

    def of(self, value: object, name: str = "") -> object:
        """`name` is the key or attribute that holds the value, which may say that it is a secret."""
        cls = type(value)
        if value is None or cls is bool or cls is float:
            return value
        if isinstance(value, Enum):
            return self._member(value)
        if isinstance(value, str):
            return self._text(str.__str__(value)[:], name)
        if isinstance(value, bytes | bytearray):
            return self._bytes(value, name)
        if isinstance(value, int):
            is_printable = int.bit_length(value) < 10_000
            return int.__int__(value) if is_printable else self._summary(cls.__name__, "too large")
        if isinstance(value, datetime | time):
            return self._moment(value)
        if isinstance(value, Handle):
            return self._summary(value.type, value.note or "live")
        if isinstance(value, type) and value in _FACTORIES:
            return value
        if cls.__module__ == "numpy" and isinstance(value, sys.modules["numpy"].generic):
            return self._numpy_scalar(value, value.item(), name)
        kind = kinds.kind_of(cls)
        if kind == kinds.SCALAR:
            return self._scalar(value, name)
        if kind == kinds.OPAQUE:
            return self._summary(cls.__name__, opaque.shown(value) or "its contents cannot be masked")
        if cls is not Inert and (kind == kinds.HANDLE or cls.__module__.startswith(PACKAGE)):
            return self._summary(cls.__name__, "live")
        return self._nested(value, kinds.OBJECT if kind == kinds.FOREIGN else kind)

    def _text(self, text: str, name: str) -> str:
        return self._mask(vault.named(name, text))

    def _bytes(self, value: bytes | bytearray, name: str) -> object:
        """Only plain text is kept: no mask could find a secret in an archive or in UTF-16."""
        text = value.decode(errors="replace")
        if "\0" in text or text.encode() != value:
            return self._summary(type(value).__name__, f"{len(value):,} bytes of binary data")
        masked = self._text(text, name).encode()
        return bytearray(masked) if isinstance(value, bytearray) else masked

    def _scalar(self, value: object, name: str) -> object:
        """A number, an id or a pattern that is masked can only be written as text."""
        if isinstance(value, PurePath):
            return type(value)(self._text(str(value), name))
        spellings = [str(value)]
        if isinstance(value, Pattern):
            spellings = [str(value.pattern)]
        elif isinstance(value, UUID):
            spellings.append(value.hex)
        for text in spellings:
            if (masked := self._text(text, name)) != text:
                return masked
        return value

    def _numpy_scalar(self, value: object, item: object, name: str) -> object:
        if type(item).__module__ == "numpy":
            return self._summary(type(value).__name__, "Python has no such type")
        return self.of(item, name)

    def _moment(self, value: datetime | time) -> object:
        """A library's zone, such as pydantic's, becomes its offset, and pandas' `Timestamp` a `datetime`."""
        if value != value:  # pandas' NaT
            return None
        zone = value.tzinfo
        if zone is not None and type(zone) not in (timezone, ZoneInfo):
            offset = value.utcoffset()
            zone = None if offset is None else timezone(offset)
        clock = time(value.hour, value.minute, value.second, value.microsecond, zone, fold=value.fold)
        return self._scalar(datetime.combine(value, clock) if isinstance(value, datetime) else clock, "")

    def _member(self, member: Enum) -> object:
        """jsonpickle writes a member as its value, and the class has that unmasked."""
        if type(member).__module__.startswith(PACKAGE):
            return self.of(member._value_)
        if self.of(member._value_) != member._value_:
            return self._summary(type(member).__name__, f"the value of {member._name_} is masked or left out")
        return member

    def _nested(self, value: object, kind: str) -> object:
        if id(value) in self._made:
            return self._made[id(value)][1]
        levels = 1 if type(value) in (list, dict) else _LEVELS_OF_AN_OBJECT
        if self._depth + levels > _DEEPEST:
            return self._summary(type(value).__name__, "nested too deep")
        self._depth += levels
        if isinstance(value, Inert):
            note = "; ".join(filter(None, (value._shown, "its class is missing or not trusted")))
            copy = self._with_attributes(value, _type_name(value), note, vars(value))
        elif reason := _why_not_written(type(value)):
            items, attrs = contents.read(value, kind)
            held = dict(contents.pairs(attrs))
            if items:
                held["args"] = dict(contents.pairs(items)) if kind == kinds.DICT else tuple(items)
            copy = self._with_attributes(value, _type_name(value), reason, held)
        elif isinstance(value, tuple | frozenset):
            copy = self._immutable(value, kind)
        else:
            copy = self._mutable(value, kind)
        self._depth -= levels
        return copy

    def _with_attributes(self, value: object, type_name: str, note: str, held: dict[str, object]) -> object:
        summary = self._summary(type_name, note)
        self._made[id(value)] = value, summary
        summary["attributes"] = dict(contents.pairs(self._entries(held)))
        return summary

    def _immutable(self, value: object, kind: str) -> object:
        items = contents.read(value, kind)[0]
        if isinstance(value, frozenset):
            return frozenset.__new__(type(value), map(self._key, items))
        assert isinstance(value, tuple)
        names = getattr(type(value), "_fields", [""] * len(items))
        return tuple.__new__(
            type(value), [self.of(item, name) for item, name in zip(items, names, strict=True)]
        )

    def _mutable(self, value: object, kind: str) -> object:
        copy = allocate(type(value))
        self._made[id(value)] = value, copy
        if isinstance(value, deque):
            deque.__init__(copy, (), value.maxlen)
        items, attrs = contents.read(value, kind)
        if kind == kinds.DICT:
            items = self._entries(dict(contents.pairs(items)))
        elif kind == kinds.SET:
            items = [self._key(item) for item in items]
        else:
            items = [self.of(item) for item in items]
        contents.write(copy, kind, items, self._attributes(type(value), dict(contents.pairs(attrs))))
        return copy

    def _entries(self, entries: Mapping[K, object]) -> list[object]:
        """Keys and values in turn."""
        flat: list[object] = []
        for key, held in entries.items():
            flat += self._key(key), self.of(held, name_for(key, entries))
        return flat

    def _attributes(self, cls: type, attrs: dict[str, object]) -> list[object]:
        """Names and values in turn. A slot's name is the class's own, and cannot be changed."""
        flat: list[object] = []
        for name, held in attrs.items():
            copy = self.of(held, name_for(name, attrs))
            if name == "default_factory" and issubclass(cls, dict) and not isinstance(copy, type):
                copy = None
            is_a_slot = name in kinds.slots_of(cls)
            flat += (name if is_a_slot else self._mask(name)), copy
        return flat

    def _key(self, key: object) -> object:
        """A summary cannot be a key. A text stands for it, with a number that keeps it apart from others."""
        copy = self.of(key)
        try:
            hash(copy)
        except (TypeError, AttributeError):
            self._keys_left_out += 1
            return f"<{SUMMARY} {self._keys_left_out}: {self._mask(_type_name(key))}>"
        return copy

    def _summary(self, type_name: str, note: str) -> dict[str, object]:
        return {SUMMARY: self._mask(type_name), "note": self._mask(note)}


def _type_name(value: object) -> str:
    if isinstance(value, Inert):
        return value._type.rpartition(":")[2]
    return value.type if isinstance(value, Handle) else type(value).__name__


def _why_not_written(cls: type) -> str:
    """Empty for a class whose objects jsonpickle writes as they are, and can make again."""
    if hasattr(cls, "__next__"):
        return "an iterator"
    if issubclass(cls, BaseException):
        has_own_init = isinstance(inspect.getattr_static(cls, "__init__"), FunctionType)
        if has_own_init or issubclass(cls, BaseExceptionGroup):
            return "an exception that cannot be made again from its args"
    if _pickles_itself(cls):
        return "its class pickles it in a way of its own, which cannot be masked"
    return ""


def _pickles_itself(cls: type) -> bool:
    """jsonpickle would call such a method, which may add to the masked copy whatever it likes."""
    methods = {"__reduce__", "__reduce_ex__", "__getstate__", "__getnewargs__", "__getnewargs_ex__"}
    for base in cls.__mro__:
        for name in methods & vars(base).keys():
            # A dataclass and a named tuple get theirs from the standard library.
            module = getattr(vars(base)[name], "__module__", None) or "builtins"
            if module.partition(".")[0] not in _PLAIN_PICKLERS:
                return True
    return False


_PLAIN_PICKLERS = {*sys.stdlib_module_names, "pydantic", "attr", "langchain_core"}
"""The packages whose ways of pickling only hand on an object's attributes."""
