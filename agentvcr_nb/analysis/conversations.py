"""Tells what a model call's request adds, since most of it repeats an earlier one."""

from itertools import compress, count
from operator import ne

from ..data.chat import Message
from ..data.history import RequestHistory


class Conversations:
    """Give it the messages of each model call, in order."""

    def __init__(self) -> None:
        self._history = RequestHistory[list[Message]]()

    def added(self, messages: list[Message]) -> list[tuple[int, Message]]:
        """The messages, with their positions, that the conversation did not hold at its last call."""
        match = self._history.nearest(lambda earlier: shared_start(earlier, messages))
        self._history.add(messages, len(messages), match)
        earlier, kept = match or ([], 0)
        # A rewritten system prompt or a trimmed history leaves later messages as they were.
        rest: dict[str, list[Message]] = {}
        for message in earlier[kept:]:
            rest.setdefault(message["content"], []).append(message)
        found = []
        for position, message in enumerate(messages[kept:], kept):
            if message in (alike := rest.get(message["content"], [])):
                alike.remove(message)
            else:
                found.append((position, message))
        return found


def shared_start(a: list[Message], b: list[Message]) -> int:
    if a == b[: len(a)]:
        return len(a)
    return next(compress(count(), map(ne, a, b)), len(b))
