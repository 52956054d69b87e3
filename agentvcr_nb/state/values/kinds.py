"""Sorts values into the kinds that a snapshot treats alike. Runs none of the value's own code."""

import collections
import enum
import functools
import itertools
import re
import struct
import sys
import types
from typing import Any
from weakref import WeakKeyDictionary

from ...errors import VCRError
from .scalars import ENCODERS
from .stand_ins import StandIn
from .usercode import PACKAGE, is_user_class

# These letters are stored.
LIST, DICT, SET, DEQUE, TUPLE, FROZENSET = "l", "d", "s", "q", "t", "f"
OBJECT, ERROR = "o", "x"
OPAQUE = "p"
"""Copied whole, by pickle."""
HANDLE = "h"
"""Live: found again by its name or path. It may have parts that are state, such as a closure's cells."""
SCALAR = "b"
"""Immutable. Only a large one is a node of its own."""

ATOM, ENUM = "atom", "enum"
FOREIGN = "foreign"
"""A library's plain object: an OBJECT if it holds only data, and else a HANDLE whose data may be state."""

CONTAINERS: dict[type, str] = {
    dict: DICT,
    list: LIST,
    tuple: TUPLE,
    set: SET,
    frozenset: FROZENSET,
    collections.deque: DEQUE,
}
IMMUTABLE = frozenset({str, int, float, bool, bytes, type(None)})
"""The usual cells of an array of objects. None of them can change."""
CODE = (types.FunctionType, type, types.ModuleType, types.MethodType, functools.partial)
CALLABLE_BUILTINS = (
    types.BuiltinFunctionType,
    types.MethodDescriptorType,
    types.WrapperDescriptorType,
    StandIn,
)

_LIVE_MODULES = {
    *("asyncio", "_asyncio", "concurrent", "threading", "_thread", "queue", "multiprocessing", "subprocess"),
    *("socket", "ssl", "selectors", "logging", "io", "_io", "tempfile", "sqlite3", "weakref", "_weakrefset"),
    *("os", "contextvars", "_contextvars", "typing", "unittest", "contextlib", "anyio", "http", "smtplib"),
    *("IPython", "ipykernel", "ipywidgets", "traitlets", "matplotlib", "plotly", "_pytest", "tqdm", "rich"),
}
MACHINERY = (_LIVE_MODULES - {"typing", "contextlib"}) | {PACKAGE, "httpx", "httpx2"}
"""Packages whose objects lead to the whole process, and to nothing of the agent's."""
_LIVE_SUFFIXES = (
    "Client",
    "Session",
    "Connection",
    "Pool",
    "Engine",
    "Transport",
    "Server",
    "Cursor",
    "Request",
)
_NO_MEMORY_SUFFIXES = ("Response", "Stream", "Credential", "Credentials", "Auth", "Signer", "Tokenizer")
"""With a live part, such an object is not looked into either: it is plumbing, or has secrets, or is large."""
_OF_A_CONNECTION = {
    *("commit", "connect", "dispose", "mount", "request", "send_request", "receive", "get_credentials")
}
_MEMORY = re.compile(r"(?:^|_)(?:messages|history|memory|conversations?|transcript)$")
_COPYABLE_ITERATORS: set[type] = {itertools.count, type(iter([])), type(iter(())), type(iter(range(0)))}
_POINTER = struct.calcsize("P")

_BUILT_IN: dict[type, str] = {
    **dict.fromkeys((type(None), bool, int, float, str), ATOM),
    **dict.fromkeys(ENCODERS, SCALAR),
    **CONTAINERS,
    **dict.fromkeys(_COPYABLE_ITERATORS, OPAQUE),
    types.SimpleNamespace: OBJECT,
    object: HANDLE,  # a sentinel: only its identity matters
}
_kinds: WeakKeyDictionary[type, str] = WeakKeyDictionary()
_slots: WeakKeyDictionary[type, dict[str, types.MemberDescriptorType]] = WeakKeyDictionary()
_parts: dict[str, tuple[str, ...]] = {}


def register_state(class_name: str, *attributes: str) -> None:
    """Says which attributes of a library's class, and of its subclasses, are state.

    Only those are recorded and rewound. The objects stay the ones that are live, and are never copied.
    The class is named as `module:qualname`, so that it need not be imported.

    >>> register_state("acme.agent:Agent", "messages", "budget")
    """
    are_texts = all(isinstance(name, str) for name in (class_name, *attributes))
    if not (are_texts and ":" in class_name and attributes):
        raise VCRError('register_state takes a class as "module:qualname", and the names of its attributes.')
    _parts[class_name] = attributes
    _kinds.clear()


def parts_of(cls: type) -> tuple[str, ...]:
    return tuple(name for base in cls.__mro__ for name in _parts.get(type_name(base), ()))


def type_name(cls: Any) -> str:
    return f"{getattr(cls, '__module__', None)}:{cls.__qualname__}"


def library_of(cls: type) -> str:
    return str(cls.__module__).partition(".")[0]


def kind_of(cls: type) -> str:
    try:
        kind = _BUILT_IN.get(cls) or _kinds.get(cls)
    except TypeError:  # a metaclass made the class unhashable
        return HANDLE
    if kind is None:
        kind = _kinds[cls] = _classify(cls)
    return kind


