"""Reads what a class of the user's declares: its fields, their types, and an enum's members.

A tool that hands such a class to a model as a schema, or parses with it, depends on all of that.
"""

import contextlib
import dataclasses
import inspect
import re
import sys
import typing
from collections.abc import Iterator
from enum import Enum, EnumType
from types import UnionType
from typing import Any

from ..codec.fingerprint import digest
from ..values.kinds import library_of
from ..values.usercode import is_user_class

_OF_A_FIELD = ("default", "alias", "title", "description", "examples", "metadata", "json_schema_extra")
_VALIDATORS = ("validators", "field_validators", "root_validators", "model_validators")
_SERIALIZERS = ("field_serializers", "model_serializers", "computed_fields")
_DEEPEST = 12


class Declaration:
    """It has no text that differs between two kernels, such as an address or the order of a set."""

    def __init__(self, cls: type) -> None:
        self.leads_to: list[tuple[str, object]] = []
        """The user's classes that it names, and the functions that pydantic calls for it."""
        self._module: dict[str, object] = getattr(sys.modules.get(cls.__module__), "__dict__", {})
        members = vars(cls)
        parts = {f"the class {cls.__qualname__}": self._fields(cls)}
        # Pydantic completes a model with a forward reference at its first use, which is no change.
        if members.get("__pydantic_complete__"):
            fields = members.get("__pydantic_fields__", members.get("model_fields"))
            schema = [members.get("__doc__"), members.get("model_config"), fields]
            parts[f"the schema of {cls.__qualname__}"] = [self._text(schema)]
        self.leads_to += ((name, members[name]) for name in _called_by_pydantic(cls) if name in members)
        python = f"{sys.version_info[0]}.{sys.version_info[1]}"
        self.hashes = {name: f"{python}:{digest(ascii(texts))}" for name, texts in parts.items()}
        """By what a message calls each. Like a hash of code, each starts with Python's version."""

    def _fields(self, cls: type) -> list[str]:
        declared: dict[str, Any] = {}
        with contextlib.suppress(Exception):  # From Python 3.14 on, this evaluates them.
            declared = inspect.get_annotations(cls)
        texts = [f"{name}: {self._type(annotation)}" for name, annotation in declared.items()]
        if isinstance(cls, EnumType):
            texts += (
                f"{name} = {self._text(each.value)}" for name, each in vars(cls)["_member_map_"].items()
            )
        optional = sorted(vars(cls).get("__optional_keys__", ()))
        return [*texts, self._text([optional, vars(cls).get("_field_defaults")])]

    def _type(self, annotation: object, depth: int = 0) -> str:
        written = getattr(annotation, "__forward_arg__", annotation)
        if type(written) is str:
            named = (self._module.get(word) for word in re.findall(r"\w+", written))
            self.leads_to += (("", each) for each in named if isinstance(each, type))
            return written
        return self._text(annotation, depth)

    def _text(self, value: Any, depth: int = 0) -> str:
        cls = type(value)
        if value is None or cls in (bool, int, float, str):
            return ascii(value)
        if depth > _DEEPEST:
            return ""
        if issubclass(cls, Enum):
            return self._text([cls, value.name], depth + 1)
        if cls in (list, tuple, dict):
            parts = value.items() if cls is dict else value
            return f"[{', '.join(self._text(part, depth + 1) for part in parts)}]"
        if origin := typing.get_origin(value):
            # Equal types share one cached object, so the order in a union hangs on what was written first.
            arguments = [self._type(each, depth + 1) for each in typing.get_args(value)]
            is_unordered = origin in (typing.Union, typing.Literal, UnionType)
            return f"{self._text(origin, depth + 1)}{sorted(arguments) if is_unordered else arguments}"
        if issubclass(cls, type):
            if is_user_class(value):
                self.leads_to.append(("", value))
            return str(value.__name__)
        return cls.__name__ + self._text(_settings_of(value), depth + 1)


def _settings_of(value: object) -> list[object]:
    """Those of a `Field(...)` or of a constraint. Any other object may differ by kernel, as a time does."""
    if library_of(type(value)) not in ("pydantic", "annotated_types"):
        return []
    if type(value).__name__ == "FieldInfo":
        return [getattr(value, name, None) for name in _OF_A_FIELD]
    if dataclasses.is_dataclass(value):
        return [getattr(value, field.name) for field in dataclasses.fields(value)]
    return sorted(getattr(value, "__dict__", {}).items())


def _called_by_pydantic(cls: type) -> Iterator[str]:
    decorators = vars(cls).get("__pydantic_decorators__")
    for kind in _VALIDATORS + _SERIALIZERS:
        yield from getattr(decorators, kind, ())
