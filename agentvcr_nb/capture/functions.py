"""Describes the call of a Python function to the engine, with its arguments by name."""

import functools
import inspect
import weakref
from collections.abc import Callable
from inspect import Parameter
from types import FunctionType
from typing import Any

from ..engine import generators, seam
from ..engine.call import Call
from ..engine.scope import Scope, within
from .swap import style_of

MARK = "__agentvcr__"
"""On a function that one of our decorators has wrapped: the function inside."""
marked: "weakref.WeakSet[Any]" = weakref.WeakSet()
"""The functions inside. They need no other hook."""

_DRIVERS: dict[str, Any] = {
    "plain": seam.call,
    "coroutine": seam.acall,
    "generator": generators.iterate,
    "async generator": generators.aiterate,
}


def innermost(function: Any) -> FunctionType | None:
    function = inspect.unwrap(getattr(function, "__func__", function))
    return function if type(function) is FunctionType else None


class Callee:
    """A function whose calls are steps."""

    def __init__(self, function: Any, describe: Callable[..., Call], **fields: Any) -> None:
        self._function, self._fields, self._describe = function, fields, describe
        self._code = innermost(function)
        self.style = style_of(function)
        self.defers = self.style == "plain" and style_of(self._code) != "plain"
        """A plain wrapper hands back the coroutine or generator of the function inside, which is the call."""

    @functools.cached_property
    def _signatures(self) -> list[inspect.Signature]:
        # A decorator may supply some of the arguments itself, so that only its own signature fits.
        return [inspect.signature(self._function, follow_wrapped=follow) for follow in (True, False)]

    def __call__(self, scope: Scope, real: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        with within(None):
            bound = self._bind(args, kwargs)
        if bound is None:
            return real(*args, **kwargs)
        parameters = list(bound.signature.parameters.values())
        receiver = parameters.pop(0) if parameters and parameters[0].name in ("self", "cls") else None
        given = by_name(parameters, bound.arguments)
        described = self._describe(
            input=given,
            function=self._code,
            receiver=receiver and bound.arguments[receiver.name],
            signature=bound.signature.replace(parameters=parameters),
            **self._fields,
        )

        def make(edited: dict[str, Any]) -> Any:
            if edited is given:
                return real(*args, **kwargs)
            bound.arguments.update(as_arguments(parameters, edited))
            return real(*bound.args, **bound.kwargs)

        return _DRIVERS[self.style](scope, described, make)

    def _bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> inspect.BoundArguments | None:
        for signature in self._signatures:
            try:
                bound = signature.bind(*args, **kwargs)
            except TypeError:
                continue
            bound.apply_defaults()
            return bound
        return None


def by_name(parameters: list[Parameter], arguments: dict[str, Any]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for parameter in parameters:
        value = arguments[parameter.name]
        if parameter.kind is Parameter.VAR_KEYWORD and found.keys().isdisjoint(value):
            found.update(value)
        elif parameter.kind is not Parameter.VAR_POSITIONAL or value:
            found[parameter.name] = value
    return found


def as_arguments(parameters: list[Parameter], given: dict[str, Any]) -> dict[str, Any]:
    names = {parameter.name for parameter in parameters}
    arguments = {name: value for name, value in given.items() if name in names}
    for parameter in parameters:
        if parameter.kind is Parameter.VAR_KEYWORD and parameter.name not in given:
            arguments[parameter.name] = {name: value for name, value in given.items() if name not in names}
    return arguments
