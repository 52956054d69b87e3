"""Tells the user's code from libraries: whatever is neither installed nor part of Python."""

import os
import sys
import sysconfig
from functools import cache
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any, TypeGuard

PACKAGE = __name__.partition(".")[0]
_STDLIB = tuple({os.path.realpath(sysconfig.get_path(name)) + os.sep for name in ("stdlib", "platstdlib")})
HOOK = "<agentvcr hook>"
_adopted: set[str] = set()
_libraries: dict[str, dict[str, Any]] = {}
"""The globals of the modules that are not the user's. This is cached, since each call asks for each frame."""


def adopt(module: str) -> None:
    """Counts an installed package as the user's, because the tracked agent lives in it."""
    _adopted.add(module.partition(".")[0])
    _libraries.clear()


@cache
def is_user_file(path: str) -> bool:
    real = os.path.realpath(path)
    installed = {"site-packages", "dist-packages"}.intersection(real.split(os.sep))
    return path.endswith(".py") and not installed and not real.startswith(_STDLIB)


def is_user_namespace(namespace: dict[str, Any]) -> bool:
    name = namespace.get("__name__")
    if not isinstance(name, str) or _libraries.get(name) is namespace:
        return False
    if _is_the_users(name, path := namespace.get("__file__")):
        return True
    if path and name != "__main__":
        _libraries[name] = namespace
    return False


def _is_the_users(name: str, path: object) -> bool:
    top = name.partition(".")[0]
    if top == PACKAGE:
        return False
    if top in _adopted:
        return True
    if isinstance(path, str):
        return is_user_file(path)
    return name == "__main__"


def is_user_module(module: object) -> bool:
    return type(module) is ModuleType and is_user_namespace(vars(module))


def user_modules() -> list[ModuleType]:
    """The loaded modules that are the user's. The cache is checked first, since there are thousands."""
    return [
        module
        for name, module in sys.modules.copy().items()
        if type(module) is ModuleType
        and _libraries.get(name) is not module.__dict__
        and is_user_module(module)
    ]


def is_user_frame(frame: FrameType) -> bool:
    return is_user_namespace(frame.f_globals) and not is_hook(frame.f_code)


def is_hook(code: CodeType) -> bool:
    """Whether this is the code that a recording swapped into a tool."""
    return code.co_qualname == HOOK


def is_user_function(value: object) -> TypeGuard[FunctionType]:
    return type(value) is FunctionType and is_user_namespace(value.__globals__)


def is_user_class(cls: type) -> bool:
    name = getattr(cls, "__module__", None)
    return name == "__main__" or (isinstance(name, str) and is_user_module(sys.modules.get(name)))


_real_code: dict[FunctionType, CodeType] = {}


def code_of(function: FunctionType) -> CodeType:
    """The code that the user wrote, also while a recording has swapped it for a hook."""
    return _real_code.get(function) or function.__code__


def note_swap(function: FunctionType, real: CodeType | None) -> None:
    if real is None:
        _real_code.pop(function, None)
    else:
        _real_code[function] = real
