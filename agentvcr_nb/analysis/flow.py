"""Which step's result went into which later step. It is read from the values, not from the order."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..data.chat import ToolCall
from ..data.step import Step
from ..state.previews import brief, brief_arguments
from .conversations import Conversations
from .nesting import starts_and_ends
from .values import leaves, parsed

_RECENT = 200
"""This many texts from the latest results are also sought inside longer texts."""
_SHORTEST, _SHORTEST_INSIDE = 3, 8
"""Shorter values, such as 1 and "ok", are not followed, because they match by chance."""


@dataclass(frozen=True)
class Flow:
    """A value that the step `source` gave, and the step `target` used."""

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
    """Remembers which step gave each value. Tell it of the steps' starts and ends, in order."""

    def __init__(self) -> None:
        self._conversations = Conversations()
        self._asked: list[tuple[int, ToolCall]] = []
        self._answers: dict[str | None, tuple[int, str]] = {}
        """By a tool call's id: the step that ran it, and a preview of its outcome."""
        self._made: dict[str, int] = {}
        self._recent: deque[str] = deque(maxlen=_RECENT)
        self._callers: dict[int, str | None] = {}

    def ended(self, step: Step) -> None:
        if step.kind == "llm_call":
            self._asked = [*self._asked[-_RECENT:], *((step.index, call) for call in step.tool_calls)]
            marks = list(_marks(step.text))
        else:
            call_id = self._callers.pop(step.index, None)
            if call_id:
                self._answers[call_id] = step.index, step.error or step.preview[1]
            marks = list(_marks(step.output))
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
        """The earlier steps whose results went into this one, each with a short form of what it passed."""
        if step.kind in ("agent", "message"):
            return {}
        if step.kind != "llm_call":
            given = step.input
            return self._requester(step, given) or self._makers(given)
        found: dict[int, str] = {}
        for _, message in self._conversations.added(step._shared("messages")):
            answer = self._answers.pop(message.get("tool_call_id"), None)
            if answer:
                source, outcome = answer
                found[source] = outcome
            elif message["role"] != "assistant":
                found = self._makers(message["content"]) | found
        return found

    def _requester(self, step: Step, given: object) -> dict[int, str]:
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

    def _makers(self, value: object) -> dict[int, str]:
        """The steps that gave a part of this value, each with a short form of that part."""
        found: dict[int, str] = {}
        for mark in _marks(value):
            for known in self._known_parts(mark):
                found.setdefault(self._made[known], brief(known, 60))
        return found

    def _known_parts(self, mark: str) -> list[str]:
        """The text itself if a step gave it, and otherwise the recent results that it contains."""
        if mark in self._made:
            return [mark]
        return [text for text in self._recent if text in mark]


def _fits(asked: object, given: object) -> bool:
    """Whether a tool was given the arguments that the model asked for."""
    if not (isinstance(asked, dict) and isinstance(given, dict)):
        return False
    return all(brief(given.get(name)) == brief(held) for name, held in asked.items())


def _marks(value: object) -> Iterator[str]:
    """The texts by which a value is recognised in a later step. A text that is JSON is looked into."""
    for _, leaf in leaves(value):
        inner = parsed(leaf) if type(leaf) is str else leaf
        if inner is not leaf:
            yield from _marks(inner)
        elif type(leaf) not in (bool, bytes):
            mark = str(leaf).strip()
            if len(mark) >= _SHORTEST:
                yield mark
