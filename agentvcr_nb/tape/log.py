"""A run's events as steps, moments and draws. Recordings and branches are read alike."""

import contextlib
import functools
import threading
from collections.abc import Callable, Container
from dataclasses import dataclass, field
from typing import Any, Concatenate, NamedTuple, ParamSpec, Protocol, TypeVar

from ..data.chat import Usage
from ..data.json_values import JsonObject, map_text
from ..errors import VCRError
from ..state.codec.decode import Builder, viewed
from ..state.codec.heap import Heap, Nodes, entries, section
from ..state.codec.nodes import Document
from ..state.codec.references import filled_in
from ..state.values.bulk import in_bulk
from . import requests
from .bodies import BeginBody, CallBody, Draw, DrawsBody, FinishBody, OutcomeBody, StoredEdit
from .event_lines import EventLines, RunSource
from .events import (
    BeginEvent,
    DrawsEvent,
    EditEvent,
    EndEvent,
    Event,
    FilesEvent,
    FinishEvent,
    HeldEvent,
    LaneEvent,
    NoteEvent,
    OpenEvent,
    ProblemEvent,
    SecretsEvent,
    StartEvent,
)
from .fields import Identity, Record
from .row import RunRow

T = TypeVar("T")
_NOT_ENDED = EndEvent(index=0, elapsed=0.0)
_KEPT_REQUESTS = 32


@dataclass(slots=True, eq=False)
class Entry:
    """One step in a log: its first and last events, and where its events stand."""

    head: StartEvent
    started: int
    opened: int | None = None
    ended: int | None = None
    end: EndEvent = field(default_factory=lambda: _NOT_ENDED)
    """Until the step has ended, all of its fields are empty."""

    @property
    def index(self) -> int:
        return self.head.index

    @property
    def kind(self) -> str:
        return self.head.kind

    @property
    def name(self) -> str:
        return self.head.name

    @property
    def parent(self) -> int | None:
        return self.head.parent

    @property
    def lane(self) -> str:
        return self.head.lane

    @property
    def asked(self) -> str:
        """The key of the call as the agent made it, before any edit."""
        return self.head.asked or self.head.key

    @property
    def settled(self) -> bool:
        """Whether it is known how the call came out."""
        return self.ended is not None and not self.end.cut

    @property
    def succeeded(self) -> bool:
        return self.settled and not self.end.error

    @property
    def usage(self) -> Usage:
        return Usage(*self.end.usage)


class Moment(NamedTuple):
    """An event whose order a replay keeps: a step starts, opens or ends, or a lane wakes or exits."""

    what: type[Event]
    position: int
    time: float
    entry: Entry | None
    lane: str
    parent: int | None


class _Contents:
    """Where everything is among the events that have been read."""

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.held: Entry | None = None
        self.notes: list[str] = []
        self.problems: list[ProblemEvent] = []
        self.secrets: dict[str, str] = {}
        self.edits: list[int] = []
        self.draws: list[int] = []
        self.files: list[tuple[int, FilesEvent]] = []
        self.finish: tuple[int, FinishEvent] | None = None
        self.count = 0

    def read(self, events: EventLines) -> None:
        entries = self.entries
        for head in events.heads[self.count :]:
            position, makes_sense = self.count, (self.count == 0) == (type(head) is BeginEvent)
            if type(head) is StartEvent:
                makes_sense &= head.index == len(entries) and (
                    head.parent is None or head.parent < head.index
                )
            elif type(head) is EndEvent or type(head) is OpenEvent:
                makes_sense &= head.index < len(entries)
            elif type(head) is FilesEvent:
                makes_sense &= head.step is None or head.step < len(entries)
            if not makes_sense:
                raise events.damaged(f"event {position} makes no sense")
            if type(head) is StartEvent:
                entries.append(Entry(head, position, None, None, _NOT_ENDED))
                self.held = None
            elif type(head) is EndEvent:
                entries[head.index].ended, entries[head.index].end = position, head
            else:
                self._take(position, head)
            self.count += 1

    def _take(self, position: int, head: Event) -> None:
        match head:
            case OpenEvent():
                self.entries[head.index].opened = position
            case HeldEvent():
                self.held = Entry(head, position)
            case NoteEvent():
                self.notes.append(head.text)
            case ProblemEvent():
                self.problems.append(head)
            case SecretsEvent():
                self.secrets.update(head.names)
            case EditEvent():
                self.edits.append(position)
            case DrawsEvent():
                self.draws.append(position)
            case FilesEvent():
                self.files.append((position, head))
            case FinishEvent():
                self.finish = position, head


class _Preview(Record):
    """Reads the preview of any body, and skips the rest."""

    preview: str = ""


