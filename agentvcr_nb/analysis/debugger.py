"""A cursor over the steps of a run."""

from datetime import UTC, datetime

from ..data.run import RunLike
from ..data.state import State
from ..data.step import Step
from ..errors import StepError


class Debugger:
    """Steps through any trace, recorded or imported. It runs nothing.

    >>> debugger = vcr.Debugger(trace)
    >>> while step := debugger.step():
    ...     print(step.name, debugger.state)
    """

    def __init__(self, trace: RunLike) -> None:
        self.trace = trace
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
        return self.trace.state_at(max(self._position, 0))

    def step(self) -> Step | None:
        """Moves to the next step. At the end it stays and gives None, until the run has grown."""
        found = self.peek()
        self._position += found is not None
        return found

    def back(self) -> Step | None:
        """Moves to the step before. From the first, it moves to the start and gives None."""
        self._position = max(self._position - 1, -1)
        return self.current

    def jump(self, to: int | datetime) -> Step:
        """Moves to an index, or to the last step that had started by a time. A naive time is UTC."""
        if isinstance(to, datetime):
            when = to if to.tzinfo else to.replace(tzinfo=UTC)
            index = self._started_by(when)
            if index is None:
                raise StepError(f"No step had started by {when.isoformat()}. Give a later time or an index.")
            to = index
        count = len(self.trace)
        if isinstance(to, bool) or not hasattr(to, "__index__") or not -count <= to < count:
            raise StepError(f"There is no step {to!r}: the run has {count}, counted from 0.")
        self._position = int(to) % count
        return self.trace[self._position]

    def peek(self) -> Step | None:
        """The step that `step()` would give, without moving."""
        return self._at(self._position + 1)

    def reset(self) -> None:
        """Moves to the start, before the first step."""
        self._position = -1

    def remaining(self) -> int:
        """How many steps come after the current one."""
        return len(self.trace) - self._position - 1

    def __repr__(self) -> str:
        return f"<Debugger at {self.current or 'the start'}, {self.remaining():,} to go>"

    def _at(self, index: int) -> Step | None:
        return self.trace[index] if 0 <= index < len(self.trace) else None

    def _started_by(self, when: datetime) -> int | None:
        from .columns import columns

        started = columns(self.trace, priced=False)["timestamp"]
        by_then = started.index[started <= when]
        return int(by_then[-1]) if len(by_then) else None
