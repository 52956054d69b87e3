"""Reads the messages of one request after another, each at the cost of what it adds."""

from bisect import bisect_right
from operator import itemgetter
from typing import NamedTuple

from ..data.chat import Message
from ..data.history import RequestHistory
from ..state.values.addresses import common_start
from .base import Json, Provider


class _Read(NamedTuple):
    """An earlier request's items, with the messages that they gave."""

    provider: Provider
    items: list[object]
    messages: list[Message]
    cuts: list[tuple[int, int]]
    """Each pair `(i, m)` says that the first `i` items give the first `m` messages, whatever follows them."""


class Histories:
    """A cache of the messages of a run's model requests.

    Requests that come from one log share their older items, so only the new items are read.
    The lists that it gives share their messages too. Nobody may change a request or a message in place.
    """

    def __init__(self) -> None:
        self._history = RequestHistory[_Read]()

    def messages(self, provider: Provider, request: Json) -> list[Message]:
        name = provider.history
        if name is None or type(request.get(name)) is not list:
            return provider.messages(request)
        items = request[name]
        match = self._history.nearest(
            lambda earlier: common_start(earlier.items, items) if earlier.provider is provider else 0
        )
        base, kept = match or (_Read(provider, [], [], [(0, 0)]), 0)
        cuts = base.cuts[: bisect_right(base.cuts, kept, key=itemgetter(0))]
        start, count = cuts[-1]
        messages = base.messages[:count]
        for stop in range(start + 1, len(items) + 1):
            del messages[count:]
            messages += provider.messages({name: items[start:stop]})
            may_grow = provider.joins_items and messages and messages[-1]["role"] == "assistant"
            if not may_grow:
                start, count = stop, len(messages)
                cuts.append((start, count))
        self._history.add(_Read(provider, items, messages, cuts), len(items), match)
        return provider.messages({**request, name: []}) + messages
