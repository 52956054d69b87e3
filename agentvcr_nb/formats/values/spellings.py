"""The usual spellings of an event's fields, and what the name of a kind tells."""

import re
from functools import lru_cache

from . import tokens
from .fields import fold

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
RUN = ("trace_id", "run_id", "episode_id", "session_id", "conversation_id")
PHASE = ("phase", "scope_category")
MILLISECONDS = ("duration_ms", "latency_ms", "elapsed_ms")
SECONDS = ("duration_s", "duration_seconds")
COST = ("cost_usd", "cost")
INPUT = ("input", "inputs", "tool_input", "arguments", "args", "request", "messages", "prompt")
OUTPUT = ("output", "outputs", "tool_output", "result", "response", "completion")
MESSAGE = ("message", "msg", "text", "content")
ERROR = ("error", "exception")
ENVELOPES = ("data", "payload", "usage", "category_profile")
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
_CALLED = _MODEL_WORDS | {"tool", "function", "inference", "embedding", "openai", "anthropic"}
_OF_CALLS = frozenset({"api", "calls", "exec", "executed", "execution", "invocation", "run", "usage", "used"})


@lru_cache(maxsize=4096)
def words(kind: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in _WORD.findall(kind))


def phase_of(kind: str | None) -> int:
    """START for `tool_start` and `llm.request`, END for `toolResult`, else 0."""
    last = words(kind or "")[-1:]
    if last and last[0] in _STARTS:
        return START
    if last and last[0] in _ENDS:
        return END
    return 0


def family_of(kind: str) -> str:
    """What a start and its end have in common: `tool` for `tool_call_started` and `tool_result`."""
    return " ".join(word for word in words(kind) if word not in _STARTS and word not in _ENDS)


def stem_of(kind: str) -> str:
    """The kind of the step that this event starts: `tool` for `tool_start`; `tool_call` stays."""
    last = words(kind)[-1] if words(kind) else ""
    if last in _BARE_STARTS and kind.lower().endswith(last):
        return kind[: -len(last)].rstrip("_.-:/ ") or kind
    return kind


def is_failure(kind: str) -> bool:
    return bool(words(kind)) and words(kind)[-1] in _FAILURES


def is_call(kind: str) -> bool:
    """Whether the kind names a call of a model or a tool. `model_change` and `tool_list` do not."""
    subject = [word for word in family_of(kind).split() if word not in _OF_CALLS]
    return subject[-1] in _CALLED if subject else "completion" in words(kind)


def is_model_call(kind: str) -> bool:
    return not _MODEL_WORDS.isdisjoint(words(kind))