def kind_in_format_1(cls: type) -> str:
    """It walked a table of Polars, and took a repeated slot for native state."""
    kind = kind_of(cls)
    if kind == OPAQUE and library_of(cls) == "polars":
        return OBJECT
    if kind in (OBJECT, FOREIGN) and _repeated_slots(cls):
        return _kind_with_native_state(cls)
    return kind


def slots_of(cls: type) -> dict[str, types.MemberDescriptorType]:
    """Name -> descriptor, for the attributes that live outside `__dict__`."""
    if cls not in _slots:
        _slots[cls] = {
            name: member
            for base in reversed(cls.__mro__)
            for name, member in vars(base).items()
            if type(member) is types.MemberDescriptorType
            and name not in ("__dict__", "__weakref__", "__suppress_context__")
            and (base, name) != (AttributeError, "obj")
        }
    return _slots[cls]


def is_record(cls: type) -> bool:
    """Whether the class declares itself to be data."""
    marks = ("__dataclass_fields__", "__pydantic_fields__", "__attrs_attrs__", "__fields__")
    return any(mark in vars(base) for base in cls.__mro__ for mark in marks)


def is_library_object(cls: type) -> bool:
    """Whether its attributes may be an agent's memory, although some of them are live."""
    if kind_of(cls) not in (FOREIGN, HANDLE) or issubclass(cls, CODE + CALLABLE_BUILTINS) or parts_of(cls):
        return False
    package = library_of(cls)
    if is_user_class(cls) or package in MACHINERY or package in sys.stdlib_module_names:
        return False
    return not (_is_named(cls, _NO_MEMORY_SUFFIXES) or _has_native_state(cls))


def is_connection(cls: type) -> bool:
    """Its data says how far the exchange with the other side has come, and rewinding that would break it.

    A chat session or a chat engine has such a name too, so those two names count only with such methods.
    """
    methods = {name for base in cls.__mro__ for name in vars(base)}
    if "fileno" in methods or "recv" in methods or {"read", "close"} <= methods:
        return True
    if _is_named(cls, ("Session", "Engine")):
        return not _OF_A_CONNECTION.isdisjoint(methods)
    return _is_named(cls, _LIVE_SUFFIXES)


def is_memory(name: str, value: object) -> bool:
    """Whether something that is not followed as a whole keeps a conversation under this name."""
    return type(value) in (list, dict, collections.deque) and _MEMORY.search(name) is not None


def _is_named(cls: type, suffixes: tuple[str, ...]) -> bool:
    return any(base.__name__.endswith(suffixes) for base in cls.__mro__)


def _repeated_slots(cls: type) -> int:
    """A subclass that names a slot again gets a second one, and the first stays unused."""
    tables = [vars(base) for base in cls.__mro__ if "__slots__" in vars(base)]
    names = [name for table in tables for name in table if type(table[name]) is types.MemberDescriptorType]
    return len(names) - len(set(names))


def _has_native_state(cls: type) -> bool:
    """Whether its objects are larger than their attributes explain, as those of an extension type are."""
    pointers = (
        len(slots_of(cls)) + _repeated_slots(cls) + (cls.__dictoffset__ > 0) + (cls.__weakrefoffset__ > 0)
    )
    return cls.__itemsize__ != 0 or cls.__basicsize__ > object.__basicsize__ + pointers * _POINTER


def _classify(cls: type) -> str:
    if issubclass(cls, CODE + CALLABLE_BUILTINS) or parts_of(cls):
        return HANDLE
    if issubclass(cls, enum.Enum):
        return ENUM
    modules = [library_of(base) for base in cls.__mro__[:-1]]
    if issubclass(cls, BaseException):
        return OPAQUE if modules[0] == "pydantic_core" else ERROR
    if modules[0] in ("numpy", "pandas"):
        return HANDLE if hasattr(cls, "__next__") or cls.__name__ == "memmap" else OPAQUE
    if modules[0] == "polars" and "__setstate__" in vars(cls):  # its one attribute cannot be pickled alone
        return OPAQUE
    # A copy's finaliser would close or delete what the original still uses.
    if any("__del__" in vars(base) for base in cls.__mro__):
        return HANDLE
    if modules[0] == PACKAGE:
        return HANDLE
    for base, kind in CONTAINERS.items():
        if issubclass(cls, base):
            # A struct sequence, such as `os.stat_result`, has fields that are not among its items.
            return OPAQUE if hasattr(cls, "n_sequence_fields") else kind
    user = is_user_class(cls)
    # The user's subclass of a thread or a logger is as live as its base.
    packages = set(modules) - {"typing", "contextlib"} if user else {modules[0]}
    if _LIVE_MODULES & packages:
        return HANDLE
    if _has_native_state(cls):
        return _kind_with_native_state(cls)
    if user or is_record(cls):
        return OBJECT
    return HANDLE if _is_named(cls, _LIVE_SUFFIXES) else FOREIGN


def _kind_with_native_state(cls: type) -> str:
    is_live = hasattr(cls, "__next__") or hasattr(cls, "close") or _is_callable(cls)
    return HANDLE if is_live else OPAQUE


def _is_callable(cls: type) -> bool:
    return any("__call__" in vars(base) for base in cls.__mro__)
