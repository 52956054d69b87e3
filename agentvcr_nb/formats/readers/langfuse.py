"""Langfuse traces: downloaded from the UI, fetched from the API, or exported as observations."""

from ...data.chat import Usage
from ..steps.draft import Draft, Facts, Reading
from ..steps.pieces import Piece
from ..values.fields import Fields, fold, number
from ..values.langchain_tools import arguments_of
from ..values.run_fields import scores_of
from ..values.times import moment, seconds
from ..values.tokens import first_known, usage_of
from . import spans
from .openinference import take_tool_message

NAME = "Langfuse"
_KINDS = {"generation": "llm_call", "embedding": "llm_call", "tool": "tool_call", "retriever": "memory_call"}
_TYPES = (*_KINDS, "span", "event", "agent", "chain", "evaluator", "guardrail")
_OF_A_TRACE = ("user_id", "session_id", "release", "version", "environment")


def matches(record: Fields) -> bool:
    return any(
        found.word("type") in _TYPES
        and found.has("start_time")
        and found.has("id")
        and not found.has("timestamp")
        for found in _observations(record)
    )


def read(records: list[Fields]) -> Reading:
    trace = records[0].sub("trace") or records[0]
    facts = Facts(trace.text("trace_id", "id"))
    if trace.has("timestamp") and not trace.has("body"):
        facts.name, facts.result = trace.text("name") or None, trace.json("output")
    # The SDK sends an observation when it starts, and what it has learnt when it ends.
    merged: dict[str, dict[str, object]] = {}
    listed = [found for record in records for found in _observations(record)]
    for position, found in enumerate(sorted(listed, key=lambda found: found.has("end_time"))):
        merged.setdefault(found.text("id") or f"#{position}", {}).update(found.without())
    return Reading([_draft(Fields(found)) for found in merged.values()], facts, guesses_kinds=True)


def split(records: list[Fields]) -> list[Piece]:
    """An update may name only its observation."""
    pieces = []
    for record in records:
        if trace := _trace(record):
            pieces.append(Piece([record], [trace.text("trace_id", "id")]))
        elif record.word("type") == "score-create":
            pieces.append(Piece([record], [record.sub("body").text("trace_id")], leads=False))
        else:
            for found in _observations(record):
                ties = [found.text(name) for name in ("trace_id", "id", "parent_observation_id")]
                pieces.append(Piece([Fields({"observations": [found.raw]})], ties))
    return pieces


def facts_of(records: list[Fields]) -> Facts:
    """An export of observations repeats what it knows of the trace in each."""
    listed = [found for record in records for found in _observations(record)]
    root = min(listed, key=lambda found: found.has("parent_observation_id"), default=Fields(None))
    trace = Fields({key: value for record in records for key, value in _trace(record).without().items()})
    facts = Facts(trace.text("trace_id", "id") or root.text("trace_id"), result=trace.json("output"))
    facts.name = trace.text("name") or root.text("trace_name", "name") or None
    facts.about = {name: trace.get(name) or root.get(name) for name in _OF_A_TRACE}
    sent = [record.sub("body") for record in records if record.word("type") == "score-create"]
    scores = trace.each("scores") or records[0].each("scores")
    facts.about |= scores_of(scores + sent, "string_value", "value")
    facts.about["metadata"] = trace.sub("metadata").without("attributes", "resource_attributes", "scope")
    return facts


def _trace(record: Fields) -> Fields:
    """What the record says of a trace itself."""
    if record.word("type") == "trace-create":
        return record.sub("body")
    is_one = record.has("id") and not record.has("trace_id", "body", "start_time")
    return record.sub("trace") or (record if is_one else Fields(None))


def _observations(record: Fields) -> list[Fields]:
    kind, _, action = record.word("type").partition("-")
    if action in ("create", "update") and record.has("body"):
        return [Fields({"type": kind, **record.sub("body").raw})] if kind in (*_TYPES, "observation") else []
    listed = record.each("observations") or record.sub("trace").each("observations")
    if not listed and record.has("trace_id"):
        return [record]
    return listed


def _draft(found: Fields) -> Draft:
    start, kind = moment(found.get("start_time")), found.word("type")
    draft = Draft(_KINDS.get(kind, "agent"), found.text("name"), start)
    draft.duration_s = seconds(start, moment(found.get("end_time")))
    draft.id, draft.parent_id = found.text("id"), found.text("parent_observation_id")
    # A span that came over OpenTelemetry keeps its attributes, which may say more.
    spans.describe(draft, Fields(spans.attributes_of(found.sub("metadata"))), [])
    if found.has("input"):
        draft.input = found.json("input")
    if found.has("output"):
        draft.output = found.json("output")
    draft.data = found.without("input", "output", "name", "start_time", "end_time")
    if found.word("level") == "error":
        draft.error = found.text("status_message") or "Error"
    draft.model = found.text("model", "provided_model_name") or draft.model
    draft.usage = first_known(_usage(found), draft.usage)
    stated = found.sub("cost_details").number("total") or found.number("calculated_total_cost", "total_cost")
    draft.cost_usd = stated or draft.cost_usd  # Langfuse writes zero for a model whose price it lacks.
    if found.has("completion_start_time"):
        draft.first_token_s = seconds(start, moment(found.get("completion_start_time")))
    if kind == "agent":
        draft.agent = draft.name
    elif kind == "event":
        draft.kind = "message"
    elif draft.kind == "llm_call":
        draft.read_bodies()
    else:
        take_tool_message(draft)
    if draft.kind == "tool_call":
        draft.input = arguments_of(draft.input)
    return draft


def _usage(found: Fields) -> Usage:
    details = found.sub("usage_details") or found.sub("usage")
    counts = {fold(key): int(n) for key, value in details.raw.items() if (n := number(value)) is not None}
    if not any(counts.values()):
        named = usage_of(found)
        return named if named.input_tokens or named.output_tokens else Usage()
    if "input" not in counts and "output" not in counts:
        return usage_of(details)

    def summed(*words: str) -> int | None:
        parts = [n for key, n in counts.items() if any(word in key for word in words) and "cost" not in key]
        return sum(parts) if parts else None

    inputs, outputs = counts.get("input"), counts.get("output")
    # Each token is under one key, unless the total shows that these two already hold the rest.
    if (inputs or 0) + (outputs or 0) != counts.get("total"):
        inputs, outputs = summed("input", "prompt"), summed("output", "completion")
    return Usage(
        inputs,
        outputs,
        summed("cacheread", "cached"),
        summed("cachecreation", "cachewrite"),
        summed("reasoning"),
    )
