"""Cells and tracked calls as programs, and stored programs made again."""

import __future__

import ast
import contextlib
import importlib
import inspect
import linecache
import sys
import warnings
from collections.abc import Callable
from types import CodeType
from typing import Any

from ..capture.functions import MARK
from ..engine import memory
from ..engine.log import Log
from ..engine.program import Program
from ..engine.snapshots import bottom
from ..model.errors import VCRError
from ..state.contents import MISSING
from ..state.encode import find_named
from ..state.fingerprint import digest
from ..state.kinds import ATOM, kind_of, type_name
from ..state.names import is_shell_name
from . import scripts

_AWAIT = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
_FUTURE = __future__.annotations.compiler_flag


def shell() -> Any:
    ipython = sys.modules.get("IPython")
    return ipython and ipython.get_ipython()


def as_python(source: str) -> str:
    """With IPython's syntax turned into Python, and each line where it was."""
    if ip := shell():
        python = ip.transform_cell(source)
    else:
        from IPython.core.inputtransformer2 import TransformerManager

        python = TransformerManager().transform_cell(source)
    blank = source[: len(source) - len(source.lstrip())].count("\n")
    return "\n" * blank + python.lstrip("\n") if python.strip() else "\n"


def _compile(python: str, raw: str) -> tuple[list[CodeType], bool]:
    """One code for each statement, as IPython runs a cell. Also whether the last one is an assignment."""
    ip = shell()
    if ip:
        file = ip.compile.cache(python, ip.execution_count, raw_code=raw)
        tree = ip.transform_ast(ip.compile.ast_parse(python, filename=file))
    else:
        file = f"<cell {digest(raw)}>"
        linecache.cache[file] = (len(python), None, python.splitlines(keepends=True), file)
        tree = ast.parse(python, file)
    flags = _AWAIT | (ip.compile.flags if ip else 0)
    last = tree.body[-1] if tree.body else None
    codes = []
    for statement in tree.body:
        if statement is last and isinstance(statement, ast.Expr) and not python.rstrip().endswith(";"):
            codes.append(compile(ast.Expression(statement.value), file, "eval", flags, dont_inherit=True))
        else:
            codes.append(compile(ast.Module([statement], []), file, "exec", flags, dont_inherit=True))
            flags |= codes[-1].co_flags & _FUTURE
    return codes, isinstance(last, ast.Assign | ast.AnnAssign)


@bottom
def _run_cell(program: Program, between: Callable[[], None]) -> Any:
    value = None
    for code in program.codes:
        value = eval(code, program.variables)
        between()
    return value


@bottom
async def _arun_cell(program: Program, between: Callable[[], None]) -> Any:
    value = None
    for code in program.codes:
        value = eval(code, program.variables)
        if code.co_flags & inspect.CO_COROUTINE:
            value = await value
        between()
    return value


def cell(source: str, header: str) -> Program:
    """`header` is the magic's line. Raises `SyntaxError`."""
    ip = shell()
    with warnings.catch_warnings(action="ignore", category=SyntaxWarning):
        codes, assigns_last = _compile(f"# {header}\n{as_python(source)}", f"{header}\n{source}")
    is_async = any(code.co_flags & inspect.CO_COROUTINE for code in codes)
    program = uncompiled(source, header)
    program.codes, program.is_async, program.run = codes, is_async, _arun_cell if is_async else _run_cell
    program.assigns_last = assigns_last
    if ip:
        from IPython.core.async_helpers import get_asyncio_loop

        program.idle_loop = get_asyncio_loop
    return program


def uncompiled(source: str, header: str) -> Program:
    ip = shell()
    spec = {"kind": "cell", "source": source, "header": header}
    return Program(spec, ip.user_ns if ip else vars(sys.modules["__main__"]))


def invoke(program: Program) -> Any:
    assert program.call
    return program.call["function"](*program.call["args"], **program.call["kwargs"])


@bottom
def _run_call(program: Program, between: Callable[[], None]) -> Any:
    value = invoke(program)
    return list(value) if program.spec["style"] == "generator" else value


@bottom
async def _arun_call(program: Program, between: Callable[[], None]) -> Any:
    value = invoke(program)
    return [item async for item in value] if program.spec["style"] == "async generator" else await value


def call(
    function: Any, style: str, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
) -> Program:
    inner = inspect.unwrap(function)
    variables = getattr(inner, "__globals__", vars(sys.modules["__main__"]))
    given = {id(value) for value in (*args, *(kwargs or {}).values()) if kind_of(type(value)) != ATOM}
    is_async = style in ("coroutine", "async generator")
    return Program(
        {"kind": "call", "function": type_name(function), "style": style},
        variables,
        is_async=is_async,
        run=_arun_call if is_async else _run_call,
        call={"function": function, "args": args, "kwargs": kwargs or {}},
        # A client that is passed in is found again by the variable that holds it.
        roots=[
            name for name, value in list(variables.items()) if id(value) in given and not is_shell_name(name)
        ],
    )


def _stored_call(spec: dict[str, Any], log: Log) -> Program:
    name = spec["function"]
    with contextlib.suppress(ImportError):
        importlib.import_module(name.partition(":")[0])
    found = find_named(name)
    found = getattr(found, "__func__", found)
    function = memory.functions.get(log.id) if found is MISSING else getattr(found, MARK, found)
    if function is None:
        module, _, qualname = name.partition(":")
        raise VCRError(
            f"The run is a call of {qualname} in {module}, which is not defined here. Define it first."
        )
    return call(function, spec["style"])


def _stored_test(spec: dict[str, Any], log: Log) -> Program:
    raise VCRError(f"This is the recording of the test {spec['function']}. Run it with pytest.")


KINDS: dict[str, Callable[[dict[str, Any], Log], Program]] = {
    "cell": lambda spec, log: cell(spec["source"], spec["header"]),
    "call": _stored_call,
    "script": scripts.stored,
    "test": _stored_test,
}


def stored(log: Log, reveal: Callable[[str], str]) -> Program:
    masked = scripts.as_it_is_now(log.body(0)["program"], log)
    spec = {name: reveal(value) if type(value) is str else value for name, value in masked.items()}
    try:
        return KINDS[spec["kind"]](spec, log)
    except SyntaxError as error:
        raise VCRError(f"The recorded cell does not compile: {error}. Fix it, and record it again.") from None


def shown(log: Log) -> str:
    """What a fork would run."""
    spec = log.body(0)["program"]
    return spec.get("source") or f"{spec.get('function')}(...)"
