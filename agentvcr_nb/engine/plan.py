"""What a run is asked to do: a recording has no tape, a replay has all of one, a fork a part."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from types import FrameType
from typing import NamedTuple

from ..data.bill import Price
from ..data.roles import Roles
from ..secrets.vault import MissingSecret, vault
from ..store.store import Store
from ..tape.edits import ScheduledEdit
from ..tape.events import MATCHING
from ..tape.fields import Identity
from ..tape.log import Entry, Log
from ..tape.row import RunRow
from ..workspace.roots import Roots
from .call import Call, KeyedCall
from .imported import ImportedAnswers
from .modes import Mode, Strictness

BreakCheck = Callable[[Call, list[FrameType]], str | None]
"""Given a call and the user's frames, it gives the reason to pause before that call, if there is one."""


class Approval(NamedTuple):
    """The one held call that may run."""

    run: RunRow
    stopped: float
    """The run that was held at it, and when. A try since then has used the approval up."""
    kind: str
    name: str
    key: str
    edited: bool = False
    """The user has edited its input too. `key` is then that of the call as the agent makes it."""


@dataclass
class Breakpoints:
    """Where a run pauses."""

    check: BreakCheck = lambda call, frames: None
    stepping: bool = False
    """It also pauses before its next step."""


@dataclass
class Plan:
    """Everything about a run that is decided before it starts."""

    store: Store | None
    """With none, the run stays in memory."""
    name: str | None = None
    made_by: str = "record"
    tools: list[str] = field(default_factory=list)
    """The names from `--tools`."""
    files: Roots | None = None
    """What is under `--files`."""
    mode: Mode = Mode.RECORD
    matching: int = MATCHING

    # What is served.
    tape: Log | None = None
    strictness: Strictness = Strictness.EXACT
    parent: str | None = None
    at: int | None = None
    """The fork point. With None, all of the tape is served."""
    tree: Callable[[], list[Log]] = list
    """Reads afresh the other runs of the tree that had effects."""
    relatives: Callable[[], list[Log]] = list
    """Reads all runs of the tree."""
    imported: ImportedAnswers | None = None
    skip: set[Identity] = field(default_factory=set)
    """The calls that failed or that the user has decided about. They are not served."""
    secrets: Mapping[str, str] = field(default_factory=dict)

    # What the user changes and permits.
    edits: list[ScheduledEdit] = field(default_factory=list)
    roles: Callable[[], Roles] = Roles
    """Reads the roles of the tape."""
    stubs: dict[str, object] = field(default_factory=dict)
    allow: tuple[str, ...] = ()
    rerun: tuple[str, ...] = ()
    reuse: tuple[str, ...] = ()
    sandbox: tuple[str, ...] = ()
    approve: Approval | None = None
    max_calls: int | None = None
    max_cost: float | None = None
    price: Callable[[Entry], Price] = lambda entry: Price(None)

    # Where it stops.
    breaks: Breakpoints | None = None
    arrive: Callable[[list[FrameType]], None] | None = None
    """It is called with the user's frames at the fork point. The run then stops."""

    # For a tape that was recorded on another machine.
    rekey: Callable[[KeyedCall, Callable[[object], str]], None] | None = None
    """May give a call the key of a recorded one. Its second argument tells objects apart."""
    reword: Callable[[str], str] = str
    """It is applied to each text that is served."""

    @property
    def is_foreign(self) -> bool:
        """Whether the run descends from someone else's, and so is not trusted either."""
        return self.tape is not None and self.mode not in (Mode.FOLLOW, Mode.TEST) and self.tape.is_foreign()

    @property
    def forks_where_it_differs(self) -> bool:
        return self.strictness is Strictness.WHILE_SAME

    def other_runs(self) -> list[Log]:
        """Those whose effects this run must know of. A replay makes no call, so it needs none."""
        return self.tree() if self.at is not None else []

    @functools.cached_property
    def earlier_runs(self) -> list[Log]:
        """The same, as they were when the run started."""
        return self.other_runs()

    def allows(self, *names: str) -> bool:
        """Whether an unsafe call with one of these names may run where it has not run before."""
        return self.mode is Mode.UNPAUSE or matches(self.allow, *names)

    def revealer(self) -> Callable[[str], str]:
        """Undoes the masks in the tape's texts, with the vault and with the user's `secrets=`."""
        names = self.tape.secrets if self.tape else {}
        given = {
            mask: self.secrets[key]
            for mask, name in names.items()
            for key in (name, mask)
            if key in self.secrets
        }
        for name, value in self.secrets.items():
            mask = vault.add(name, value)
            # Where several secrets had one name, the value itself says which one it is.
            if mask in names:
                given = {other: held for other, held in given.items() if held != value}

        def reveal(text: str) -> str:
            try:
                return self.reword(vault.reveal(text, given))
            except MissingSecret as missing:
                raise MissingSecret(missing.mask, names.get(missing.mask)) from None

        return reveal


def matches(patterns: tuple[str, ...], *names: str) -> bool:
    return any(name == pattern or fnmatchcase(name, pattern) for pattern in patterns for name in names)
