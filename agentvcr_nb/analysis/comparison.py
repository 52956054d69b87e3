"""Reads two runs once, and answers which of their steps are alike and how the others differ."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any

from ..data.chat import Message, ToolCall
from ..data.history import RequestHistory
from ..data.json_values import map_text
from ..data.state import Change
from ..data.step import Step
from ..state import fresh
from ..state.compare import differences
from ..state.paths import Item
from ..traces.base import ReadableRun
from .align import align
from .conversations import shared_start
from .shapes import Freshness, Shape
from .values import leaves

_CONVERSATION = {"messages", "input", "contents", "system", "instructions", "systemInstruction", "prompt"}
"""The parts of a request that `Step.messages` gives in one shape."""
_ATTACHED = {"data", "bytes", "url", "file_data", "file_id", "file_url", "file_uri", "fileUri"}
_ARGUMENTS = {"input", "args", "arguments", "response", "json"}


@dataclass(frozen=True)
class NumberedStep:
    """A step whose values are replaced by numbers. Equal numbers stand for equal values."""

    step: Step
    own: dict[str, int]
    """The numbers of its `input` (without the messages), its `output` and its `error`."""
    conversation: int
    """The position of its last message in `Comparison._links`, or 0 if it has no messages."""
    new: frozenset[int]
    """The positions of the messages that no earlier request of the run held."""


class Comparison:
    """Gives each distinct value of two runs a number, so that steps are compared by their numbers."""

    def __init__(self, a: ReadableRun, b: ReadableRun) -> None:
        self._fresh = Freshness(a, b)
        self._shapes: dict[Shape, int] = {}
        self._values: list[Any] = []
        self._links = [(0, 0)]
        """The conversations as linked lists. A link holds the link before it, and a message's number.

        Requests that start with the same messages share those links.
        """
        read = list(self._read(a, 0)), list(self._read(b, 1))
        keys: dict[Hashable, int] = {}
        self._key = [keys.setdefault(self._fresh.key(shape), len(keys)) for shape in self._shapes]
        self._listed = list(self._shapes)
        said: dict[tuple[int, int], int] = {}
        self._said = [0]
        """For each link, a number that conversations have in common if they are alike up to it."""
        for before, number in self._links[1:]:
            self._said.append(said.setdefault((self._said[before], self._key[number]), len(said) + 1))
        self.a, self.b = read

    def levels(self, reading: NumberedStep) -> tuple[Hashable, ...]:
        """Keys to align on, from "the same step" down to "the same kind of call"."""
        call = reading.step.kind, reading.step.name
        asked = self._key[reading.own["input"]]
        answered = self._key[reading.own["output"]], self._key[reading.own["error"]]
        said = self._said[reading.conversation]
        last = None
        if said:
            _, last_message = self._links[reading.conversation]
            last = self._key[last_message]
        return (call, asked, said, answered), (call, asked, last), (call, answered), call

    def parts(self, a: NumberedStep, b: NumberedStep) -> tuple[str, ...]:
        """Which of `input`, `output` and `error` differ. Ask for the pairs in order."""
        found = tuple(part for part in a.own if list(self._own_changes(a, b, part)))
        if "input" not in found and not self._said_alike(a, b):
            return ("input", *found)
        return found

    def changes(self, a: NumberedStep, b: NumberedStep) -> Iterator[tuple[Change, bool]]:
        """Each difference, and whether it is only an old message that the request carries along."""
        if not self._said_alike(a, b):
            yield from self._message_changes(a, b)
        for part in a.own:
            yield from ((change, False) for change in self._own_changes(a, b, part))

    def _own_changes(self, a: NumberedStep, b: NumberedStep, part: str) -> Iterator[Change]:
        x, y = a.own[part], b.own[part]
        if not self._fresh.alike(self._listed[x], self._listed[y]):
            yield from self._differences(self._values[x], self._values[y], part)

    def _message_changes(self, a: NumberedStep, b: NumberedStep) -> Iterator[tuple[Change, bool]]:
        numbers = self._messages(a), self._messages(b)
        x, y = ([self._values[number] for number in side] for side in numbers)
        keys = [self._key[number] for number in numbers[0]], [self._key[number] for number in numbers[1]]
        for i, j in align(keys, ([m["role"] for m in x], [m["role"] for m in y])):
            if i is not None and j is not None and keys[0][i] == keys[1][j]:
                continue
            old = i not in a.new and j not in b.new
            path = f"messages[{j if i is None else i}]"
            if i is None:
                assert j is not None
                yield Change(path, "added", None, y[j]), old
            elif j is None:
                yield Change(path, "removed", x[i], None), old
            else:
                yield from ((change, old) for change in self._differences(x[i], y[j], path))

    def _differences(self, a: object, b: object, path: str) -> Iterator[Change]:
        found = list(differences(a, b, path))
        # An entry under a fresh key comes as one removed and one added.
        gone = {self._entry(c.path, c.before) for c in found if c.change == "removed"}
        renamed = gone & {self._entry(c.path, c.after) for c in found if c.change == "added"}
        for change in found:
            if change.change != "changed":
                held = change.after if change.change == "added" else change.before
                if not renamed or self._entry(change.path, held) not in renamed:
                    yield change
                continue
            timed = fresh.is_measured(change)
            if not (timed or self._fresh.only_fresh(change.before, change.after)):
                yield change

    def _entry(self, path: str, value: object) -> Hashable:
        return self._fresh.key(self._fresh.shape([path, value]))

    def _said_alike(self, a: NumberedStep, b: NumberedStep) -> bool:
        return self._said[a.conversation] == self._said[b.conversation]

    def _messages(self, reading: NumberedStep) -> list[int]:
        numbers, link = [], reading.conversation
        while link:
            link, number = self._links[link]
            numbers.append(number)
        return numbers[::-1]

    def _read(self, run: ReadableRun, side: int) -> Iterator[NumberedStep]:
        known: dict[str, list[tuple[Message, int]]] = {}
        history = RequestHistory[tuple[list[Message], list[int]]]()
        attachments = _Attachments()
        for step in run:
            messages = step._shared("messages") if step.kind == "llm_call" else []
            if messages:
                request = step._shared("input")
                asked = _settings(step, request) | attachments.added(request, messages)
            else:
                asked = step.input
            values = {"input": asked, "output": _output(step), "error": step.error}
            own = {part: self._number(value, side) for part, value in values.items()}
            if not messages:
                yield NumberedStep(step, own, 0, frozenset())
                continue
            match = history.nearest(lambda earlier: shared_start(earlier[0], messages))  # noqa: B023
            if match:
                (_, links), kept = match
            else:
                links, kept = [0], 0
            links, new = links[: kept + 1], set()
            history.add((messages, links), len(messages), match)
            for position, message in enumerate(messages[kept:], kept):
                alike = known.setdefault(message["content"], [])
                number = next((number for other, number in alike if other == message), None)
                if number is None:
                    number = self._number(map_text(_without_ids(message), str), side)
                    alike.append((message, number))
                    new.add(position)
                self._links.append((links[-1], number))
                links.append(len(self._links) - 1)
            yield NumberedStep(step, own, links[-1], frozenset(new))

    def _number(self, value: object, side: int) -> int:
        number = self._shapes.setdefault(self._fresh.shape(value, side), len(self._shapes))
        if number == len(self._values):
            self._values.append(value)
        return number


class _Attachments:
    """Finds the documents and audio in a run's requests, since `Step.messages` leaves them out."""

    def __init__(self) -> None:
        self._before: list[object] = []
        self._seen: set[str] = set()

    def added(self, request: object, messages: list[Message]) -> dict[str, list[str]]:
        """The attachments that no earlier request held, as one more field of the request."""
        items = new = _conversation_items(request)
        if self._before == items[: len(self._before)]:
            new = items[len(self._before) :]
        self._before = items
        found = []
        for path, leaf in leaves(new):
            keys = [key.key for key in path if isinstance(key, Item)]
            if keys[-1] not in _ATTACHED or not _ARGUMENTS.isdisjoint(keys):
                continue
            text = str(leaf)
            if text in self._seen:
                continue
            self._seen.add(text)
            if not any(image.endswith(text) for m in messages for image in m.get("images", [])):
                found.append(text)
        return {"attachments": found} if found else {}


