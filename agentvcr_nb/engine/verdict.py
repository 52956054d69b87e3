"""What the boundary decides about one call, and what it remembers between calls."""

from dataclasses import dataclass, field

from ..state.values.contents import MISSING
from ..tape.events import HoldReason, Permission
from ..tape.fields import Identity
from ..tape.log import Entry, Log

Twin = tuple[Log, Entry]
"""An earlier call in the tree that has the same kind, name and key as the one to decide about."""


@dataclass
class Verdict:
    """The call is served, stubbed or held. With none of these three, it runs."""

    serve: Twin | None = None
    stub: object = MISSING
    reason: HoldReason | None = None
    why: str = ""
    """A sentence on why it is held."""
    permission: Permission | None = None
    warning: str = ""


@dataclass
class Ledger:
    """The earlier calls that a run has used up. Each answers for one call of the run."""

    skipped: set[Identity]
    """Those that failed, or that the user has decided about. Branches inherit this."""
    used: set[Identity] = field(default_factory=set)
    differed: bool = False
    """An effect has come out otherwise than in the recording."""

    def is_spent(self, call: Identity) -> bool:
        return call in self.used or call in self.skipped
