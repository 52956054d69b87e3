"""Parses only the new part of a request's JSON. Most of a model request is the last one, byte for byte.

A long item is also known again at another place, as when an agent drops its older images.
What is repeated is the same objects as last time, so nobody may change a parsed request in place.
"""

import json
import re
from bisect import bisect_right
from itertools import takewhile
from operator import itemgetter
from typing import Any, NamedTuple

from ... import providers
from ...data.history import RequestHistory
from ...providers import Provider, Request
from . import wire

_SIGN = re.compile(r"[ \t\n\r]*([][{}:,])[ \t\n\r]*")
_OF_OBJECTS = re.compile(r"\[\s*\{")
_value = json.JSONDecoder().raw_decode
_LONG, _OPENING = 8192, 1024
"""How many bytes an item has that is worth knowing again, and by how many of its first it is looked up."""


class _Mark(NamedTuple):
    """The end of an item in one of the body's own lists, and its size."""

    offset: int
    name: str
    items: int
    size: int
    characters: int


class _Parsed(NamedTuple):
    """A request's bytes, its JSON value, and the places from which parsing can go on."""

    data: bytes
    body: dict[str, Any]
    marks: list[_Mark]

    def shared_bytes(self, data: bytes) -> int:
        """The offset of the last mark up to which `data` is the same, or 0."""
        view, marks = memoryview(self.data), self.marks
        if data.startswith(view[: marks[-1].offset]):
            return marks[-1].offset
        low, high, same = 0, len(marks) - 1, 0
        while low < high:
            middle = (low + high) // 2
            if data.startswith(view[same : marks[middle].offset], same):
                low, same = middle + 1, marks[middle].offset
            else:
                high = middle
        return same


class _LongItems:
    """The long items of an earlier request, from where a new one stops repeating it."""

    def __init__(self, earlier: _Parsed, marks: list[_Mark]) -> None:
        self._earlier = earlier
        self._by_opening: dict[bytes, list[_Mark]] = {}
        for mark in marks:
            start = mark.offset - mark.size
            self._by_opening.setdefault(earlier.data[start : start + _OPENING], []).append(mark)

    def take(self, data: bytes, start: int) -> tuple[object, _Mark] | None:
        """The one that `data` has at `start`. Each is given once, so that no request has an object twice."""
        marks = self._by_opening.get(data[start : start + _OPENING], [])
        for mark in marks:
            if data.startswith(memoryview(self._earlier.data)[mark.offset - mark.size : mark.offset], start):
                marks.remove(mark)
                return self._earlier.body[mark.name][mark.items - 1], mark
        return None


class _Reader:
    """Parses one request, from where it stops repeating an earlier one.

    It raises `ValueError` unless the request is a plain JSON object in UTF-8 that has each key once.
    """

    def __init__(self, data: bytes, earlier: _Parsed | None, marks: list[_Mark]) -> None:
        """`marks` are those of `earlier` that `data` repeats. Parsing starts at the last."""
        self.parsed = _Parsed(data, {}, marks)
        base = earlier if marks else None
        long = [mark for mark in earlier.marks[len(marks) :] if mark.size >= _LONG] if earlier else []
        self._long = _LongItems(earlier, long) if earlier and long else None
        if not data.startswith(b"{"):  # It may be a large upload, which is not worth decoding.
            raise ValueError
        self._offset = self.parsed.marks[-1].offset if base else 0
        self._base, self._text = base, data[self._offset :].decode("utf-8", "surrogatepass")
        self._at = self._counted = 0

    def _sign(self, *expected: str) -> str:
        found = _SIGN.match(self._text, self._at)
        if found is None or found[1] not in expected:
            raise ValueError
        self._at = found.end()
        return found[1]

    def _value(self) -> object:
        value, self._at = _value(self._text, self._at)
        return value

    def read(self) -> _Parsed:
        body = self.parsed.body
        if base := self._base:
            _, name, count, *_ = self.parsed.marks[-1]
            body.update(takewhile(lambda field: field[0] != name, base.body.items()))
            body[name] = base.body[name][:count]
            self._rest_of_list(name)
        else:
            self._sign("{")
            self._field()
        while self._sign(",", "}") == ",":
            self._field()
        if self._at != len(self._text):
            raise ValueError
        return self.parsed

    def _field(self) -> None:
        name, body = self._value(), self.parsed.body
        if type(name) is not str or name in body:
            raise ValueError
        self._sign(":")
        if not _OF_OBJECTS.match(self._text, self._at):
            body[name] = self._value()
            return
        body[name] = []
        self._sign("[")
        self._item(name)
        self._rest_of_list(name)

    def _rest_of_list(self, name: str) -> None:
        while self._sign(",", "]") == ",":
            self._item(name)

    def _count(self) -> int:
        """Brings the offset in bytes up to the place in the text."""
        self._offset += len(wire.as_bytes(self._text[self._counted : self._at]))
        self._counted = self._at
        return self._offset

    def _item(self, name: str) -> None:
        items, at, start = self.parsed.body[name], self._at, self._count()
        if self._long and (known := self._long.take(self.parsed.data, start)):
            item, mark = known
            self._at = self._counted = at + mark.characters
            self._offset += mark.size
        else:
            item = self._value()
        items.append(item)
        # Only an object surely ends here in the next request too: a number could go on.
        if type(item) is dict:
            end = self._count()
            self.parsed.marks.append(_Mark(end, name, len(items), end - start, self._at - at))


class RequestParser:
    """Parses the requests of one run, and finds their providers. Threads may share it."""

    def __init__(self) -> None:
        self._history = RequestHistory[tuple[_Parsed, Provider]]()

    def parse(self, url: str, data: bytes, client: str = "") -> tuple[bool, Any, Provider | None]:
        """Gives whether a POST's body is JSON, its value, and the model API that it is a call of, if any."""
        match = self._history.nearest(lambda earlier: earlier[0].shared_bytes(data))
        base, provider, marks = match and match.earlier[0], None, []
        if match and base and match.shared:
            provider = match.earlier[1]
            marks = base.marks[: bisect_right(base.marks, match.shared, key=itemgetter(0))]
        try:
            parsed = _Reader(data, base, marks.copy()).read()
        except (ValueError, RecursionError):
            is_json, body = wire.parse_json(data)
            return is_json, body, providers.find(Request(url, body, client))
        body = parsed.body
        if provider:
            # The provider has seen the older items.
            _, name, count, *_ = marks[-1]
            if not provider.matches(Request(url, {**body, name: body[name][count - 1 :]}, client)):
                provider = None
        if provider is None:
            provider = providers.find(Request(url, body, client))
        if provider and parsed.marks:
            # The next turn repeats the conversation, but not what follows it, such as a list of tools.
            ends = (mark.offset for mark in reversed(parsed.marks) if mark.name == provider.history)
            self._history.add((parsed, provider), next(ends, parsed.marks[-1].offset), match)
        return True, body, provider
