"""Takes a call through its step. There is one driver for each shape that a call can have.

- `call` and `acall`: it gives one value.
- `streams.iterate` and `aiterate`: it yields items.
- `entering`: it is a block of a framework's own work, which always runs.
- `begin` and `abegin`: the adapter reports its parts as they come, as for an HTTP reply.
  The others build on this.
"""

import contextlib
import inspect
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from typing import NoReturn, TypeVar

from ...errors import EditError, VCRError
from .. import exceptions
from ..call import Arguments, Call, ModelTurn, Outcome
from ..context import Context, within
from ..run import run_of
from ..stop import Latch
from .admission import admit
from .library_ids import LibraryIds
from .ticket import AnsweredCall, RunningCall

T = TypeVar("T")
Make = Callable[[Arguments], T]
"""Really makes the call. It gets the input, which an edit may have changed."""
StandingIn = Callable[[object], Outcome]
"""Turns what `output=` or a stub gives into the step's outcome."""


def fail(context: Context, error: Exception, where: str = "") -> NoReturn:
    """Ends the run with an error that the agent cannot catch."""
    run = run_of(context)
    with within(None), run.monitor.lock:
        run.control.stop(Latch("error", error=exceptions.describe(error) + where))


def could_not_record(context: Context, name: str, error: Exception) -> None:
    """A recording warns, and the call goes on without a step.

    A fork stops, since that could repeat an effect.
    """
    run = run_of(context)
    if run.player:
        fail(context, error, f" (at {name})")
    with within(None):
        run.recorder.fault(f"A call of {name} could not be recorded", error)


def _is_seen_twice(context: Context, described: Call) -> bool:
    """A framework's hook and the hook on the function inside it see the same call."""
    return context.inside == (described.kind, described.name) and not described.entered


def _announce(context: Context, described: Call) -> None:
    run = run_of(context)
    run.control.check()
    with within(None):
        run.listener.before(described, context)
        if isinstance(described, ModelTurn) and described.is_a_turn():
            with run.monitor.lock:
                run.local(LibraryIds).tape_those_in(described, run.recorder)


def begin(
    context: Context, described: Call, standing_in: StandingIn | None = None
) -> RunningCall | AnsweredCall | None:
    """Gives None for a call that is no step. It is then made as if nothing recorded it."""
    if _is_seen_twice(context, described):
        return None
    run = run_of(context)
    try:
        _announce(context, described)
        ticket = run.monitor.drive(admit(described, context))
    except Exception as error:
        could_not_record(context, described.name, error)
        return None
    finally:
        run.notify()
    if not isinstance(ticket, RunningCall) or ticket.stand_in is None:
        return ticket
    with ticket.reporting(), ticket.inside():
        answer = ticket.stand_in()
        if inspect.iscoroutine(answer):
            answer.close()
            message = f"The stub of {described.name} is async, and the call is not. Give a plain function."
            fail(context, VCRError(message))
        outcome = (standing_in or described.answered)(answer)
    ticket.finish(outcome)
    return AnsweredCall.after(ticket, outcome)


async def abegin(
    context: Context, described: Call, standing_in: StandingIn | None = None
) -> RunningCall | AnsweredCall | None:
    if _is_seen_twice(context, described):
        return None
    run = run_of(context)
    try:
        _announce(context, described)
        ticket = await run.monitor.adrive(admit(described, context))
    except Exception as error:
        could_not_record(context, described.name, error)
        return None
    finally:
        run.notify()
    if not isinstance(ticket, RunningCall) or ticket.stand_in is None:
        return ticket
    with ticket.reporting(), ticket.inside():
        answer = ticket.stand_in()
        outcome = (standing_in or described.answered)(await answer if inspect.isawaitable(answer) else answer)
    ticket.finish(outcome)
    return AnsweredCall.after(ticket, outcome)


def call(context: Context, described: Call, make: Make[T]) -> T:
    ticket = begin(context, described)
    if ticket is None:
        return make(described.input)
    if isinstance(ticket, AnsweredCall):
        ticket.start()
        ticket.close()
        return ticket.deliver()
    with ticket.reporting(), ticket.inside():
        value = make(ticket.call.input)
    ticket.finish(Outcome(value))
    return value


async def acall(context: Context, described: Call, make: Make[Awaitable[T]]) -> T:
    ticket = await abegin(context, described)
    if ticket is None:
        return await make(described.input)
    if isinstance(ticket, AnsweredCall):
        await ticket.astart()
        await ticket.aclose()
        return ticket.deliver()
    with ticket.reporting(), ticket.inside():
        value = await make(ticket.call.input)
    ticket.finish(Outcome(value))
    return value


@dataclass
class Entered:
    """What the block of `entering` gets."""

    input: Arguments
    """As edited."""
    output: object = None
    """What the step shows. The block sets it."""


@contextlib.asynccontextmanager
async def entering(context: Context, described: Call) -> AsyncIterator[Entered]:
    def refuse(output: object) -> NoReturn:
        message = (
            f"output= cannot stand in for {described.name}, which the framework has to run. "
            "Give it to a model call or a tool call instead."
        )
        fail(context, EditError(message))

    ticket = await abegin(context, described, refuse)
    if ticket is None:
        yield Entered(described.input)
        return
    if isinstance(ticket, AnsweredCall):
        refuse(ticket.outcome)
    entered = Entered(ticket.call.input)
    with ticket.reporting(), ticket.inside():
        run_of(context).editor.land_for_a_framework(ticket.inner)
        yield entered
    ticket.finish(Outcome(entered.output))
