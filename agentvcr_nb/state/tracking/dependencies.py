"""Finds what one function depends on: the user's code that it can call, and the variables that it reads.

It reads bytecode and runs nothing. An attribute is followed only if some of that code mentions its name, so
a tool does not depend on the other methods of its class.
"""

import ast
import contextlib
import functools
import importlib.util
import sys
from collections import deque
from collections.abc import Iterable
from pathlib import Path
from types import FunctionType, MappingProxyType, MethodType

from ..codec.fingerprint import digest
from ..values import contents, kinds
from ..values.contents import MISSING, Globals
from ..values.usercode import code_of, is_user_class, is_user_file, is_user_function, is_user_module
from .bytecode import code_hash, names_in, texts_in
from .declarations import Declaration

_MOST_ITEMS = 200
"""A larger container is taken for data, and not for a table of functions."""
_MOST_OBJECTS = 2000
_PLAIN = (kinds.ATOM, kinds.SCALAR, kinds.ENUM)
_INSIDE_A_DESCRIPTOR = {
    property: ("fget", "fset"),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    functools.cached_property: ("func",),
    functools.partial: ("func", "args", "keywords"),
    MethodType: ("__func__", "__self__"),
}


def _source_of(module: str) -> str:
    """The code of the user's module that a function imports. It may not have been loaded yet."""
    package, *inner = module.split(".")
    with contextlib.suppress(Exception):  # There is none, or it has a syntax error.
        origin = Path(str(getattr(importlib.util.find_spec(package), "origin", "")))
        if is_user_file(str(origin)):
            path = origin.parent.joinpath(*inner).with_suffix(".py") if inner else origin
            return ast.dump(ast.parse(path.read_bytes()))
    return ""


class Dependencies:
    """What a call of a function can reach, as the live objects are now."""

    def __init__(self, function: FunctionType, given: Iterable[object]) -> None:
        """`given` are its arguments and its `self`."""
        self.helpers: dict[str, str] = {}
        """By name, a hash of each of the user's other functions and its defaults, and of each class."""
        self.variables: dict[tuple[str, str], Globals] = {}
        """The globals that the code names, by module and name, each with its module's table."""
        self.attributes: set[str] = set()
        self.texts: set[str] = set()
        """The constants in the code. One of them may name an environment variable."""
        self.objects: set[int] = set()
        """The ids of the containers and objects that the code can get hold of by a name."""
        self._function = function
        self._holders: list[dict[str, object]] = []
        """The tables of modules, classes and objects. The mentioned attributes are looked up in them."""
        self._todo = deque[tuple[str, object]]([("", function), *(("", value) for value in given)])
        while self._todo and len(self.objects) < _MOST_OBJECTS:
            self._meet(*self._todo.popleft())

    def _meet(self, name: str, value: object) -> None:
        cls = type(value)
        if kinds.kind_of(cls) in _PLAIN or id(value) in self.objects or value is MISSING:
            return
        self.objects.add(id(value))
        if is_user_function(value):
            self._meet_function(name, value)
        elif cls in _INSIDE_A_DESCRIPTOR:
            self._todo += ((name, getattr(value, part)) for part in _INSIDE_A_DESCRIPTOR[cls])
        elif cls in kinds.CONTAINERS:
            self._meet_container(name, value)
        elif is_user_module(value):
            self._look_into(vars(value))
        elif isinstance(value, type):
            self._meet_class(value)
        else:
            own = contents.own_dict(value) or {}
            if type(own.get("registry")) is MappingProxyType:  # the overloads of a `singledispatch`
                self._todo += ((f"{name} for {cls.__name__}", each) for cls, each in own["registry"].items())
            elif "__wrapped__" in own:
                self._todo.append((name, own["__wrapped__"]))
            elif is_user_class(cls):
                self._look_into(dict(contents.pairs(contents.read(value, kinds.OBJECT)[1])))
                self._meet_class(cls, is_made_here=False)

    def _meet_function(self, name: str, function: FunctionType) -> None:
        code, table = code_of(function), function.__globals__
        if function is not self._function:
            label = name if code.co_name in ("<lambda>", "_") else function.__qualname__
            self.helpers.setdefault(label, code_hash(function))
            defaults = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
            if plain := [value for value in defaults if type(value) in (bool, int, float, str)]:
                self.helpers.setdefault(f"the defaults of {label}", f"defaults:{digest(ascii(plain))}")
        found, module = names_in(code), str(table.get("__name__"))
        self.texts.update(texts_in(code))
        for variable in found.variables:
            self.variables[module, variable] = table
            self._todo.append((variable, table.get(variable, MISSING)))
        self._todo += contents.parts(function).items()
        self._todo += ((imported, sys.modules.get(imported)) for imported in found.modules)
        for imported in found.modules:
            if source := _source_of(imported):
                self.helpers[f"the module {imported}"] = f"source:{digest(source)}"
        mentioned = [attribute for attribute in found.attributes if attribute not in self.attributes]
        self.attributes.update(mentioned)
        for holder in self._holders:
            self._todo += ((attribute, holder[attribute]) for attribute in mentioned if attribute in holder)

    def _meet_container(self, name: str, container: object) -> None:
        if isinstance(container, dict) and len(container) <= _MOST_ITEMS:
            entries = list(container.items())
            self._todo += ((f"{name}[{key!r}]", held) for key, held in entries if type(key) in (str, int))
        elif isinstance(container, list | tuple) and len(container) <= _MOST_ITEMS:
            self._todo += ((f"{name}[{at}]", held) for at, held in enumerate(list(container)))

    def _meet_class(self, cls: type, *, is_made_here: bool = True) -> None:
        """Python calls the special methods without their being mentioned."""
        for base in filter(is_user_class, cls.__mro__):
            members = dict(vars(base))
            self._look_into(members)
            if is_made_here:
                declared = Declaration(base)
                self.helpers = declared.hashes | self.helpers
                self._todo += declared.leads_to
            for name, member in members.items():
                is_a_constructor = name in ("__init__", "__new__", "__post_init__")
                if (
                    name.startswith("__")
                    and is_user_function(member)
                    and (is_made_here or not is_a_constructor)
                ):
                    self._todo.append((name, member))

    def _look_into(self, table: dict[str, object]) -> None:
        self._holders.append(table)
        self._todo += ((name, table[name]) for name in sorted(self.attributes & table.keys()))
