"""The steps of an imported run at one moment. A log that grows gets new contents; these never change."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property

from ...analysis.columns import TOKENS
from ...data.roles import Roles, voice_of
from ...data.step import Part, Payloads, Step
from ...data.step_kinds import MODEL
from ...state.previews import brief, brief_arguments, clip
from ..values.times import as_datetime
from .arrange import arrange
from .draft import Draft, Facts, Reading
from .state_changes import STATE_KINDS, changes_in
from .state_log import StateLog


class ImportedSteps(Payloads, ABC):
    """The steps that a reader found in a file."""

    facts: Facts
    notes: list[str]

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def heading(self, index: int) -> Draft:
        """A step, perhaps without its payloads."""

    @abstractmethod
    def draft(self, index: int) -> Draft: ...

    @abstractmethod
    def preview(self, index: int) -> tuple[str, str]: ...

    @abstractmethod
    def columns(self) -> dict[str, object]: ...

    @abstractmethod
    def extent(self) -> tuple[int, float] | None:
        """The first start, and the seconds from there to the last end."""

    @abstractmethod
    def with_state(self) -> Iterator[int]:
        """The steps that say something about the state."""

    def step(self, index: int) -> Step:
        found = self.heading(index)
        return Step(
            index,
            found.kind,
            found.name,
            as_datetime(found.start),
            found.duration_s,
            "imported",
            self,
            parent=found.parent,
            agent=found.agent,
            turn=found.turn,
            lane=found.lane,
            error=found.error,
            model=found.model,
            usage=found.usage,
            first_token_s=found.first_token_s,
        )

    def is_exact(self, index: int) -> bool:
        return self.draft(index).exact

    def payload(self, index: int, part: Part) -> object:
        if part == "preview":
            return self.preview(index)
        draft = self.draft(index)
        if part == "messages":
            return copy.deepcopy(draft.messages[: draft.seen])
        if part == "input" and draft.input is None and draft.messages:
            return {"model": draft.model, "messages": self.payload(index, "messages")}
        if part == "data" and draft.call_id:
            return {"tool_call_id": draft.call_id, **copy.deepcopy(draft.data)}
        return copy.deepcopy(getattr(draft, part))

    @cached_property
    def state(self) -> StateLog:
        log = StateLog()
        for index in self.with_state():
            draft = self.draft(index)
            if draft.state_before is not None:
                log.replace(index, draft.state_before)
            if draft.state_after is not None:
                log.replace(index + 1, draft.state_after)
            if draft.kind.lower() in STATE_KINDS:
                for path, value in changes_in(draft.data):
                    log.put(index + 1, path, value)
        return log


class Listed(ImportedSteps):
    """Steps that are all held in memory, as those of every format but an event log are."""

    def __init__(self, reading: Reading) -> None:
        self._drafts = arrange(reading)
        self.facts, self.notes = reading.facts, reading.notes
        outermost = [draft for draft in self._drafts if draft.parent is None]
        if outermost and not reading.exact:
            last = outermost[-1]
            if self.facts.status is None:
                self.facts.error = self.facts.error or last.error
            if self.facts.result is None and last.kind in ("agent", "llm_call"):
                self.facts.result = last.text if last.kind == "llm_call" else last.output

    def __len__(self) -> int:
        return len(self._drafts)

    def heading(self, index: int) -> Draft:
        return self._drafts[index]

    def draft(self, index: int) -> Draft:
        return self._drafts[index]

    def preview(self, index: int) -> tuple[str, str]:
        return preview_of(self._drafts[index])

    def role(self, index: int) -> str | None:
        return self._roles.get(index)

    @cached_property
    def _roles(self) -> dict[int, str]:
        """A file says neither where a call was made nor, as a rule, which tools it offered."""
        roles = Roles()
        return {
            index: roles.of(voice_of(draft.messages[:3][: draft.seen], (), "", draft.agent))
            for index, draft in enumerate(self._drafts)
            if draft.kind == MODEL and not draft.textless
        }

    def columns(self) -> dict[str, object]:
        names = (
            "kind",
            "name",
            "duration_s",
            "parent",
            "agent",
            "error",
            "model",
            "cost_usd",
            "turn",
            "lane",
        )
        found = {name: [getattr(d, name) for d in self._drafts] for name in (*names, "first_token_s")}
        found |= {name: [getattr(d.usage, name) for d in self._drafts] for name in TOKENS}
        previews = list(map(preview_of, self._drafts))
        return found | {
            "timestamp": [as_datetime(draft.start) for draft in self._drafts],
            "input_preview": [asked for asked, _ in previews],
            "output_preview": [answered for _, answered in previews],
        }

    def extent(self) -> tuple[int, float] | None:
        timed = [(d.start, d.duration_s or 0) for d in self._drafts if d.start is not None]
        if not timed:
            return None
        first = min(timed)[0]
        return first, max((start - first) / 1e6 + duration for start, duration in timed)

    def with_state(self) -> Iterator[int]:
        return iter(range(len(self)))


def preview_of(draft: Draft) -> tuple[str, str]:
    seen = len(draft.messages) if draft.seen is None else draft.seen
    asked = clip(draft.messages[seen - 1]["content"]) if seen else _line(draft.input)
    if draft.text is None:
        return asked, _line(draft.output)
    calls = (f"{call['name']}({_line(call['arguments'])})" for call in draft.tool_calls)
    return asked, clip(", ".join(calls) or draft.text)


def _line(value: object) -> str:
    if isinstance(value, dict):
        return brief_arguments(value)
    if isinstance(value, str):
        return clip(value)
    return "" if value is None else brief(value)
