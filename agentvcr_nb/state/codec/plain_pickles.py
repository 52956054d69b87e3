"""Reads the pickles of a few standard containers, from a recording that is not trusted."""

import array
import io
import os
import pickle
import time
from xml.etree.ElementTree import Element

from ..values.kinds import type_name

_CONTAINERS = (bytearray, array.array, time.struct_time, os.stat_result, Element)
TYPE_NAMES = frozenset(map(type_name, _CONTAINERS))
_ALLOWED: dict[str, object] = {type_name(cls): cls for cls in _CONTAINERS}
_ALLOWED["array:_array_reconstructor"] = vars(array)["_array_reconstructor"]


class _OnlyContainers(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> object:
        if found := _ALLOWED.get(f"{module}:{name}"):
            return found
        raise pickle.UnpicklingError(f"{module}.{name} is no standard container")


def loads(data: bytes) -> object:
    """Nothing is imported, and nothing is called but the constructors of those containers."""
    return _OnlyContainers(io.BytesIO(data)).load()
