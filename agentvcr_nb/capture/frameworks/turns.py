"""The seam for an agent's turn that streams events and ends with an answer.

Only the answer is the step's output. The events repeat the steps inside it, and often the whole prompt.
"""

import contextlib
from collections.abc import AsyncGenerator, Callable, Generator
from typing import Any, NamedTuple

from ...engine.call import Call, Outcome
from ...engine.calls import drivers
from ...engine.calls.ticket import Ticket
from ...engine.scope import Scope, within


class Ending(NamedTuple):
    """A framework's last event."""

    type: type
    answer: Callable[[Any], Any]
    """From the event to the step's output."""
    event: Callable[[Any], Any]
    """From a step's output, or from what `output=` gives, to the event."""


def _stand_in(ticket: Ticket, answer: Any, ending: Ending) -> Any:
    with drivers.reporting(ticket):
        event = ending.event(answer)
    ticket.finish(Outcome(ending.answer(event)))
    return event


def _pass(ticket: Ticket, event: Any, ending: Ending) -> Any:
    # Before it is handed on: a reader that has its answer often leaves the stream open.
    if isinstance(event, ending.type):
        ticket.finish(Outcome(ending.answer(event)))
    return event


def turn(
    scope: Scope, described: Call, make: drivers.Make[Generator[Any, Any, Any]], ending: Ending
) -> Generator[Any, Any, Any]:
    ticket = drivers.begin(scope, described)
    if ticket is None:
        yield from make(described.input)
    elif ticket.served:
        scope.run.monitor.drive(ticket.ending())
        yield ending.event(drivers.delivered(ticket.served.outcome))
    elif ticket.given:
        yield _stand_in(ticket, drivers.plain(ticket.answer(), ticket), ending)
    else:
        with drivers.reporting(ticket):
            with within(ticket.inner):
                events = make(ticket.call.input)
            try:
                while True:
                    with within(ticket.inner):
                        event = next(events, ticket)
                    if event is ticket:
                        break
                    yield _pass(ticket, event, ending)
            finally:
                # smolagents yields in a `finally`, which makes closing it an error.
                with within(ticket.inner), contextlib.suppress(RuntimeError):
                    events.close()
        ticket.finish(Outcome())


async def aturn(
    scope: Scope, described: Call, make: drivers.Make[AsyncGenerator[Any, Any]], ending: Ending
) -> AsyncGenerator[Any, Any]:
    ticket = await drivers.abegin(scope, described)
    if ticket is None:
        async for event in make(described.input):
            yield event
    elif ticket.served:
        await scope.run.monitor.adrive(ticket.ending())
        yield ending.event(drivers.delivered(ticket.served.outcome))
    elif ticket.given:
        yield _stand_in(ticket, await drivers.awaited(ticket), ending)
    else:
        with drivers.reporting(ticket):
            events = make(ticket.call.input)
            try:
                while True:
                    with within(ticket.inner):
                        event = await anext(events, ticket)
                    if event is ticket:
                        break
                    yield _pass(ticket, event, ending)
            finally:
                with within(ticket.inner):
                    await events.aclose()
        ticket.finish(Outcome())
