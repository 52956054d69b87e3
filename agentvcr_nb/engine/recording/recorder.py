"""Writes a run's events: for calls that run, and for calls that are served from another run."""

import dataclasses
import operator
import time
from collections import Counter
from collections.abc import Callable
from types import FrameType
from typing import Any

from ...data.chat import Usage
from ...data.step_kinds import AGENT, MODEL
from ...state.codec.content_keys import key_of
from ...state.codec.encode import Document, document
from ...state.codec.fingerprint import digest
from ...state.tracking.bytecode import code_hash
from ...state.tracking.tracker import Delta
from ...state.values import kinds
from ...store.writer import RunWriter
from ...tape.event_lines import Head
from ...tape.log import Entry, Log
from ...tape.requests import KeyedRequest, RequestEncoder
from .. import exceptions
from ..call import Call, Outcome
from ..scope import Scope
from . import outcomes
from .outcomes import Watch
from .snapshots import Snapshots

# The clock that user code sees is patched while a run is active.
now = time.time
_counts = operator.attrgetter(*(field.name for field in dataclasses.fields(Usage)))


@dataclasses.dataclass
class KeyedCall:
    """A call, ready to be compared and stored."""

    call: Call
    key: str
    code: str | None
    stored: KeyedRequest | Document


def without_empty(fields: dict[str, Any]) -> dict[str, Any]:
    return {
        name: value
        for name, value in fields.items()
        if value is not None and value is not False and value != ""
    }


