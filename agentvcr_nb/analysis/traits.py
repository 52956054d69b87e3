"""Describes a run as statements that other runs may share, such as "calls issue_refund"."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import NamedTuple

from ..data.chat import Message
from ..data.step import Step
from ..data.step_kinds import AGENT, HTTP, MEMORY, MODEL, TOOL
from ..secrets.vault import MASK, vault
from ..state import fresh
from ..state.paths import Attr, Path, label_at
from ..state.previews import brief_arguments, clip
from ..state.values import kinds
from ..traces.base import ReadableRun
from .conversations import Conversations
from .tool_errors import error_in
from .values import parsed, parts

KINDS = ("error", "call", "field", "model", "argument", "result", "order", "length", "phrase")
"""Of the traits that the same runs have, the one whose kind comes first is shown."""

_PARTS = 500
"""How many parts of one argument or result are read."""
_CHARACTERS = 20_000
"""How much of one text is read."""
_MOST = 20_000
"""How many traits of one kind a run can have."""
_SHORT = 60
_PHRASE_WORDS = 3
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W_]+(?:['\u2019_-][^\W_]+)*")
_SENTENCE_END = re.compile(r"[.!?:;](?:\s|$)|\n")
_PARTICULARS = re.compile(r"(?<!HTTP )(?<!code )(?<![\w.-])[\w.-]*\d(?:[\w.-]*\w)?")
"""The numbers and ids in which one error differs from run to run."""
_CONVERSATION = {"model", "messages", "input", "contents", "system", "instructions", "prompt"}
_NAMES_A_TASK = re.compile(r"(task|case|example|sample|question|instance|problem)(_?(id|index))?", re.I)
_CUT_OFF = {"length", "max_tokens", "MAX_TOKENS", "max_output_tokens"}


class Trait(NamedTuple):
    """A statement about a run. Its verb stands apart, so that it can be denied."""

    kind: str
    subject: str
    verb: str
    rest: str

    def words(self, *, denied: bool = False) -> str:
        verb = self.verb
        if denied:
            verb = "is not" if verb == "is" else f"never {verb}"
        return " ".join(filter(None, (self.subject, verb, self.rest)))


class Extremes(NamedTuple):
    """The least and the most that a number was in one run, each with its step."""

    least: tuple[float, int | None]
    most: tuple[float, int | None]


class Description:
    """The traits of one run. Those that need a threshold or other runs' tools are left to `patterns`."""

    def __init__(self, run: ReadableRun) -> None:
        self.traits: dict[Trait, int | None] = {}
        """Each with the first step that shows it."""
        self.numbers: dict[Trait, Extremes] = {}
        """The statements that a bound completes, such as "calls pay with amount"."""
        self.calls: dict[str, list[int]] = {}
        """The steps of each tool."""
        self._counts: Counter[str] = Counter()
        self._given: dict[str, None] = {}
        self._conversations = Conversations()
        self._replies: set[str] = set()
        steps = list(run)
        self._first_call = next((step.index for step in steps if step.kind == MODEL), None)
        for step in steps:
            if step.kind == MODEL:
                self._model_call(step)
            elif step.kind in (TOOL, MEMORY, HTTP):
                self._call(step)
            elif step.kind == AGENT:
                self._add(Trait("call", "", "runs", f"the agent {clip(step.name)}"), step.index)
        self._order()
        self._whole_run(run, steps)
        fields = dict(getattr(run, "fields", {}))  # those of one run among a file's
        fields |= {each.name: each.value for each in run.annotated.read() if each.kind == "field"}
        for name, value in fields.items():
            self._value(Trait("field", "", "has", ""), {name: value}, None)
        named = tuple(repr(value) for name, value in fields.items() if _NAMES_A_TASK.fullmatch(name))
        self.task = hash(named or tuple(self._given))
        """The same for trials of one task: by a field, or else by the prompts and the first request."""

    def _add(self, trait: Trait, step: int | None) -> None:
        if trait not in self.traits and self._counts[trait.kind] < _MOST:
            self._counts[trait.kind] += 1
            self.traits[trait] = step

    def _number(self, trait: Trait, value: float, step: int | None) -> None:
        seen = value, step
        least, most = self.numbers.get(trait, (seen, seen))
        self.numbers[trait] = Extremes(seen if value < least[0] else least, seen if value > most[0] else most)

    def _whole_run(self, run: ReadableRun, steps: list[Step]) -> None:
        if run.error:
            self._error("the run", "raises", run.error, len(steps) - 1 if steps else None)
        models = [step for step in steps if step.kind == MODEL]
        amounts = {
            "the number of steps": len(steps),
            "the number of model calls": len(models),
            "the number of tool calls": sum(map(len, self.calls.values())),
            "the largest context in tokens": max((s.usage.input_tokens or 0 for s in models), default=0),
            "the number of output tokens": sum(step.usage.output_tokens or 0 for step in models),
        }
        for name, amount in amounts.items():
            self._number(Trait("length", name, "is", ""), amount, None)

    def _error(self, who: str, verb: str, error: str, step: int | None) -> None:
        general = _PARTICULARS.sub("#", clip(error, 160))
        self._add(Trait("error", who, verb, repr(general)), step)
        if verb == "raises":
            self._add(Trait("error", who, verb, clip(error.partition(":")[0])), step)
        self._add(Trait("error", who, verb, "an error"), step)

    def _call(self, step: Step) -> None:
        name, at = _tool_name(step), step.index
        self.calls.setdefault(name, []).append(at)
        self._add(Trait("call", "", "calls", name), at)
        self._value(Trait("argument", "", "calls", f"{name} with "), step.input, at)
        result = None if step.error else step.output
        if error := step.error or error_in(result):
            self._error(name, "raises" if step.error else "returns", error, at)
            self._add(Trait("error", "a tool", "fails", ""), at)
        elif step.duration_s is not None or result is not None:
            self._value(Trait("result", name, "returns", ""), result, at)

    def _order(self) -> None:
        calls = sorted((at, name) for name, steps in self.calls.items() for at in steps)
        for (_, before), (at, name) in pairwise(calls):
            which = "twice in a row" if name == before else f"right after {before}"
            self._add(Trait("order", "", "calls", f"{name} {which}"), at)
        for which, (at, name) in zip(("first", "last"), calls[:1] + calls[-1:], strict=False):
            self._add(Trait("order", f"the {which} tool", "is", name), at)

    def _model_call(self, step: Step) -> None:
        at, role = step.index, clip(step.role or "model")
        self._add(Trait("model", "", "calls", f"a model as {role}"), at)
        if step.model:
            self._add(Trait("model", f"the {role}", "uses", clip(step.model)), at)
        if step.error:
            self._error("a model call", "raises", step.error, at)
        messages, request = step._shared("messages"), step._shared("input")
        if isinstance(request, dict):
            settings = {
                name: held
                for name, held in request.items()
                if name not in _CONVERSATION and type(held) in (bool, int, float, str)
            }
            self._value(Trait("model", f"the {role}", "is", "called with "), settings, at)
        for _, message in self._conversations.added(messages):
            self._message(message, role, at)
        reply = step.output
        if step.text:
            self._replies.add(step.text)
            self._phrases(Trait("phrase", f"the {role}", "says", ""), step.text, at)
        elif not step.tool_calls and not step.error:
            self._value(Trait("result", f"the {role}", "returns", ""), _without_bookkeeping(reply), at)
        for call in step.tool_calls:
            self._add(Trait("call", f"the {role}", "asks", f"for {clip(call['name'])}"), at)
            if isinstance(call["arguments"], str):
                self._add(Trait("error", f"the {role}", "writes", "arguments that are no JSON"), at)
        if _is_cut_off(reply):
            self._add(Trait("error", f"the {role}", "runs", "out of output tokens"), at)

    def _message(self, message: Message, role: str, at: int) -> None:
        text = message["content"]
        if message["role"] == "system" or at == self._first_call:
            self._given[text] = None
        if message["role"] == "system":
            for sentence in filter(None, map(str.strip, _SENTENCE_END.split(_readable(text)))):
                self._add(Trait("model", f"the {role}'s prompt", "says", repr(sentence[:200])), at)
        elif message["role"] == "user" and text not in self._replies:
            self._phrases(Trait("phrase", f"the {role}", "is", "told "), text, at)

    def _value(self, about: Trait, value: object, step: int | None) -> None:
        """`about` is the start of each statement."""
        if isinstance(value, str):
            value = parsed(value)
        for path, part in islice(parts(value), _PARTS):
            name = _name(path)
            named = about._replace(rest=about.rest + name)
            if name:
                self._add(named, step)
            if type(part) in (list, tuple, dict, set) and not part:
                self._add(about._replace(rest=about.rest + _spelled(name, part)), step)
            if type(part) in (list, tuple):
                assert isinstance(part, list | tuple)
                self._number(about._replace(rest=f"{about.rest}len({name or 'result'})"), len(part), step)
            elif part is None or kinds.kind_of(type(part)) in (kinds.ATOM, kinds.SCALAR, kinds.ENUM):
                self._leaf(about, name, path, part, step)

    def _leaf(self, about: Trait, name: str, path: Path, leaf: object, step: int | None) -> None:
        label = label_at(path)
        if label and type(leaf) is str:
            leaf = vault.labelled(label, leaf)
        start = about.rest + (name or "a value")
        if type(leaf) is not str or len(leaf) <= _SHORT:
            self._add(about._replace(rest=about.rest + _spelled(name, leaf)), step)
        if leaf is not None:
            self._add(about._replace(rest=f"{start} of type {type(leaf).__name__}"), step)
        if type(leaf) is str:
            if " " in leaf:
                self._phrases(about._replace(rest=f"{start} that holds "), leaf, step)
            elif shape := _shape(leaf):
                self._add(about._replace(rest=f"{start} like {shape!r}"), step)
        elif type(leaf) in (int, float) and not label:
            assert isinstance(leaf, int | float)
            if abs(leaf) < 1e300 and math.isfinite(leaf):
                self._number(about._replace(rest=start), leaf, step)

    def _phrases(self, about: Trait, text: str, step: int | None) -> None:
        _, subject, verb, start = about
        for sentence in _SENTENCE_END.split(MASK.sub("\n", _readable(text)).lower()):
            for phrase in _runs_of_words(_WORD.findall(sentence)):
                self._add(Trait("phrase", subject, verb, f'{start}"{phrase}"'), step)


