"""A call of a tracked function as a program."""

import inspect
import sys
from collections.abc import Callable
from typing import Any

from ...engine.frames import bottom
from ...engine.program import Program
from ...state.tracking.bytecode import is_shell_name
from ...state.values.contents import Globals
from ...state.values.kinds import ATOM, kind_of, type_name
from ...state.values.usercode import is_user_namespace
from ...tape.bodies import CallSpec, CallStyle
from .cells import shell
from .functions import whereabouts


def _invoke(program: Program) -> Any:
    assert program.call
    return program.call["function"](*program.call["args"], **program.call["kwargs"])


def _yields(program: Program) -> bool:
    return isinstance(program.spec, CallSpec) and program.spec.style in ("generator", "async generator")


@bottom
def _run_call(program: Program, between: Callable[[], None]) -> object:
    value = _invoke(program)
    return list(value) if _yields(program) else value


@bottom
async def _arun_call(program: Program, between: Callable[[], None]) -> object:
    value = _invoke(program)
    return [item async for item in value] if _yields(program) else await value


def call(
    function: Callable[..., object],
    style: CallStyle,
    args: tuple[object, ...] = (),
    kwargs: dict[str, object] | None = None,
) -> Program:
    inner = inspect.unwrap(function)
    main = vars(sys.modules["__main__"])
    variables = getattr(inner, "__globals__", main)
    if shell() and not is_user_namespace(variables):  # `--each` may name a library's method
        variables = main
    given = {id(value) for value in (*args, *(kwargs or {}).values()) if kind_of(type(value)) != ATOM}
    is_async = style in ("coroutine", "async generator")
    file, root = whereabouts(getattr(inner, "__globals__", {}))
    return Program(
        CallSpec(type_name(function), style, file=file, root=root),
        variables,
        is_async=is_async,
        run=_arun_call if is_async else _run_call,
        call={"function": function, "args": args, "kwargs": kwargs or {}},
        roots=_holders(variables, given),
        notebook_roots=_holders(main, given) if shell() and variables is not main else [],
    )


def _holders(variables: Globals, given: set[int]) -> list[str]:
    """A client that is passed in is found again by the variable that holds it."""
    return [name for name, value in list(variables.items()) if id(value) in given and not is_shell_name(name)]
