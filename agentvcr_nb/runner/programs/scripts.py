"""A script as a program. It runs as `python script.py` would, also when a notebook forks it."""

import __future__

import ast
import asyncio
import builtins
import contextlib
import json
import linecache
import os
import sys
import threading
import tokenize
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import thread as pools
from itertools import pairwise
from types import CodeType, ModuleType

from msgspec.structs import replace

from ...engine.concurrency.event_loop import without_the_current_task
from ...engine.frames import bottom
from ...engine.program import Program
from ...engine.rewind.environment import set_environment
from ...errors import VCRError, warn
from ...secrets.vault import vault
from ...state.values import usercode
from ...tape.bodies import ScriptSpec
from ...tape.log import Log

_FUTURE = __future__.annotations.compiler_flag


def script(file: str, arguments: Sequence[str] = ()) -> Program:
    """The program of a script file. Raises `SyntaxError`."""
    for word, following in pairwise([*arguments, ""]):
        flag, equals, value = word.partition("=")
        if equals or flag.startswith("-"):
            vault.named(flag, value if equals else following)
    return _program(
        ScriptSpec(os.path.abspath(file), os.getcwd(), json.dumps([file, *arguments]), read(file))
    )


def read(file: str) -> str:
    try:
        with tokenize.open(file) as opened:
            return opened.read()
    except OSError as error:
        raise VCRError(f"Cannot read {file}: {error.strerror}. Give the path of a Python script.") from None
    except (SyntaxError, UnicodeError):
        raise VCRError(f"{file} is not Python source text. Give the path of a Python script.") from None


def as_it_is_now(spec: ScriptSpec, log: Log) -> ScriptSpec:
    """The script with today's source, so that a fix runs. Someone else's path is not read."""
    if log.is_foreign() or not os.path.isfile(spec.path):
        return spec
    source = read(spec.path)
    vault.learn_source(source)
    if vault.mask(source) != spec.source:
        warn(f"{spec.path} has changed since run {log.id}. The file runs as it is now.")
    return replace(spec, source=source)


def stored(spec: ScriptSpec) -> Program:
    try:
        return _program(spec)
    except SyntaxError as error:
        raise VCRError(f"{spec.path} does not compile: {error}. Fix it, and try again.") from None


def _program(spec: ScriptSpec) -> Program:
    path, source = spec.path, spec.source
    codes = list(_statements(source, path))
    linecache.cache[path] = (len(source), None, source.splitlines(keepends=True), path)
    module = ModuleType("__main__")
    vars(module).update(__file__=path, __cached__=None, __builtins__=builtins, __annotations__={})
    if not usercode.is_user_namespace(vars(module)):  # it has no .py, or is installed
        usercode.adopt("__main__")

    @bottom
    def run(program: Program, between: Callable[[], None]) -> None:
        with _as_main(module, spec), _outside_the_loop(), _until_its_threads_end():
            for code in program.codes:
                exec(code, program.variables)
                between()

    return Program(spec, vars(module), codes, run=run)


def _statements(source: str, path: str) -> Iterator[CodeType]:
    """Compiles the statements one by one, so that a tool is hooked as soon as it is defined."""
    flags = 0
    for at, statement in enumerate(ast.parse(source, path).body):
        # Compiled alone, any string would become the script's `__doc__`.
        is_constant = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
        if at == 0 or not is_constant:
            code = compile(ast.Module([statement], []), path, "exec", flags, dont_inherit=True)
            flags |= code.co_flags & _FUTURE
            yield code


@contextlib.contextmanager
def _as_main(module: ModuleType, spec: ScriptSpec) -> Iterator[None]:
    """Gives the script the process, and takes back what scripts commonly change in it."""
    main, argv, path, streams = sys.modules["__main__"], sys.argv, sys.path[:], (sys.stdout, sys.stderr)
    environment = dict(os.environ)
    sys.modules["__main__"], sys.argv = module, json.loads(spec.argv)
    sys.path.insert(0, os.path.dirname(os.path.realpath(spec.path)))
    try:
        with contextlib.chdir(spec.folder if os.path.isdir(spec.folder) else "."):
            yield
    finally:
        sys.modules["__main__"], sys.argv, sys.path[:] = main, argv, path
        sys.stdout, sys.stderr = streams
        set_environment(environment)


@contextlib.contextmanager
def _outside_the_loop() -> Iterator[None]:
    """A script starts a loop of its own, which asyncio refuses while a kernel's is running."""
    loop = asyncio._get_running_loop()
    if loop is None:
        yield
        return
    with without_the_current_task(loop), contextlib.closing(asyncio.new_event_loop()) as own:
        asyncio._set_running_loop(None)
        asyncio.set_event_loop(own)
        try:
            yield
        finally:
            asyncio.set_event_loop(loop)
            asyncio._set_running_loop(loop)


@contextlib.contextmanager
def _until_its_threads_end() -> Iterator[None]:
    """Waits for the script's threads, as Python does at exit, but not for a pool's, which never end."""
    before = set(threading.enumerate())
    yield
    while left := [
        thread
        for thread in threading.enumerate()
        if thread not in before and not thread.daemon and thread not in pools._threads_queues
    ]:
        left[0].join()
