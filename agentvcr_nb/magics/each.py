"""`%%record NAME --each FUNC`: the cell is no run, and NAME gets the table of FUNC's calls."""

import argparse
import dataclasses
import sys
from typing import Any

from IPython.display import display

from .. import stored_runs
from ..analysis.units import counted
from ..engine.plan import Plan
from ..engine.program import Program
from ..errors import VCRError, warn
from ..runner.each import EachCall
from ..state.tracking.bytecode import assigned_first
from ..traces.recorded import RecordedRun
from .output import plan_for


class EachCell:
    """One execution of such a cell."""

    context = None

    def __init__(self, shell: Any, program: Program, given: argparse.Namespace) -> None:
        self._shell, self._given = shell, given
        self._store = plan_for(given).store
        self._each = EachCall(given.each, shell.user_ns, self._plan, has_files=bool(given.files))
        self._is_hooked = self._each.hook()
        # A cell that does not compile has no code, and IPython is about to say so.
        is_defined_there = not program.codes or given.each.partition(".")[0] in assigned_first(program.codes)
        if not (self._is_hooked or is_defined_there):
            raise VCRError(
                f"--each {given.each}: there is no such function, and the cell does not define it."
            )

    def _plan(self) -> Plan:
        plan = plan_for(self._given)
        return dataclasses.replace(plan, store=self._store, name=self._given.each, made_by="track")

    def between(self) -> None:
        self._is_hooked = self._each.hook() or self._is_hooked

    def finish(self, result: object, error: BaseException | None) -> None:
        given, each = self._given, self._each
        each.close()
        self._shell.user_ns[given.name] = table = stored_runs.table_of(each.runs, self._store)
        if not each.runs and not error:
            missed = "was never called" if self._is_hooked else "was never defined"
            warn(f"Nothing was recorded: {given.each} {missed} in this cell.")
        elif not given.quiet:
            display(table)
        if each.troubled:
            first = each.troubled[0]
            print(
                f"check() finds a problem in {counted(len(each.troubled), 'run')}. In "
                f"vcr.load({first.id!r}): {RecordedRun(first).check().problems[0].message}",
                file=sys.stderr,
            )
