"""Tells what a model call's request adds, since most of it repeats an earlier one."""

from itertools import compress, count
from operator import ne

from ..data.chat import Message
from ..data.history import RequestHistory


class Conversations:
    """Follows the conversations of one run. Give it the messages of each model call, in order."""

    def __init__(self) -> None:
        self._history = RequestHistory[list[Message]]()

    def added(self, messages: list[Message]) -> list[tuple[int, Message]]:
        """The messages, with their positions, that the conversation did not hold at its last call."""
        match = self._history.nearest(lambda earlier: shared_start(earlier, messages))
        self._history.add(messages, len(messages), match)
        earlier, kept = match or ([], 0)
        return [(position, messages[position]) for position in new_positions(earlier, messages, kept)]


def new_positions(earlier: list[Message], messages: list[Message], shared: int) -> list[int]:
    """The positions of the messages that `earlier` lacks. The first `shared` of both are known to be equal.

    A message need not be in its old place: a rewritten system prompt or a trimmed history does not make
    the later messages new.
    """
    unmatched: dict[str, list[Message]] = {}
    for message in earlier[shared:]:
        unmatched.setdefault(message["content"], []).append(message)
    found = []
    for position, message in enumerate(messages[shared:], shared):
        alike = unmatched.get(message["content"], [])
        if message in alike:
            alike.remove(message)
        else:
            found.append(position)
    return found


def shared_start(a: list[Message], b: list[Message]) -> int:
    """How many messages the two lists have in common from their start."""
    if a == b[: len(a)]:
        return len(a)
    return next(compress(count(), map(ne, a, b)), len(b))
