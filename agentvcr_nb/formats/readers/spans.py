"""OpenTelemetry spans: OTLP JSON, and the dumps of the SDK, Phoenix and others."""

import base64
import re
from collections.abc import Iterator
from dataclasses import dataclass

from ..files.documents import embedded
from ..steps.draft import Draft, Facts, Reading
from ..steps.pieces import Piece
from ..values.doubts import doubt
from ..values.fields import Fields, label, number
from ..values.times import moment, seconds
from . import genai, openinference, span_fields, vercel

NAME = "OTLP JSON or a span dump"
_RESOURCES = ("resource_spans", "batches")
_START = ("start_time_unix_nano", "start_time", "start_time_ns")
_LISTS = (
    *("gen_ai.input.messages", "gen_ai.output.messages", "llm.input_messages", "llm.output_messages"),
    *("ai.prompt.messages", "ai.response.toolCalls"),
)
_COUNTS = (
    *("gen_ai.usage.input_tokens", "gen_ai.usage.output_tokens"),
    *("llm.token_count.prompt", "llm.token_count.completion"),
)


@dataclass
class Span:
    """A span as a draft, with the attributes and events that may tell what sort of call it is."""

    draft: Draft
    attributes: Fields
    events: list[tuple[str, Fields]]


def matches(record: Fields) -> bool:
    if record.has("resource_spans") or any(batch.has("resource") for batch in record.each("batches")):
        return True
    if record.has("resource_logs"):
        return any(
            name.startswith("gen_ai.") for events in _log_records([record]).values() for name, _ in events
        )
    return (
        _has_id(record) and record.has(*_START) and not record.has("timestamp", "ts", "event", "event_type")
    )


def _has_id(record: Fields) -> bool:
    return record.has("span_id", "context.span_id") or record.sub("context", "span_context").has("span_id")


def read(records: list[Fields]) -> Reading:
    drafts, facts = [], Facts()
    logged = _log_records(records)
    for resource, record in spans_in(records):
        span = read_span(record)
        describe(span.draft, span.attributes, span.events + logged.get(span.draft.id, []))
        drafts.append(span.draft)
        facts.id = facts.id or span.draft.id.partition("/")[0]
        genai.read_run(resource, facts)
    are_ours = not logged and all(draft.position is not None for draft in drafts)
    return Reading(drafts, facts, exact=are_ours, guesses_kinds=not are_ours)


def split(records: list[Fields]) -> list[Piece]:
    """Each span and log record, in a document of its own, is tied to its trace."""
    pieces = []
    for resource, span in spans_in(records):
        batch = {"resource": {"attributes": resource.raw}, "scope_spans": [{"spans": [span.raw]}]}
        pieces.append(Piece([Fields({"resource_spans": [batch]})], [trace_of(span) or "no trace"]))
    for record in records:
        if _is_log(record):
            pieces.append(Piece([record], [trace_of(record)], leads=False))
        for log in _logs_in(record):
            batch = {"scope_logs": [{"log_records": [log.raw]}]}
            pieces.append(Piece([Fields({"resource_logs": [batch]})], [trace_of(log)], leads=False))
    return pieces


def facts_of(records: list[Fields]) -> Facts:
    listed = [(resource, read_span(record)) for resource, record in spans_in(records)]
    ids = {span.draft.id for _, span in listed}
    resource, root = min(listed, key=lambda p: (p[1].draft.parent_id in ids, p[1].draft.start or 0))
    if resource.has("agentvcr.run"):
        return Facts()
    about = span_fields.about(resource, root.attributes, [span.attributes for _, span in listed])
    return Facts(root.draft.id.partition("/")[0], root.draft.name or None, about=about)


def trace_of(record: Fields) -> str:
    context = record.sub("context", "span_context") or record
    return _id(context.get("trace_id", "context.trace_id", "request_id") or record.get("trace_id"), 16)


def describe(draft: Draft, attributes: Fields, events: list[tuple[str, Fields]]) -> None:
    """Works out what sort of call a span is from its attributes."""
    openinference.describe(draft, attributes)
    vercel.describe(draft, attributes)
    genai.describe(draft, attributes, events)
    if draft.position is not None:
        return
    if draft.kind == "llm_call":
        draft.read_bodies()
        _doubt_values(attributes)
    elif draft.kind == "agent" and attributes.has("http.request.method", "http.method"):
        draft.kind = "http_call"
    elif draft.kind == "agent" and attributes.has("db.system", "db.system.name"):
        draft.kind = "memory_call"


def _doubt_values(attributes: Fields) -> None:
    """A limit on the length of an attribute, or of a spreadsheet's cell, cuts a list of messages short."""
    for name in _LISTS:
        if isinstance(cut := attributes.json(name), str) and cut.lstrip().startswith("["):
            doubt("lists of messages that are cut off or damaged and were left out", cut)
    for name in _COUNTS:
        if isinstance(count := attributes.get(name), str) and number(count) is None:
            doubt("token counts that are no numbers and were left out", count)


