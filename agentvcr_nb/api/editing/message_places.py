"""Finds where a message of a conversation is: in the body of its request, and in the agent's variables.

A provider can only read a request as messages. So each text that might be the message is swapped for a
mark, and the marks that the provider then reads in that message are its places. That holds for any API.
"""

import json
import re
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from typing import Any

from ... import providers
from ...data.chat import Message
from ...data.step import Step
from ...errors import EditError
from ...providers import shapes
from ...providers.local import local_messages
from ...secrets.vault import vault
from ...state import paths
from ...state.paths import Item, Path
from ...state.values.contents import MISSING

Json = dict[str, Any]
_MARK = re.compile("\ue000(\\d+)\ue001")
_LABEL = re.compile(r"role|type|name|model|status|id|.*(_id|Id)")
"""The keys whose values say what a part of a request is. A message may be just such a word."""
_ARGUMENTS = ("arguments", "input", "args", "parameters")
_MOST_VALUES = 300_000


def parts_of(message: Message) -> list[str]:
    """A message as its editor has it: the text, and then the arguments of each tool call."""
    calls = (_arguments_text(call["arguments"]) for call in message.get("tool_calls", ()))
    return [vault.mask(text) for text in (message["content"], *calls)]


def _arguments_text(arguments: object) -> str:
    if isinstance(arguments, str):
        return arguments
    return json.dumps(vault.learn_json(arguments), indent=2, ensure_ascii=False, default=str)


def read_json(text: str, what: str) -> Json:
    value = shapes.parse(text)
    if not isinstance(value, dict):
        raise EditError(f"{what} must be a JSON object.")
    return value


class SentRequest:
    """The input of a model step, with the way to read messages from it."""

    def __init__(self, step: Step) -> None:
        provider, given = providers.named(step.name), step.input
        self.read: Callable[[Json], list[Message]]
        if provider and isinstance(given, dict):
            self.body, self.read = given, provider.messages
        elif step.origin == "imported":  # `retry` builds its request of the messages
            self.body, self.read = {"messages": step.messages}, lambda body: body["messages"]
        else:
            self.body, self.read = given, local_messages
        self.messages = self.read(self.body)

    def edits(self, at: int, parts: list[str]) -> list[tuple[Path, object]]:
        """The paths to set, and their values, so that message `at` has these parts."""
        before, found = parts_of(self.messages[at]), []
        if parts[0] != before[0]:
            found.append(self._text_edit(at, parts[0]))
        for call, (old, new) in enumerate(zip(before[1:], parts[1:], strict=True)):
            if new != old:
                found.append(self._arguments_edit(at, call, new))
        return found

    def _text_edit(self, at: int, text: str) -> tuple[Path, object]:
        content = self.messages[at]["content"]

        def may_be_it(key: object, value: object) -> bool:
            if not content:
                return key in ("content", "text", "output") and value in (None, "")
            if isinstance(value, dict):  # some APIs take a tool's result as an object
                return content.startswith("{") and shapes.as_text(value) == content
            return isinstance(value, str) and bool(value) and value in content

        places = self._places(may_be_it, lambda messages: messages[at]["content"])
        for path, value in self._ways_to_write(places, vault.mask(content), text):
            written = self.read(paths.assign(self.body, path, value, in_place=False))
            if len(written) == len(self.messages) and _agree(written[at]["content"], text, value):
                return path, value
        raise EditError(
            "The request has no place of its own for this text. Edit it as JSON, under Edit and Input."
        )

    def _ways_to_write(self, places: list[Path], content: str, text: str) -> Iterator[tuple[Path, object]]:
        """A message may be made of several blocks. An edit inside one leaves the others as they are."""
        start = 0
        for path in places:
            piece = paths.follow(self.body, path) or ""
            if isinstance(piece, dict):
                yield path, read_json(text, "This result")
                continue
            piece = vault.mask(piece)
            start = max(content.find(piece, start), 0)
            head, tail = content[:start], content[start + len(piece) :]
            start += len(piece)
            if text.startswith(head) and text.endswith(tail):
                inner = text[len(head) : len(text) - len(tail)]
                if inner or len(places) == 1:
                    yield path, inner
        if len(places) > 1 and (merged := self._merged(places, text)):
            yield merged

    def _merged(self, places: list[Path], text: str) -> tuple[Path, object] | None:
        """The list of blocks with all of the text in the last, which may say where a cache ends."""
        *others, last = places
        depth = next(n for n, keys in enumerate(zip(*places, strict=False)) if len(set(keys)) > 1)
        blocks = paths.follow(self.body, last[:depth])
        if not isinstance(blocks, list):
            return None
        dropped = {path[depth] for path in others}
        blocks = paths.assign(blocks, last[depth:], text, in_place=False)
        return last[:depth], [block for n, block in enumerate(blocks) if Item(n) not in dropped]

    def _arguments_edit(self, at: int, call: int, text: str) -> tuple[Path, object]:
        asked = self.messages[at]["tool_calls"][call]
        new = read_json(text, f"The arguments of {asked['name']}")

        def may_be_it(key: object, value: object) -> bool:
            return key in _ARGUMENTS and shapes.arguments(value) == asked["arguments"]

        places = self._places(may_be_it, lambda messages: messages[at]["tool_calls"][call]["arguments"])
        if len(places) != 1:
            raise EditError(f"The request has no place of its own for the arguments of {asked['name']}.")
        is_text = isinstance(paths.follow(self.body, places[0]), str)
        return places[0], shapes.as_text(new) if is_text else new

    def _places(
        self, may_be_it: Callable[[object, object], bool], pick: Callable[[list[Message]], object]
    ) -> list[Path]:
        marked_paths: list[Path] = []

        def marked(key: object, value: object, path: Path) -> object:
            if path and not _LABEL.fullmatch(str(key)) and may_be_it(key, value):
                mark = f"\ue000{len(marked_paths)}\ue001"
                marked_paths.append(path)
                return {mark: 0} if isinstance(value, dict) else mark
            if type(value) is dict:
                return {name: marked(name, held, (*path, Item(name))) for name, held in value.items()}
            if type(value) is list:
                return [marked(key, held, (*path, Item(n))) for n, held in enumerate(value)]
            return value

        messages = self.read(shapes.obj(marked("", self.body, ())))
        if len(messages) != len(self.messages):
            return []
        return [marked_paths[int(number)] for number in _MARK.findall(shapes.as_text(pick(messages)))]


