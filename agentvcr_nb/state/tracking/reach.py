"""Finds the user's code and the variables that one function reaches by naming them.

It reads bytecode and runs nothing. An attribute is followed only if some of that code mentions its name, so
a tool does not reach the other methods of its class. Tools are found with it, so it is part of `MATCHING`.
"""

import functools
import sys
from collections import deque
from collections.abc import Iterable
from types import FunctionType, MappingProxyType, MethodType
from typing import cast

from ..values import contents, kinds
from ..values.contents import MISSING, Globals
from ..values.usercode import code_of, is_user_class, is_user_function, is_user_module
from .bytecode import names_in, texts_in

MOST_ITEMS = 200
"""A larger container is taken for data, and not for a table of functions."""
MOST_OBJECTS = 2000
_PLAIN = (kinds.ATOM, kinds.SCALAR, kinds.ENUM)
_INSIDE_A_DESCRIPTOR = {
    property: ("fget", "fset"),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    functools.cached_property: ("func",),
    functools.partial: ("func", "args", "keywords"),
    MethodType: ("__func__", "__self__"),
}


class Reach:
    """What a call of a function can reach, as the live objects are now."""

    def __init__(self, function: FunctionType, given: Iterable[object]) -> None:
        """`given` are its arguments and its `self`."""
        self.helpers: list[tuple[str, FunctionType]] = []
        """The user's other functions, with their names. A lambda has that of its variable."""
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
        self._walk()

    def _walk(self) -> None:
        while self._todo and len(self.objects) < MOST_OBJECTS:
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
        elif issubclass(cls, type):
            self._meet_class(cast(type, value))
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
            self.helpers.append((label, function))
        found, module = names_in(code), str(table.get("__name__"))
        self.texts.update(texts_in(code))
        for variable in found.variables:
            self.variables[module, variable] = table
            self._todo.append((variable, table.get(variable, MISSING)))
        self._todo += contents.parts(function).items()
        self._todo += ((imported, sys.modules.get(imported)) for imported in found.modules)
        self._mention(found.attributes)

    def _mention(self, attributes: Iterable[str]) -> None:
        mentioned = [attribute for attribute in attributes if attribute not in self.attributes]
        self.attributes.update(mentioned)
        for holder in self._holders:
            self._todo += ((attribute, holder[attribute]) for attribute in mentioned if attribute in holder)

    def _meet_container(self, name: str, container: object) -> None:
        if isinstance(container, dict) and len(container) <= MOST_ITEMS:
            entries = list(container.items())
            self._todo += ((f"{name}[{key!r}]", held) for key, held in entries if type(key) in (str, int))
        elif isinstance(container, list | tuple) and len(container) <= MOST_ITEMS:
            self._todo += ((f"{name}[{at}]", held) for at, held in enumerate(list(container)))

    def _meet_class(self, cls: type, *, is_made_here: bool = True) -> None:
        """Python calls the special methods without their being mentioned."""
        for base in filter(is_user_class, cls.__mro__):
            members = dict(vars(base))
            self._look_into(members)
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
