"""The ways in which a program can be run."""

import enum

from ..tape.bodies import StoredMode


class Mode(enum.Enum):
    """What a run is for."""

    RECORD = enum.auto()
    """There is no tape. Every call is made."""
    FOLLOW = enum.auto()
    """`%%record --replay FILE`: another tool's trace answers the calls for as long as it can."""
    RERUN = enum.auto()
    """`%%record --replay`: today's cell and variables, served from the cell's last run."""
    TEST = enum.auto()
    """A pytest test is served from its recording. Its own assertions judge the result."""
    REPLAY = enum.auto()
    """Every step is served, and the run must end as its recording did."""
    FORK = enum.auto()
    """The steps before the fork point are served, and the boundary decides about the later ones."""
    RETEST = enum.auto()
    """A fork on today's code, in which a model request that is unchanged is served."""
    RESUME = enum.auto()
    """A fork whose variables the notebook keeps."""
    GO_ON = enum.auto()
    """A resume from where the recording failed or stopped. The model calls that it finished are served."""
    UNPAUSE = enum.auto()
    """A recording goes on from a breakpoint. After that point it is a recording again, with no boundary."""

    @property
    def restores_state(self) -> bool:
        """Whether the run starts from the state that its tape started with."""
        return self in (Mode.REPLAY, Mode.FORK, Mode.RETEST, Mode.RESUME, Mode.GO_ON, Mode.UNPAUSE)

    @property
    def keeps_state(self) -> bool:
        """Whether the notebook is left with the run's state."""
        return self not in (Mode.REPLAY, Mode.FORK, Mode.RETEST)

    @property
    def goes_on(self) -> bool:
        """Whether the run takes up the work of its tape, and is no experiment beside it."""
        return self in (Mode.RERUN, Mode.GO_ON, Mode.UNPAUSE)

    @property
    def reuses_replies(self) -> bool:
        """Whether a model request that its tape has finished is served also after the fork point."""
        return self.goes_on or self is Mode.RETEST


class Strictness(enum.Enum):
    """What becomes of a call before the fork point that is not the recorded one."""

    EXACT = enum.auto()
    """The run has diverged."""
    BY_NAME = enum.auto()
    """`%%fork`: it is served all the same, if its kind and its name agree."""
    WHILE_SAME = enum.auto()
    """`%%record --replay`: it becomes the fork point."""


def stored_words(mode: Mode, strictness: Strictness) -> list[StoredMode]:
    """What a later resume needs to know of them."""
    applies: dict[StoredMode, bool] = {
        "loose": strictness is Strictness.BY_NAME,
        "lenient": strictness is Strictness.WHILE_SAME,
        "free": mode is Mode.UNPAUSE,
        "resuming": mode.goes_on,
    }
    return [word for word, is_so in applies.items() if is_so]


def strictness_in(words: list[StoredMode]) -> Strictness:
    if "loose" in words:
        return Strictness.BY_NAME
    return Strictness.WHILE_SAME if "lenient" in words else Strictness.EXACT
