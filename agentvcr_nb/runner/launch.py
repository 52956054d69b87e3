"""Starts runs, and keeps track of the ones that this process has made."""

import contextlib
from collections.abc import Callable
from typing import Any

from ..capture import install
from ..engine import operation
from ..engine.calls import drivers
from ..engine.operation import Operation
from ..engine.plan import Plan
from ..engine.program import Program
from ..errors import VCRError, warn
from ..tape.log import Log
from ..traces import catalog

newest: list[Log] = []
breaks: dict[str, Callable[..., Any]] = {}
"""Run -> its breakpoints, for a run that was unwound at one."""


def begin(program: Program, plan: Plan) -> Operation:
    if plan.tape and drivers.current():
        raise VCRError("A replay or a fork cannot start inside a run. Put it in a cell of its own.")
    install.prepare()
    started = Operation(program, plan, install.attach)
    log = started.run.log
    log.trust = plan.foreign
    log.home = plan.store or (plan.tape.home if plan.tape else None)
    catalog.remember(log)
    if plan.store:
        newest[:] = [log]
    started.on_close.append(lambda: _ended(started))
    return started


def _ended(ended: Operation) -> None:
    log, failure = ended.run.log, ended.run.writer.failure
    if failure:
        catalog.keep_unsaved(log)
        log.unsaved_note = [
            f"The stored trace is incomplete: {failure} This process has all of it: save() it to a file."
        ]
    if log.row.status == "paused" and ended.plan.breaks:
        breaks[log.id] = ended.plan.breaks
    for note in [*log.notes, *log.unsaved_note]:
        with contextlib.suppress(Exception):  # a filter that turns warnings into errors
            warn(note)


def _done(ran: Operation) -> Log:
    """The user's interrupt goes on to stop the caller too. The run is `vcr.last()`."""
    if isinstance(ran.error, KeyboardInterrupt) and ran.run.ended and not ran.served_its_error():
        raise ran.error
    return ran.run.log


def run(program: Program, plan: Plan) -> Log:
    started = begin(program, plan)
    started.start()
    return _done(started)


async def arun(program: Program, plan: Plan) -> Log:
    started = begin(program, plan)
    await started.astart()
    return _done(started)


def paused(log: Log | None = None) -> Operation | None:
    """The live run that waits at a breakpoint."""
    waiting = (o for o in operation.active if hasattr(o, "run") and o.run.pauses.current)
    return next((found for found in waiting if log in (None, found.run.log)), None)
