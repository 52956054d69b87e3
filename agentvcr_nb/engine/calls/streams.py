"""The driver for calls that yield: generator tools, streams of messages, and an agent's stream of events."""

import contextlib
from collections.abc import AsyncGenerator, Callable, Generator
from dataclasses import dataclass
from typing import Any, TypeVar

from ...state.codec.decode import copy_of
from ..call import Call, Outcome
from ..context import Context, within
from .drivers import Make, abegin, begin
from .ticket import AnsweredCall, RunningCall

T = TypeVar("T")


def as_it_is_now(item: T) -> T:
    """A copy, since the agent may change an item before the step ends and its items are stored."""
    with within(None), contextlib.suppress(Exception):
        return copy_of(item)
    return item


class EveryItem:
    """The step's output is the list of the items. Where the generator returns a value, that is kept too."""

    def standing_in(self, output: object) -> Outcome:
        return Outcome(list(output) if isinstance(output, list | tuple | Generator) else [output])

    def items(self, outcome: Outcome) -> tuple[list[Any], object]:
        """What to yield for an outcome, and what to return."""
        return outcome.value if outcome.data.get("_returns") else (outcome.value or [], None)

    def listen(self, running: RunningCall, items: list[object]) -> Callable[[object], None]:
        """Called when the stream begins. Gives what is to be called with each item."""
        running.opened()
        return lambda item: items.append(as_it_is_now(item))

    def outcome(self, items: list[object], returned: object) -> Outcome:
        return Outcome(items) if returned is None else Outcome((items, returned), data={"_returns": True})


@dataclass
class LastEvent(EveryItem):
    """For an agent's turn: the step's output is only the answer with which its stream of events ends.

    The other events repeat the steps inside it, and often the whole prompt.
    """

    type: type
    answer: Callable[[Any], object]
    """From the last event to the step's output."""
    event: Callable[[Any], object]
    """From a step's output, or from what `output=` gives, to the last event."""

    def standing_in(self, output: object) -> Outcome:
        return Outcome(self.answer(self.event(output)))

    def items(self, outcome: Outcome) -> tuple[list[Any], object]:
        return [] if outcome.error else [self.event(outcome.value)], None

    def listen(self, running: RunningCall, items: list[object]) -> Callable[[object], None]:
        def hear(event: object) -> None:
            # The step ends before the event is handed on: a reader that has its answer often leaves the
            # stream open.
            if isinstance(event, self.type):
                running.finish(Outcome(self.answer(event)))

        return hear

    def outcome(self, items: list[object], returned: object) -> Outcome:
        return Outcome()


EVERY_ITEM = EveryItem()


def stepwise(
    inner: Generator[T, object, object], context: Context | None, hear: Callable[[T], None]
) -> Generator[T, Any, Any]:
    """Runs a generator's own code in `context`, and not the code of whoever reads it."""
    resume: Callable[[Any], T] = inner.send
    sent: object = None
    while True:
        try:
            with within(context):
                item = resume(sent)
        except StopIteration as stop:
            return stop.value
        hear(item)
        try:
            resume, sent = inner.send, (yield item)
        except GeneratorExit:
            with within(context):
                inner.close()
            raise
        except BaseException as thrown:
            resume, sent = inner.throw, thrown


async def astepwise(
    inner: AsyncGenerator[T, None], context: Context | None, hear: Callable[[T], None]
) -> AsyncGenerator[T, None]:
    try:
        while True:
            with within(context):
                try:
                    item = await anext(inner)
                except StopAsyncIteration:
                    return
            hear(item)
            yield item
    finally:
        with within(context):
            await inner.aclose()


def iterate(
    context: Context, described: Call, make: Make[Generator[T, object, object]], keeps: EveryItem = EVERY_ITEM
) -> Generator[T, Any, Any]:
    """Its step starts at the first `next`."""
    ticket = begin(context, described, keeps.standing_in)
    if ticket is None:
        return (yield from make(described.input))
    if isinstance(ticket, AnsweredCall):
        ticket.start()
        served, returned = keeps.items(ticket.outcome)
        try:
            for item in served:  # noqa: UP028 - a list has no `send`
                yield item
        except GeneratorExit:
            ticket.close(left=True)
            raise
        ticket.read_past_the_end()
        ticket.close()
        ticket.deliver()
        return returned
    items: list[object] = []
    with ticket.reporting(items):
        with ticket.inside():
            inner = make(ticket.call.input)
        returned = yield from stepwise(inner, ticket.inner, keeps.listen(ticket, items))
    ticket.finish(keeps.outcome(items, returned))
    return returned


async def aiterate(
    context: Context, described: Call, make: Make[AsyncGenerator[T, None]], keeps: EveryItem = EVERY_ITEM
) -> AsyncGenerator[T, None]:
    ticket = await abegin(context, described, keeps.standing_in)
    if ticket is None:
        async with contextlib.aclosing(make(described.input)) as inner:
            async for item in inner:
                yield item
        return
    if isinstance(ticket, AnsweredCall):
        await ticket.astart()
        try:
            for item in keeps.items(ticket.outcome)[0]:
                yield item
        except GeneratorExit:
            ticket.close(left=True)
            raise
        ticket.read_past_the_end()
        await ticket.aclose()
        ticket.deliver()
        return
    items: list[object] = []
    with ticket.reporting(items):
        with ticket.inside():
            inner = make(ticket.call.input)
        async with contextlib.aclosing(astepwise(inner, ticket.inner, keeps.listen(ticket, items))) as passed:
            async for item in passed:
                yield item
    ticket.finish(keeps.outcome(items, None))
