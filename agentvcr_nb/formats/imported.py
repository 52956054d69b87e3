"""A run that something else wrote. It can be looked at like any other, and has no code to run again."""

import copy
import threading
import time
import warnings
from bisect import bisect_right
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any

from ..data.run import Divergence, Edit, Held, RunLike, Status
from ..data.state import Change, State
from ..data.step import Step
from ..errors import StepError, VCRError, VCRWarning
from ..state.compare import differences
from .steps.contents import ImportedSteps
from .values.times import as_datetime, microseconds

QUIET_S = 10.0
"""A log is `running` until it has not grown for this long."""
_POLL_S = 0.5


class ImportedRun:
    def __init__(
        self, contents: ImportedSteps, format: str, grown: Callable[[], ImportedSteps | None] | None
    ) -> None:
        """`grown` gives new contents if the files have grown since it was last called."""
        self.format = format
        self._contents = contents
        self._grown = grown
        self._grew_at: float | None = None
        self._lock = threading.Lock()
        self._version = 0
        """Rises whenever the steps change, also where their number does not."""
        for note in contents.notes:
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
    def result(self) -> Any:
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
    def edits(self) -> list[Edit]:
        return []

    @property
    def blocked(self) -> Held | None:
        return None

    @property
    def divergence(self) -> Divergence | None:
        return None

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

    def __getitem__(self, index: int, /) -> Step:
        contents = self._contents
        if not hasattr(index, "__index__"):
            raise StepError(f"There is no step {index!r}. Give a whole number.")
        if not 0 <= index < len(contents):
            contents = self._refresh()
        if not -len(contents) <= index < len(contents):
            raise StepError(f"There is no step {index}: the run has {len(contents)}, counted from 0.")
        return contents.step(int(index) % len(contents))

    def __iter__(self) -> Iterator[Step]:
        contents = self._refresh()
        return map(contents.step, range(len(contents)))

    def __repr__(self) -> str:
        return f"<Imported {self.name!r} ({self.format}), {len(self):,} steps>"

    def state_at(self, at: int | datetime) -> State:
        """Just before step `at`. For a time: after every step that had started by then."""
        contents = self._refresh()
        count = len(contents)
        if isinstance(at, datetime):
            if contents.extent() is None:
                raise StepError("This run has no times. Give the index of a step.")
            at = bisect_right(range(count), microseconds(at), key=lambda i: contents.heading(i).start or 0)
        if not hasattr(at, "__index__") or not -count <= at <= count:
            raise StepError(f"There is no state at {at!r}. Give a step from 0 to {count}, or a datetime.")
        return State(contents.state.at(at + count if at < 0 else at), [], {})

    def _changes(self, start: int, stop: int) -> list[Change]:
        return list(differences(dict(self.state_at(start)), dict(self.state_at(stop))))

    def _all_changes(self) -> Iterator[tuple[int, Change]]:
        return self._contents.state.changes()

    def _history(self, path: str) -> list[tuple[int, Any]]:
        return self._contents.state.history(path)

    def _tree(self) -> list[RunLike]:
        return [self]

    def _columns(self) -> dict[str, Any]:
        return self._contents.columns()

    def _watch(self, callback: Callable[[], None]) -> Callable[[], None]:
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