class Recorder:
    def __init__(self, writer: RunWriter, fault: Callable[[str, Exception], None]) -> None:
        self.writer, self._fault = writer, fault
        self.log = Log(writer.row, writer.events)
        self.snapshots = Snapshots()
        self.requests = RequestEncoder()
        self.draws: list[list[Any]] = []
        self.after_look: list[Callable[[], None]] = []
        self._delta: Delta = []
        self._turns: Counter[str | None] = Counter()
        self._slots: dict[int, tuple[str, int]] = {}
        self._watches: dict[int, Watch] = {}
        self._tools: set[int] = set()

    def write(self, head: Head, body: Any = None, *, state: bool = False) -> None:
        if self.draws:
            draws, self.draws = self.draws, []
            self.writer.add({"e": "draws"}, {"draws": draws})
        delta, self._delta = (self._delta, []) if state else (None, self._delta)
        self.writer.add(head, body, delta)
        self.log.catch_up()

    def look(self, frames: list[FrameType] | None) -> None:
        """Takes in what has changed. It is written with the next event that has a state."""
        try:
            self._delta += self.snapshots.take(frames)
            for callback in self.after_look:
                callback()
        except Exception as error:
            self._fault("A snapshot of the state failed", error)

    def begin(self, head: Head, body: dict[str, Any], delta: Delta) -> None:
        self._delta = delta + self._delta
        self.write({"e": "begin", "id": self.log.id, "t": self.writer.row.started, **head}, body, state=True)
        self.writer.commit()

    def release(self) -> None:
        """Lets go of the agent's objects."""
        self.snapshots, self.requests, self._watches, self.after_look = Snapshots(), RequestEncoder(), {}, []

    def anchors(self, call: Call) -> dict[str, Any]:
        return {"arguments": call.input, "self": call.receiver, "function": call.function}

    def pin(self, call: Call) -> None:
        """Has the tracker follow what a tool is given, which may be in no variable."""
        root = self.snapshots.tracker.root
        if call.function and id(call.function) not in self._tools:
            self._tools.add(id(call.function))
            root["tools"].append(call.function)
        given = [*call.input.values(), call.receiver] if call.function else []
        if given := [value for value in given if kinds.kind_of(type(value)) != kinds.ATOM]:
            root["calls"][id(call)] = given

    def unpin(self, call: Call) -> None:
        self.snapshots.tracker.root["calls"].pop(id(call), None)

    def describe(self, call: Call) -> KeyedCall:
        """The key hashes text as it is. Masked text would change with what the process has learnt since."""
        stored = self.requests.prepare(call.input) if call.json else document(call.input)
        who = (
            [self.snapshots.identity(call.receiver), self.snapshots.identity(call.function)]
            if call.function
            else []
        )
        if isinstance(stored, KeyedRequest):
            key = stored.key
        elif call.compared is None:
            key = key_of(call.input, stored, self.snapshots.identity)
        else:
            key = key_of(call.compared, None, self.snapshots.identity)
        key = digest(f"{key} {call.target} {who}") if call.target or any(who) else key
        return KeyedCall(call, key, code_hash(call.function) if call.function else None, stored)

    def _body(self, described: KeyedCall, index: int, *, keep: bool = True) -> dict[str, Any]:
        call, stored = described.call, described.stored
        body: dict[str, Any] = {"preview": call.preview(), **({"data": call.data} if call.data else {})}
        if call.signature is not None:
            body["takes"] = [
                f"**{p.name}" if p.kind == p.VAR_KEYWORD else p.name
                for p in call.signature.parameters.values()
            ]
        if not isinstance(stored, KeyedRequest):
            return {**body, "in": stored}
        request = (
            self.requests.keep(stored, index) if keep else {"base": stored.base, "fields": stored.fields}
        )
        return {**body, "request": request}

    def _head(self, event: str, described: KeyedCall, scope: Scope, more: dict[str, Any]) -> Head:
        call = described.call
        return without_empty(
            {
                "e": event,
                "i": len(self.log.entries),
                "t": _rounded(now()),
                "kind": call.kind,
                "name": call.name,
                "parent": scope.parent,
                "lane": scope.lane,
                "key": described.key,
                "code": described.code,
                "entered": call.entered,
                "model": call.model,
                **more,
            }
        )

    def start(self, described: KeyedCall, scope: Scope, **more: Any) -> Entry:
        call = described.call
        agent = call.agent or (call.name if call.kind == AGENT else scope.agent)
        self._turns[agent] += call.kind == MODEL
        turn = self._turns[agent] - 1 if self._turns[agent] and call.kind != AGENT else None
        head = self._head("start", described, scope, {"agent": agent, "turn": turn, **more})
        if scope.lane:
            head["slot"] = self._slot(head["i"], scope.lane)
        for watch in self._watches.values():
            watch.overlapped |= bool(scope.lane) or any(lane for lane, _ in self._slots.values())
        self.writer.row.steps = head["i"] + 1
        self.writer.row.effects += bool(head.get("effect"))
        self.write(head, self._body(described, head["i"]), state=True)
        return self.log.entries[-1]

    def _slot(self, index: int, lane: str) -> int:
        """A small number to draw the lane at, free among the steps that are open."""
        taken = dict(self._slots.values())
        slot = taken.get(lane) or min(set(range(1, len(taken) + 2)) - set(taken.values()))
        self._slots[index] = (lane, slot)
        return slot

    def hold(self, described: KeyedCall, scope: Scope, more: dict[str, Any], message: str) -> None:
        body = {**self._body(described, len(self.log.entries), keep=False), "message": message}
        self.write(self._head("held", described, scope, more), body, state=True)

    def watch(self, entry: Entry, call: Call) -> None:
        tracker = self.snapshots.tracker
        watch = self._watches[entry.index] = Watch(self.anchors(call), {}, tracker.count, bool(entry.lane))
        tracker.journals.append(watch.journal)

    def opened(self, entry: Entry) -> None:
        self.write({"e": "open", "i": entry.index, "d": _since(entry)})

    def end(self, entry: Entry, call: Call, outcome: Outcome, **more: Any) -> dict[int, Any]:
        """Returns the handles in the outcome."""
        duration = _since(entry)
        watch = self._watches.get(entry.index)
        if watch:
            self.look(None)
        self.close(entry, call)
        summary = call.summary(outcome)
        body, handles = outcomes.store(outcome, watch, self.snapshots)
        data = {
            **outcome.data,
            **({"traceback": exceptions.formatted(outcome.error)} if outcome.error else {}),
        }
        usage = _counts(summary.usage) if summary.usage else None
        error = exceptions.describe(outcome.error) if outcome.error else summary.error
        head = {"d": duration, "error": error, "usage": usage, "model": summary.model, "left": outcome.left}
        head["first"] = summary.first_token_s
        body.update(preview=summary.preview, **({"data": data} if data else {}))
        self.write({"e": "end", "i": entry.index, **without_empty({**head, **more})}, body)
        return handles

    def close(self, entry: Entry, call: Call | None) -> None:
        self._slots.pop(entry.index, None)
        if watch := self._watches.pop(entry.index, None):
            journals = self.snapshots.tracker.journals
            journals[:] = [journal for journal in journals if journal is not watch.journal]
        if call:
            self.unpin(call)

    def end_as(self, entry: Entry, recorded: Entry, body: dict[str, Any]) -> None:
        self.write({**recorded.end, "i": entry.index, "d": _since(entry)}, body)

    def start_as(self, log: Log, recorded: Entry, parent: Entry, origin: str) -> Entry:
        """A step inside a served one. Nothing runs, but the branch keeps it, so that it can be forked."""
        index, body = len(self.log.entries), log.body(recorded.started)
        if "request" in body:
            body["request"] = self.requests.keep(self.requests.prepare(log.request(recorded)), index)
        if recorded.kind == MODEL:
            self._turns[recorded.head.get("agent")] += 1
        head = {**recorded.head, "i": index, "t": _rounded(now()), "parent": parent.index, "effect": None}
        head.update(
            origin="edited" if recorded.origin == "edited" else origin,
            source=log.identity(recorded),
            copied=True,
        )
        self.writer.row.steps = index + 1
        self.write(without_empty(head), body, state=True)
        return self.log.entries[-1]


def _rounded(seconds: float) -> float:
    """`round(seconds, 6)` goes by way of text, which takes ten times as long."""
    return round(seconds * 1e6) / 1e6


def _since(entry: Entry) -> float:
    return max(0.0, _rounded(now() - entry.head["t"]))
