"""How much speaks for one call being the tool that a reply asked for. It only reads."""

import contextlib
import dis
import enum
import functools
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import pairwise
from pathlib import PurePath
from types import CodeType

from ...state import paths
from ...state.paths import Item, Path
from ...state.tracking.bytecode import texts_in
from ...state.values import contents, kinds
from ...state.values.usercode import code_of, is_user_class
from ..call import RECEIVER, Arguments, Call
from .replies import Ask, Window

_MOST_FIELDS = 40
_NAMES_AN_ACTION = re.compile(r"name|action|tool|kind|verb|^op|cmd|command")
Place = tuple[Path, object]
"""A value among a call's arguments, with the way to it."""


class Evidence(enum.IntEnum):
    """How a call's arguments relate to a reply."""

    NONE = 0
    CARRIES = 1
    """One of them has the reply, or the whole tool call, inside it."""
    PART = 2
    """They have some of what the model wrote."""
    ALL = 3
    """They have all that the model gave the tool, or the reply names the function."""


@dataclass
class Match:
    """What ties a call to a reply."""

    evidence: Evidence = Evidence.NONE
    ask: Ask | None = None
    whole: Path | None = None
    parts: dict[str, Path] = field(default_factory=dict)
    """Where the call has the model's arguments: all in one dict or JSON text, and one by one."""
    is_told: bool = False
    """It is told which tool is meant, as a dispatcher is, and a function that logs each call."""
    is_named: bool = False
    """It is what the model named."""
    name: str = ""
    name_in: str = ""
    """For an action that was parsed from text: the word that the model used, or the parameter that has it."""
    is_typed: bool = False
    is_in_receiver: bool = False
    """The model's arguments are the fields of its `self`."""

    @property
    def strength(self) -> tuple[Evidence, bool]:
        return self.evidence, self.is_named or self.is_told


def is_plain(value: object) -> bool:
    return type(value) in (str, int, float, Decimal) or isinstance(value, PurePath)


def _inside(value: object) -> list[tuple[paths.Key, object]]:
    """A list may hold several tool calls, so only its texts and numbers count."""
    kind = kinds.kind_of(type(value))
    if kind in (kinds.LIST, kinds.TUPLE, kinds.DICT) and len(value) > _MOST_FIELDS:  # type: ignore[arg-type]
        return []
    if kind in (kinds.LIST, kinds.TUPLE):
        return [(key, held) for key, held in paths.children(value) if is_plain(held) or kind == kinds.TUPLE]
    return paths.children(value)[:_MOST_FIELDS] if kind in (kinds.DICT, kinds.OBJECT, kinds.FOREIGN) else []


def places_in(arguments: Arguments, depth: int = 3) -> list[Place]:
    """The arguments, then their fields, and so on."""
    level: list[Place] = [((Item(name),), value) for name, value in arguments.items()]
    found = list(level)
    for _ in range(depth - 1):
        level = [((*path, key), held) for path, value in level for key, held in _inside(value)]
        found += level
    return found


def _is_same(given: object, asked: object) -> bool:
    """An agent may strip a text, or turn it into a number or a path."""
    if is_plain(given):
        return given == asked or str(given).strip() == str(asked).strip()
    with contextlib.suppress(Exception):  # an array inside refuses to be compared
        return type(given) in (dict, list, bool, type(None)) and type(given) is type(asked) and given == asked
    return False


def is_whole(value: object, asked: Arguments) -> bool:
    if type(value) is str and value.startswith("{"):
        with contextlib.suppress(ValueError):
            value = json.loads(value)
    return _is_same(value, asked)


def last_key(path: Path) -> object:
    return path[-1].key if isinstance(path[-1], Item) else path[-1].name


def _parts(places: list[Place], asked: Arguments) -> dict[str, Path]:
    """A field counts only in a record that has little else, and so is not the agent's whole state."""
    fields: dict[Path, list[Place]] = {}
    for path, value in places:
        if len(path) == 2:
            fields.setdefault(path[:1], []).append((path, value))
    usable = [place for place in places if len(place[0]) == 1]
    for record in fields.values():
        others = [value for path, value in record if last_key(path) not in asked]
        if len(others) <= 3 and all(is_plain(value) or value is None for value in others):
            usable += (
                place for place in record if last_key(place[0]) in asked or type(last_key(place[0])) is int
            )
    found: dict[str, Path] = {}
    for name, wanted in asked.items():
        equal = [path for path, value in usable if path not in found.values() and _is_same(value, wanted)]
        if equal:
            found[name] = next((path for path in equal if last_key(path) == name), equal[0])
    return found


def _simple(name: object) -> str:
    return re.sub(r"[\W_]", "", str(name).lower()).removesuffix("tool")


def _names_of(call: Call) -> set[str]:
    owner = call.receiver if isinstance(call.receiver, type) else type(call.receiver)
    names = call.function.__qualname__.split(".")[-2:] if call.function else []
    if call.receiver is not None:
        own = (contents.own_dict(call.receiver) or {}).get("name", vars(owner).get("name"))
        names += [owner.__name__, *([own] if type(own) is str else [])]
    return set(map(_simple, names))


