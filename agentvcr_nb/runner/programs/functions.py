"""Finds the function of a tracked call again, in a process that may never have imported it."""

import ast
import contextlib
import importlib
import os
import sys
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from types import ModuleType
from typing import Any

from ...engine import exceptions
from ...engine.live_objects import unstored
from ...engine.tools.functions import MARK
from ...errors import VCRError
from ...session import session
from ...state.codec.encode import find_named
from ...state.values.contents import MISSING
from ...tape.bodies import CallSpec
from ...tape.log import Log
from . import scripts

is_importing: ContextVar[bool] = ContextVar("agentvcr_is_importing", default=False)
"""A tracked function that is called meanwhile would pay and act again, so it refuses."""


class _Scripts(dict[str, tuple[str, ModuleType]]):
    """The source and the module of each script that was loaded for its functions, by its path."""


_loaded = session.part(_Scripts)


@contextlib.contextmanager
def as_main(module: ModuleType) -> Iterator[None]:
    main, sys.modules["__main__"] = sys.modules["__main__"], module
    try:
        yield
    finally:
        sys.modules["__main__"] = main


def find(spec: CallSpec, log: Log) -> tuple[Callable[..., Any], ModuleType | None]:
    """The function, and the script that it is in, if that had to be loaded."""
    module, _, qualname = spec.function.partition(":")
    # Someone else's paths mean nothing here.
    is_here = os.path.isfile(spec.file) and not log.is_foreign()
    if module != "__main__":
        _import(module, spec.root if is_here else "")
    own_file = getattr(sys.modules["__main__"], "__file__", None)
    is_another_script = (
        module == "__main__" and is_here and own_file and os.path.abspath(own_file) != spec.file
    )
    found, script = MISSING if is_another_script else find_named(spec.function), None
    if found is MISSING and module == "__main__" and is_here and "<" not in qualname:
        with as_main(script := _script(spec)):
            found = find_named(spec.function)
    found = getattr(found, "__func__", found)
    function = unstored.objects(log.id).function if found is MISSING else getattr(found, MARK, found)
    if function is None:
        raise VCRError(
            f"The run is a call of {qualname} in {module}, which is not defined here. Define it first."
        )
    return function, script


@contextlib.contextmanager
def _importing(what: str, root: str) -> Iterator[None]:
    # The folder stays on the path, since the agent may import more as it runs.
    if root and root not in sys.path:
        sys.path.append(root)
    token = is_importing.set(True)
    try:
        yield
    except VCRError:
        raise
    except (Exception, SystemExit) as error:
        raise VCRError(f"The run needs {what}, whose import raised {exceptions.describe(error)}") from error
    finally:
        is_importing.reset(token)


def _import(module: str, root: str) -> None:
    if module in sys.modules:
        return
    with _importing(module, root):
        try:
            importlib.import_module(module)
        except ModuleNotFoundError as missing:
            if not f"{module}.".startswith(f"{missing.name}."):
                raise


def _is_the_main_block(statement: ast.stmt) -> bool:
    tests = ("__name__ == '__main__'", "'__main__' == __name__")
    return isinstance(statement, ast.If) and ast.unparse(statement.test) in tests


def _script(spec: CallSpec) -> ModuleType:
    """Runs what an import of the script would, but under the name `__main__`, which the run knows it by."""
    source = scripts.read(spec.file)
    if spec.file in _loaded and _loaded[spec.file][0] == source:
        return _loaded[spec.file][1]
    module = ModuleType("__main__")
    package = os.path.relpath(os.path.dirname(spec.file), spec.root).replace(os.sep, ".").strip(".")
    vars(module).update(__file__=spec.file, __package__=package)
    with _importing(spec.file, spec.root), as_main(module):
        tree = ast.parse(source, spec.file)
        if not any(map(_is_the_main_block, tree.body)):
            raise VCRError(
                f"The run is a call of a function in {spec.file}, and importing that would run the script "
                'again. Put the script\'s work under `if __name__ == "__main__":`.'
            )
        tree.body = [statement for statement in tree.body if not _is_the_main_block(statement)]
        exec(compile(tree, spec.file, "exec", dont_inherit=True), vars(module))
    _loaded[spec.file] = source, module
    return module


def whereabouts(variables: dict[str, Any]) -> tuple[str, str]:
    """The file of the module with these globals, and the folder that it is imported from."""
    file = variables.get("__file__")
    if not isinstance(file, str):
        return "", ""
    root = os.path.dirname(file := os.path.abspath(file))
    package = variables.get("__package__") or ""
    for _ in filter(None, package.split(".")):
        root = os.path.dirname(root)
    return file, root
