"""Works out which format a file is in, from what it holds."""

from dataclasses import dataclass
from itertools import islice
from types import ModuleType
from typing import Any

from ..errors import StoreError
from .files import documents
from .files.documents import NotJson, Skipped
from .files.source import FileText
from .readers import (
    agent_vcr,
    atif,
    claude_code,
    events,
    jsonl,
    langfuse,
    langsmith,
    messages,
    mlflow,
    spans,
    swe_agent,
)
from .values import chat
from .values.fields import Fields

SPECIFIC = (jsonl, agent_vcr, atif, swe_agent, claude_code, mlflow, langsmith, langfuse, spans)
"""Each has `NAME`, `matches(record)` and `read(records)`. The first that matches a record wins."""
_SAMPLE = 200
_WRAPPERS = 2


class UnknownFormat(StoreError):
    def __init__(self, problem: str) -> None:
        self.problem = problem
        super().__init__(
            f"{problem} The formats that can be read: event logs (JSON objects with a kind and a timestamp), "
            "OTLP JSON and span dumps (GenAI conventions, OpenInference), LangSmith, Langfuse, MLflow, "
            "SWE-agent, ATIF, Claude Code transcripts, OpenAI and Anthropic message lists, "
            "ai-agent-vcr's .vcr, and agentvcr's own .avcr and .jsonl."
        )


@dataclass
class Detected:
    source: FileText
    format: ModuleType
    records: list[Fields]
    """Empty for an event log, which is not read as a whole."""
    notes: list[str]


def detect(text: FileText) -> Detected:
    if not text.data or text.data.isspace():
        raise UnknownFormat(f"{text.name} is empty.")
    skipped = Skipped(text.name)
    if documents.one_a_line(text):
        found = list(islice(stream := documents.lines(text, skipped), _SAMPLE))
        if _format(_records(found)) is events and not documents.is_one_line(text):
            return Detected(text, events, [], [])
        found += stream
    else:
        try:
            found = documents.in_a_row(text, skipped)
        except NotJson as error:
            raise UnknownFormat(f"{text.name} is not valid JSON: {error}.") from None
    records = _records(found)
    format = _format(records)
    if format is None:
        keys = ", ".join(key[:40] for key in islice(records[0].raw, 8)) if records else ""
        shown = f"its first object has the keys {keys}" if keys else "it holds no JSON object with fields"
        damage = f" Skipped {skipped.reasons()}." * bool(skipped.count)
        raise UnknownFormat(f"{text.name} is in no known format: {shown}.{damage}")
    notes = text.notes + documents.encoding_notes(text) + skipped.notes()
    return Detected(text, format, records, notes)


def _records(found: list[Any], depth: int = 0) -> list[Fields]:
    """The objects, out of their arrays and out of wrappers such as `{"data": [...]}`."""
    records = _objects(found)
    if depth == _WRAPPERS or any(_specific(r) or events.matches(r) for r in records[:_SAMPLE]):
        return records
    for wrapper in records[:3]:
        for key, held in islice(wrapper.raw.items(), _SAMPLE):
            probe = held[:_SAMPLE] if isinstance(held, list) else held
            inner = _format(_records([probe], depth + 1))
            if inner in SPECIFIC or (inner is events and not messages.matches(wrapper)):
                return _records([record.raw.get(key) for record in records], depth + 1)
    return records


def _objects(found: list[Any]) -> list[Fields]:
    records: list[Fields] = []
    for value in found:
        if isinstance(value, dict):
            records.append(Fields(value))
        elif isinstance(value, list) and len(found) > 1 and value and all(map(chat.is_message, value[:3])):
            records.append(Fields({"messages": value}))
        elif isinstance(value, list):
            records += _objects(value)
    return records


def _specific(record: Fields) -> ModuleType | None:
    return next((format for format in SPECIFIC if format.matches(record)), None)


def _format(records: list[Fields]) -> ModuleType | None:
    sample = records[:_SAMPLE]
    if specific := next(filter(None, map(_specific, sample)), None):
        return specific
    if sample and all(map(messages.is_one, sample)):
        return messages
    if any(map(events.matches, sample)):
        return events
    return messages if any(map(messages.matches, sample)) else None