def to_an_ask(places: list[Place], ask: Ask, *, is_named: bool = False) -> Match:
    match = Match(ask=ask, is_named=is_named, parts=_parts(places, ask.arguments))
    texts = [(len(path), value) for path, value in places if type(value) is str]
    match.is_told = ask.name not in ask.arguments.values() and any(text == ask.name for _, text in texts)
    match.whole = next((path for path, value in places if is_whole(value, ask.arguments)), None)
    if not ask.arguments:
        is_given_the_name = is_named or (1, ask.name) in texts
        carries = bool(ask.id) and any(text == ask.id for _, text in texts)
        match.evidence = Evidence.ALL if is_given_the_name else Evidence(carries)
    elif len(match.parts) == len(ask.arguments) or (match.whole and len(match.whole) == 1):
        match.evidence = Evidence.ALL
    elif any(ask.arguments[name] not in (None, "", 0, 1) for name in match.parts):
        match.evidence = Evidence.ALL if is_named else Evidence.PART
    elif match.whole:
        match.evidence = Evidence.CARRIES
    return match


def _through_the_receiver(call: Call, asks: list[Ask], names: set[str]) -> Match:
    """For a method of an object that was built from the model's arguments, as in `Order(**given).run()`."""
    if not is_user_class(type(call.receiver)):
        return Match()
    fields = places_in({RECEIVER: call.receiver}, 2)[1:]
    for ask in asks:
        parts = {
            name: path
            for path, value in fields
            if (name := str(last_key(path))) in ask.arguments and _is_same(value, ask.arguments[name])
        }
        if parts and len(parts) == len(ask.arguments):
            # A typed action mostly hands its fields to another function, which is then the tool.
            strength = Evidence.CARRIES if ask.is_forced else Evidence.PART
            return Match(strength, ask, parts=parts, is_named=_simple(ask.name) in names, is_in_receiver=True)
    return Match()


def to_asks(call: Call, asks: Iterable[Ask]) -> Match:
    """The best match, and of equal ones the first."""
    if not (asks := list(asks)):
        return Match()
    places, names = places_in(call.input), _names_of(call)
    found = (to_an_ask(places, ask, is_named=_simple(ask.name) in names) for ask in asks)
    tied = (m for m in found if m.evidence and m.ask and (not m.ask.is_typed or m.is_named or m.is_told))
    return max(tied, key=lambda match: match.strength, default=None) or _through_the_receiver(
        call, asks, names
    )


def _is_from(window: Window, values: list[object]) -> bool:
    """Whether the reply has each of the texts, or with no text one of the numbers."""
    texts = [text for value in values if type(value) not in (int, float) and (text := str(value).strip())]
    if texts:
        return all(text in window.text for text in texts) and any(len(text) > 1 for text in texts)
    return any(window.mentions(f"{value:g}") for value in values if type(value) in (int, float))


def quotes(call: Call, windows: list[Window]) -> bool:
    """Whether one of a command's words is a phrase of a reply's, such as a script that the model wrote."""
    texts = [value.strip() for _, value in places_in(call.input, 2) if type(value) is str]
    return any(" " in text and text in window.text for text in texts for window in windows)


def to_text(call: Call, window: Window, keys: Iterable[str]) -> Match:
    """For an action in a reply's text or in a typed call. Dicts hold the function under the `keys`."""
    passed = call.passed()
    plain = {name: value for name, value in passed.items() if is_plain(value)}
    records = [
        value for value in passed.values() if _is_from(window, [v for _, v in _inside(value) if is_plain(v)])
    ]
    has_it_all = any(str(value).strip() == window.said for value in plain.values())
    takes = _is_from(window, list(plain.values())) or (not plain and dict in map(type, records))
    name = next((word for word in (*keys, call.function.__name__) if window.mentions(word)), "")
    match = Match(is_typed=window.is_typed)
    if takes and not has_it_all:
        match.name_in = _parameter_with_the_name(call, plain)
        match.evidence = Evidence.ALL if name else Evidence.PART
    elif name and not passed:
        match.evidence = Evidence.PART
    elif has_it_all or records:
        return Match(Evidence.CARRIES)
    if match.evidence:
        match.name, match.is_named = name, bool(name or match.name_in)
    return match


def action_in(value: object) -> object:
    """The name of an action: a text itself, or a field of the dict that the reply was parsed into."""
    if type(value) is not dict:
        return value
    return next((held for key, held in value.items() if _NAMES_AN_ACTION.fullmatch(str(key))), None)


def _parameter_with_the_name(call: Call, plain: Arguments) -> str:
    if plain:
        name, value = next(iter(plain.items()))
        chooses = len(call.input) > 1 and bool(_NAMES_AN_ACTION.search(name))
    else:
        name, value = next(
            ((name, held) for name, held in call.input.items() if type(held) is dict), ("", None)
        )
        chooses, value = True, action_in(value)
    is_a_word = type(value) is str and value.isidentifier()
    return name if chooses and is_a_word and value in texts_in(code_of(call.function)) else ""


@functools.lru_cache(maxsize=1024)
def gives_a_value(code: CodeType) -> bool:
    """A function that always returns None has no result to send to the model."""
    for before, step in pairwise(dis.get_instructions(code)):
        if step.opname == "RETURN_CONST" and step.argval is not None:
            return True
        if step.opname == "RETURN_VALUE" and not ("CONST" in before.opname and before.argrepr == "None"):
            return True
    return False
