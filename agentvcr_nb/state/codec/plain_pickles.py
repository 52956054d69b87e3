"""Reads the pickles of a few standard containers and of pydantic's error, with no trust."""

import array
import io
import os
import pickle
import time
from xml.etree.ElementTree import Element

from ..values.kinds import type_name
from .encode import find_named

_CONTAINERS = (bytearray, array.array, time.struct_time, os.stat_result, Element)
_VALIDATION_ERROR = "pydantic_core._pydantic_core:ValidationError"
TYPE_NAMES = frozenset({*map(type_name, _CONTAINERS), _VALIDATION_ERROR})
_ALLOWED: dict[str, object] = {type_name(cls): cls for cls in _CONTAINERS}
_ALLOWED["array:_array_reconstructor"] = vars(array)["_array_reconstructor"]
_ALLOWED.update({type_name(cls): cls for cls in (ValueError, AssertionError)})  # what a validator raises


def _constructor(cls: object, name: str) -> object:
    """Takes the place of `getattr`, by which pydantic's error names its constructor."""
    if cls is not find_named(_VALIDATION_ERROR) or name != "from_exception_data":
        raise pickle.UnpicklingError(f"{name} is no constructor")
    return getattr(cls, name)


_ALLOWED["builtins:getattr"] = _constructor


class _OnlyContainers(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> object:
        if f"{module}:{name}" == _VALIDATION_ERROR:
            return find_named(_VALIDATION_ERROR)
        if found := _ALLOWED.get(f"{module}:{name}"):
            return found
        raise pickle.UnpicklingError(f"{module}.{name} is no standard container")


def loads(data: bytes) -> object:
    """Nothing is imported, and nothing is called but the constructors of those containers."""
    return _OnlyContainers(io.BytesIO(data)).load()
