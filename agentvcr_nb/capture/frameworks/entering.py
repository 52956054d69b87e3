"""A step around a framework's own work, such as an agent's turn. That work always runs."""

import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any

from ...engine import exceptions
from ...engine.call import Call, Outcome
from ...engine.calls import drivers
from ...engine.scope import Scope, within
from ...engine.stop import Latch
from ...errors import EditError
from .variables import land_edits


@dataclass
class Entered:
    input: dict[str, Any]
    """As edited."""
    output: Any = None
    """What the step shows. The adapter sets it."""


@contextlib.asynccontextmanager
async def entering(scope: Scope, call: Call) -> AsyncIterator[Entered]:
    ticket = await drivers.abegin(scope, call)
    if ticket is None:
        yield Entered(call.input)
        return
    if ticket.given or ticket.served:
        error = EditError(
            f"output= cannot stand in for {call.name}, which the framework has to run. "
            "Give it to a model call or a tool call instead."
        )
        with within(None), scope.run.monitor.lock:
            scope.run.stop(Latch("error", error=exceptions.describe(error)))
    entered = Entered(ticket.call.input)
    with drivers.reporting(ticket), within(ticket.inner):
        land_edits()
        yield entered
    ticket.finish(Outcome(entered.output))
