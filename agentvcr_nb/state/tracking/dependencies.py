"""Finds what the result of a call depends on, and hashes the code in that, so that a later run can compare.

That is all that its code names, and also what is called for it: by `getattr`, or by a library.
"""

import ast
import contextlib
import importlib.util
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import FunctionType, SimpleNamespace
from typing import Any

from ..codec.fingerprint import digest
from ..values import contents, kinds
from ..values.usercode import code_of, is_user_class, is_user_file, is_user_function
from .bytecode import code_hash, computed_attributes, methods_of, names_in, user_things_inside
from .declarations import Declarations, is_code
from .reach import MOST_ITEMS, MOST_OBJECTS, Reach

BINDING = "="
"""Starts the name of a hash that says which code a variable, an attribute or an item stands for."""
_PYTHON = f"{sys.version_info[0]}.{sys.version_info[1]}"
_CALL_NOTHING = ("builtins", "abc", "typing")
"""Their classes call none of the methods of a subclass, but for the special ones."""
_UNSEARCHED = kinds.MACHINERY | {"openai", "anthropic"}
_MOST_INSIDE = 1500
_TABLES: dict[str, Any] = {kind: cls for cls, kind in kinds.CONTAINERS.items()}


def _source_of(module: str) -> str:
    """The code of the user's module that a function imports. It may not have been loaded yet."""
    package, *inner = module.split(".")
    with contextlib.suppress(Exception):  # There is none, or it has a syntax error.
        origin = Path(str(getattr(importlib.util.find_spec(package), "origin", "")))
        if is_user_file(str(origin)):
            path = origin.parent.joinpath(*inner).with_suffix(".py") if inner else origin
            return ast.dump(ast.parse(path.read_bytes()))
    return ""


def _library_bases(cls: type) -> list[type]:
    return [
        each for each in cls.__mro__ if not (is_user_class(each) or kinds.library_of(each) in _CALL_NOTHING)
    ]


def _may_hold_the_users_code(cls: type) -> bool:
    package = kinds.library_of(cls)
    return package not in _UNSEARCHED and package not in sys.stdlib_module_names


def _library_methods(cls: type) -> set[str]:
    tables = map(vars, _library_bases(cls))
    return {name for table in tables for name, member in table.items() if type(member) is FunctionType}


