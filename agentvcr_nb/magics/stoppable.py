"""Cells that can be stopped or held halfway, and that we therefore run ourselves."""

import argparse
from pathlib import Path
from typing import Any

from .. import stored_runs
from ..engine import current, exceptions
from ..engine.concurrency import event_loop
from ..engine.interrupts import uninterrupted
from ..engine.plan import Plan
from ..engine.program import Program
from ..runner import breakpoints, planning, programs
from ..runner.options import Options
from ..store import locate
from ..tape.log import Log
from ..trace import Trace
from ..traces import catalog
from ..traces.base import readable
from ..traces.recorded import RecordedRun
from ..workspace.roots import Roots
from .each import EachCell
from .flags import FlagError
from .output import Output, begin, end_paused_run, plan_for


def _run(shell: object, program: Program, plan: Plan, given: argparse.Namespace) -> object:
    started = output = None
    try:
        with uninterrupted():
            started = begin(shell, program, plan, given)
            output = Output(shell, started, given)
        started.start()
    except KeyboardInterrupt as interrupt:
        if started:
            started.interrupted(interrupt)
        raise
    finally:
        if output:
            output.finish()
    if started.error and (plan.mode.keeps_state or isinstance(started.error, KeyboardInterrupt)):
        exceptions.tidy(started.error)
        raise started.error
    return started.result


def _run_each(shell: object, program: Program, given: argparse.Namespace) -> object:
    recording, failure = EachCell(shell, program, given), None
    try:
        result = program.run(program, recording.between)
        return event_loop.complete(result, program.idle_loop) if program.is_async else result
    except BaseException as error:
        failure = error
        raise
    finally:
        recording.finish(None, failure)


def _tape(given: argparse.Namespace) -> Log | Trace | None:
    """The run that `--replay` names: a log if it was recorded here, and a `Trace` if it is imported."""
    if given.replay:
        loaded = stored_runs.load(Path(given.replay))
        return loaded._run.log if isinstance(loaded._run, RecordedRun) else loaded
    store = locate.open_store(given.store)
    return catalog.newest([store] if locate.exists(store) else [], name=given.name, made_by="record")


def _files_to_rerun(asked: Roots | None, recorded: Roots | None, tape: Log) -> Roots | None:
    then, now = ([root.name for root in roots.named] if roots else [] for roots in (recorded, asked))
    if now and sorted(then) != sorted(now):
        raise FlagError(
            f"%%record: run {tape.id} has {' '.join(f'--files {name}' for name in then) or 'no files'}, so "
            "its steps cannot be served with others. Record once without --replay. The cell has not run."
        )
    return asked or recorded


def record(shell: object, given: argparse.Namespace, line: str, cell: str) -> Any:
    if current():
        raise FlagError("%%record must be the first line of a cell, and cannot be inside another recording.")
    end_paused_run()
    if given.each:
        return _run_each(shell, programs.cell(cell, f"%%record {line}"), given)
    plan = plan_for(given)
    tape = None if given.replay is None else _tape(given)
    if isinstance(tape, Trace):
        planning.follow_imported(readable(tape), plan)
    elif tape:
        asked, plan = plan, planning.rerun_cell(tape, given.name, given.trust)
        plan.tools = asked.tools or plan.tools
        plan.files = _files_to_rerun(asked.files, plan.files, tape)
        seeds = [edit.after for edit in plan.edits if edit.kind == "seed"]
        plan.edits += asked.edits if seeds[-1:] != [given.seed] else []
    plan.breaks = breakpoints.parse(given.breaks) if given.breaks else None
    return _run(shell, programs.cell(cell, f"%%record {line}"), plan, given)


def fork(shell: Any, given: argparse.Namespace, line: str, cell: str) -> Any:
    source = (
        shell.user_ns.get(given.source) if given.source in shell.user_ns else stored_runs.load(given.source)
    )
    if not isinstance(source, Trace):
        raise FlagError(f"%%fork: --from {given.source} is a {type(source).__name__}, not a trace.")
    recording = source._recording()
    options = Options(
        allow=given.allow,
        rerun=given.rerun,
        reuse=given.reuse,
        sandbox=given.sandbox,
        max_calls=given.max_calls,
        trust=given.trust,
    )
    program, plan = planning.fork(
        recording.log, recording.index(given.at), options, programs.cell(cell, f"%%fork {line}")
    )
    return _run(shell, program, plan, given)