def _agree(written: str, typed: str, value: object) -> bool:
    """An object is read back with other spaces than it was typed with."""
    if isinstance(value, dict):
        return shapes.parse(written) == value
    return vault.mask(written) == typed


def in_variables(variables: Json, next_variables: Json, request: SentRequest, place: Path) -> Path | None:
    """The path in the agent's variables of the text that is at `place` in its request.

    The same text may be in several variables. Its home is in an object that `next_variables`, those of the
    next call, still have, and in the list that has most of the conversation.
    """
    sought = paths.follow(request.body, place)
    if not isinstance(sought, str) or not sought:
        return None
    sent = list(_texts(request.body))
    said = {text for path, text in sent if not _LABEL.fullmatch(_last_word(path))}
    known = [(path, text) for path, text in _texts(variables) if text in said]
    items: dict[Path, set[paths.Key]] = defaultdict(set)
    for path, _ in known:
        for home in _lists_on(path):
            items[home].add(path[len(home)])

    def home_of(path: Path) -> Path:
        return max(_lists_on(path), key=lambda home: len(items[home]), default=path)

    lasting = {
        id(paths.follow(next_variables, p[:-1])) for p, text in _texts(next_variables) if text == sought
    }

    def likelihood(path: Path) -> tuple[bool, int, bool]:
        lasts = id(paths.follow(variables, path[:-1])) in lasting
        return lasts, len(items.get(home_of(path), ())), _last_word(path) == _last_word(place)

    candidates = [path for path, text in known if text == sought]
    if not candidates:
        return None
    home = home_of(max(candidates, key=likelihood))
    copies = sorted((path for path in candidates if home_of(path) == home), key=_positions)
    # Equal messages are counted from the end, since an agent may send only the newest.
    later = sum(text == sought and _positions(path) > _positions(place) for path, text in sent)
    return copies[-1 - later] if later < len(copies) else None


def _texts(values: Json) -> Iterator[tuple[Path, str]]:
    """Each string with its path. An item of a list is entered even if a variable has led to it before."""
    waiting: deque[tuple[Path, object]] = deque([((), values)])
    seen: set[int] = set()
    for _ in range(_MOST_VALUES):
        if not waiting:
            return
        path, value = waiting.popleft()
        if type(value) is str:
            yield path, value
        elif id(value) not in seen or any(map(_is_position, path[-3:])):
            seen.add(id(value))
            waiting += (((*path, key), held) for key, held in paths.children(value) if held is not MISSING)


def _is_position(key: paths.Key) -> bool:
    return isinstance(key, Item) and type(key.key) is int


def _lists_on(path: Path) -> list[Path]:
    return [path[:depth] for depth, key in enumerate(path) if _is_position(key)]


def _positions(path: Path) -> list[int]:
    return [key.key for key in path if isinstance(key, Item) and _is_position(key)]


def _last_word(path: Path) -> str:
    key = path[-1]
    return str(key.key if isinstance(key, Item) else key.name)
