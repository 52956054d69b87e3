"""What the user's code drew from the clock, from chance and from `input()`."""

import random
from collections import defaultdict, deque
from collections.abc import Callable
from typing import Any

from ...state.codec.decode import Reviver
from ...state.codec.encode import document
from ...state.values.contents import MISSING
from ...tape.edits import ScheduledEdit
from ...tape.log import Log
from ..scope import Scope

DrawKey = tuple[int | None, str]
"""The step that the draw was made in, and who drew what."""


class Draws:
    def __init__(self, tape: Log | None, others: list[Log], reveal: Callable[[str], str]) -> None:
        self._tape, self._reveal = tape, reveal
        self._queues: dict[DrawKey, deque[Any]] = {}
        self._generators: dict[tuple[int, str], random.Random] = {}
        if tape is None:
            return
        taped = _by_key(tape)
        # A sibling that drew the same so far drew the ids of its later effects. Drawing new ones
        # would make those look like other calls, and run them again.
        for other in others:
            for key, values in _by_key(other).items():
                if values[: len(taped[key])] == taped[key]:
                    taped[key] = values
        self._queues = {key: deque(values) for key, values in taped.items()}

    def take(self, parent: int | None, key: str) -> Any:
        """The next taped value, or `MISSING`."""
        queue = self._queues.get((parent, key))
        if not queue or self._tape is None:
            return MISSING
        nodes = queue.popleft()
        return Reviver(nodes, str, self._tape.trusted, self._reveal).build(nodes[0])

    def _seed(self, scope: Scope) -> ScheduledEdit | None:
        """A seed holds from the end of the step before its own."""
        run = scope.run
        seeds = [edit for edit in run.plan.edits if edit.kind == "seed" and edit.at <= len(run.log.entries)]
        return seeds[-1] if seeds else None

    def is_reseeded(self, scope: Scope) -> bool:
        """Whether a new seed overrules the tape."""
        seed = self._seed(scope)
        return seed is not None and not seed.inherited

    def generator(self, scope: Scope) -> random.Random | None:
        """One for each lane, so that what a lane draws does not hang on a race."""
        seed = self._seed(scope)
        if seed is None:
            return None
        key = f"{seed.after} {scope.lane}"
        if (seed.at, key) not in self._generators:
            self._generators[seed.at, key] = random.Random(key if scope.lane else seed.after)
        return self._generators[seed.at, key]


def _by_key(log: Log) -> dict[DrawKey, list[Any]]:
    found: dict[DrawKey, list[Any]] = defaultdict(list)
    for parent, key, value in log.draws():
        found[parent, key].append(value)
    return found


def stored(parent: int | None, key: str, value: Any) -> list[Any]:
    return [parent, key, document(value)]
