"""A cursor over the steps of a run."""

from datetime import datetime

from ..data.state import State
from ..data.step import Step
from ..errors import StepError
from ..traces.base import At, ReadableRun, RunHolder, readable, with_zone


class Debugger:
    """Steps through any trace, recorded or imported. It runs nothing.

    >>> debugger = vcr.Debugger(trace)
    >>> while step := debugger.step():
    ...     print(step.name, debugger.state)
    """

    def __init__(self, trace: RunHolder | ReadableRun) -> None:
        self.trace = trace
        self._run = readable(trace)
        self._position = -1

    @property
    def position(self) -> int:
        """The index of the current step, or -1 before the first."""
        return self._position

    @property
    def current(self) -> Step | None:
        return self._at(self._position)

    @property
    def state(self) -> State:
        """The state just before the current step."""
        return self._run.state_at(max(self._position, 0))

    def step(self) -> Step | None:
        """Moves to the next step. At the end it stays and gives None, until the run has grown."""
        found = self.peek()
        if found is not None:
            self._position += 1
        return found

    def back(self) -> Step | None:
        """Moves to the step before. From the first, it moves to the start and gives None."""
        self._position = max(self._position - 1, -1)
        return self.current

    def jump(self, to: At) -> Step:
        """Moves to a step, or to the last one that had started by a time. A naive time is UTC."""
        if isinstance(to, datetime):
            when = with_zone(to, "UTC")
            to = self._run.steps_started_by(when) - 1
            if to < 0:
                raise StepError(f"No step had started by {when.isoformat()}. Give a later time or an index.")
        self._position = self._run.index(to, end=False)
        return self._run[self._position]

    def peek(self) -> Step | None:
        """The step that `step()` would give, without moving."""
        return self._at(self._position + 1)

    def reset(self) -> None:
        """Moves to the start, before the first step."""
        self._position = -1

    def remaining(self) -> int:
        """How many steps come after the current one."""
        return len(self._run) - self._position - 1

    def __repr__(self) -> str:
        return f"<Debugger at {self.current or 'the start'}, {self.remaining():,} to go>"

    def _at(self, index: int) -> Step | None:
        return self._run[index] if 0 <= index < len(self._run) else None
