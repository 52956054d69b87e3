"""A run that something else wrote. It can be looked at like any other, and has no code to run again."""

import copy
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime

from ..data.run import Status
from ..data.state import Change, State
from ..data.step import Step
from ..errors import VCRError, VCRWarning
from ..traces.base import ReadableRun
from .steps.contents import ImportedSteps
from .values.times import as_datetime

QUIET_S = 10.0
"""A log is `running` until it has not grown for this long."""
_POLL_S = 0.5


class ImportedRun(ReadableRun):
    """A run from another tool's file. It follows the file while that grows."""

    def __init__(
        self,
        contents: ImportedSteps,
        format: str,
        grown: Callable[[], ImportedSteps | None] | None,
        fields: dict[str, object] | None = None,
    ) -> None:
        """`grown` gives new contents if the files have grown since it was last called.

        `fields` are those of one run among a file's, whose warnings are given for the whole file.
        """
        self.format = format
        self.fields = fields or {}
        self._contents = contents
        self._grown = grown
        self._grew_at: float | None = None
        self._lock = threading.Lock()
        self._version = 0
        for note in contents.notes if fields is None else ():
            warnings.warn(note, VCRWarning, stacklevel=4)

    @property
    def id(self) -> str:
        return self._contents.facts.id

    @property
    def name(self) -> str | None:
        return self._contents.facts.name

    @property
    def status(self) -> Status:
        facts = self._refresh().facts
        if self._grew_at is not None and time.monotonic() - self._grew_at < QUIET_S:
            return "running"
        return facts.status or ("error" if facts.error else "ok")

    @property
    def result(self) -> object:
        return copy.deepcopy(self._contents.facts.result)

    @property
    def error(self) -> str | None:
        return self._contents.facts.error

    @property
    def parent(self) -> str | None:
        return self._contents.facts.parent

    @property
    def forked_at(self) -> int | None:
        return self._contents.facts.forked_at

    @property
    def warnings(self) -> list[str]:
        return list(self._contents.notes)

    @property
    def started(self) -> datetime | None:
        extent = self._contents.extent()
        return as_datetime(extent[0]) if extent else None

    @property
    def duration_s(self) -> float | None:
        extent = self._contents.extent()
        return extent[1] if extent else None

    def __len__(self) -> int:
        return len(self._refresh())

    @property
    def version(self) -> int:
        return self._version

    def _known_steps(self) -> int:
        return len(self._contents)

    def _step(self, index: int) -> Step:
        return self._contents.step(index)

    def __iter__(self) -> Iterator[Step]:
        contents = self._refresh()
        return map(contents.step, range(len(contents)))

    def __repr__(self) -> str:
        return f"<Imported {self.name!r} ({self.format}), {len(self):,} steps>"

    def _index_at(self, when: datetime) -> int:
        """An event is over when it is logged, so a time is after every step that had started by then."""
        return self.steps_started_by(when)

    def _state(self, index: int) -> State:
        return State(self._refresh().state.at(index), [], {})

    def all_changes(self) -> Iterator[tuple[int, Change]]:
        return self._contents.state.changes()

    def history(self, path: str) -> list[tuple[int, object]]:
        return self._contents.state.history(path)

    def columns(self) -> Mapping[str, object]:
        return self._contents.columns()

    def watch(self, callback: Callable[[], None]) -> Callable[[], None]:
        """Another process writes the log, so a thread of ours looks for growth and calls back."""
        stop = threading.Event()

        def poll(seen: int) -> None:
            running = False
            while not stop.wait(_POLL_S):
                was_running, running = running, self.status == "running"
                if self._version != seen or running != was_running:
                    seen = self._version
                    callback()

        if self._grown:
            threading.Thread(target=poll, args=[self._version], name="agentvcr-follow", daemon=True).start()
        return stop.set

    def _refresh(self) -> ImportedSteps:
        with self._lock:
            try:
                contents = self._grown() if self._grown else None
            except VCRError as error:
                self._grown = None
                self._contents.notes.append(f"No longer following the log. {error}")
                warnings.warn(self._contents.notes[-1], VCRWarning, stacklevel=3)
                return self._contents
            if contents is not None:
                contents.facts.id = self.id
                self._contents, self._grew_at = contents, time.monotonic()
                self._version += 1
            return self._contents
