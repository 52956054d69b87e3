"""Answers "which recent request does this one carry on, and how much of it does it repeat?"

A model request repeats the conversation so far, so whoever parses, stores or compares requests wants to
handle only what is new. Several conversations may take turns in one run.
"""

from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

T = TypeVar("T")
_CONVERSATIONS = 16
"""How many may take turns and still be told apart."""


class Match(NamedTuple, Generic[T]):
    """The recent request that a new one repeats the most of."""

    earlier: T
    shared: int
    """How much of it is repeated, in the caller's unit."""


class RequestHistory(Generic[T]):
    """The newest request of each recent conversation, in whatever form the caller keeps it.

    Threads may share one. The worst that a race does is to forget a request.
    """

    def __init__(self) -> None:
        self._recent: tuple[tuple[T, int], ...] = ()
        """Each request with its size, the newest first."""

    def nearest(self, shared: Callable[[T], int]) -> Match[T] | None:
        """`shared` says how much of an earlier request the new one repeats. The newest wins a tie."""
        best = None
        for earlier, _ in self._recent:
            amount = shared(earlier)
            if best is None or amount > best.shared:
                best = Match(earlier, amount)
        return best

    def add(self, request: T, size: int, match: Match[T] | None) -> None:
        """`size` is how much of it the next turn would repeat.

        It replaces a request that it repeats whole.
        """
        others = [
            (earlier, earlier_size)
            for earlier, earlier_size in self._recent
            if not (match and earlier is match.earlier and match.shared >= earlier_size)
        ]
        self._recent = ((request, size), *others[: _CONVERSATIONS - 1])
