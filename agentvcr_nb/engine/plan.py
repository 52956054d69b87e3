"""What a run is asked to do: a recording has no tape, a replay has all of one, a fork a part."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

from ..data.chat import Usage
from ..store.store import Store
from ..tape.edits import ScheduledEdit
from ..tape.log import Identity, Log
from .boundary.imported import ImportedAnswers
from .call import Call


@dataclass
class Plan:
    store: Store | None
    name: str | None = None
    made_by: str = "record"
    tools: list[str] = field(default_factory=list)
    tape: Log | None = None
    imported: ImportedAnswers | None = None
    parent: str | None = None
    at: int | None = None
    """The fork point. None with a tape is a replay."""
    edits: list[ScheduledEdit] = field(default_factory=list)
    stubs: dict[str, Any] = field(default_factory=dict)
    allow: tuple[str, ...] = ()
    rerun: tuple[str, ...] = ()
    approve: dict[str, Any] | None = None
    """The head of the held call that may run."""
    skip: set[Identity] = field(default_factory=set)
    """Calls that failed or were settled by the user, and are not served."""
    max_calls: int | None = None
    max_cost: float | None = None
    price: Callable[[str | None, Usage, str], float | None] = lambda model, usage, api: None
    secrets: Mapping[str, str] = field(default_factory=dict)
    tree: Callable[[], list[Log]] = list
    """The other runs of the tree that had effects, read afresh."""
    foreign: bool = False
    """The tape is someone else's, so the branch is not trusted either."""
    keep: bool = True
    """The notebook keeps the run's variables."""
    restore: bool = False
    resuming: bool = False
    """Model calls that the recording finished are served after the fork point too."""
    checks_end: bool = True
    """A replay must end with the result of its recording. A test has assertions for that."""
    loose: bool = False
    lenient: bool = False
    """A difference becomes the fork point."""
    free: bool = False
    """After the fork point it is a recording: it goes on from a pause."""
    breaks: Callable[[Call, list[Any]], str | None] | None = None
    """Gives the reason to pause before a call, from the call and the user's frames."""
    stepping: bool = False
    arrive: Callable[[list[Any]], None] | None = None
    """Called with the user's frames at the fork point. The run then stops."""


def matches(patterns: tuple[str, ...], *names: str) -> bool:
    return any(name == pattern or fnmatchcase(name, pattern) for pattern in patterns for name in names)
