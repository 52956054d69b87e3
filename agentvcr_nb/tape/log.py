"""A run's events as steps, moments and draws. Recordings and branches are read alike."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..data.json_values import map_text
from ..state.codec.decode import Builder
from ..state.codec.heap import Heap, Nodes
from . import requests
from .event_lines import BODY, DELTA, EventLines, Head, RunSource
from .row import RunRow

Identity = tuple[str, int]
"""The run and the step in which a call really ran. Served copies keep it."""
_OF_A_LANE = ("wake", "exit", "back")


@dataclass(slots=True, eq=False)
class Entry:
    head: Head
    started: int
    """The positions of its events."""
    opened: int | None = None
    ended: int | None = None
    end: Head = field(default_factory=dict)

    @property
    def index(self) -> int:
        return self.head["i"]

    @property
    def kind(self) -> str:
        return self.head["kind"]

    @property
    def name(self) -> str:
        return self.head["name"]

    @property
    def parent(self) -> int | None:
        return self.head.get("parent")

    @property
    def lane(self) -> str:
        return self.head.get("lane", "")

    @property
    def origin(self) -> str:
        return self.head.get("origin", "live")

    @property
    def asked(self) -> str:
        """The key of the call as the agent made it, before any edit."""
        return self.head.get("asked") or self.head["key"]

    @property
    def settled(self) -> bool:
        """Whether it is known how the call came out."""
        return self.ended is not None and not self.end.get("cut")


class Moment(NamedTuple):
    """Something whose order a replay keeps."""

    what: str
    """`start`, `open` or `end` of a step; `wake` from a sleep; `exit` of a thread, and its result
    coming `back` to an event loop."""
    position: int
    time: float
    entry: Entry | None
    lane: str
    parent: int | None


class Log:
    def __init__(self, row: RunRow, events: EventLines) -> None:
        self.row, self.events = row, events
        self.entries: list[Entry] = []
        self._moments: list[Moment] = []
        self._timed = 0
        """How many events `_moments` covers. Only a replay needs them."""
        self.held: Entry | None = None
        self.finish: Head = {}
        self.notes: list[str] = []
        self.secrets: dict[str, str] = {}
        self.positions: dict[str, list[int]] = {"edit": [], "draws": [], "finish": []}
        self.lock = threading.RLock()
        self._heap = Heap(lambda position: events.parsed(position, DELTA))
        self._read = 0
        self._requests: dict[int, dict[str, Any]] = {}
        self.watchers: list[Callable[[], None]] = []
        self.arriving: dict[int, Callable[[], Any]] = {}
        """Step -> what has come of its stream so far."""
        self.home: RunSource | None = events.source
        """Where the other runs of its tree are."""
        self.unsaved_note: list[str] = []
        self.trust = False
        """The user said `trust=True`."""
        self.plain_class: Callable[[str], type | None] = lambda name: None
        """Gives, by its name, a class that a served result may have although the run is not trusted."""

    @property
    def id(self) -> str:
        return self.row.id

    def catch_up(self) -> None:
        with self.lock:
            entries, position = self.entries, self._read
            try:
                for head in self.events.heads[position:]:
                    what = head["e"]
                    if what == "start":
                        index = head["i"]
                        if index != len(entries) or ("parent" in head and (head["parent"] or 0) >= index):
                            raise IndexError(index)
                        if "t" not in head:
                            raise KeyError("t")
                        entries.append(Entry(head, position))
                        self.held = None
                    elif what in ("end", "open"):
                        entry = entries[head["i"]]
                        if type(entry.head["t"] + head["d"]) not in (float, int):
                            raise TypeError("its time is no number")
                        if what == "open":
                            entry.opened = position
                        else:
                            entry.ended, entry.end = position, head
                    else:
                        self._take(position, what, head)
                    position += 1
            except (LookupError, TypeError, AttributeError) as error:
                raise self.events.damaged(f"event {position} makes no sense ({error!r})") from None
            finally:
                self._read = position

    def _take(self, position: int, what: str, head: Head) -> None:
        if what in _OF_A_LANE:
            self._moment(position, head)
        elif what == "held":
            self.held = Entry(head, position)
        elif what == "note":
            self.notes.append(head["text"])
        elif what == "secrets":
            self.secrets.update(head["names"])
        elif what in self.positions:
            self.positions[what].append(position)
            self.finish = head if what == "finish" else self.finish

    def _moment(self, position: int, head: Head) -> Moment | None:
        what = head["e"]
        if what in _OF_A_LANE:
            return Moment(what, position, head["t"], None, head["lane"], head.get("parent"))
        if what not in ("start", "open", "end"):
            return None
        entry = self.entries[head["i"]]
        time = entry.head["t"] + (0 if what == "start" else head["d"])
        return Moment(what, position, time, entry, entry.lane, entry.parent)

    @property
    def moments(self) -> list[Moment]:
        with self.lock:
            self.catch_up()
            found = (self._moment(at, self.events.heads[at]) for at in range(self._timed, self._read))
            self._moments += filter(None, found)
            self._timed = self._read
            return self._moments

    @property
    def begin(self) -> Head:
        return self.events.head(0)

    def count(self) -> int:
        return len(self.entries)

    def entry(self, index: int) -> Entry:
        return self.entries[index]

    def trusted(self) -> bool:
        if self.trust:
            return True
        whole = bool(self.finish) or self.row.status in ("running", "paused", "interrupted")
        mine = self.begin.get("id") == self.id and not self.begin.get("foreign")
        return whole and mine and self.events.signed_by_user()

    def identity(self, entry: Entry) -> Identity:
        run, index = entry.head.get("source") or (self.id, entry.index)
        return run, index

    def ancestors(self, entry: Entry) -> list[Entry]:
        """Innermost first."""
        found = []
        while entry.parent is not None:
            entry = self.entries[entry.parent]
            found.append(entry)
        return found

    def body(self, position: int | None) -> dict[str, Any]:
        return {} if position is None else self.events.body(position)

    def preview(self, position: int | None) -> str:
        body = None if position is None else self.events.parsed(position, BODY)
        return self.events.text(body.get("preview", "")) if body else ""

    def look(self, nodes: Any, encoded: Any) -> Any:
        """A value of a document, to look at."""
        return Builder(nodes, str, self.trusted).build(encoded)

    def input(self, entry: Entry) -> Any:
        body = self.body(entry.started)
        return self.look(body["in"], body["in"][0]) if "in" in body else map_text(self.request(entry), str)

    def request(self, entry: Entry) -> dict[str, Any]:
        """Shares its parts with other requests: do not change it."""
        with self.lock:
            chain, at = [], entry
            while at is entry or at.index not in self._requests:
                chain.append(self.body(at.started)["request"])
                if chain[-1]["base"] is None:
                    break
                if not 0 <= chain[-1]["base"] < at.index:
                    raise self.events.damaged("a request builds on a later one")
                at = self.entries[chain[-1]["base"]]
            request = self._requests.get(at.index)
            for stored in reversed(chain):
                request = requests.resolve(stored, request)
            assert request is not None
            if entry is not self.held:
                self._requests[entry.index] = request
                if len(self._requests) > 32:
                    del self._requests[next(iter(self._requests))]
            return request

    def state_position(self, index: int) -> int:
        """Of the event that has the state just before step `index`, or at the end."""
        if index < len(self.entries):
            return self.entries[index].started
        return self.held.started if self.held else self._read - 1

    def nodes(self, position: int) -> Nodes:
        """Hold `lock` while using them."""
        return self._heap.after(position)

    def draws(self) -> list[list[Any]]:
        """`[parent step, key, document]` in the order drawn."""
        return [draw for position in self.positions["draws"] for draw in self.body(position)["draws"]]
