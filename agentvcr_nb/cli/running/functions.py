"""Imports what a job needs: a tracked function's module, and the functions that it names."""

import importlib
import inspect
import os
import re
import runpy
import sys
import traceback
from collections.abc import Callable, Sequence
from functools import partial, reduce
from pathlib import Path
from typing import Any, TypeVar

from ...api.wire import explain
from ...errors import VCRError
from ...state.values import usercode
from ...trace import Trace
from .. import checks, imports
from ..expressions import Expression
from ..requests import Rerun, Work
from . import guarded
from .job import Access, Job
from .surroundings import on_the_path

T = TypeVar("T")

_NAMED = re.compile(r"(?P<home>[\w.]+|[^'\"(){}\[\]]+\.py):(?P<name>[\w.]+)")


def is_named(text: str) -> bool:
    """Whether it is `module:function` or `file.py:function`. No expression looks like that."""
    return _NAMED.fullmatch(text) is not None or re.fullmatch(r"/.*\.py:[\w.]+", text) is not None


def imported(job: Job, what: str, load: Callable[[], T]) -> T:
    load = partial(imports.deliberately, load)
    try:
        return load() if "imports" in job.access.unguarded else guarded.call(load)
    except guarded.Stopped as stopped:
        advice = 'Move that line into a function, or under `if __name__ == "__main__":`.'
        if not job.access.is_a_servers:
            advice += " If it is harmless, pass --unguarded imports."
        raise VCRError(f"Importing {what} would {stopped}. It was stopped before that. {advice}") from None
    except VCRError:
        raise
    except (Exception, SystemExit) as error:
        raise VCRError(f"Importing {what} raised {explain(error)}{_place(error)}") from None


def _place(error: BaseException) -> str:
    frames = [each for each in traceback.extract_tb(error.__traceback__) if _is_the_users(each.filename)]
    return f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else ""


def _is_the_users(file: str) -> bool:
    return usercode.is_user_file(file) and not Path(file).is_relative_to(Path(__file__).parents[2])


def named(text: str, access: Access) -> str | None:
    """Where the function is that a text stands for. None for an expression."""
    offered = access.functions
    if offered is None:
        return text if is_named(text) else None
    if is_named(text) and text not in offered.values():
        raise VCRError(
            "The server imports only the functions that it was started with (--check): "
            f"{', '.join(offered) or 'there are none'}. Give an expression instead."
        )
    return text if is_named(text) else offered.get(text)


def check_syntax(request: Work, access: Access) -> None:
    """Finds a mistake before a process is started, or a cell is run."""
    stubs = request.stub_with.values() if isinstance(request, Rerun) else ()
    if request.check and named(request.check, access) is None:
        Expression(request.check, ["calls"])
    for text in stubs:
        if _named_stub(text, access) is None:
            Expression(text)


def _named_stub(text: str, access: Access) -> str | None:
    """A function would run with no guard, and with the arguments that the client has brought about."""
    if is_named(text) and access.is_a_servers:
        raise VCRError("The server takes only an expression as a stub, such as {'paid': amount}.")
    return text if is_named(text) else None


def _function(job: Job, text: str) -> Callable[..., object]:
    home, _, name = text.rpartition(":")
    with on_the_path(job.folder):
        variables = imported(job, home, lambda: _variables(home, job.folder))
    first, *rest = name.split(".")
    found = reduce(lambda holder, part: getattr(holder, part, None), rest, variables.get(first))
    if not callable(found):
        raise VCRError(f"{home} has no function {name}.")
    return found


def _variables(home: str, folder: str) -> dict[str, Any]:
    """A file that is not imported yet leaves no module behind, so a kernel reads it anew each time."""
    file = Path(folder, os.path.expanduser(home if home.endswith(".py") else f"{home}.py")).resolve()
    if not home.endswith(".py") and (home in sys.modules or not file.is_file()):
        return vars(importlib.import_module(home))
    if not file.is_file():
        raise VCRError(f"There is no file {file}.")
    for module in usercode.user_modules():
        if (known := vars(module).get("__file__")) and Path(known).resolve() == file:
            return vars(module)
    with on_the_path(str(file.parent)):
        return runpy.run_path(str(file), run_name=f"<{file.stem}>")


def check(
    job: Job, text: str, traces: Sequence[Trace], *, with_scores: bool = False
) -> Callable[[Trace], object]:
    place = named(text, job.access)
    if place is None:
        return checks.check_of(text, traces, with_scores=with_scores)
    function = _function(job, place)
    if not job.access.is_a_servers or inspect.iscoroutinefunction(function):  # an async one is refused
        return function

    def judge(trace: Trace) -> object:
        """The client decides how often it runs, and no budget would count its calls."""
        try:
            return guarded.call(lambda: function(trace))
        except guarded.Stopped as stopped:
            raise VCRError(f"{text} would {stopped}, which the server lets no check do") from None

    return judge


def stub(job: Job, text: str, tool: str, traces: Sequence[Trace]) -> Callable[..., object]:
    place = _named_stub(text, job.access)
    return checks.stub_of(text, tool, traces) if place is None else _function(job, place)
