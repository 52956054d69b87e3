"""The usual spellings of an event's fields, read for many events at once."""

import re
from functools import lru_cache
from itertools import repeat
from typing import Any

from ..values import tokens
from ..values.fields import fold

KIND = ("kind", "event_type", "event_kind", "type", "event", "event_name")
TIME = (
    "timestamp",
    "ts",
    "time",
    "datetime",
    "event_time",
    "created_at",
    "start_time",
    "asctime",
    "date",
    "t",
)
NAME = ("name", "tool_name", "tool", "function", "node")
AGENT = ("agent", "agent_name", "agent_id")
LANE = ("lane", "thread", "thread_name")
MODEL = ("model", "model_name")
PAIR = ("correlation_id", "request_id", "call_id", "tool_call_id", "tool_use_id", "span_id", "uuid")
OWN_ID = ("span_id", "uuid", "event_id", "id")
PARENT = ("parent_span_id", "parent_uuid", "parent_id")
PHASE = ("phase", "scope_category")
MILLISECONDS = ("duration_ms", "latency_ms", "elapsed_ms")
SECONDS = ("duration_s", "duration_seconds")
COST = ("cost_usd", "cost")
INPUT = ("input", "inputs", "tool_input", "arguments", "args", "request", "messages", "prompt")
OUTPUT = ("output", "outputs", "tool_output", "result", "response", "completion")
MESSAGE = ("message", "msg", "text", "content")
ERROR = ("error", "exception")
_ENVELOPES = ("data", "payload", "usage", "category_profile")
_NUMBERS = (*MILLISECONDS, *SECONDS, *COST, *tokens.INPUT, *tokens.OUTPUT)
HEADINGS = frozenset(
    map(fold, (*NAME, *AGENT, *LANE, *PAIR, *OWN_ID, *PARENT, *PHASE, *_NUMBERS, "run_id", "session_id"))
)
"""Fields that say which event this is, not what it holds."""

START, END = 1, 2
_BARE_STARTS = ("start", "started", "begin", "began")
_STARTS = (*_BARE_STARTS, "call", "called", "request", "requested", "use", "invoke", "invoked", "prompt")
_FAILURES = ("error", "failed", "failure", "exception")
_ENDS = (
    *("end", "ended", "stop", "finish", "finished", "complete", "completed", "completion", "done"),
    *("result", "response", "return", "returned", "output", "success", "succeeded", *_FAILURES),
)
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z0-9]+")
_MODEL_WORDS = frozenset({"llm", "model", "chat", "completion", "generation"})


class Events:
    """A field is looked for in each event itself, and then in its `data`, `payload` or `usage`."""

    def __init__(self, rows: list[dict[str, Any]], depth: int = 0) -> None:
        self.rows = rows
        self._spellings: dict[str, list[str]] = {}
        for key in sorted(set[str]().union(*rows), reverse=True):
            self._spellings.setdefault(fold(key), []).append(key)
        self._inner = [
            Events([held if type(held) is dict else {} for held in self._values(key)], depth + 1)
            for key in (self.keys(_ENVELOPES) if depth < 2 else ())
        ]

    def keys(self, names: tuple[str, ...]) -> list[str]:
        return [key for name in _folded(names) for key in self._spellings.get(name, ())]

    def column(
        self, names: tuple[str, ...], *, nested: bool = True, only: type | None = None
    ) -> list[Any] | None:
        """The first value that each event has. None if no event has any of the names."""
        found: list[Any] | None = None
        for values in self._candidates(names, nested):
            if only and set(map(type, values)) - {only, type(None)}:
                values = [value if type(value) is only else None for value in values]
            found = (
                values
                if found is None
                else [b if a is None else a for a, b in zip(found, values, strict=True)]
            )
        return found

    def _candidates(self, names: tuple[str, ...], nested: bool) -> list[list[Any]]:
        found = [self._values(key) for key in self.keys(names)]
        return found + [values for inner in self._inner * nested for values in inner._candidates(names, True)]

    def _values(self, key: str) -> list[Any]:
        return list(map(dict.get, self.rows, repeat(key)))


@lru_cache
def _folded(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(map(fold, names))


@lru_cache(maxsize=4096)
def words(kind: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in _WORD.findall(kind))


def phase_of(kind: str | None) -> int:
    """START for `tool_start` and `llm.request`, END for `toolResult`, else 0."""
    last = words(kind or "")[-1:]
    return 0 if not last else START if last[0] in _STARTS else END if last[0] in _ENDS else 0


def family_of(kind: str) -> str:
    """What a start and its end have in common: `tool` for `tool_call_started` and `tool_result`."""
    return " ".join(word for word in words(kind) if word not in _STARTS and word not in _ENDS)


def stem_of(kind: str) -> str:
    """The kind of the step that this event starts: `tool` for `tool_start`; `tool_call` stays."""
    last = words(kind)[-1] if words(kind) else ""
    cut = last in _BARE_STARTS and kind.lower().endswith(last)
    return (kind[: -len(last)].rstrip("_.-:/ ") or kind) if cut else kind


def is_failure(kind: str) -> bool:
    return bool(words(kind)) and words(kind)[-1] in _FAILURES


def is_model_call(kind: str) -> bool:
    return not _MODEL_WORDS.isdisjoint(words(kind))
