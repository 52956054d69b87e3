"""Starts runs, and keeps track of the ones that this process has made."""

import contextlib

from ..capture import install
from ..engine import current
from ..engine.interrupts import uninterrupted
from ..engine.live_objects import unstored
from ..engine.operation import Operation
from ..engine.plan import Plan
from ..engine.program import Program
from ..errors import VCRError, warn
from ..tape.log import Log
from ..traces import catalog, keeping
from . import fields


def begin(program: Program, plan: Plan) -> Operation:
    if plan.tape and current():
        raise VCRError("A replay or a fork cannot start inside a run. Put it in a cell of its own.")
    install.prepare()
    started = None
    try:
        with uninterrupted():
            started = Operation(program, plan, install.attach)
            _announce(started)
        return started
    except KeyboardInterrupt as interrupt:
        if started:
            started.interrupted(interrupt)
        raise


def _announce(started: Operation) -> None:
    plan = started.plan
    log = started.run.log
    log.trust = plan.is_foreign
    log.home = plan.store or (plan.tape.home if plan.tape else None)
    catalog.remember(log)
    fields.begin(started)
    if plan.store:
        catalog.of_this_process.newest = log
    started.on_close.append(lambda: _ended(started))


def _ended(ended: Operation) -> None:
    log, failure = ended.run.log, ended.run.writer.failure
    if failure:
        catalog.keep_unsaved(log)
        keeping.of_this_process.unsaved[log.id] = ended.run.writer.fields.annotations()
        log.unsaved_note = [
            f"The stored trace is incomplete: {failure} This process has all of it: save() it to a file."
        ]
    if ended.left_unrestored:
        log.unsaved_note = [*log.unsaved_note, ended.left_unrestored]
    if log.row.status == "paused" and ended.plan.breaks:
        unstored.breakpoints[log.id] = ended.plan.breaks.check
    for note in [*log.notes, *log.unsaved_note]:
        with contextlib.suppress(Exception):  # a filter that turns warnings into errors
            warn(note)


def _done(ran: Operation) -> Log:
    """The user's interrupt is raised again, so that it stops the caller too.

    `vcr.last()` then gives the run.
    """
    if isinstance(ran.error, KeyboardInterrupt) and ran.run.recorder.ended and not ran.served_its_error():
        raise ran.error
    return ran.run.log


def run(program: Program, plan: Plan) -> Log:
    started = None
    try:
        with uninterrupted():
            started = begin(program, plan)
        started.start()
    except KeyboardInterrupt as interrupt:
        if started:
            started.interrupted(interrupt)
        raise
    return _done(started)


async def arun(program: Program, plan: Plan) -> Log:
    started = None
    try:
        with uninterrupted():
            started = begin(program, plan)
        await started.astart()
    except KeyboardInterrupt as interrupt:
        if started:
            started.interrupted(interrupt)
        raise
    return _done(started)
