"""What the user's code drew from the clock, from chance and from `input()`."""

import random
from collections import defaultdict, deque
from collections.abc import Callable

from ...state.codec.decode import revived
from ...state.codec.nodes import Document
from ...state.values.contents import MISSING
from ...tape.edits import ScheduledEdit
from ...tape.log import Log
from ..plan import Plan

DrawKey = tuple[int | None, str]
"""The step that the draw was made in, and who drew what."""


class Draws:
    """Hands out the taped values in their order, and has the generators for `seed=`."""

    def __init__(self, plan: Plan, own: Log, reveal: Callable[[str], str]) -> None:
        self._plan, self._own, self._reveal = plan, own, reveal
        self._queues: dict[DrawKey, deque[Document]] = {}
        self._generators: dict[tuple[int, str], random.Random] = {}
        if plan.tape is None:
            return
        taped = defaultdict(list, plan.tape.kept(_by_key))
        # A sibling that drew the same so far drew the ids of its later effects. Drawing new ones
        # would make those look like other calls, and run them again.
        for other in plan.earlier_runs:
            for key, values in other.kept(_by_key).items():
                if len(values) > len(taped[key]) and values[: len(taped[key])] == taped[key]:
                    taped[key] = values
        self._queues = {key: deque(values) for key, values in taped.items()}

    def take(self, parent: int | None, key: str) -> object:
        """The next taped value, or `MISSING`."""
        queue, tape = self._queues.get((parent, key)), self._plan.tape
        return revived(queue.popleft(), tape.trusted, self._reveal) if queue and tape else MISSING

    def _seed(self) -> ScheduledEdit | None:
        """A seed holds from the end of the step before its own."""
        seeds = [
            edit for edit in self._plan.edits if edit.kind == "seed" and edit.at <= len(self._own.entries)
        ]
        return seeds[-1] if seeds else None

    def is_reseeded(self) -> bool:
        """Whether a new seed overrules the tape."""
        seed = self._seed()
        return seed is not None and not seed.inherited

    def generator(self, lane: str) -> random.Random | None:
        """Each lane has its own, so that what a lane draws does not depend on a race."""
        seed = self._seed()
        if seed is None:
            return None
        key = f"{seed.after} {lane}"
        if (seed.at, key) not in self._generators:
            self._generators[seed.at, key] = random.Random(key if lane else seed.after)
        return self._generators[seed.at, key]


def _by_key(log: Log) -> dict[DrawKey, list[Document]]:
    found: dict[DrawKey, list[Document]] = defaultdict(list)
    for draw in log.draws():
        found[draw.parent, draw.key].append(draw.value)
    return found
