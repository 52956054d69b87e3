"""Replaces a function wherever the user's code holds it: in a variable, a default, a field or a closure."""

import contextlib
import functools
from collections import defaultdict, deque
from collections.abc import Callable
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

from ...state.values.contents import own_dict
from ...state.values.stand_ins import StandIn
from ...state.values.usercode import code_of, is_user_class, is_user_namespace, user_modules

Replace = Callable[[object], object]
"""Gives the value to put in a value's place, which mostly is that very value."""
_PLAIN = {str, int, float, bool, bytes, type(None), ModuleType}
_LEAVES = {*_PLAIN, BuiltinFunctionType, StandIn}
_LONGEST = 32
"""A larger container holds data, and no settings."""
_MOST = 2000
"""How many objects and containers of a module are searched, nearest first. Code always is."""


def _outline(module: ModuleType) -> int:
    """Changes when a module gains a variable, as a notebook does with each cell, or holds another object."""
    values = list(vars(module).values())
    return hash((len(values), *(id(value) for value in values if type(value) not in _LEAVES)))


class Search:
    """One pass over the user's modules."""

    def __init__(self, replace: Replace, in_class: Callable[[type], bool] = lambda cls: False) -> None:
        """`in_class` does more with each of the user's classes, and says whether it replaced anything."""
        self._replace, self._in_class = replace, in_class
        self._seen: set[int] = set()
        self._code: list[FunctionType | type] = []
        self._data: deque[object] = deque()
        self._replaced = 0

    def run(self, clean: set[int]) -> set[int]:
        """Gives the outlines of the modules that have nothing to replace, except in their own variables.

        `clean` is what an earlier pass gave. That spares a service a whole search for each request.
        """
        still_clean = set()
        for module in user_modules():
            variables, outline = vars(module), _outline(module)
            for name, value in list(variables.items()):
                if (new := self._replace(value)) is not value:
                    variables[name] = new
            before = self._replaced
            if outline not in clean:
                self._table(variables)
                self._all_that_was_met()
            if self._replaced == before:
                still_clean.add(outline)
        return still_clean

    def _all_that_was_met(self) -> None:
        left = _MOST
        while self._code or (self._data and left):
            if not self._code:
                left -= 1
                self._object(self._data.popleft())
            elif isinstance(code := self._code.pop(), type):
                self._class(code)
            else:
                self._function(code)
        self._data.clear()

    def _held(self, value: Any) -> object:
        """The value's replacement. A value that stays is searched later."""
        cls = type(value)
        if cls in _PLAIN or id(value) in self._seen:
            return value
        new = self._replace(value)
        if id(new) != id(value):
            self._replaced += 1
            return new
        self._seen.add(id(value))
        if cls is FunctionType:
            if is_user_namespace(value.__globals__):
                self._code.append(value)
        elif issubclass(cls, type):
            if is_user_class(value):
                self._code.append(value)
        else:
            self._data.append(value)
        return value

    def _table(self, table: dict[Any, object], names: tuple[str, ...] | None = None) -> None:
        for name, value in list(table.items()):
            if (names is None or name in names) and (new := self._held(value)) is not value:
                table[name] = new

    def _tuple(self, values: tuple[object, ...]) -> tuple[object, ...]:
        new = tuple(map(self._held, values))
        return values if all(a is b for a, b in zip(new, values, strict=True)) else new

    def _function(self, function: FunctionType) -> None:
        for cell in function.__closure__ or ():
            with contextlib.suppress(ValueError):  # It is empty.
                if (new := self._held(cell.cell_contents)) is not cell.cell_contents:
                    cell.cell_contents = new
        if function.__defaults__:
            function.__defaults__ = self._tuple(function.__defaults__)
        if function.__kwdefaults__:
            self._table(function.__kwdefaults__)
        if function.__name__ == "__init__":  # attrs gives the one that it writes globals of its own.
            self._table(function.__globals__, code_of(function).co_names)

    def _class(self, cls: type) -> None:
        self._replaced += self._in_class(cls)
        for base in cls.__bases__:
            self._held(base)
        for name, member in list(vars(cls).items()):
            if name.startswith("__") and type(member) is not FunctionType:
                continue  # It is Python's or a library's, such as pydantic's schema.
            if type(member) in (staticmethod, classmethod):
                if (new := self._held(member.__func__)) is not member.__func__:
                    type.__setattr__(cls, name, type(member)(new))
            elif (new := self._held(member)) is not member:
                type.__setattr__(cls, name, new)

    def _object(self, value: Any) -> None:
        cls = type(value)
        if cls is functools.partial:
            func, keywords = self._held(value.func), value.keywords
            self._table(keywords)
            if func is not value.func:
                value.__setstate__((func, value.args, keywords, vars(value) or None))
        elif cls is defaultdict:
            value.default_factory = self._held(value.default_factory)
        elif cls is dict and len(value) <= _LONGEST:
            self._table(value)
        elif cls in (list, tuple) and len(value) <= _LONGEST:
            for at, item in enumerate(tuple(value)):
                if (new := self._held(item)) is not item and cls is list:
                    value[at] = new
        elif is_user_class(cls):
            self._held(cls)
            self._table(own_dict(value) or {})
