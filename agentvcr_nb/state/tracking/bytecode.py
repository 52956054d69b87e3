"""Reads from bytecode which names a piece of code can reach, and whether two functions are the same."""

import dis
import functools
import gc
import re
import sys
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

from ..codec.fingerprint import digest
from ..values.kinds import library_of
from ..values.usercode import code_of, is_user_class, is_user_function

_GLOBAL = {f"{verb}_{noun}" for verb in ("LOAD", "STORE", "DELETE") for noun in ("NAME", "GLOBAL")}
_DYNAMIC = {"globals", "eval", "exec", "vars", "get_ipython"}
_SHELL = re.compile(r"In|Out|exit|quit|get_ipython|_{1,3}|_(i+|[iod]h|i?\d+|exit_code)|__\w+__")
_INSIDE_A_DESCRIPTOR = ("__func__", "fget", "fset", "func", "__wrapped__")
_LEAD_EVERYWHERE = (type, ModuleType, FrameType, CodeType)
_SEARCHED = 20_000
_PADDING = ("PUSH_NULL", "EXTENDED_ARG", "NOP")


@dataclass(frozen=True)
class Names:
    """The global variables, attributes and imported modules that a piece of code mentions."""

    variables: tuple[str, ...]
    attributes: tuple[str, ...]
    modules: tuple[str, ...]
    dynamic: bool
    """Whether it can also reach variables whose names it computes."""


def is_shell_name(name: str) -> bool:
    return _SHELL.fullmatch(name) is not None


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


@functools.lru_cache(maxsize=4096)
def names_in(code: CodeType) -> Names:
    steps = [step for part in _nested(code) for step in dis.get_instructions(part)]
    variables = [step.argval for step in steps if step.opname in _GLOBAL]
    dynamic = not _DYNAMIC.isdisjoint(variables)
    if dynamic:  # as in a %magic's line, or globals()["name"]
        variables += re.findall(r"[^\W\d]\w*", " ".join(texts_in(code)))
    return Names(
        tuple(dict.fromkeys(name for name in variables if not is_shell_name(name))),
        tuple(name for part in _nested(code) for name in part.co_names if not is_shell_name(name)),
        tuple(step.argval for step in steps if step.opname == "IMPORT_NAME"),
        "globals" in variables or "eval" in variables,
    )


def texts_in(code: CodeType) -> list[str]:
    return [constant for part in _nested(code) for constant in part.co_consts if isinstance(constant, str)]


@functools.lru_cache(maxsize=4096)
def computed_attributes(code: CodeType) -> tuple[str, ...]:
    """How the names start that it gives to `getattr`. One that is all computed starts with an empty text."""
    steps = [step for part in _nested(code) for step in dis.get_instructions(part)]
    calls = (at for at, step in enumerate(steps) if (step.opname, step.argval) == ("LOAD_GLOBAL", "getattr"))
    return tuple(_start_of_the_second_argument(steps[at + 1 :]) for at in calls)


def _start_of_the_second_argument(steps: list[dis.Instruction]) -> str:
    """It is loaded right after the last step that leaves only the first argument on the stack."""
    depth, start = 0, ""
    for step in steps:
        is_next = depth == 1
        if (depth := depth + dis.stack_effect(step.opcode, step.arg)) <= 0 and step.opname not in _PADDING:
            break
        if is_next:
            is_a_text = step.opname == "LOAD_CONST" and type(step.argval) is str
            start = step.argval.partition("%")[0] if is_a_text else ""
        if depth <= 3 and step.argval in ("join", "format"):
            start = ""
    return start


def assigned_first(codes: list[CodeType]) -> set[str]:
    """The names that top-level code sets before it reads them."""
    first: dict[str, bool] = {}
    for code in codes:
        for step in dis.get_instructions(code):
            if step.opname in _GLOBAL:
                first.setdefault(step.argval, step.opname.startswith("STORE"))
    return {name for name, stored in first.items() if stored}


def methods_of(cls: type) -> Iterator[FunctionType]:
    """The user's functions in a class and its bases, also those inside properties and other descriptors."""
    for base in filter(is_user_class, cls.__mro__):
        for member in list(vars(base).values()):
            if hasattr(type(member), "__get__"):
                inside = [getattr(member, attribute, None) for attribute in _INSIDE_A_DESCRIPTOR]
                yield from filter(is_user_function, inside)
            if is_user_function(member):
                yield member


def user_things_inside(
    handle: object, unsearched: set[str], seen: dict[int, object], most: int = _SEARCHED
) -> Iterator[object]:
    """The user's functions and objects that a library's object holds, such as a graph's nodes.

    The objects of the `unsearched` packages are passed by. `seen` gets all that is met, by id.
    """
    todo: deque[Any] = deque([handle])
    seen[id(handle)] = handle
    while todo and len(seen) < most:
        held = todo.popleft()
        cls = type(held)
        if is_user_function(held) or (held is not handle and is_user_class(cls)):
            yield held
        elif issubclass(cls, type) and "<locals>" in held.__qualname__:
            # A decorator has made this class around a function.
            todo += [member for member in vars(held).values() if type(member) is staticmethod]
        elif not issubclass(cls, _LEAD_EVERYWHERE) and library_of(cls) not in unsearched:
            # A library function's globals are left out, and only its closure is searched.
            inside = (held.__closure__ or ()) if cls is FunctionType else gc.get_referents(held)
            fresh = {id(x): x for x in inside if gc.is_tracked(x) and id(x) not in seen}
            seen.update(fresh)
            todo += fresh.values()


def code_hash(function: FunctionType) -> str:
    """Equal for the same code on other lines or in another cell. It starts with Python's version."""
    return f"{sys.version_info[0]}.{sys.version_info[1]}:{_hash(code_of(function))}"


def same_code(a: str | None, b: str | None) -> bool:
    """Bytecode of two Python versions cannot be compared. Calling it the same never repeats an effect."""
    return a == b or a is None or b is None or a.partition(":")[0] != b.partition(":")[0]


@functools.lru_cache(maxsize=1024)
def _hash(code: CodeType) -> str:
    # How a call is compiled depends on what else was compiled with it, and so do the jump distances.
    steps = [step for step in dis.get_instructions(code) if step.opname not in _PADDING]
    position = {step.offset: at for at, step in enumerate(steps)}
    parts = []
    for step in steps:
        value = step.argval
        if step.opcode in dis.hasjrel:
            value = next((at for offset, at in position.items() if offset >= step.argval), -1)
        elif isinstance(value, CodeType):
            value = _hash(value)
        elif isinstance(value, frozenset):
            value = sorted(map(repr, value))
        parts.append((step.opname.replace("LOAD_METHOD", "LOAD_ATTR"), value))
    return digest(repr(parts))
