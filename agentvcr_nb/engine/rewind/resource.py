"""What it takes for something to be state, and not the world."""

from types import FrameType

from ...tape.log import Log
from ..call import Call
from ..outcomes import OutcomeDraft, RecordedOutcome


class Rewindable:
    """Something that a fork can put back to where its recording started, so that changing it is no effect.

    A run calls these in this order. Each does nothing unless a subclass says otherwise.
    """

    def restore(self, tape: Log) -> list[str]:
        """Puts it back to how it was when the tape started, and gives warnings for the user.

        It first notes how it is now, for `roll_back`, which is also called if this fails.
        """
        return []

    def snapshot(self, root: dict[str, object], frames: list[FrameType] | None) -> None:
        """Brings its section of the state's root up to date, as plain data. Only what differs is stored.

        `frames` are the user's, innermost first. None means that they are as they were.
        """

    def step_starts(self, call: Call, lane: str) -> None:
        """A call of the user's function really runs."""

    def step_ends(self, call: Call, draft: OutcomeDraft | None) -> None:
        """Adds what that call has changed to its outcome. With no draft, the step is not stored."""

    def apply(self, recorded: RecordedOutcome) -> list[str]:
        """Makes a served call's changes again. Gives the places that were not as the call had found them."""
        return []

    def roll_back(self) -> None:
        """Makes it what it was before `restore`."""
