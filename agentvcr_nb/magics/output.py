"""What both ways of running a recorded cell share: its plan, and its output."""

import argparse
import contextlib
import importlib
import sys
from collections.abc import Callable
from typing import Any

from IPython.display import display

from ..engine import operation
from ..engine.operation import Operation
from ..engine.plan import Plan
from ..engine.program import Program
from ..errors import warn
from ..runner import file_options, launch, options
from ..store.locate import open_store
from ..trace import Trace
from ..traces.recorded import RecordedRun


def plan_for(given: argparse.Namespace) -> Plan:
    plan = Plan(
        open_store(given.store), given.name, "record", given.tools, file_options.of_a_recording(given.files)
    )
    if given.seed is not None:
        plan.edits.append(options.seed_flag(given.seed))
    return plan


def begin(shell: Any, program: Program, plan: Plan, given: argparse.Namespace) -> Operation:
    if not given.quiet and getattr(shell, "kernel", None):
        # This is imported before the run's clock starts, since the first import takes a second.
        with contextlib.suppress(ImportError):
            importlib.import_module("..views.timeline", __package__)
    return launch.begin(program, plan)


def end_paused_run() -> None:
    if paused := operation.paused():
        paused.abort()
        warn(f"Run {paused.run.log.id} was still paused at a breakpoint, and has been aborted.")


class Output:
    """The trace under a cell: a timeline that fills while it runs, and is saved as a static summary."""

    def __init__(self, shell: Any, started: Operation, given: argparse.Namespace) -> None:
        self._shell, self._name = shell, given.name
        self.trace = Trace(RecordedRun(started.run.log), label=given.name)
        self._quiet = given.quiet
        self._update: Callable[[], None] | None = None
        if not given.quiet and getattr(shell, "kernel", None):
            with contextlib.suppress(Exception):
                self._update = self.trace.timeline()._display_updatable()

    def finish(self) -> None:
        self._shell.user_ns[self._name] = self.trace
        if self._update:
            self._update()
        elif not self._quiet:
            display(self.trace)
        elif told := self.trace.blocked or self.trace.divergence:
            warn(str(told))
        if problems := self.trace.check().problems:
            more = f" ({len(problems) - 1} more)" if len(problems) > 1 else ""
            fix = f" {problems[0].fix}" if problems[0].kind == "files" else ""
            print(f"{self._name}.check(): {problems[0].message}{fix}{more}", file=sys.stderr)
