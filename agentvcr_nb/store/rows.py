"""What a listing knows about a run without opening it."""

import os
import socket
from dataclasses import dataclass, fields

import psutil

from ..model.run import Status


@dataclass
class Row:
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
    """`record`, `track`, `fork` or `script`."""
    owner: str = ""
    """The process that writes it."""
    pinned: int = 0


COLUMNS = tuple(field.name for field in fields(Row))


def this_process() -> str:
    return f"{os.getpid()} {psutil.Process().create_time():.0f} {socket.gethostname()}"


def is_gone(owner: str) -> bool:
    """Whether the process has ended. One on another machine is taken to be alive."""
    pid, _, rest = owner.partition(" ")
    born, _, host = rest.partition(" ")
    if host and host != socket.gethostname():
        return False
    try:
        process = psutil.Process(int(pid))
        return abs(process.create_time() - float(born)) > 2 or process.status() == psutil.STATUS_ZOMBIE
    except psutil.AccessDenied:
        return False
    except (psutil.Error, ValueError):
        return True