def _tool_name(step: Step) -> str:
    """The ids in a URL would make each request a tool of its own."""
    name = clip(step.name)
    if step.kind == HTTP:
        return re.sub(r"(?<=/)(?!v\d+\b)[^/.:]*\d[^/.:]*(?=/|$)", "#", name.partition("?")[0])
    return name


def _readable(text: str) -> str:
    """Masked before it is cut or split, since a part of a secret is no longer recognised."""
    masked = vault.mask(text[: _CHARACTERS + 4000])[:_CHARACTERS]
    return masked.encode("utf-8", "backslashreplace").decode()


def _runs_of_words(words: list[str]) -> Iterator[str]:
    for length in range(1, _PHRASE_WORDS + 1):
        for start in range(len(words) - length + 1):
            yield " ".join(words[start : start + length])[: 3 * _SHORT]


def _name(path: Path) -> str:
    """`flights[].date`. Positions and keys that are ids are left out, since they differ from run to run."""
    name = ""
    for key in path:
        word = key.name if isinstance(key, Attr) else key.key
        if type(word) is not str or re.search(r"\d{3}", word) or fresh.CANDIDATES.fullmatch(word):
            name += "[]"
        else:
            name += f".{clip(word, _SHORT)}"
    return name.removeprefix(".")


def _spelled(name: str, value: object) -> str:
    return brief_arguments({name: value}, 200).removeprefix("=")


def _shape(word: str) -> str | None:
    """`##/##/####` for a date, and `gift_card_#######` for an id."""
    if len(word) > _SHORT or MASK.search(word := vault.mask(word)) or not re.search(r"\d", word):
        return None
    return re.sub(r"\d", "#", word)


def _without_bookkeeping(reply: object) -> object:
    if isinstance(reply, dict):
        return {key: held for key, held in reply.items() if key not in ("id", "created", "usage", "data")}
    return reply


def _is_cut_off(reply: object) -> bool:
    if not isinstance(reply, dict):
        return False
    holders = [reply, reply.get("incomplete_details")]
    for name in ("choices", "candidates"):
        if isinstance(reply.get(name), list):
            holders += reply[name]
    names = ("finish_reason", "stop_reason", "finishReason", "stopReason", "done_reason", "reason")
    reasons = (held.get(name) for held in holders if isinstance(held, dict) for name in names)
    return any(type(reason) is str and reason in _CUT_OFF for reason in reasons)
