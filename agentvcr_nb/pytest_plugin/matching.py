"""Finds a call in the recording where its key cannot.

A key covers secrets and paths, which differ between machines, and is sealed with its author's identity if
the call holds a secret. A call that is the same in all else is given its recorded step's key.
"""

import json
import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ..data.json_values import map_text
from ..engine.call import Call
from ..engine.recording.recorder import KeyedCall, Recorder
from ..state.codec.decode import Builder
from ..state.codec.encode import document
from ..state.codec.fingerprint import digest, of_document
from ..state.values import contents, kinds
from ..tape.log import Entry, Log
from .wording import Wording

_TO = "_to"
"""In a step's data: a hash of what tells its call apart, besides the input."""
_BY_FIELDS = re.compile("[0-9a-f]{20}")
_MODULE = re.compile(r"^[\w.]+:(?=[\w.<>]+$)")


@dataclass(frozen=True)
class Input:
    """A call's input in portable words: parsed JSON, or else a document."""

    data: Any
    is_json: bool

    def digest(self) -> str:
        return digest(json.dumps(self.data, sort_keys=True)) if self.is_json else of_document(self.data, str)

    def value(self) -> Any:
        return self.data if self.is_json else Builder(self.data, str, bool).build(self.data[0])


def _without_modules(part: Any) -> Any:
    """A class is the same after it has moved from a notebook to a module."""
    if type(part) is not list:
        return part
    part = [_without_modules(item) for item in part]
    at = 1 if part[:1] == ["enum"] else 3 if len(part) == 5 and type(part[1]) is list else None
    if at and type(part[at]) is str:
        part[at] = _MODULE.sub(":", part[at])
    return part


class Matcher:
    """Stands in for a recorder's `describe`."""

    def __init__(self, recorder: Recorder, wording: Wording, tape: Log | None) -> None:
        self._describe, self._snapshots = recorder.describe, recorder.snapshots
        self._wording, self._tape = wording, tape
        self._keys = {entry.head["key"] for entry in tape.entries} if tape else set()
        self._fields: dict[int, tuple[Any, str]] = {}
        self.unmatched: dict[tuple[str, str], Input] = {}
        """By kind and name, the first call that is nowhere in the recording."""

    def describe(self, call: Call) -> KeyedCall:
        described = self._describe(call)
        to = self._addressee(call)
        if self._tape is None:
            call.data = {**call.data, _TO: to}
            return described
        # The engine runs a safe call whose result it cannot rebuild. A test must not go live unasked.
        call.safe = False
        if described.key not in self._keys:
            given = self._portable(call.input if call.json else described.stored, call.json)
            if entry := self._take(call, given, to):
                described.key, call.name = entry.head["key"], entry.name
            else:
                self.unmatched.setdefault((call.kind, call.name), given)
        return described

    def recorded(self, entry: Entry) -> Input:
        assert self._tape
        stored = self._tape.body(entry.started).get("in")
        return self._portable(stored or self._tape.request(entry), stored is None)

    def _portable(self, data: Any, is_json: bool) -> Input:
        worded = map_text(data, self._wording)
        return Input(worded if is_json else [worded[0], *map(_without_modules, worded[1:])], is_json)

    @cached_property
    def _untaken(self) -> dict[tuple[str, str, str], list[Entry]]:
        assert self._tape
        found = defaultdict(list)
        for entry in self._tape.entries:
            found[entry.kind, self._wording(entry.name), self.recorded(entry).digest()].append(entry)
        return found

    def _take(self, call: Call, given: Input, to: str) -> Entry | None:
        assert self._tape
        alike = self._untaken[call.kind, self._wording(call.name), given.digest()]
        for entry in alike:
            recorded = self._tape.body(entry.started).get("data", {}).get(_TO)
            # A notebook's run has no such hash. Its key stands unless there is a reason why it cannot.
            excused = "hides" in entry.head or call.function or re.search(r"<\w+>", json.dumps(given.data))
            if recorded == to or (recorded is None and excused and entry.head.get("model") == call.model):
                alike.remove(entry)
                return entry
        return None

    def _addressee(self, call: Call) -> str:
        beyond = {name: value for name, value in (call.compared or {}).items() if name not in call.input}
        who = [self._who(call.receiver), self._who(call.function)] if call.function else []
        return of_document(document([call.target, beyond, who]), self._wording)

    def _who(self, value: Any) -> str:
        """The engine knows an object by its variable, or else by fields that may hold a key or a path."""
        identity = self._snapshots.identity(value)
        if not _BY_FIELDS.fullmatch(identity):
            return identity
        if id(value) not in self._fields:
            fields = contents.pairs(contents.read(value, kinds.kind_of(type(value)))[1])
            atoms = {k: v for k, v in fields if kinds.kind_of(type(v)) in (kinds.ATOM, kinds.SCALAR)}
            self._fields[id(value)] = value, of_document(document(atoms), self._wording)
        return self._fields[id(value)][1]
