"""The classes that a recording's results may have, although anyone may have written it.

An instance is allocated and given its fields. Nothing is imported, unpickled or called, and no field can
hold a function. Only classes of data qualify: with chosen fields, a library's other objects can do harm.
"""

import sys
from types import SimpleNamespace

from ..state.codec.decode import find_class
from ..state.values import kinds
from ..state.values.usercode import is_user_class, is_user_module

_MODULES_OF_DATA = {"collections", "ipaddress", "decimal", "fractions", "yarl", "requests.structures"}
_OF_HTTPX = {f"{library}:{name}" for library in ("httpx", "httpx2") for name in ("URL", "Headers")}


def _moved(qualname: str) -> type | None:
    """Finds a class by its own name, since it may have moved from a notebook or to another module name."""
    modules = filter(is_user_module, list(sys.modules.values()))
    held = (vars(module).get(qualname) for module in modules)
    found = {cls for cls in held if isinstance(cls, type) and is_user_class(cls)}
    return found.pop() if len(found) == 1 else None


def _is_data(cls: type) -> bool:
    kind = kinds.kind_of(cls)
    if kind in (kinds.HANDLE, kinds.OPAQUE) or any("__del__" in vars(base) for base in cls.__mro__):
        return False
    return (
        kind in (kinds.ENUM, kinds.ERROR, kinds.TUPLE)
        or cls in (SimpleNamespace, *kinds.CONTAINERS)
        or cls.__module__ in _MODULES_OF_DATA
        or kinds.type_name(cls) in _OF_HTTPX
        or is_user_class(cls)
        or kinds.is_record(cls)
    )


def plain_class(name: str) -> type | None:
    module, _, qualname = name.partition(":")
    # `find_class` imports nothing where the module is there.
    cls = (find_class(name) if module in sys.modules else None) or _moved(qualname)
    return cls if cls and _is_data(cls) else None
