"""Describes the call of a framework's tool, which is mostly a function of the user's."""

import functools
import inspect

from ...data.step_kinds import TOOL
from ...state.values import kinds
from ...state.values.usercode import is_user_class, is_user_function
from ..call import Arguments, Call
from ..run import Run
from .finder import finder_of
from .functions import innermost


def tool_call(run: Run, name: str, arguments: Arguments, body: object, context: object) -> Call:
    """`body` is what the tool runs. `context` is an object that the framework hands it, and it may change."""
    finder_of(run).named.covered(name)
    while isinstance(body, functools.partial):
        body = body.func
    if is_user_class(type(body)) and callable(body):
        body = body.__call__
    safe = getattr(body, "__agentvcr_fields__", {}).get("safe", False)
    function = innermost(body)
    if not is_user_function(function):
        return Call(TOOL, name, arguments, safe=safe)
    owner = body.__self__ if inspect.ismethod(body) else None
    receiver, target = owner, ""
    if kinds.kind_of(type(context)) not in (kinds.ATOM, kinds.SCALAR):
        receiver = context if owner is None else (owner, context)
        target = "" if owner is None else run.recorder.variables.snapshots.identity(owner)
    elif context is not None:
        target = repr(context)
    return Call(TOOL, name, arguments, safe=safe, function=function, receiver=receiver, target=target)
