"""What a listing knows about a run without opening it."""

import os
import socket
from dataclasses import dataclass, fields

import msgspec
import psutil

from ..data.run import Status
from .fields import LATEST


@dataclass
class RunRow:
    """One run's row in the table of runs. It is not signed, and it changes while the run goes on."""

    id: str
    name: str | None
    status: Status
    parent: str | None
    tree: str
    """The id of the recording that this run descends from."""
    forked_at: int | None
    started: float
    duration_s: float | None = None
    steps: int = 0
    effects: int = 0
    """How many unsafe calls really started in it."""
    made_by: str = "record"
    """`record`, `track`, `fork` or `script`; or `file`, for a run that came from one."""
    owner: str = ""
    """The process that writes it."""
    pinned: int = 0
    pruned: int = 0
    """It is not listed any more, and is only kept because a fork of another run needs it."""
    cause_trace: str | None = None
    cause_span: str | None = None
    """The two ids in the `traceparent` of the call that caused this run."""

    @property
    def is_live(self) -> bool:
        """Whether more of it may be written."""
        return self.status in ("running", "paused") and self.duration_s is None


COLUMNS = tuple(field.name for field in fields(RunRow))


def checked_row(given: object) -> RunRow:
    """From a file. Raises `ValueError`."""
    try:
        row = msgspec.convert(given, RunRow)
    except msgspec.ValidationError as error:
        raise ValueError(error) from None
    if not 0 <= row.started < LATEST or not 0 <= (row.duration_s or 0) < LATEST:
        raise ValueError("a time is out of range")
    if not all(0 <= (count or 0) < 2**31 for count in (row.forked_at, row.steps, row.effects)):
        raise ValueError("a count is out of range")
    return row


def this_process() -> str:
    return f"{os.getpid()} {psutil.Process().create_time():.0f} {socket.gethostname()}"


def is_elsewhere(owner: str) -> bool:
    """Whether the process is on another machine, where nobody can see if it still runs."""
    return "".join(owner.split(" ", 2)[2:]) not in ("", socket.gethostname())


def is_gone(owner: str) -> bool:
    """Whether the process has ended. One on another machine is taken to be alive."""
    if is_elsewhere(owner):
        return False
    try:
        pid, born, *_ = owner.split(" ")
        process = psutil.Process(int(pid))
        return abs(process.create_time() - float(born)) > 2 or process.status() == psutil.STATUS_ZOMBIE
    except psutil.AccessDenied:
        return False
    except (psutil.Error, ValueError):
        return True
