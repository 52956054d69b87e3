"""The one interface through which analyses, views and exports read a run, wherever the run came from."""

import operator
import warnings
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, Literal, Self

from ..data.notes import Note, Score
from ..data.run import Divergence, Edit, Held, Status
from ..data.state import Change, State
from ..data.step import Step
from ..errors import StepError, VCRWarning
from ..state.compare import differences
from ..store.annotations import SCORES
from . import keeping

At = int | Step | datetime
"""The ways to point at a step."""
Zone = Literal["local time", "UTC"]

_NO_TIME = datetime.min.replace(tzinfo=UTC)


def _time(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def with_zone(when: datetime, assumed: Zone) -> datetime:
    """Gives a naive time the assumed zone, and warns which one that was."""
    if when.tzinfo is not None:
        return when
    if assumed == "UTC":
        aware = when.replace(tzinfo=UTC)
    else:
        # Not `when.astimezone()`, which a naive pandas Timestamp refuses.
        aware = datetime.combine(when.date(), when.time()).astimezone()
    warnings.warn(
        f"{when.isoformat()} has no time zone, and was read as {assumed} ({aware.isoformat()}). "
        "Give it a tzinfo to choose the zone.",
        VCRWarning,
        stacklevel=2,
    )
    return aware


class ReadableRun(ABC):
    """A run's facts, steps and states. `Trace` documents the facts.

    A subclass gives its id, its steps and its states. All else has a default.
    """

    naive_times: Zone = "UTC"
    """The zone that a time without one is taken to be in."""
    searches_itself = False
    """Whether `steps_holding` and `data_column` can answer without making a `Step` of each step."""
    fields: Mapping[str, object] = {}
    """What its file says of an imported run. A recording's fields are among its annotations."""

    @property
    @abstractmethod
    def id(self) -> str: ...

    @property
    def name(self) -> str | None:
        return None

    @property
    def status(self) -> Status:
        return "ok"

    @property
    def result(self) -> Any:
        return None

    @property
    def error(self) -> str | None:
        return None

    @property
    def parent(self) -> str | None:
        return None

    @property
    def forked_at(self) -> int | None:
        return None

    @property
    def edits(self) -> list[Edit]:
        return []

    @property
    def blocked(self) -> Held | None:
        return None

    @property
    def divergence(self) -> Divergence | None:
        return None

    @property
    def warnings(self) -> list[str]:
        return []

    @property
    def started(self) -> datetime | None:
        return None

    @property
    def duration_s(self) -> float | None:
        return None

    @property
    def version(self) -> int:
        """Rises whenever the steps change, also where their number and the status do not."""
        return 0

    # What people have said of it.

    @property
    def annotated(self) -> keeping.Annotated:
        """Where its notes and scores are kept."""
        if self.started:
            known_by: list[object] = [self.started.timestamp()]
        else:
            known_by = [len(self), *(self[at].preview for at in (0, -1) if len(self))]
        return keeping.of_an_imported_run(self.id, known_by, self.fields)

    def owner_of(self, index: int | None) -> tuple["ReadableRun", int | None]:
        """The run that keeps the notes on a step of this one, and that step's index there."""
        return self, index

    @property
    def notes(self) -> list[Note]:
        """Oldest first. They are read anew each time, since another process may have added one."""
        found = (each for each in self.annotated.to_show() if each.kind == "note")
        return [Note(each.value, each.step, each.who, _time(each.when)) for each in found]

    @property
    def scores(self) -> list[Score]:
        found = (each for each in self.annotated.to_show() if each.kind in SCORES)
        return [Score(each.name, each.value, each.step, each.who, _time(each.when)) for each in found]

    # Steps.

    @abstractmethod
    def __len__(self) -> int:
        """For a run that is still being written, this looks for new steps."""

    @abstractmethod
    def _step(self, index: int) -> Step:
        """The step at an index that is known to be in range."""

    def _known_steps(self) -> int:
        """How many steps there are without looking for new ones."""
        return len(self)

    def __getitem__(self, at: At) -> Step:
        return self._step(self.index(at, end=False))

    def __iter__(self) -> Iterator[Step]:
        return map(self._step, range(len(self)))

    def index(self, at: At, *, end: bool = True) -> int:
        """The step that an index, a `Step` or a time stands for. With `end`, `len(self)` is one too."""
        if type(at) is int and 0 <= at < self._known_steps():
            return at
        if isinstance(at, datetime):
            index = self._index_at(with_zone(at, self.naive_times))
        elif isinstance(at, Step):
            index = at.index
        elif hasattr(at, "__index__"):
            index = operator.index(at)
        else:
            raise StepError(f"A step is given by its index, a Step or a datetime, not by {at!r}.")
        count = len(self)
        highest = count if end else count - 1
        if not -count <= index <= highest:
            steps = f"0 to {count - 1}" if count else "none"
            raise StepError(f"There is no step {index}. Run {self.id} has steps {steps}.")
        return index + count if index < 0 else index

    def _index_at(self, when: datetime) -> int:
        """The last step that had started by then, or the end of the run once that has passed."""
        started, duration = self.started, self.duration_s
        if started and duration is not None and (when - started).total_seconds() >= duration:
            return len(self)
        return max(0, self.steps_started_by(when) - 1)

    def steps_started_by(self, when: datetime) -> int:
        """How many steps had started by a time that has a zone."""

        def start(index: int) -> datetime:
            """A step with no time counts as starting with the one before it."""
            times = (self._step(earlier).timestamp for earlier in range(index, -1, -1))
            return next(filter(None, times), _NO_TIME)

        if self.started is None:
            raise StepError("This run has no times. Give the index of a step.")
        return bisect_right(range(len(self)), when, key=start)

    # State.

    @abstractmethod
    def _state(self, index: int) -> State:
        """The state at an index that is known to be in range."""

    def state_at(self, at: At) -> State:
        """The variables just before a step."""
        return self._state(self.index(at))

    def changes(self, start: At, stop: At) -> list[Change]:
        """How `state_at(stop)` differs from `state_at(start)`."""
        return list(differences(dict(self.state_at(start)), dict(self.state_at(stop))))

    @abstractmethod
    def all_changes(self) -> Iterator[tuple[int, Change]]:
        """Every change of state, with the index of the first `state_at` that shows it."""

    @abstractmethod
    def history(self, path: str) -> list[tuple[int, Any]]:
        """Each index at which `state_at` shows a new value at `path`, with the value."""

    # Relatives and growth.

    def tree(self) -> Sequence["ReadableRun"]:
        """Every run in this tree of forks, oldest first, this one included."""
        return [self]

    def watch(self, callback: Callable[[], None]) -> Callable[[], None]:
        """Calls back, on any thread, whenever the run grows. Returns the function that stops this."""
        return lambda: None

    # Shortcuts for a run that is too large to make a `Step` of each step.

    def columns(self) -> Mapping[str, object] | None:
        """One value per step under any of the names in `analysis.columns.DTYPES`, or None to read the steps.

        Only `kind` is required. A column is a list, a numpy or pandas array, a Series, or one scalar for
        all steps. Missing is None, NaN or NaT. A naive `timestamp` is UTC. A negative `parent` is none.
        `cost_usd` is what the log itself states: where it is missing, the step is priced from its tokens.
        An array of the right dtype is used as it is, so it must not change afterwards.
        """
        return None

    def data_column(self, key: str) -> Iterable[object]:
        """`step.data.get(key)` for every step. Only where `searches_itself` is true."""
        raise NotImplementedError

    def steps_holding(self, text: str) -> Iterable[int]:
        """The steps that hold the text, in any letter case. Only where `searches_itself` is true."""
        raise NotImplementedError


class DerivedRun(ReadableRun):
    """Another view of a run. It has that run's facts, unless it says otherwise."""

    def __init__(self, source: ReadableRun) -> None:
        self._source = source
        self.naive_times = source.naive_times

    @property
    def id(self) -> str:
        return self._source.id

    @property
    def name(self) -> str | None:
        return self._source.name

    @property
    def status(self) -> Status:
        return self._source.status

    @property
    def result(self) -> Any:
        return self._source.result

    @property
    def error(self) -> str | None:
        return self._source.error

    @property
    def parent(self) -> str | None:
        return self._source.parent

    @property
    def forked_at(self) -> int | None:
        return self._source.forked_at

    @property
    def edits(self) -> list[Edit]:
        return self._source.edits

    @property
    def blocked(self) -> Held | None:
        return self._source.blocked

    @property
    def divergence(self) -> Divergence | None:
        return self._source.divergence

    @property
    def warnings(self) -> list[str]:
        return self._source.warnings

    @property
    def started(self) -> datetime | None:
        return self._source.started

    @property
    def duration_s(self) -> float | None:
        return self._source.duration_s

    @property
    def annotated(self) -> keeping.Annotated:
        return self._source.annotated

    def _index_at(self, when: datetime) -> int:
        return self._source._index_at(when)

    def _state(self, index: int) -> State:
        return self._source.state_at(index)

    def all_changes(self) -> Iterator[tuple[int, Change]]:
        return self._source.all_changes()

    def history(self, path: str) -> list[tuple[int, Any]]:
        return self._source.history(path)


class RunHolder:
    """The base of `Trace`. Results that hand a trace back to the user keep it under this type."""

    def __init__(self, run: ReadableRun) -> None:
        self._run = run

    def _holding(self, run: ReadableRun) -> Self:
        """The same kind of object for another run."""
        return self if run is self._run else type(self)(run)


def readable(run: ReadableRun | RunHolder) -> ReadableRun:
    return run._run if isinstance(run, RunHolder) else run
