"""Puts into words what the user's code declares: a class's fields, a function's defaults, a name's code.

The words are only hashed. They have nothing that differs between two kernels, such as an address or a time.
"""

import contextlib
import dataclasses
import functools
import inspect
import re
import sys
import typing
from datetime import timedelta
from decimal import Decimal
from enum import Enum, EnumType
from fractions import Fraction
from types import BuiltinMethodType, FunctionType, GenericAlias, MethodType, ModuleType, UnionType
from typing import Any

from ...secrets.vault import vault
from ..values import contents, kinds
from ..values.usercode import is_user_class, is_user_function
from .bytecode import code_hash

_WRITTEN_OUT = (type(None), bool, float, str, bytes, Decimal, Fraction, timedelta, range, re.Pattern)
_OF_A_FIELD = (
    *("default", "default_factory", "alias", "title", "description", "examples", "metadata"),
    "json_schema_extra",
)
_CODE = (*kinds.CODE, *kinds.CALLABLE_BUILTINS, GenericAlias, UnionType)
_DEEPEST = 12


def _name_of_a_module(module: object) -> str:
    """Asking a lazy module for any attribute would load it."""
    return str(object.__getattribute__(module, "__dict__").get("__name__"))


def is_code(value: object, name: str) -> bool:
    """Such a value is not rewound. A module under its own name says nothing."""
    if issubclass(type(value), ModuleType):
        return _name_of_a_module(value) != name
    return issubclass(type(value), _CODE) or kinds.library_of(type(value)) == "typing"


class Declarations:
    def __init__(self) -> None:
        self._named: list[object] = []
        self._module: dict[str, object] = {}
        """Where the names in an annotation that is written as a text are looked up."""

    def take_the_named(self) -> list[object]:
        """The user's classes and functions that the words have named since the last time."""
        named, self._named = self._named, []
        return named

    def of_class(self, cls: type) -> dict[str, str]:
        """By what a message calls each part."""
        self._module, members = getattr(sys.modules.get(cls.__module__), "__dict__", {}), vars(cls)
        annotations: dict[str, Any] = {}
        with contextlib.suppress(Exception):  # From Python 3.14 on, this evaluates them.
            annotations = inspect.get_annotations(cls)
        declared = [
            [(name, self._type(annotation)) for name, annotation in annotations.items()],
            sorted(members.get("__optional_keys__", ())),
            [members.get("_fields"), members.get("_field_defaults")],
        ]
        if isinstance(cls, EnumType):
            declared.append([(name, member.value) for name, member in members["_member_map_"].items()])
        parts = {f"the class {cls.__qualname__}": self.text(declared)}
        # Pydantic completes a model with a forward reference at its first use, which is no change.
        if members.get("__pydantic_complete__"):
            fields = members.get("__pydantic_fields__", members.get("model_fields"))
            schema = [members.get("__doc__"), members.get("model_config"), fields]
            parts[f"the schema of {cls.__qualname__}"] = self.text(schema)
        return parts

    def of_defaults(self, function: FunctionType) -> str:
        defaults = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
        return self._of_constants(defaults) if defaults else ""

    def of_a_library_object(self, value: object) -> str:
        """Its class, and the code that was compiled for it alone, as for a template."""
        functions = [each for each in (contents.own_dict(value) or {}).values() if type(each) is FunctionType]
        compiled = [code_hash(each) for each in functions if "__name__" not in each.__globals__]
        return self.text([type(value), compiled])

    def text(self, value: Any, depth: int = 0) -> str:
        cls = type(value)
        if cls is int:
            return hex(value)  # Python refuses to write a very large one in decimal.
        if cls in _WRITTEN_OUT:  # A hash would help to guess a weak password.
            return "a secret" if cls is str and vault.mask(value) != value else ascii(value)
        if depth > _DEEPEST:
            return ""
        if issubclass(cls, Enum):
            return f"{cls.__name__}.{value.name}"
        if cls in (list, tuple, dict, set, frozenset):
            parts = [self.text(part, depth + 1) for part in (value.items() if cls is dict else value)]
            return f"[{', '.join(sorted(parts) if cls in (set, frozenset) else parts)}]"
        if is_code(value, ""):
            return self._of_code(value, depth + 1)
        return cls.__name__ + self.text(_settings_of(value), depth + 1)

    def _of_constants(self, values: list[object], depth: int = 0) -> str:
        """A container that can change is state."""
        return self.text([type(each) if type(each) in (list, dict, set) else each for each in values], depth)

    def _of_code(self, value: Any, depth: int) -> str:
        cls = type(value)
        if issubclass(cls, ModuleType):
            return _name_of_a_module(value)
        if cls.__name__ == "TypeAliasType":
            with contextlib.suppress(Exception):  # It is evaluated only now.
                return self.text(value.__value__, depth)
        if origin := typing.get_origin(value):
            # Equal types share one cached object, so the order in a union hangs on what was written first.
            arguments = [self._type(each, depth) for each in typing.get_args(value)]
            is_unordered = origin in (typing.Union, typing.Literal, UnionType)
            return f"{self.text(origin, depth)}{sorted(arguments) if is_unordered else arguments}"
        if cls is functools.partial:
            return self._of_constants([value.func, *value.args], depth)  # Its keywords are rewound.
        if cls is MethodType:
            return self.text(value.__func__, depth)
        if cls is BuiltinMethodType and type(value.__self__) is str:
            return f"{self.text(value.__self__)}.{value.__name__}"
        if is_user_function(value) or (issubclass(cls, type) and is_user_class(value)):
            self._named.append(value)
            return str(value.__qualname__)
        package = str(getattr(value, "__module__", "")).partition(".")[0]
        return f"{package}:{getattr(value, '__name__', '')}"

    def _type(self, annotation: object, depth: int = 0) -> str:
        written = annotation.__forward_arg__ if type(annotation) is typing.ForwardRef else annotation
        if type(written) is not str:
            return self.text(annotation, depth)
        named = (self._module.get(word) for word in re.findall(r"\w+", written))
        self._named += (each for each in named if issubclass(type(each), type))
        return written


def _settings_of(value: object) -> list[object]:
    """Those of pydantic's `Field(...)`, or of a constraint."""
    cls = type(value)
    if cls.__name__ == "FieldInfo":
        return [getattr(value, name, None) for name in _OF_A_FIELD]
    is_a_constraint = any(kinds.library_of(base) == "annotated_types" for base in cls.__mro__)
    if dataclasses.is_dataclass(cls) and (is_a_constraint or kinds.library_of(cls) == "pydantic"):
        return [getattr(value, field.name) for field in dataclasses.fields(cls)]
    return [contents.own_dict(value)] if is_a_constraint else []
