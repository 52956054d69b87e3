"""The seam for calls that yield: generator tools, and streams of messages."""

import contextlib
from collections.abc import AsyncGenerator, Callable, Generator
from typing import Any

from ...data.run import Divergence
from ...state.codec.decode import copy_of
from ..call import Call, Outcome
from ..scope import Scope, within
from ..stop import Latch
from .drivers import Make, abegin, awaited, begin, delivered, is_twice, plain, reporting
from .ticket import Ticket


def _items(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple | Generator) else [value]


def _as_now(item: Any) -> Any:
    """A copy: the agent may change an item before the step ends and its items are stored."""
    with within(None), contextlib.suppress(Exception):
        return copy_of(item)
    return item


def stepwise(
    inner: Generator[Any, Any, Any], scope: Scope | None, keep: Callable[[Any], None]
) -> Generator[Any, Any, Any]:
    """Runs a generator's own code in `scope`, and not the code of whoever reads it."""
    resume: Any = inner.send
    sent: Any = None
    while True:
        try:
            with within(scope):
                item = resume(sent)
        except StopIteration as stop:
            return stop.value
        keep(_as_now(item))
        try:
            resume, sent = inner.send, (yield item)
        except GeneratorExit:
            with within(scope):
                inner.close()
            raise
        except BaseException as thrown:
            resume, sent = inner.throw, thrown


async def astepwise(
    inner: AsyncGenerator[Any, Any], scope: Scope | None, keep: Callable[[Any], None]
) -> AsyncGenerator[Any, Any]:
    try:
        while True:
            with within(scope):
                try:
                    item = await anext(inner)
                except StopAsyncIteration:
                    return
            keep(_as_now(item))
            yield item
    finally:
        with within(scope):
            await inner.aclose()


def read_too_far(ticket: Ticket) -> None:
    """The recording left the stream here, so what comes next is not known."""
    found = Divergence(
        ticket.entry.index,
        "how far its items were read",
        "the agent stopped reading",
        "the agent reads on",
        f"Fork at this step, with rerun=[{ticket.call.name!r}], to make the call again.",
    )
    with within(None), ticket.run.monitor.lock:
        ticket.run.stop(Latch("diverged", divergence=found))


def iterate(scope: Scope, described: Call, make: Make[Generator[Any, Any, Any]]) -> Generator[Any, Any, Any]:
    """For a generator. Its step starts at the first `next`, and its output is the list of its items."""
    ticket = None if is_twice(scope, described) else begin(scope, described)
    if ticket is None:
        return (yield from make(described.input))
    if ticket.served:
        outcome, drive = ticket.served.outcome, scope.run.monitor.drive
        drive(ticket.opening())
        items, returned = _parted(outcome)
        try:
            for item in items:  # noqa: UP028 - a list has no `send`
                yield item
        except GeneratorExit:
            drive(ticket.ending(left=True))
            raise
        if outcome.left:
            read_too_far(ticket)
        drive(ticket.ending())
        delivered(outcome)
        return returned
    items = []
    with reporting(ticket, items):
        with within(ticket.inner):
            inner = (
                (x for x in _items(plain(ticket.answer(), ticket)))
                if ticket.given
                else make(ticket.call.input)
            )
        ticket.opened()
        returned = yield from stepwise(inner, ticket.inner, items.append)
    ticket.finish(Outcome(items) if returned is None else Outcome((items, returned), data={"_returns": True}))
    return returned


def _parted(outcome: Outcome) -> tuple[list[Any], Any]:
    return outcome.value if outcome.data.get("_returns") else (outcome.value or [], None)


async def aiterate(
    scope: Scope, described: Call, make: Make[AsyncGenerator[Any, Any]]
) -> AsyncGenerator[Any, Any]:
    ticket = None if is_twice(scope, described) else await abegin(scope, described)
    if ticket is None:
        async with contextlib.aclosing(make(described.input)) as inner:
            async for item in inner:
                yield item
        return
    if ticket.served:
        outcome, monitor = ticket.served.outcome, scope.run.monitor
        await monitor.adrive(ticket.opening())
        try:
            for item in _parted(outcome)[0]:
                yield item
        except GeneratorExit:
            monitor.drive(ticket.ending(left=True))
            raise
        if outcome.left:
            read_too_far(ticket)
        await monitor.adrive(ticket.ending())
        delivered(outcome)
        return
    items: list[Any] = []
    with reporting(ticket, items):
        with within(ticket.inner):
            inner = _each(_items(await awaited(ticket))) if ticket.given else make(ticket.call.input)
        ticket.opened()
        async with contextlib.aclosing(astepwise(inner, ticket.inner, items.append)) as passed:
            async for item in passed:
                yield item
    ticket.finish(Outcome(items))


async def _each(items: list[Any]) -> AsyncGenerator[Any, Any]:
    for item in items:
        yield item
