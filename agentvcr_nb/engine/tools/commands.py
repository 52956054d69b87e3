"""Makes a step of a command that no tool owns, as where the agent's loop runs it in a line of its own."""

import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from ...data.step_kinds import TOOL
from ...state.values.usercode import PACKAGE, is_user_frame
from ..call import Arguments, Call, Outcome
from ..calls import drivers
from ..context import current
from ..guard.housekeeping import is_housekeeping_effect
from ..hooks.patches import Patches
from ..hooks.swap import swap
from ..run import run_of
from .finder import finder_of

_NAME = "subprocess"
_MATTER = ("cwd", "input")
"""The options that say what is run. The environment differs in each process."""


@dataclass
class _Run(Call):
    """A call of `subprocess.run`."""

    is_text: bool = False

    def answered(self, output: object) -> Outcome:
        """A text stands for what the command has printed."""
        if isinstance(output, str):
            printed = output if self.is_text else output.encode()
            output = subprocess.CompletedProcess(self.input["command"], 0, printed, printed[:0])
        return super().answered(output)


def _is_the_users_own() -> bool:
    """A library may run a command only once in a process, so that a replay would lack the step."""
    frame = sys._getframe(1)
    while frame.f_back and str(frame.f_globals.get("__name__")).partition(".")[0] in (PACKAGE, "subprocess"):
        frame = frame.f_back
    return is_user_frame(frame)


def _described(command: object, options: Arguments, function: str) -> Call:
    words = list(command) if isinstance(command, list | tuple) else [command]
    texts = [os.fsdecode(word) if isinstance(word, bytes | os.PathLike) else str(word) for word in words]
    as_started = ["/bin/sh", "-c", *texts] if options.get("shell") else texts
    programs = [os.path.basename(each[0].partition(" ")[0]) for each in (texts, as_started) if each]
    given = {"command": command, **{name: options[name] for name in _MATTER if options.get(name) is not None}}
    aliases = (" ".join(as_started), *programs)
    if function != "run":
        return Call(TOOL, _NAME, given, aliases=aliases)
    is_text = any(options.get(name) for name in ("text", "encoding", "errors", "universal_newlines"))
    return _Run(TOOL, _NAME, given, aliases=aliases, is_text=is_text)


def _taped(real: Callable[..., Any], args: tuple[object, ...], kwargs: Arguments) -> object:
    context = current()
    # What a command writes to a file object of the agent's cannot be served.
    has_files = any(not isinstance(kwargs.get(name), int | None) for name in ("stdin", "stdout", "stderr"))
    if context is None or context.in_call or has_files or len(args) != 1 or is_housekeeping_effect(_NAME):
        return real(*args, **kwargs)
    plain = _described(args[0], kwargs, real.__name__)
    call = finder_of(run_of(context)).unowned(plain, context, is_the_users=_is_the_users_own())
    if call is None:
        return real(*args, **kwargs)

    def make(edited: Arguments) -> object:
        given = dict(call.arguments_for(edited))
        return real(given.pop("command"), **{**kwargs, **given})

    return drivers.call(context, call, make)


def tape_commands(patches: Patches) -> None:
    """`check_output`, `check_call` and `getoutput` come through these."""
    for function in (subprocess.run, subprocess.call):
        if type(function) is FunctionType:  # else a test has put a mock there
            swap(function, _taped, patches)
    patches.wrap(os, "system", lambda original: lambda *args, **kwargs: _taped(original, args, kwargs))
