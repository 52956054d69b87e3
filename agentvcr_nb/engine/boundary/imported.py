"""The answers in a file that something else wrote. It is no tape: it has no keys, moments or state."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from ...tape.log import Identity
from ..call import Call

if TYPE_CHECKING:
    from ..run import Run
    from .rules import Verdict


@dataclass(frozen=True)
class ImportedAnswer:
    source: Identity
    """The file's step. As with any served call, it is used once in a run."""
    origin: str
    give: Callable[..., Any]
    """Stands in for the call, as a stub does."""
    changed: str | None = None
    """The path at which the request differs from the file's."""


class ImportedAnswers(Protocol):
    def begin(self, run: "Run") -> None:
        """Before the cell starts."""

    def answer(self, run: "Run", call: Call, lane: str) -> ImportedAnswer | None:
        """Raises `MissingSecret` rather than give a mask."""

    def review(self, run: "Run", call: Call, verdict: "Verdict") -> "Verdict":
        """For a call with no answer: blocks it, even if allowed, where it may be one of the file's."""

    def settle(self, run: "Run", call: Call) -> None:
        """The user has decided about such a call."""

    def stored(self) -> dict[str, Any]:
        """What branches inherit: the calls that really happened."""