class Dependencies(Reach):
    def __init__(self, function: FunctionType, given: Iterable[object]) -> None:
        self._declarations = Declarations()
        self._declared: dict[str, set[str]] = defaultdict(set)
        """Several things may have one name, and the order in which they are met must not count."""
        self._bindings: dict[str, str] = {}
        self._imported: set[str] = set()
        self._computed: set[str] = set()
        self._closed: dict[int, tuple[str, object]] = {}
        """The objects with a library's methods, of which the code has mentioned none so far."""
        super().__init__(function, given)
        while not self._todo and self._queue_what_is_called_unnamed():
            self._walk()

    def hashes(self) -> dict[str, str]:
        """By what a message calls each. They start with Python's version, as a hash of code does."""
        code: dict[str, set[str]] = defaultdict(set)
        for name, function in self.helpers:
            code[name or "a lambda"].add(code_hash(function))
        found = {name: each.pop() if len(each) == 1 else _hashed(each) for name, each in code.items()}
        found |= {name: _hashed(texts) for name, texts in self._declared.items()}
        found |= {BINDING + name: _hashed([text]) for name, text in self._bindings.items()}
        sources = {name: _source_of(name) for name in sorted(self._imported)}
        return found | {
            f"the module {name}": f"source:{digest(text)}" for name, text in sources.items() if text
        }

    def _walk(self) -> None:
        """Much data must not hide a helper, so past the limit it goes on with code and with named values."""
        super()._walk()
        while self._todo and len(self.objects) < 2 * MOST_OBJECTS:
            name, value = self._todo.popleft()
            if name.isidentifier() or is_code(value, name):
                self._meet(name, value)

    def _meet(self, name: str, value: object) -> None:
        cls = type(value)
        kind = kinds.kind_of(cls)
        # From Python 3.14 on, a class's annotations are a function whose closure has all of the class.
        if kind in (kinds.ATOM, kinds.SCALAR) or name == "__classdict__":
            return
        if name and name not in self._bindings and is_code(value, name):
            self._bindings[name] = self._declarations.text(value)
        is_new = id(value) not in self.objects
        super()._meet(name, value)
        if not is_new:
            return
        if kind == kinds.ENUM:
            self.objects.add(id(value))
            self._meet_class(cls, is_made_here=False)
        elif kind in _TABLES:
            self._meet_other_items(name, value, kind)
        elif cls is SimpleNamespace:
            self._look_into(vars(value))
        elif is_user_class(cls) or (name and kind != kinds.OPAQUE and _may_hold_the_users_code(cls)):
            self._closed[id(value)] = name, value

    def _meet_function(self, name: str, function: FunctionType) -> None:
        super()._meet_function(name, function)
        code = code_of(function)
        self._imported.update(names_in(code).modules)
        self._computed.update(computed_attributes(code))
        if function is not self._function and (defaults := self._declarations.of_defaults(function)):
            self._declared[f"the defaults of {self.helpers[-1][0] or 'a lambda'}"].add(defaults)

    def _meet_other_items(self, name: str, table: object, kind: str) -> None:
        """Those that `Reach` passes by: in a set, in a subclass, or under a key such as an enum's member."""
        if type(table) is defaultdict:
            self._todo.append((f"{name}.default_factory", table.default_factory))
        if type(table) in (list, tuple) or _TABLES[kind].__len__(table) > MOST_ITEMS:
            return
        items = contents.read(table, kind)[0]
        if kind != kinds.DICT:
            self._todo += (("", item) for item in items)
            return
        for key, held in contents.pairs(items):
            if type(table) is not dict or type(key) not in (str, int):
                self._todo.append((f"{name}[{self._declarations.text(key)}]", held))

    def _meet_class(self, cls: type, *, is_made_here: bool = True) -> None:
        super()._meet_class(cls, is_made_here=is_made_here)
        if is_made_here and is_user_class(cls):
            for base in filter(is_user_class, cls.__mro__):
                for name, text in self._declarations.of_class(base).items():
                    self._declared[name].add(text)
            if _library_bases(cls):
                self._meet_all_methods(cls)

    def _meet_all_methods(self, cls: type) -> None:
        """A library may call any of them, as it does `visit_Name` or a validator. So a new one counts too."""
        methods = list(methods_of(cls))
        self._declared[f"the class {cls.__qualname__}, with its methods"].update(m.__name__ for m in methods)
        self._todo += (("", method) for method in methods)

    def _queue_what_is_called_unnamed(self) -> bool:
        self._todo += (("", each) for each in self._declarations.take_the_named())
        self._mention(sorted(self._found_by_getattr()))
        methods_by_class: dict[int, set[str]] = {}
        for name, value in list(self._closed.values()):
            if id(cls := type(value)) not in methods_by_class:
                is_left_alone = not is_user_class(cls) and kinds.is_connection(cls)
                methods_by_class[id(cls)] = set() if is_left_alone else _library_methods(cls)
            methods = methods_by_class[id(cls)]
            if self.attributes.isdisjoint(methods) and not (name and "__call__" in methods):
                continue
            del self._closed[id(value)]
            if is_user_class(cls):
                self._meet_all_methods(cls)
                continue
            if name.isidentifier():  # a list of messages would give one for each
                self._bindings.setdefault(name, self._declarations.of_a_library_object(value))
            self._todo += (("", each) for each in user_things_inside(value, _UNSEARCHED, {}, _MOST_INSIDE))
        return bool(self._todo)

    def _found_by_getattr(self) -> Iterator[str]:
        starts = tuple(self._computed)
        for holder in self._holders if starts else ():
            for name, held in list(holder.items()):
                is_a_method = is_user_function(held) or type(held) in (staticmethod, classmethod, property)
                if name in starts or (is_a_method and name.startswith(starts) and not name.startswith("__")):
                    yield name


def _hashed(texts: Iterable[str]) -> str:
    return f"{_PYTHON}:{digest(ascii(sorted(texts)))}"
