"""A run as it may leave the machine: JSON data only, with every secret masked."""

import copy
import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Any, Literal, TypeVar

from ..analysis.columns import DTYPES, columns
from ..data.chat import Message, ToolCall
from ..data.json_values import map_text
from ..data.run import Divergence, Edit, Held
from ..data.state import Change, Frame, State
from ..data.step import Part, Payloads, Step
from ..data.step_kinds import MODEL
from ..errors import VCRError
from ..secrets.vault import vault
from ..state.paths import last_word
from ..traces.base import At, DerivedRun, ReadableRun
from .steps.contents import preview_of
from .steps.draft import Draft
from .values.plain import plain
from .values.secret_names import masked_by_name, masked_text
from .values.typed import TypedCopy

Record = TypeVar("Record", Edit, Held, Divergence, Frame)
Changed = TypeVar("Changed", Edit, Change)

_KINDS = ("llm_call", "tool_call", "memory_call", "http_call", "agent", "message")
_KEPT_PARTS, _KEPT_FOR_A_TABLE, _KEPT_ITEMS = 24, 16_384, 20_000


class MaskedRun(DerivedRun, Payloads):
    """A masked view of the steps that a run has now. It leads to no other run of its tree."""

    def __init__(self, run: ReadableRun, mask: Callable[[str], str] | None, *, previews: bool) -> None:
        """Without `previews`, the table of steps has none: each would cost its whole payload."""
        super().__init__(run)
        self._previews, self._mask = previews, mask
        self._steps = list(run)
        # A secret that a later step names must be masked in the earlier ones too.
        vault.learn_environment(os.environ)
        learn = lru_cache(4096)(masked_text)
        read: dict[int, object] = {}
        with vault.collecting_words() as self._words:
            for step in self._steps:
                given = _without_repeats(step._shared("input"), read) if step.kind == MODEL else step.input
                map_text(masked_by_name(plain([given, step.output, step.data, step.error])), learn)
            map_text(masked_by_name(plain(run.result)), learn)
            self._changes = list(run.all_changes())
            for _, change in self._changes:
                map_text(masked_by_name(plain({last_word(change.path): change.after})), learn)
        self._text = lru_cache(4096)(self._mask_text)
        self._parts = lru_cache(_KEPT_PARTS)(self._part)
        self._messages: dict[int, tuple[Message, dict[str, object]]] = {}
        """Each with its masked copy, by its `id`. A request shares its older messages with the one before."""

    def with_previews(self) -> "MaskedRun":
        """The same run, with previews in its table of steps."""
        twin = copy.copy(self)
        twin._previews = True
        # Whoever wants a table goes through the steps more than once.
        twin._parts = lru_cache(_KEPT_FOR_A_TABLE)(twin._part)
        return twin

    @property
    def name(self) -> str | None:
        return self.value(self._source.name)

    @property
    def result(self) -> object:
        return self.value(self._source.result)

    @property
    def error(self) -> str | None:
        return self.value(self._source.error)

    @property
    def warnings(self) -> list[str]:
        return self.value(self._source.warnings)

    @property
    def edits(self) -> list[Edit]:
        return [self._change(self._with(edit, "who")) for edit in self._source.edits]

    @property
    def blocked(self) -> Held | None:
        held = self._source.blocked
        return held and self._with(held, "name", "input", "reason", "message", "why")

    @property
    def divergence(self) -> Divergence | None:
        found = self._source.divergence
        return found and self._with(found, "path", "recorded", "got", "hint")

    def value(self, value: object) -> Any:
        """A value as masked JSON data. A text stays a text, and a list a list."""
        if type(value) is str:
            return self._text(value)
        return map_text(masked_by_name(plain(value)), self._text)

    def typed_result(self) -> object:
        """The result, masked but with its types."""
        return TypedCopy(self._text).of(self._source.result)

    def typed_payloads(self, index: int) -> dict[str, object]:
        """A step's input and output, masked but with their types."""
        step = self._steps[index]
        return {part: TypedCopy(self._text).of(getattr(step, part)) for part in ("input", "output")}

    def __len__(self) -> int:
        return len(self._steps)

    def _step(self, index: int) -> Step:
        step = self._steps[index]
        names = ["name", "agent", "lane", "error", "model"]
        if step.kind not in _KINDS:  # The kind of an event is the log's own text.
            names.append("kind")
        texts: dict[str, Any] = {name: (text := getattr(step, name)) and self._text(text) for name in names}
        return replace(step, _payloads=self, **texts)

    def payload(self, index: int, part: Part) -> object:
        found = self._parts(index, part)
        return found if part == "preview" else map_text(found, str)  # a fresh copy

    def shared(self, index: int, part: Literal["input", "messages"]) -> object:
        return self._parts(index, part)

    def role(self, index: int) -> str | None:
        role = self._steps[index].role
        return role and self._text(role)

    def _state(self, index: int) -> State:
        state = self._source.state_at(index)
        frames = [self._with(frame, "function", "file", "source", "locals") for frame in state.frames]
        return State(self.value(state), frames, self.value(state.env))

    def changes(self, start: At, stop: At) -> list[Change]:
        return [self._change(change) for change in self._source.changes(start, stop)]

    def all_changes(self) -> Iterator[tuple[int, Change]]:
        return ((at, self._change(change)) for at, change in self._changes)

    def history(self, path: str) -> list[tuple[int, object]]:
        return [(at, self._at_path(path, value)) for at, value in self._source.history(path)]

    def columns(self) -> dict[str, object]:
        """The numbers come from the unmasked run, since masking a model's name must not change its price."""
        frame = columns(self._source).iloc[: len(self)]
        found: dict[str, object] = {name: frame[name] for name in DTYPES}
        steps = list(self)
        found["timestamp"] = [step.timestamp for step in steps]
        for name in ("kind", "name", "agent", "lane", "error", "model"):
            found[name] = [getattr(step, name) for step in steps]
        previews = [step.preview if self._previews else ("", "") for step in steps]
        return found | {"input_preview": [a for a, _ in previews], "output_preview": [b for _, b in previews]}

    def _part(self, index: int, part: Part) -> Any:
        step = self._steps[index]
        match part:
            case "messages":
                return list(map(self._message, step._shared("messages")))
            case "tool_calls":
                return list(map(self._call, step.tool_calls))
            case "preview":
                # It is cut from the masked payloads, since no pattern would find half a secret.
                parts = {name: self._parts(index, name) for name in ("messages", "text", "tool_calls")}
                if not parts["messages"]:
                    parts["input"] = self._parts(index, "input")
                return preview_of(Draft("", "", output=self._parts(index, "output"), **parts))
        return self.value(getattr(step, part))

    def _message(self, message: Message) -> dict[str, object]:
        if known := self._messages.get(id(message)):
            return known[1]
        found = {key: held if key == "role" else self.value(held) for key, held in message.items()}
        if "tool_calls" in message:
            found["tool_calls"] = [self._call(call) for call in message["tool_calls"]]
        if len(self._messages) >= _KEPT_ITEMS:
            self._messages.clear()
        self._messages[id(message)] = message, found
        return found

    def _call(self, call: ToolCall) -> dict[str, object]:
        return {key: self.value(held) for key, held in call.items()}

    def _with(self, record: Record, *names: str) -> Record:
        return replace(record, **{name: self.value(getattr(record, name)) for name in names})

    def _change(self, change: Changed) -> Changed:
        before, after = (self._at_path(change.path, held) for held in (change.before, change.after))
        return replace(change, path=self._text(change.path), before=before, after=after)

    def _at_path(self, path: str, value: object) -> object:
        return self.value(vault.named(last_word(path), value) if isinstance(value, str) else value)

    def _mask_text(self, text: str) -> str:
        text = vault.hide_all(masked_text(text), self._words).encode(errors="replace").decode()
        if self._mask is None:
            return text
        if not isinstance(masked := self._mask(text), str):
            raise VCRError(f"`mask` must return a string, and returned {type(masked).__name__}.")
        return masked


def _without_repeats(request: object, read: dict[int, object]) -> object:
    """A request without the messages that are in `read`, to which it adds the others."""
    if type(request) is not dict:
        return request
    if len(read) >= _KEPT_ITEMS:
        read.clear()
    found = dict(request)
    for name, items in request.items():
        if type(items) is list and all(type(item) is dict for item in items):
            found[name] = [item for item in items if id(item) not in read]
            read.update((id(item), item) for item in found[name])
    return found


def masked_value(value: object) -> Any:
    """One value as JSON data, with the secrets masked that are known by now or that it names."""
    return map_text(masked_by_name(plain(value)), masked_text)
