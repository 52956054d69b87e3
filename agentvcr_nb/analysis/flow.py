"""Which step's result went into which later step. It is read from the values, not from the order."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ..data.chat import ToolCall
from ..data.step import Step
from ..state.previews import brief, brief_arguments
from .conversations import Conversations
from .nesting import starts_and_ends
from .values import leaves, parsed

_RECENT = 200
"""Texts from the latest results that are also sought inside longer texts."""
_SHORTEST, _SHORTEST_INSIDE = 3, 8
"""Shorter values, such as 1 and "ok", meet by chance."""


@dataclass(frozen=True)
class Flow:
    source: int
    target: int
    value: str
    """A short form of what was passed."""


def flows(steps: Sequence[Step]) -> Iterator[Flow]:
    tracker = _Tracker()
    for step, ended in starts_and_ends(steps):
        if ended:
            tracker.ended(step)
        else:
            yield from (Flow(source, step.index, value) for source, value in tracker.sources(step).items())


class _Tracker:
    def __init__(self) -> None:
        self._conversations = Conversations()
        self._asked: list[tuple[int, ToolCall]] = []
        self._answers: dict[str | None, tuple[int, str]] = {}
        """A tool call's id -> the step that ran it."""
        self._made: dict[str, int] = {}
        self._recent: deque[str] = deque(maxlen=_RECENT)
        self._callers: dict[int, str | None] = {}

    def ended(self, step: Step) -> None:
        if step.kind == "llm_call":
            self._asked = [*self._asked[-_RECENT:], *((step.index, call) for call in step.tool_calls)]
        elif call_id := self._callers.pop(step.index, None):
            self._answers[call_id] = step.index, step.error or step.preview[1]
        marks = list(_marks(step.text if step.kind == "llm_call" else step.output))
        if step.kind == "message":
            marks += _marks(step.input)
        elif step.kind == "agent":
            # Frameworks hand the whole state from agent to agent. Only what one adds itself is its work.
            given = set(_marks(step.input))
            marks = [mark for mark in marks if mark not in given and mark not in self._made]
        for mark in marks:
            self._made[mark] = step.index
            if len(mark) >= _SHORTEST_INSIDE:
                self._recent.append(mark)

    def sources(self, step: Step) -> dict[int, str]:
        if step.kind in ("agent", "message"):
            return {}
        if step.kind != "llm_call":
            given = step.input
            return self._requester(step, given) or self._makers(given)
        found: dict[int, str] = {}
        for _, message in self._conversations.added(step._shared("messages")):
            if answer := self._answers.pop(message.get("tool_call_id"), None):
                found[answer[0]] = answer[1]
            elif message["role"] != "assistant":
                found = self._makers(message["content"]) | found
        return found

    def _requester(self, step: Step, given: Any) -> dict[int, str]:
        """The model call that asked for this tool: with these arguments, or else the latest to name it."""
        named = [entry for entry in self._asked if entry[1]["name"] == step.name]
        if not named:
            return {}
        named = [entry for entry in named if entry[0] == named[-1][0]] + named
        entry = next((entry for entry in named if _fits(entry[1]["arguments"], given)), named[0])
        self._asked.remove(entry)
        source, call = entry
        self._callers[step.index] = call["id"]
        asked = call["arguments"]
        return {source: brief_arguments(asked) if isinstance(asked, dict) else brief(asked)}

    def _makers(self, value: Any) -> dict[int, str]:
        found: dict[int, str] = {}
        for mark in _marks(value):
            for known in [mark] if mark in self._made else [text for text in self._recent if text in mark]:
                found.setdefault(self._made[known], brief(known, 60))
        return found


def _fits(asked: Any, given: Any) -> bool:
    both = isinstance(asked, dict) and isinstance(given, dict)
    return both and all(brief(given.get(name)) == brief(held) for name, held in asked.items())


def _marks(value: Any) -> Iterator[str]:
    for _, leaf in leaves(value):
        if type(leaf) is str and (inner := parsed(leaf)) is not leaf:
            yield from _marks(inner)
        elif type(leaf) not in (bool, bytes) and len(mark := str(leaf).strip()) >= _SHORTEST:
            yield mark
