"""Runs set-up code so that it can neither have an effect nor pay for a model call.

Importing a module or running a cell again repeats whatever it does at its top level. So it runs as a fork of
an empty tape that has no permission and no calls to spare, and the safe boundary decides about each call.
"""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from ...api.header import call_line
from ...data.step_kinds import MODEL, TOOL
from ...engine.frames import bottom
from ...engine.modes import Mode
from ...engine.plan import Plan
from ...engine.program import Program
from ...errors import VCRError, VCRWarning
from ...runner import launch
from ...state.previews import clip
from ...tape.bodies import CellSpec
from ...tape.event_lines import EventLines
from ...tape.log import Log
from ...tape.row import RunRow
from ...traces.recorded import RecordedRun

T = TypeVar("T")


class Stopped(VCRError):
    """The guard has stopped the code. The text says what it was about to do."""


def tools_of(logs: Sequence[Log]) -> list[str]:
    """What the runs knew as unsafe tools. They are held by name, also if the guard sees no effect."""
    named = (name for log in logs for name in log.begin_body().tools)
    called = (e.name for log in logs for e in log.entries if e.kind == TOOL and e.head.unsafe)
    return list(dict.fromkeys([*named, *filter(str.isidentifier, called)]))


def run(program: Program, tools: Sequence[str] = ()) -> object:
    """The program's result. Raises `Stopped`, or whatever the program raises."""
    tape = Log(RunRow("", None, "ok", None, "", None, 0.0), EventLines("", None))
    plan = Plan(None, tools=list(tools), mode=Mode.FOLLOW, tape=tape, at=0, max_calls=0)
    with warnings.catch_warnings(action="ignore", category=VCRWarning):
        started = launch.begin(program, plan)
        started.start()
    if held := RecordedRun(started.run.log).blocked:
        if held.kind == MODEL:
            raise Stopped(f"pay for a call of {clip(held.name)}")
        raise Stopped(f"have an effect: {call_line(held.name, held.input)}")
    if started.error:
        raise started.error
    return started.result


def call(function: Callable[[], T]) -> T:
    found: list[T] = []

    @bottom
    def start(program: Program, between: Callable[[], None]) -> None:
        found.append(function())

    run(Program(CellSpec("", ""), {"__name__": "__main__"}, run=start))
    return found[0]


def statements(program: Program) -> list[Program]:
    """A cell as one program for each of its statements."""
    return [
        replace(program, spec=CellSpec("", ""), codes=[code], assigns_last=False) for code in program.codes
    ]