def _conversation_items(request: object) -> list[object]:
    """The messages of a request, in its provider's own shape."""
    if isinstance(request, dict):
        for key in ("messages", "input", "contents"):
            if type(request.get(key)) is list:
                return request[key]
    return []


def _settings(step: Step, request: object) -> dict[str, object]:
    """All of a model call's request but its conversation."""
    asked = request if isinstance(request, dict) else {}
    return {"model": step.model} | {
        k: map_text(held, str) for k, held in asked.items() if k not in _CONVERSATION
    }


def _output(step: Step) -> object:
    """The output to compare. Of a model's reply that is what it said, without its id or usage."""
    if step.kind == "llm_call" and (step.text or step.tool_calls):
        return {"text": step.text or "", "tool_calls": _calls(step.tool_calls)}
    value = step.output
    if step.kind == "llm_call" and isinstance(value, dict):
        return {key: held for key, held in value.items() if key not in ("id", "usage", "system_fingerprint")}
    return value


def _without_ids(message: Message) -> dict[str, object]:
    plain = {key: held for key, held in message.items() if key != "tool_call_id"}
    if "tool_calls" in message:
        plain["tool_calls"] = _calls(message["tool_calls"])
    return plain


def _calls(calls: list[ToolCall]) -> list[dict[str, object]]:
    return [{"name": call["name"], "arguments": call["arguments"]} for call in calls]
