"""Describes the call of a Python function to the engine, with its arguments by name."""

import functools
import inspect
import weakref
from collections.abc import Callable
from inspect import Parameter
from types import FrameType, FunctionType
from typing import Any, TypeVar

from ...tape.bodies import CallStyle
from ..call import RECEIVER, Arguments, Call
from ..calls import drivers, streams
from ..context import Context, current, within
from ..hooks.swap import style_of
from ..run import run_of

T = TypeVar("T")
MARK = "__agentvcr__"
"""The attribute under which the wrapper of one of our decorators has the function inside it."""
marked: "weakref.WeakSet[object]" = weakref.WeakSet()
"""The functions that our decorators have wrapped. They need no other hook."""

_DRIVERS: dict[CallStyle, Callable[..., Any]] = {
    "plain": drivers.call,
    "coroutine": drivers.acall,
    "generator": streams.iterate,
    "async generator": streams.aiterate,
}


def innermost(function: Any) -> FunctionType | None:
    function = inspect.unwrap(getattr(function, "__func__", function))
    return function if type(function) is FunctionType else None


class Callee:
    """A function whose calls are steps."""

    def __init__(self, function: Callable[..., object], describe: Callable[..., Call], **fields: Any) -> None:
        self._function, self._fields, self._describe = function, fields, describe
        self._code = innermost(function)
        self.style = style_of(function)
        self.defers = self.style == "plain" and style_of(self._code) != "plain"
        """True for a plain wrapper that hands back the coroutine or generator of the function inside it."""

    @functools.cached_property
    def _signatures(self) -> list["_Signature"]:
        # A decorator may supply some of the arguments itself, so that only its own signature fits.
        ways = (True, False) if hasattr(self._function, "__wrapped__") else (True,)
        return [_Signature(inspect.signature(self._function, follow_wrapped=follows)) for follows in ways]

    def __call__(self, real: Callable[..., T], args: tuple[object, ...], kwargs: Arguments) -> T:
        """Makes a step of the call, if a run is active."""
        context = current()
        return self.drive(context, real, args, kwargs) if context else real(*args, **kwargs)

    def drive(
        self,
        context: Context,
        real: Callable[..., T],
        args: tuple[object, ...],
        kwargs: Arguments,
        recast: Callable[[Call, Context], Call | None] | None = None,
    ) -> T:
        """`recast` describes the call in another way, or gives None for one that is no step."""
        with within(None):
            try:
                found = self._described(args, kwargs)
                if found:
                    other = (recast or run_of(context).listener.recast)(found[0], context)
                    found = (other, *found[1:]) if other else None
            except Exception as error:
                drivers.could_not_record(context, self._fields["name"], error)
                found = None
        if found is None:
            return real(*args, **kwargs)
        call, signature, arguments = found
        given = call.input

        def make(edited: Arguments) -> T:
            if edited is given:
                return real(*args, **kwargs)
            bound, changed = signature.whole.bind_partial(), dict(call.arguments_for(edited))
            bound.arguments.update(arguments)
            if signature.receiver and RECEIVER in changed:
                bound.arguments[signature.receiver] = changed.pop(RECEIVER)
            bound.arguments.update(as_arguments(signature.parameters, changed))
            return real(*bound.args, **bound.kwargs)

        return _DRIVERS[self.style](context, call, make)

    def _described(
        self, args: tuple[object, ...], kwargs: Arguments
    ) -> tuple[Call, "_Signature", Arguments] | None:
        """None where the arguments do not fit, so that the function will refuse them."""
        for signature in self._signatures:
            if (arguments := signature.bind(args, kwargs)) is not None:
                return (
                    self._call(signature, arguments, signature.defaulted(args, kwargs)),
                    signature,
                    arguments,
                )
        return None

    def described_by(self, frame: FrameType) -> Call:
        """The call that is just starting in a frame of the function."""
        signature, variables = self._signatures[-1], frame.f_locals
        arguments = {name: variables[name] for name in signature.whole.parameters}
        defaulted = frozenset(
            each.name for each in signature.parameters if arguments[each.name] is each.default
        )
        return self._call(signature, arguments, defaulted)

    def _call(self, signature: "_Signature", arguments: Arguments, defaulted: frozenset[str]) -> Call:
        return self._describe(
            input=by_name(signature.parameters, arguments),
            function=self._code,
            receiver=signature.receiver and arguments[signature.receiver],
            signature=signature.without_receiver,
            defaulted=defaulted,
            **self._fields,
        )


class _Signature:
    def __init__(self, whole: inspect.Signature) -> None:
        self.whole, self.parameters = whole, list(whole.parameters.values())
        ordinary = all(parameter.kind is Parameter.POSITIONAL_OR_KEYWORD for parameter in self.parameters)
        self._ordinary = list(whole.parameters) if ordinary else None
        self._optional = {
            parameter.name: None if parameter.kind is Parameter.KEYWORD_ONLY else at
            for at, parameter in enumerate(self.parameters)
            if parameter.default is not Parameter.empty
        }
        """The position of each parameter that has a default."""
        is_method = self.parameters and self.parameters[0].name in ("self", "cls")
        self.receiver = self.parameters.pop(0).name if is_method else None
        self.without_receiver = whole.replace(parameters=self.parameters)

    def defaulted(self, args: tuple[object, ...], kwargs: Arguments) -> frozenset[str]:
        """The parameters for which a call that fits has no argument."""
        return frozenset(
            name
            for name, at in self._optional.items()
            if name not in kwargs and (at is None or at >= len(args))
        )

    def bind(self, args: tuple[object, ...], kwargs: Arguments) -> Arguments | None:
        """Every parameter's value, or None if the arguments do not fit."""
        names = self._ordinary
        if names is not None and len(args) + len(kwargs) == len(names):
            arguments = dict(zip(names, args, strict=False), **kwargs)
            if arguments.keys() == self.whole.parameters.keys():
                return arguments
        try:
            bound = self.whole.bind(*args, **kwargs)
        except TypeError:
            return None
        bound.apply_defaults()
        return bound.arguments


def by_name(parameters: list[Parameter], arguments: Arguments) -> Arguments:
    found: Arguments = {}
    for parameter in parameters:
        value = arguments[parameter.name]
        if parameter.kind is Parameter.VAR_KEYWORD and found.keys().isdisjoint(value):
            found.update(value)
        elif parameter.kind is not Parameter.VAR_POSITIONAL or value:
            found[parameter.name] = value
    return found


def as_arguments(parameters: list[Parameter], given: Arguments) -> Arguments:
    names = {parameter.name for parameter in parameters}
    arguments = {name: value for name, value in given.items() if name in names}
    for parameter in parameters:
        if parameter.kind is Parameter.VAR_KEYWORD and parameter.name not in given:
            arguments[parameter.name] = {name: value for name, value in given.items() if name not in names}
    return arguments
