"""The answers in a file that another tool wrote. It is no tape: it has no keys, moments or state."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from ..data.step import Origin
from ..tape.bodies import StoredImport
from ..tape.fields import Identity
from ..tape.log import Log
from .call import Call
from .verdict import Ledger, Verdict


@dataclass(frozen=True)
class ImportedAnswer:
    """What the file says to one call."""

    source: Identity
    """The file's step. As with any served call, it is used once in a run."""
    origin: Origin
    give: Callable[..., object]
    """Stands in for the call, as a stub does."""
    changed: str | None = None
    """The path at which the request differs from the file's."""


class ImportedAnswers(Protocol):
    """Is asked about each call before the boundary is."""

    def begin(
        self, log: Log, ledger: Ledger, reveal: Callable[[str], str], warn: Callable[[str], None]
    ) -> None:
        """Called before the program starts, with the new run's log."""

    def end(self) -> None:
        """Called when the program has ended, unless the run was stopped."""

    def answer(self, call: Call, lane: str, *, rerun: bool) -> ImportedAnswer | None:
        """Raises `MissingSecret` rather than give a mask. With `rerun`, the user wants the call made."""

    def review(self, call: Call, verdict: Verdict) -> Verdict:
        """Holds a call that has no answer, even an allowed one, where it may be one of the file's."""

    def settle(self, call: Call) -> None:
        """The user has decided about such a call."""

    def stored(self) -> StoredImport:
        """What branches inherit: the calls that really happened."""
