"""What adapters call. Each describes a call, and says how to really make it.

>>> scope = seam.current()
>>> if scope is None:
...     return original(arguments)
>>> return seam.call(scope, Call("tool_call", name, arguments), original)

`make` gets the input, which an edit may have changed.
"""

import inspect
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from ...errors import VCRError
from .. import exceptions
from ..call import Call, Outcome
from ..scope import Scope, current, within
from ..stop import Latch
from .admission import admit
from .ticket import Ticket

__all__ = ["abegin", "acall", "begin", "call", "current"]

T = TypeVar("T")
Make = Callable[[dict[str, Any]], T]


def failed(scope: Scope, name: str, error: Exception) -> None:
    """While recording, the call goes on without a step. In a fork that could repeat an effect."""
    run = scope.run
    with within(None), run.monitor.lock:
        if run.player:
            run.stop(Latch("error", error=f"{exceptions.describe(error)} (at {name})"))
        run.fault(f"A call of {name} could not be recorded", error)


def begin(scope: Scope, described: Call) -> Ticket | None:
    """None if the recorder failed, and the call is to be made as if it were not there."""
    try:
        return scope.run.monitor.drive(admit(described, scope))
    except Exception as error:
        failed(scope, described.name, error)
        return None
    finally:
        scope.run.notify()


async def abegin(scope: Scope, described: Call) -> Ticket | None:
    try:
        return await scope.run.monitor.adrive(admit(described, scope))
    except Exception as error:
        failed(scope, described.name, error)
        return None
    finally:
        scope.run.notify()


def delivered(outcome: Outcome) -> Any:
    if outcome.error:
        raise outcome.error
    return outcome.value


def is_twice(scope: Scope, described: Call) -> bool:
    """A framework's hook and the hook on the function inside it see the same call."""
    return scope.inside == (described.kind, described.name) and not described.entered


class reporting:
    """Reports an exception as the call's outcome."""

    def __init__(self, ticket: Ticket, so_far: Any = None) -> None:
        self._ticket, self._so_far = ticket, so_far

    def __enter__(self) -> None:
        return None

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> None:
        if isinstance(error, GeneratorExit):
            self._ticket.finish(Outcome(self._so_far, left=True))
        elif error is not None:
            self._ticket.finish(Outcome(self._so_far, error))


def plain(answer: Any, ticket: Ticket) -> Any:
    if inspect.iscoroutine(answer):
        answer.close()
        message = f"The stub of {ticket.call.name} is async, and the call is not. Give a plain function."
        with ticket.run.monitor.lock:
            ticket.run.stop(Latch("error", error=exceptions.describe(VCRError(message))))
    return answer


def call(scope: Scope, described: Call, make: Make[T]) -> T:
    ticket = None if is_twice(scope, described) else begin(scope, described)
    if ticket is None:
        return make(described.input)
    if ticket.served:
        scope.run.monitor.drive(ticket.ending())
        return delivered(ticket.served.outcome)
    with reporting(ticket), within(ticket.inner):
        value = (
            described.answered(plain(ticket.answer(), ticket)).value
            if ticket.given
            else make(ticket.call.input)
        )
    ticket.finish(Outcome(value))
    return value


async def awaited(ticket: Ticket) -> Any:
    answer = ticket.answer()
    with within(ticket.inner):
        return await answer if inspect.isawaitable(answer) else answer


async def acall(scope: Scope, described: Call, make: Make[Awaitable[T]]) -> T:
    ticket = None if is_twice(scope, described) else await abegin(scope, described)
    if ticket is None:
        return await make(described.input)
    if ticket.served:
        await scope.run.monitor.adrive(ticket.ending())
        return delivered(ticket.served.outcome)
    with reporting(ticket), within(ticket.inner):
        value = (
            described.answered(await awaited(ticket)).value if ticket.given else await make(ticket.call.input)
        )
    ticket.finish(Outcome(value))
    return value
