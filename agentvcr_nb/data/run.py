"""What is known about a run as a whole."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, Protocol

from .state import Change, State
from .step import Step

Status = Literal["running", "paused", "ok", "error", "interrupted", "blocked", "diverged"]


@dataclass(frozen=True)
class Edit:
    """Who changed what, when, and from what to what."""

    at: int
    kind: str
    """The argument that made it: `state`, `input`, `output`, `model`, `system`, `params`, `seed`,
    `stubs` or `code`."""
    path: str
    before: Any
    after: Any
    who: str
    when: datetime


@dataclass(frozen=True)
class Held:
    """The call at which a run is blocked or paused. It has not run."""

    step: int
    kind: str
    """A step's kind, or `effect` for something that no step recorded."""
    name: str
    input: Any
    reason: str
    message: str = field(repr=False)
    """The call, the reason, and the ways to go on."""

    def __str__(self) -> str:
        return self.message


@dataclass(frozen=True)
class Divergence:
    """Where a replay left its recording."""

    step: int
    path: str
    recorded: str
    got: str
    hint: str

    def __str__(self) -> str:
        return (
            f"Diverged at step {self.step}: {self.path} differs.\n"
            f"  recorded: {self.recorded}\n  now:      {self.got}\n{self.hint}"
        )


class RunLike(Protocol):
    """The part of a `Trace` that views, analyses and formats read."""

    @property
    def id(self) -> str: ...
    @property
    def name(self) -> str | None: ...
    @property
    def status(self) -> Status: ...
    @property
    def result(self) -> Any: ...
    @property
    def error(self) -> str | None: ...
    @property
    def parent(self) -> str | None: ...
    @property
    def forked_at(self) -> int | None: ...
    @property
    def edits(self) -> list[Edit]: ...
    @property
    def blocked(self) -> Held | None: ...
    @property
    def divergence(self) -> Divergence | None: ...
    @property
    def warnings(self) -> list[str]: ...
    @property
    def started(self) -> datetime | None: ...
    @property
    def duration_s(self) -> float | None: ...
    def __len__(self) -> int: ...
    def __getitem__(self, index: int, /) -> Step: ...
    def __iter__(self) -> Iterator[Step]: ...
    def state_at(self, at: int | datetime) -> State: ...
    def _changes(self, start: int, stop: int) -> list[Change]:
        """How `state_at(stop)` differs from `state_at(start)`."""

    def _all_changes(self) -> Iterator[tuple[int, Change]]:
        """Every change of state, with the index of the first `state_at` that shows it."""

    def _history(self, path: str) -> list[tuple[int, Any]]:
        """Each index at which `state_at` shows a new value at `path`, with the value."""

    def _tree(self) -> list["RunLike"]:
        """Every run in this tree of forks, oldest first, this one included."""

    def _watch(self, callback: Callable[[], None]) -> Callable[[], None]:
        """Calls back, on the agent's thread, whenever this process adds to the run. Returns an undo."""


class Forkable(RunLike, Protocol):
    """A run that a view can also change. The arguments are those of `Trace.fork`."""

    def _check(self, at: int, **options: Any) -> None:
        """Raises the `VCRError` that a fork with these arguments would. Runs nothing."""

    async def afork(self, at: int, **options: Any) -> "Forkable": ...
    async def aresume(self, at: int | None = None, **options: Any) -> "Forkable": ...