class Log:
    """One run as the engine and the readers see it. It grows while the run goes on."""

    def __init__(self, row: RunRow, events: EventLines) -> None:
        self.row, self.events = row, events
        self.lock = threading.RLock()
        self.watchers: list[Callable[[], None]] = []
        self.arriving: dict[int, Callable[[], object]] = {}
        """For each step whose stream is open, a function that gives what has come so far."""
        self.home: RunSource | None = events.source
        """Where the other runs of its tree are."""
        self.unsaved_note: list[str] = []
        self.trust = False
        """The user said `trust=True`."""
        self.plain_class: Callable[[str], type | None] = lambda name: None
        """Gives, by its name, a class that a served result may have although the run is not trusted."""
        self._read_so_far: _Contents | None = None
        self._moments: list[Moment] = []
        self._timed = 0
        """How many events `_moments` covers. Only a replay needs them."""
        self._heap = Heap(events.delta)
        self._requests: dict[int, JsonObject] = {}
        self._kept: dict[Callable[[Log], object], tuple[int, Any]] = {}

    def kept(self, work_out: Callable[["Log"], T]) -> T:
        """What a function says of this run. It is called again only once the run has grown."""
        known = self._kept.get(work_out)
        if known is None or known[0] != len(self.events.heads):
            known = self._kept[work_out] = self.catch_up().count, work_out(self)
        return known[1]

    def catch_up(self) -> _Contents:
        """Reads the events that are new."""
        with self.lock:
            # A first reading is kept only once it is whole, so damage is reported each time.
            contents = self._read_so_far or _Contents()
            contents.read(self.events)
            self._read_so_far = contents
            return contents

    @property
    def _contents(self) -> _Contents:
        return self._read_so_far or self.catch_up()

    # The run as a whole.

    @property
    def id(self) -> str:
        return self.row.id

    @property
    def begin(self) -> BeginEvent:
        first = self.events.head(0)
        if not isinstance(first, BeginEvent):
            raise self.events.damaged("event 0 makes no sense")
        return first

    @property
    def finish(self) -> FinishEvent | None:
        finish = self._contents.finish
        return finish[1] if finish else None

    @property
    def error(self) -> str | None:
        return self.finish.error if self.finish else None

    @property
    def failed_steps(self) -> list[int]:
        """The steps whose error ended the run."""
        return self.finish.failed if self.finish else []

    @property
    def stopped_early(self) -> bool:
        """Whether it is a branch that stopped before its fork point."""
        return self.finish is not None and self.finish.early

    @property
    def notes(self) -> list[str]:
        return self._contents.notes

    @property
    def problems(self) -> list[ProblemEvent]:
        return self._contents.problems

    @property
    def file_events(self) -> list[tuple[int, FilesEvent]]:
        """Each with its position."""
        return self._contents.files

    @property
    def secrets(self) -> dict[str, str]:
        """The name of each mask in the run."""
        return self._contents.secrets

    def trusted(self) -> bool:
        """Whether its values may be rebuilt, which can run any code."""
        if self.trust:
            return True
        whole = self.finish is not None or self.row.status in ("running", "paused", "interrupted")
        return whole and self.begin.id == self.id and not self.is_foreign()

    def is_foreign(self) -> bool:
        """Whether someone else wrote it, or the run that it descends from."""
        return self.begin.foreign or not self.events.signed_by_user()

    # Steps.

    @property
    def entries(self) -> list[Entry]:
        return self._contents.entries

    @property
    def held(self) -> Entry | None:
        """The call before which the run has stopped or paused."""
        return self._contents.held

    def count(self) -> int:
        return len(self.entries)

    def entry(self, index: int) -> Entry:
        return self.entries[index]

    def identity(self, entry: Entry) -> Identity:
        return entry.head.source or (self.id, entry.index)

    def ancestors(self, entry: Entry) -> list[Entry]:
        """The steps that it runs inside, innermost first."""
        found = []
        while entry.parent is not None:
            entry = self.entries[entry.parent]
            found.append(entry)
        return found

    @property
    def moments(self) -> list[Moment]:
        with self.lock:
            count = self.catch_up().count
            self._moments += filter(None, map(self._moment, range(self._timed, count)))
            self._timed = count
            return self._moments

    def _moment(self, position: int) -> Moment | None:
        head = self.events.head(position)
        if isinstance(head, LaneEvent):
            return Moment(type(head), position, head.time, None, head.lane, head.parent)
        if type(head) is StartEvent:
            entry, elapsed = self.entries[head.index], 0.0
        elif isinstance(head, OpenEvent | EndEvent):
            entry, elapsed = self.entries[head.index], head.elapsed
        else:
            return None
        return Moment(type(head), position, entry.head.time + elapsed, entry, entry.lane, entry.parent)

    # Bodies. Each is a fresh copy.

    def begin_body(self) -> BeginBody:
        return self.events.body(0, BeginBody)

    def finish_body(self) -> FinishBody:
        finish = self._contents.finish
        return self.events.body(finish[0], FinishBody) if finish else FinishBody()

    def call_body(self, entry: Entry) -> CallBody:
        return self.events.body(entry.started, CallBody)

    def outcome_body(self, entry: Entry) -> OutcomeBody:
        return OutcomeBody() if entry.ended is None else self.events.body(entry.ended, OutcomeBody)

    def stored_edits(self) -> list[StoredEdit]:
        """Those that the run began with, and those made at its breakpoints."""
        later = (self.events.body(position, StoredEdit) for position in self._contents.edits)
        return [*self.begin_body().edits, *later]

    def draws(self) -> list[Draw]:
        """In the order drawn."""
        bodies = (self.events.body(position, DrawsBody) for position in self._contents.draws)
        return [draw for body in bodies for draw in body.draws]

    def preview(self, position: int | None) -> str:
        if position is None:
            return ""
        return self.events.text(self.events.body(position, _Preview, with_texts=False).preview)

    def look(self, stored: Document) -> Any:
        """A value of this run, to look at."""
        return viewed(stored, self.trusted)

    def input(self, entry: Entry) -> Any:
        arguments = self.arguments(entry)
        return self.look(arguments) if arguments else map_text(self.request(entry), str)

    def arguments(self, entry: Entry) -> Document | None:
        """Whole, with the large values that are stored as a part of the state."""
        body = self.call_body(entry)
        if not (body.arguments and body.in_state):
            return body.arguments
        with self.lock, in_bulk():
            return filled_in(body.arguments, dict(body.in_state), self.nodes(entry.started), self.events.text)

    def request(self, entry: Entry) -> JsonObject:
        """It shares its parts with other requests, so nobody may change it."""
        with self.lock:
            chain, at = [], entry
            while at is entry or at.index not in self._requests:
                stored = self.call_body(at).request
                if stored is None:
                    raise self.events.damaged("a request is missing")
                chain.append(stored)
                if stored.base is None:
                    break
                if not 0 <= stored.base < at.index:
                    raise self.events.damaged("a request builds on a later one")
                at = self.entries[stored.base]
            request = self._requests.get(at.index, {})
            for stored in reversed(chain):
                request = requests.resolve(stored, request)
            if entry is not self.held:
                self._requests[entry.index] = request
                if len(self._requests) > _KEPT_REQUESTS:
                    del self._requests[next(iter(self._requests))]
            return request

    # State.

    def state_position(self, index: int) -> int:
        """The position of the event that has the state just before step `index`, or at the end."""
        if index < len(self.entries):
            return self.entries[index].started
        return self.held.started if self.held else self._contents.count - 1

    def nodes(self, position: int) -> Nodes:
        """The state after an event. Hold `lock` while using it."""
        return self._heap.after(position)

    def variables(self, nodes: Nodes, module: str, but: Container[str] = ()) -> dict[str, object]:
        """The globals of one module in a state of this run, to look at."""
        builder = Builder(nodes, self.events.text, self.trusted)
        names = entries(nodes, section(nodes, "spaces").get(module))
        return {name: builder.build(value) for name, value in names.items() if name not in but}

    def texts(self, nodes: Nodes, name: str) -> dict[str, str]:
        """A section of a state's root that has only texts, such as `env`."""
        text = self.events.text
        return {text(key): text(str(value)) for key, value in section(nodes, name).items()}

    def last_nodes(self) -> Nodes:
        """The state after the last event. Hold `lock` while using it."""
        with in_bulk():
            return self.nodes(len(self.events) - 1)

    def reporting_damage(self) -> contextlib.AbstractContextManager[None]:
        """Anyone may have written a run, so any exception while reading it becomes a `StoreError`."""
        return _ReportingDamage(self.events)


class _ReportingDamage:
    def __init__(self, events: EventLines) -> None:
        self._events = events

    def __enter__(self) -> None:
        return None

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, Exception) and not isinstance(error, VCRError | Warning):
            raise self._events.damaged(f"a value makes no sense ({type(error).__name__}: {error})") from error


class _Reads(Protocol):
    log: Log


P = ParamSpec("P")
R = TypeVar("R", bound=_Reads)


def reports_damage(method: Callable[Concatenate[R, P], T]) -> Callable[Concatenate[R, P], T]:
    """Puts `log.reporting_damage()` around a method of an object that has a `log`."""

    @functools.wraps(method)
    def reading(self: R, /, *args: P.args, **kwargs: P.kwargs) -> T:
        with self.log.reporting_damage():
            return method(self, *args, **kwargs)

    return reading