def read_span(record: Fields) -> Span:
    """What every span has, whatever its attributes mean."""
    context = record.sub("context", "span_context") or record
    trace = trace_of(record)
    own = _id(context.get("span_id", "context.span_id") or record.get("span_id"), 8)
    parent = _id(record.get("parent_span_id", "parent_id") or record.sub("parent").get("span_id"), 8)
    start, end = (
        _time(record.get(*_START)),
        _time(record.get("end_time_unix_nano", "end_time", "end_time_ns")),
    )
    found = attributes_of(record)
    events = [
        (event.word("name"), Fields(attributes_of(event))) for event in record.each("events", "span_events")
    ]
    draft = Draft("agent", record.text("name"), start, seconds(start, end), data=found)
    draft.id, draft.parent_id = own and f"{trace}/{own}", parent and f"{trace}/{parent}"
    attributes, status = Fields(found), record.sub("status")
    code = status.word("code", "status_code") or record.word("status_code", "status")
    if code == "2" or code.endswith("error"):
        raised = next((held for name, held in reversed(events) if name == "exception"), attributes)
        kind = raised.text("exception.type", "error.type")
        said = status.text("message", "description") or record.text("status_message")
        said = said or raised.text("exception.message")
        draft.error = said if kind in said else ": ".join(filter(None, (kind, said)))
        draft.error = draft.error or "Error"
        if traceback := raised.text("exception.stacktrace"):
            draft.data = {**found, "traceback": traceback}
    return Span(draft, attributes, events)


def attributes_of(holder: Fields) -> dict[str, object]:
    given = holder.json("attributes")
    if isinstance(given, list):
        return _pairs(holder.each("attributes"))
    found = dict(Fields(given).raw)
    # Phoenix exports a table, with a column for each attribute.
    for key, value in holder.raw.items():
        if key.lower().startswith("attributes.") and value is not None:
            found[key.partition(".")[2]] = value
    found = dict(_flat(found))
    # It also takes the kind out of the attributes.
    if holder.word("span_kind") in openinference.KINDS and not Fields(found).has("openinference.span.kind"):
        found["openinference.span.kind"] = holder.get("span_kind")
    return found


def _flat(values: dict[str, object], prefix: str = "") -> Iterator[tuple[str, object]]:
    """Some stores turn dotted names into nested objects."""
    for key, value in values.items():
        name = prefix + key
        if isinstance(value, dict) and _NAMESPACE.fullmatch(name):
            yield from _flat(value, name + ".")
        else:
            yield name, value


_NAMESPACE = re.compile(
    r"openinference(\.span)?|input|output|tool|agent|embedding|llm(\.(token_count.*|cost|request))?|"
    r"http(\.(request|response))?|db|exception|traceloop(\.(span|entity))?|gcp(\.vertex(\.agent)?)?|"
    r"ai(\.(model|prompt|response|result|usage.*|toolCall))?|"
    r"gen_ai(\.(usage.*|request|response|operation|agent|provider|input|output(?=$)|tool(\.call)?))?",
    re.IGNORECASE,
)


def _log_records(records: list[Fields]) -> dict[str, list[tuple[str, Fields]]]:
    """By span, the events that were sent as log records. The GenAI conventions put messages there."""
    found: dict[str, list[tuple[str, Fields]]] = {}
    for record in records:
        for log in [record] if _is_log(record) else _logs_in(record):
            attributes, body = Fields(attributes_of(log)), log.json("body")
            if log is not record:
                body = embedded(_any_value(body))
            span = f"{_id(log.get('trace_id'), 16)}/{_id(log.get('span_id'), 8)}"
            name = log.word("event_name") or attributes.word("event.name")
            found.setdefault(span, []).append((name, Fields(attributes.raw | Fields(body).raw)))
    return found


def _logs_in(record: Fields) -> list[Fields]:
    scopes = [scope for batch in record.each("resource_logs") for scope in batch.each("scope_logs")]
    return [log for scope in scopes for log in scope.each("log_records")]


def _is_log(record: Fields) -> bool:
    """Whether this is a log record as the SDK prints it."""
    return record.has("observed_timestamp", "severity_number") and not record.has(*_START)


def spans_in(records: list[Fields]) -> Iterator[tuple[Fields, Fields]]:
    """Each span, with the attributes of its resource."""
    for record in records:
        if not record.has(*_RESOURCES, "resource_logs", "resource_metrics") and not _is_log(record):
            if _has_id(record) or record.has(*_START):
                yield Fields(None), record
            else:
                doubt("records that are no spans and were left out", record.raw)
        for batch in record.each(*_RESOURCES):
            resource = Fields(attributes_of(batch.sub("resource")))
            for scope in batch.each("scope_spans", "instrumentation_library_spans"):
                yield from ((resource, span) for span in scope.each("spans"))


def _pairs(pairs: list[Fields]) -> dict[str, object]:
    return {pair.text("key"): _any_value(pair.get("value")) for pair in pairs}


def _any_value(given: object) -> object:
    if not isinstance(given, dict):
        return given
    value = Fields(given)
    if value.has("array_value"):
        return [_any_value(item) for item in value.sub("array_value").items("values")]
    if value.has("kvlist_value"):
        return _pairs(value.sub("kvlist_value").each("values"))
    if re.fullmatch(r"-?[0-9]{1,20}", whole := value.text("int_value")):
        return int(whole)
    return value.get("string_value", "int_value", "double_value", "bool_value", "bytes_value")


def _id(given: object, size: int) -> str:
    """As hex, from hex, base64 or an integer. Empty for the id of all zeros, which means none."""
    text = f"{given:0{2 * size}x}" if type(given) is int else label(given).removeprefix("0x")
    if text.endswith("="):
        try:
            text = base64.b64decode(text, validate=True).hex()
        except ValueError:
            return text
    return text.lower() if text.strip("0") else ""


def _time(given: object) -> int | None:
    # The JavaScript SDK writes [seconds, nanoseconds].
    if isinstance(given, list) and [*map(type, given)] == [int, int]:
        given = given[0] * 10**9 + given[1]
    return moment(given) or None
