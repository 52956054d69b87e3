"""Tells whether a kernel still has the code that is on disk."""

import ast
import contextlib
import inspect
import os
from collections import Counter
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType

from ...state.values import usercode


def outdated_files(since: float) -> list[str]:
    """The user's modules whose files were edited after a time, and are no longer what this process runs."""
    found = []
    for module in usercode.user_modules():
        file = vars(module).get("__file__")
        with contextlib.suppress(OSError):
            if file and os.path.getmtime(file) > since and not _is_as_on_disk(module, file):
                found.append(file)
    return found


def _is_as_on_disk(module: ModuleType, file: str) -> bool:
    with open(file, "rb") as opened:
        source = opened.read()
    try:
        tree = ast.parse(source)
        on_disk = set(_codes(compile(tree, file, "exec", dont_inherit=True)))
    except (SyntaxError, ValueError):
        return False
    variables = vars(module)
    classes = [value for value in variables.values() if isinstance(value, type)]
    values = [*variables.values(), *(value for cls in classes for value in vars(cls).values())]
    functions = [inspect.unwrap(value) for value in values if type(value) is FunctionType]
    codes = [usercode.code_of(each) for each in functions if type(each) is FunctionType]
    if any(code.co_filename == file and code not in on_disk for code in codes):
        return False
    return all(name in variables and variables[name] == value for name, value in _constants(tree).items())


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _codes(inner)


def _constants(tree: ast.Module) -> dict[str, object]:
    """The names in capitals that are given a text or a number, and nothing else."""
    names = [
        node for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    ]
    assigned = Counter(node.id for node in names)
    found: dict[str, object] = {}
    for node in tree.body:
        match node:
            case ast.Assign([ast.Name(name)], ast.Constant(str() | int() | float() as value)):
                if name.isupper() and assigned[name] == 1:
                    found[name] = value
    return found
