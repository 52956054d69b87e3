"""A piece of work, and how it gets to another process and back."""

import contextlib
import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec
from msgspec import Struct, field

from ...api.reports.set_answers import BlameReport, ContrastReport, ForkReport, RetestReport, WorkReport
from ...api.wire import explain, sendable
from ...errors import VCRError
from ..requests import Blame, Contrast, Fork, Retest, Work

_REPORTS: dict[type, type[WorkReport]] = {
    Fork: ForkReport,
    Blame: BlameReport,
    Retest: RetestReport,
    Contrast: ContrastReport,
}


class Access(Struct, kw_only=True):
    """What only the user can give. The server sets the first three, and from its own command line alone."""

    functions: dict[str, str] | None = None
    """For the server: the only checks that a request may name, each with where it is."""
    notebook: str | None = None
    cells: list[int] | None = None

    unguarded: list[str] = field(default_factory=list)
    """The numbers of the set-up cells that run as they are, and `imports`."""
    allow: list[str] = field(default_factory=list)
    rerun: list[str] = field(default_factory=list)
    sandbox: list[str] = field(default_factory=list)
    approve: bool = False
    trust: bool = False
    workers: int = 1

    @property
    def is_a_servers(self) -> bool:
        return self.functions is not None


class Job(Struct, kw_only=True):
    """A request, with all that it needs in any process."""

    request: Work
    runs: list[str]
    """Their ids, or the whole paths of their files."""
    store: str
    access: Access
    folder: str = field(default_factory=os.getcwd)
    """Where it was asked."""
    kernel: str = ""
    """The process that must do it, as a run's row names it."""


class _Answer(Struct):
    report: object = None
    error: str | None = None


class Mailbox:
    """A private folder that carries a job and its answer, since the agent may print anything anywhere.

    A job is taken by renaming it. So it is done at most once, and never after it has been withdrawn.
    """

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self._job, self._taken, self._answer = (Path(folder, name) for name in ("job", "taken", "answer"))

    @classmethod
    @contextlib.contextmanager
    def holding(cls, job: Job) -> Iterator["Mailbox"]:
        with tempfile.TemporaryDirectory(prefix="agentvcr-") as folder:
            box = cls(folder)
            box._job.write_bytes(msgspec.json.encode(job))
            yield box

    @property
    def is_taken(self) -> bool:
        return self._taken.exists()

    @property
    def is_answered(self) -> bool:
        return self._answer.exists()

    def withdraw(self) -> bool:
        """False if it is too late."""
        with contextlib.suppress(FileNotFoundError):
            self._job.unlink()
        return not self.is_taken

    def serve(self, do: Callable[[Job], WorkReport]) -> None:
        try:
            self._job.rename(self._taken)
        except FileNotFoundError:
            return
        try:
            answer = _Answer(sendable(do(msgspec.json.decode(self._taken.read_bytes(), type=Job))))
        except KeyboardInterrupt:
            answer = _Answer(error="It was interrupted.")
        except (Exception, SystemExit) as error:
            answer = _Answer(error=sendable(explain(error)))
        with contextlib.suppress(FileNotFoundError):  # whoever asked has gone
            draft = self._answer.with_suffix(".draft")
            draft.write_bytes(msgspec.json.encode(answer))
            draft.rename(self._answer)

    def report(self, job: Job) -> WorkReport:
        answer = msgspec.json.decode(self._answer.read_bytes(), type=_Answer)
        if answer.error is not None:
            raise VCRError(answer.error)
        return msgspec.convert(answer.report, _REPORTS[type(job.request)])
