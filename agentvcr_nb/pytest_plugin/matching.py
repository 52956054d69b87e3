"""Finds a call in the recording where its key cannot.

A key covers secrets and paths, which differ between machines, and is sealed with its author's identity if
the call holds a secret. A call that is the same in all else is given its recorded step's key.
"""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from msgspec.structs import replace

from ..data.json_values import JsonObject, map_text
from ..engine.call import Call, KeyedCall
from ..state.codec.decode import viewed
from ..state.codec.encode import keyed_document
from ..state.codec.fingerprint import digest, of_document, of_json
from ..state.codec.nodes import Document, Value
from ..state.values import contents, kinds
from ..tape.log import Entry, Log
from .wording import Wording

_TO = "_to"
"""In a step's data: a hash of what tells its call apart, besides the input."""
_BY_FIELDS = re.compile("[0-9a-f]{20}")
_MODULE = re.compile(r"^[\w.]+:(?=[\w.<>]+$)")


@dataclass(frozen=True)
class Input:
    """A call's input in portable words: a request's JSON, or else the JSON of a document."""

    data: Any
    is_json: bool

    def digest(self) -> str:
        return digest(json.dumps(self.data, sort_keys=True)) if self.is_json else of_json(self.data, str)

    def value(self) -> Any:
        return self.data if self.is_json else viewed(Document.from_json(self.data), lambda: False)


def _without_modules(stored: Document) -> Document:
    """A class is the same after it has moved from a notebook to a module."""

    def moved(value: Value) -> Value:
        if type(value) is list and value[0] == "enum":
            return [value[0], _MODULE.sub(":", value[1]), *value[2:]]
        return value

    nodes = [
        replace(
            node,
            items=list(map(moved, node.items)),
            attrs=list(map(moved, node.attrs)),
            type_name=_MODULE.sub(":", node.type_name),
        )
        for node in stored.nodes
    ]
    return Document(stored.root, nodes)


class Matcher:
    """Gives a call the key of the recorded step that is the same in portable words."""

    def __init__(self, wording: Wording, tape: Log | None, earlier: Sequence[Log] | None = None) -> None:
        """`earlier` is given in an update: the runs that hold the effects of the test's earlier versions."""
        self._wording, self._tape, self._earlier = wording, tape, earlier
        self._keys = {entry.head.key for entry in tape.entries} if tape else set()
        # An updated recording may have one call under the keys of two machines.
        if earlier is not None or (tape and any(entry.head.source for entry in tape.entries)):
            self._keys = set()
        self._fields: dict[int, tuple[object, str]] = {}
        self.unmatched: dict[tuple[str, str], Input] = {}
        """By kind and name, the first call that is nowhere in the recording."""

    def rekey(self, keyed: KeyedCall, identity: Callable[[object], str]) -> None:
        call = keyed.call
        to = self._addressee(call, identity)
        if self._tape is None or self._earlier is not None:
            call.data = {**call.data, _TO: to}
        else:
            # The engine runs a safe call whose result it cannot rebuild. A replay must not go live.
            call.safe = False
        if self._tape is None:
            return
        if keyed.key not in self._keys:
            given = self._portable(keyed.stored if isinstance(keyed.stored, Document) else call.input)
            entry = self._take(call, given, to)
            if entry is None and isinstance(keyed.stored, Document) and not keyed.stored.is_as_keyed:
                # An earlier release recorded the arguments with the masks that a key has.
                entry = self._take(call, self._portable(keyed_document(call.input)), to)
            if entry:
                keyed.key, call.name = entry.head.key, entry.name
            elif not any(keyed.key == each.head.key for each in self._tape.entries):
                self.unmatched.setdefault((call.kind, call.name), given)
            if not entry and call.function and self._earlier is not None:
                # With another `self`, it is still the effect that was made on another machine.
                alike = self._untaken[call.kind, self._wording(call.name), given.digest()]
                keyed.effect_keys += tuple(each.head.key for _, each in alike if each.head.unsafe)

    def recorded(self, log: Log, entry: Entry) -> Input:
        return self._portable(log.arguments(entry) or log.request(entry))

    def _portable(self, given: Document | JsonObject) -> Input:
        if isinstance(given, Document):
            return Input(map_text(_without_modules(given).as_json(), self._wording), is_json=False)
        return Input(map_text(given, self._wording), is_json=True)

    @cached_property
    def _untaken(self) -> dict[tuple[str, str, str], list[tuple[Log, Entry]]]:
        assert self._tape
        found = defaultdict(list)
        steps = [(self._tape, entry) for entry in self._tape.entries]
        steps += [(log, entry) for log in self._earlier or () for entry in log.entries if entry.head.unsafe]
        for log, entry in steps:
            given = self.recorded(log, entry)
            found[entry.kind, self._wording(entry.name), given.digest()].append((log, entry))
        return found

    def _take(self, call: Call, given: Input, to: str) -> Entry | None:
        alike = self._untaken[call.kind, self._wording(call.name), given.digest()]
        for log, entry in alike:
            recorded = log.call_body(entry).data.get(_TO)
            # A notebook's run has no such hash. Its call matches only if its key can differ by machine:
            # it covers a secret, a function or a folder.
            excused = entry.head.hides or call.function or re.search(r"<\w+>", json.dumps(given.data))
            if recorded == to or (recorded is None and excused and entry.head.model == call.model):
                alike.remove((log, entry))
                return entry
        return None

    def _addressee(self, call: Call, identity: Callable[[object], str]) -> str:
        beyond = {name: value for name, value in (call.compared or {}).items() if name not in call.input}
        who = []
        if call.function:
            who = [self._who(part, identity(part)) for part in (call.receiver, call.function)]
        return of_document(keyed_document([call.target, beyond, who]), self._wording)

    def _who(self, value: object, identity: str) -> str:
        """A portable name for an object that is known by its fields, which may hold a key or a path."""
        if not _BY_FIELDS.fullmatch(identity):
            return identity
        if id(value) not in self._fields:
            fields = contents.pairs(contents.read(value, kinds.kind_of(type(value)))[1])
            atoms = {k: v for k, v in fields if kinds.kind_of(type(v)) in (kinds.ATOM, kinds.SCALAR)}
            self._fields[id(value)] = value, of_document(keyed_document(atoms), self._wording)
        return self._fields[id(value)][1]
