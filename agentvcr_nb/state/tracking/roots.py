"""Grows the set of variables that count as the agent's state, as its code and objects are met."""

import sys
from collections.abc import Callable, Iterable
from types import CodeType, FunctionType, MethodType
from typing import Any

from ...settings import settings
from ..values import kinds
from ..values.contents import Globals, Namespace
from ..values.usercode import code_of, is_user_class, is_user_function, is_user_module
from .bytecode import is_shell_name, methods_of, names_in, user_things_inside


class Roots:
    """The modules, names and classes from which a run's state is reached."""

    def __init__(self, *, searches_sdks: bool) -> None:
        self._unsearched = kinds.MACHINERY if searches_sdks else kinds.MACHINERY | {"openai", "anthropic"}
        self.spaces: dict[str, Namespace] = {}
        self.classes: dict[str, type] = {}
        self.functions: dict[FunctionType, None] = {}
        """The user's functions and methods that were met."""
        self.on_function: Callable[[FunctionType], None] = lambda function: None
        self.grew = False
        self.barren: dict[int, object] = {}
        """Handles that a search from one of their type has met in this scan, and that found nothing."""
        self._attributes: dict[str, None] = {}
        """Each name that the code uses as an attribute. It may be a variable of a module in `_whole`."""
        self._whole: list[Namespace] = []
        """The user's modules that are held as values, as after `import config`."""
        self._classes: set[int] = set()

    def space(self, values: Globals) -> Namespace:
        """The followed part of a module's variables."""
        name = values.get("__name__", "__main__")
        if name not in self.spaces or self.spaces[name].values is not values:
            self.spaces[name] = Namespace(values)
            self.grew = True
        return self.spaces[name]

    def name(self, space: Namespace, names: Iterable[str]) -> None:
        """Makes these variables part of the state."""
        for name in names:
            # IPython puts a wrapper of its own around `open` among the user's variables.
            if name == "open" and getattr(space.values.get(name), "__wrapped__", None) is open:
                continue
            if name not in space.names and name not in settings.exclude:
                space.names[name] = None
                self.grew = True

    def code(self, code: CodeType, values: Globals) -> None:
        """Makes all that this code names part of the state."""
        found, space = names_in(code), self.space(values)
        self.name(space, found.variables)
        if found.dynamic:
            self.name(
                space, [k for k, v in list(values.items()) if is_user_function(v) and not is_shell_name(k)]
            )
        self._attributes.update(dict.fromkeys(found.attributes))
        for module in found.modules:
            self.meet(sys.modules.get(module))
        for module_space in self._whole:
            self.name(module_space, [name for name in found.attributes if name in module_space.values])

    def meet(self, value: Any, *, handle: bool = False) -> None:
        """Follows a value to the user's code: a function, a class's methods, or a module."""
        cls = type(value)
        if cls is FunctionType:
            if is_user_function(value):
                self._function(value)
        elif cls is MethodType:
            self.meet(value.__func__)
        elif issubclass(cls, type):
            self._class(value)
        elif is_user_module(value):
            space = self.space(vars(value))
            if space not in self._whole:
                self._whole.append(space)
                self.name(space, [name for name in self._attributes if name in space.values])
        else:
            self._class(cls)
        if handle and cls is not Namespace and not is_user_function(value):
            self._search(value)

    def _function(self, function: FunctionType) -> None:
        if function not in self.functions:
            self.functions[function] = None
            self.code(code_of(function), function.__globals__)
            self.on_function(function)

    def _class(self, cls: type) -> None:
        if id(cls) not in self._classes and is_user_class(cls):
            self._classes.add(id(cls))
            for base in filter(is_user_class, cls.__mro__):
                self.classes[kinds.type_name(base)] = base
            self.grew = True
            for method in methods_of(cls):
                self._function(method)

    def _search(self, handle: object) -> None:
        """Meets the user's functions and objects inside a handle, and the variables that hold them."""
        if id(handle) in self.barren:
            return
        seen: dict[int, object] = {}
        inside = {id(thing): thing for thing in user_things_inside(handle, self._unsearched, seen)}
        if not inside:
            self.barren |= {key: each for key, each in seen.items() if type(each) is type(handle)}
            return
        for thing in inside.values():
            self.meet(thing)
        for space in list(self.spaces.values()):
            held = [name for name, value in list(space.values.items()) if id(value) in inside]
            self.name(space, [name for name in held if not is_shell_name(name)])
