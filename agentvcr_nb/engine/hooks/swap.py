"""Hooks a function by swapping its code.

Replacing the name would miss every reference that exists already: a dispatch dict, a closure, a
`from x import y`. The hook has the function's own parameters and kind, so it inspects as before.
"""

import contextlib
import functools
import inspect
from collections.abc import Callable
from types import CodeType, FunctionType
from typing import Any

from ...state.values import usercode
from ...tape.bodies import CallStyle
from .. import exceptions
from .patches import Patches

Handler = Callable[[FunctionType, tuple[Any, ...], dict[str, Any]], object]
"""Gets the real function and the arguments. Gives what a call of the real function would."""

_SLOT = "agentvcr hook"
_BODIES = {
    "plain": "return {call}",
    "generator": "return (yield from {call})",
    "coroutine": "return await {call}",
    "async generator": (
        "async with {hook}.closing({call}) as _vcr_items:\n"
        "                async for _vcr_item in _vcr_items:\n"
        "                    yield _vcr_item"
    ),
}


class _Hook:
    """All that the swapped code uses. It has the user's globals, where any name may mean anything."""

    closing, tidy, anything = contextlib.aclosing, staticmethod(exceptions.tidy), BaseException

    def __init__(self, real: FunctionType, handler: Handler) -> None:
        self._real, self._handler = real, handler

    def call(self, /, *args: object, **kwargs: object) -> object:
        return self._handler(self._real, args, kwargs)


def style_of(function: object) -> CallStyle:
    if inspect.isasyncgenfunction(function):
        return "async generator"
    if inspect.iscoroutinefunction(function):
        return "coroutine"
    return "generator" if inspect.isgeneratorfunction(function) else "plain"


def _parameters(code: CodeType) -> tuple[str, str]:
    """As they are declared, and as they are passed on."""
    names, count, named = code.co_varnames, code.co_argcount, code.co_kwonlyargcount
    rest = iter(names[count + named :])
    star = [f"*{next(rest)}"] if code.co_flags & inspect.CO_VARARGS else []
    stars = [f"**{next(rest)}"] if code.co_flags & inspect.CO_VARKEYWORDS else []
    positional, keywords = list(names[:count]), names[count : count + named]
    passed = [*positional, *star, *(f"{name}={name}" for name in keywords), *stars]
    if code.co_posonlyargcount:
        positional.insert(code.co_posonlyargcount, "/")
    if keywords and not star:
        star = ["*"]
    return ", ".join([*positional, *star, *keywords, *stars]), ", ".join(passed)


@functools.lru_cache(maxsize=256)
def _compiled(source: str, file: str) -> CodeType:
    """The code of the innermost function."""
    made = compile(source, file, "exec")
    for _ in range(2):
        made = next(constant for constant in made.co_consts if isinstance(constant, CodeType))
    return made


def _hook_code(function: FunctionType, hook: _Hook) -> CodeType:
    code, style = function.__code__, style_of(function)
    declared, passed = _parameters(code)
    free = ", ".join(code.co_freevars)
    define = "async def" if style in ("coroutine", "async generator") else "def"
    source = f"""
def outer({free}):
    {define} hook({declared}):
        {f"nonlocal {free}" if free else "pass"}
        try:
            {_BODIES[style].format(call=f"{_SLOT!r}.call({passed})", hook=repr(_SLOT))}
        except {_SLOT!r}.anything as _vcr_error:
            {_SLOT!r}.tidy(_vcr_error)
            raise
"""
    made = _compiled(source, code.co_filename)
    return made.replace(
        co_consts=tuple(hook if constant == _SLOT else constant for constant in made.co_consts),
        co_name=code.co_name,
        co_qualname=usercode.HOOK,
        co_firstlineno=code.co_firstlineno,
    )


def swap(function: Callable[..., object], handler: Handler, patches: Patches) -> None:
    """Has every call of a Python function go to `handler`, wherever the function is referred to."""
    assert isinstance(function, FunctionType)
    code = function.__code__
    real = FunctionType(
        code, function.__globals__, function.__name__, function.__defaults__, function.__closure__
    )
    real.__kwdefaults__, real.__qualname__ = function.__kwdefaults__, function.__qualname__
    hooked = _hook_code(function, _Hook(real, handler))
    usercode.note_swap(function, code)
    function.__code__ = hooked

    def undo() -> None:
        if function.__code__ is hooked:  # else autoreload has put newer code in
            function.__code__ = code
        usercode.note_swap(function, None)

    patches.later(undo)
