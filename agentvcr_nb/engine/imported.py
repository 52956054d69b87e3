"""The answers in a file that something else wrote. It is no tape: it has no keys, order of moments or state."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from .call import Call
from .log import Identity

if TYPE_CHECKING:
    from .run import Run


@dataclass(frozen=True)
class Answer:
    source: Identity
    """The file's step. As with a served call, it is used once in a run."""
    origin: str
    give: Callable[..., Any]
    """Stands in for the call, as a stub does."""
    changed: str | None = None
    """The path at which the request differs from the file's."""


class Imported(Protocol):
    def answer(self, run: "Run", call: Call, lane: str) -> Answer | None:
        """Raises `MissingSecret` rather than give a mask."""

    def doubtful(self, call: Call, spent: set[Identity]) -> list[tuple[Identity, str]]:
        """Steps that cannot be served, and may have been this very call. Each with a sentence that says so."""

    def nearest(self, call: Call, spent: set[Identity]) -> str:
        """A sentence on the other arguments that the file has for this tool, if it has any."""

    def stored(self) -> dict[str, Any]:
        """What branches inherit: the calls that really happened."""
