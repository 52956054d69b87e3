"""Reads the messages of one request after another, each at the cost of what it adds."""

from bisect import bisect_right
from operator import itemgetter
from typing import Any, NamedTuple

from ..data.chat import Message
from ..state.values.addresses import common_start
from .base import Json, Provider

_RECENT = 16


class _Read(NamedTuple):
    provider: Provider
    items: list[Any]
    messages: list[Message]
    cuts: list[tuple[int, int]]
    """So many items give so many messages, whatever follows them."""


class Histories:
    """For requests that share their older items, and that nobody changes. Nor may the messages be."""

    def __init__(self) -> None:
        self._recent: list[_Read] = []

    def messages(self, provider: Provider, request: Json) -> list[Message]:
        name = provider.history
        if name is None or type(items := request.get(name)) is not list:
            return provider.messages(request)
        base, kept = self._nearest(provider, items)
        cuts = base.cuts[: bisect_right(base.cuts, kept, key=itemgetter(0))]
        start, count = cuts[-1]
        messages = base.messages[:count]
        for stop in range(start + 1, len(items) + 1):
            del messages[count:]
            messages += provider.messages({name: items[start:stop]})
            if not (provider.joins_items and messages and messages[-1]["role"] == "assistant"):
                start, count = stop, len(messages)
                cuts.append((start, count))
        others = [each for each in self._recent if each is not base or 2 * kept < len(base.items)]
        self._recent = [_Read(provider, items, messages, cuts), *others][:_RECENT]
        return provider.messages({**request, name: []}) + messages

    def _nearest(self, provider: Provider, items: list[Any]) -> tuple[_Read, int]:
        found = (
            (each, common_start(each.items, items)) for each in self._recent if each.provider is provider
        )
        return max(found, key=itemgetter(1), default=(_Read(provider, [], [], [(0, 0)]), 0))
