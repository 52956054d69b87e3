"""What the model's replies have asked for, and the agent has not answered yet."""

import contextlib
import json
import re
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass

from ...data.chat import Reply
from ...tape.log import Log
from ..call import Arguments
from ..context import Context, leads_to

_MOST_OPEN = 64


@dataclass(eq=False)
class Ask:
    """One tool call in a reply."""

    id: str
    name: str
    arguments: Arguments
    is_typed: bool
    """It fills in a schema, so it may only carry an answer or a next action."""
    is_forced: bool
    """The model had no other tool to choose, so the name says nothing of the action."""


@dataclass(eq=False)
class Window:
    """The time from one reply to the next request."""

    lane: str
    owner: int | None
    """The tool that the model call ran inside."""
    asks: list[Ask]
    """Those that have had no step yet."""
    all_asks: list[Ask]
    said: str
    """The reply's text."""
    text: str
    """That, and each value in it or in a typed call. An action may be parsed from this."""
    is_typed: bool
    is_watched: bool = False

    def mentions(self, word: str) -> bool:
        return re.search(rf"(?<!\w){re.escape(word)}(?!\w)", self.text) is not None


def first_mentioned(words: Iterable[str], windows: list[Window]) -> str:
    return next((word for word in words if any(window.mentions(word) for window in windows)), "")


def leaves(value: object) -> Iterator[object]:
    """The texts and numbers in some JSON."""
    if isinstance(value, dict | list | tuple):
        for held in value.values() if isinstance(value, dict) else value:
            yield from leaves(held)
    else:
        yield value


def owner_of(log: Log, context: Context) -> int | None:
    if context.parent is None:
        return None
    step = log.entries[context.parent]
    return next((each.index for each in (step, *log.ancestors(step)) if not each.head.entered), None)


def window_after(
    reply: Reply, typed: Container[str], forced: Container[str], lane: str, owner: int | None
) -> Window:
    asks = []
    for call in reply.tool_calls:
        given = call["arguments"]
        arguments = given if isinstance(given, dict) else {"input": given}
        name = call["name"]
        asks.append(Ask(call["id"] or "", name, arguments, name in typed, name in forced))
    fields = [[ask.name, ask.arguments] for ask in asks if ask.is_typed]
    if reply.text.lstrip().startswith("{"):
        with contextlib.suppress(ValueError, RecursionError):
            fields.append(json.loads(reply.text))
    text = "\n".join([reply.text, *map(str, leaves(fields))])
    return Window(lane, owner, asks, asks, reply.text.strip(), text, bool(fields))


class Windows:
    """The open windows of a run. There are several while agents work side by side."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self.open: list[Window] = []

    def add(self, window: Window) -> None:
        self.open = [*self.open[1 - _MOST_OPEN :], window]

    def around(self, context: Context) -> list[Window]:
        """Those of the agent that this code belongs to, newest first."""
        owner = owner_of(self._log, context)
        return [window for window in reversed(self.open) if window.owner == owner]

    def of_lane(self, context: Context) -> list[Window]:
        lane = context.lane
        around = self.around(context)
        return [each for each in around if leads_to(each.lane, lane) or leads_to(lane, each.lane)]

    def close(self, context: Context, answered: Container[str | None]) -> None:
        """A request begins. `answered` are the ids of the tool calls whose results it carries.

        A framework may give each call a lane of its own, so the lanes alone do not say whose turn it ends.
        """
        own = self.of_lane(context)
        for window in self.open:
            window.asks = [ask for ask in window.asks if ask.id not in answered]
        self.open = [each for each in self.open if each not in own and (each.asks or each.is_watched)]

    def take(self, ask: Ask) -> None:
        for window in self.open:
            window.asks = [other for other in window.asks if other is not ask]
