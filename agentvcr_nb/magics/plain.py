"""A plain `%%record` cell is run by IPython itself, so that it behaves as any other cell does.

A cell magic would have to run the body on its own, which breaks top-level `await` and moves the lines
of tracebacks. So the magic's line is rewritten, and the run starts and ends in IPython's events.
"""

import argparse
import re
import traceback
from typing import Any

from ..engine.context import within
from ..engine.frames import bottom
from ..engine.interrupts import uninterrupted
from ..engine.program import Program
from ..errors import VCRError, warn
from ..runner import programs
from . import flags
from .each import EachCell
from .output import Output, begin, end_paused_run, plan_for

_HEADER = re.compile(r"\s*%%record(?=\s|$)([^\n]*)\n?")


def _plain(cell: str) -> tuple[argparse.Namespace, str, str] | None:
    """The flags, the line and the body of a cell that IPython can run itself, or else None."""
    found = _HEADER.match(cell)
    if found is None:
        return None
    try:
        given = flags.record(found[1])
    except VCRError:
        return None
    if given.replay is not None or given.breaks:
        return None
    return given, found[1].strip(), cell[found.end() :]


def _is_inside_another_magic() -> bool:
    """A magic such as `%%time` runs its body without IPython's events, so `%%record` must run it itself."""
    for frame, _ in traceback.walk_stack(None):
        if frame.f_code.co_name in ("run_cell", "run_cell_magic"):
            return frame.f_code.co_name == "run_cell_magic"
    return False


class _WholeCell:
    """A cell that is one run."""

    def __init__(self, shell: Any, program: Program, given: argparse.Namespace) -> None:
        self._shell, self._started = shell, begin(shell, program, plan_for(given), given)
        self._output = Output(shell, self._started, given)
        self.context, self.between = self._started.run.context, self._started.between

    def finish(self, result: object, error: BaseException | None) -> None:
        try:
            self._started.close(result, error)
            self._output.finish()
        except Exception:
            self._shell.user_ns[self._output.trace.name] = self._output.trace
            raise


class PlainCells:
    """Records the cells that IPython runs itself, from its events before and after a cell."""

    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._running: tuple[_WholeCell | EachCell, object] | None = None
        self._refusal: BaseException | None = None
        self._depth = 0
        self._result: object = None
        """While a statement of the recorded cell runs: where IPython will put the cell's value."""

    def install(self) -> None:
        bottom(type(self._shell).run_code)
        self._shell.input_transformers_cleanup.append(self._rewrite)
        self._shell.events.register("pre_run_cell", self._begin)
        self._shell.events.register("post_run_cell", self._end)

    def uninstall(self) -> None:
        self._shell.input_transformers_cleanup.remove(self._rewrite)
        self._shell.events.unregister("pre_run_cell", self._begin)
        self._shell.events.unregister("post_run_cell", self._end)

    def _rewrite(self, lines: list[str]) -> list[str]:
        found = _plain("".join(lines)) if lines and lines[0].startswith("%%record") else None
        if found is None or _is_inside_another_magic():
            return lines
        _, line, body = found
        return [f"%record {line}\n", *programs.as_python(body).splitlines(keepends=True)]

    def confirm(self) -> None:
        """Runs as the rewritten first line, and stops the cell if its recording has not started."""
        refusal, self._refusal = self._refusal, None
        if isinstance(refusal, KeyboardInterrupt):
            raise refusal
        if refusal:
            raise flags.FlagError(f"%%record: {refusal} The cell has not run.")
        if self._running is None or self._depth:
            raise flags.FlagError(
                "%%record must be the first line of a cell, and cannot be inside another recording."
            )

    def _begin(self, info: Any) -> None:
        if self._running:
            self._depth += 1
            return
        found = _plain(info.raw_cell or "")
        if found is None:
            return
        given, line, body = found
        try:
            program = programs.cell(body, f"%%record {line}")
        except Exception:  # IPython is about to report it
            program = programs.uncompiled(body, f"%%record {line}")
        try:
            end_paused_run()
            with uninterrupted():
                recording = (EachCell if given.each else _WholeCell)(self._shell, program, given)
                self._running = (recording, self._hook(recording))
        except (Exception, KeyboardInterrupt) as error:
            # IPython would go on with the cell, whatever is raised here. Its first line raises it again.
            self._refusal = error

    def _hook(self, recording: _WholeCell | EachCell) -> object:
        shell, own = self._shell, vars(self._shell).get("run_code")
        original = shell.run_code

        async def run_code(*args: object, **kwargs: object) -> Any:
            if self._result is not None:  # the agent runs a cell of its own, which stays a part of its step
                return await original(*args, **kwargs)
            self._result = shell.displayhook.exec_result
            try:
                with within(recording.context):
                    failed = await original(*args, **kwargs)
            finally:
                self._result = None
            recording.between()
            return failed

        shell.run_code = run_code
        return own

    def _end(self, result: Any) -> None:
        if self._result is not None:  # IPython forgets it at the end of a cell inside the recorded one
            self._shell.displayhook.exec_result = self._result
        if result is not None and not result.info.raw_cell.strip():
            return  # IPython tells of the end of an empty cell, and not of its start
        if self._depth or self._running is None:
            self._depth = max(0, self._depth - 1)
            return
        (recording, own), self._running = self._running, None
        if own is None:
            vars(self._shell).pop("run_code", None)
        else:
            self._shell.run_code = own
        # An interrupt of an awaiting cell leaves no result.
        error = KeyboardInterrupt() if result is None else result.error_before_exec or result.error_in_exec
        try:
            with uninterrupted():
                recording.finish(result and result.result, error)
        except Exception as fault:
            warn(f"The recorder failed at the end of the cell: {fault!r}")
