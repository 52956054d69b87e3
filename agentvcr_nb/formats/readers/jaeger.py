"""Jaeger's JSON: what its UI downloads, its API gives and its storage holds."""

from ..steps.draft import Facts, Reading
from ..steps.pieces import Piece
from ..values.fields import Fields, number
from ..values.times import moment
from . import spans

NAME = "Jaeger"


def matches(record: Fields) -> bool:
    return any(span.has("operation_name") and span.has("span_id") for span in _spans(record)[:1])


def read(records: list[Fields]) -> Reading:
    return spans.read([_as_span(span) for record in records for span in _spans(record)])


def split(records: list[Fields]) -> list[Piece]:
    found = (span for record in records for span in _spans(record))
    return [Piece([Fields({"spans": [span.raw]})], [spans.trace_of(span) or "no trace"]) for span in found]


def facts_of(records: list[Fields]) -> Facts:
    return spans.facts_of([_as_span(span) for record in records for span in _spans(record)])


def _spans(record: Fields) -> list[Fields]:
    if record.has("operation_name") and record.has("start_time") and record.has("references", "tags"):
        return [record]
    return record.each("spans")


def _as_span(span: Fields) -> Fields:
    """The span as OpenTelemetry has it. Jaeger keeps the status in tags, and the events as logs."""
    tags = Fields(_pairs(span.each("tags")))
    references = sorted(span.each("references"), key=lambda to: to.word("ref_type") == "follows_from")
    start, took = moment(span.get("start_time")), _microseconds(span.get("duration"))
    failed = tags.flag("error") or tags.word("otel.status_code") == "error"
    logs = [Fields(_pairs(log.each("fields"))) for log in span.each("logs")]
    return Fields(
        {
            "trace_id": span.get("trace_id"),
            "span_id": span.get("span_id"),
            "parent_span_id": references[0].get("span_id") if references else span.get("parent_span_id"),
            "name": span.get("operation_name"),
            "start_time": start,
            "end_time": None if start is None or took is None else start + round(took),
            "status": {"code": "error", "message": tags.text("otel.status_description")} if failed else {},
            "attributes": tags.raw,
            "events": [{"name": log.text("event", "message"), "attributes": log.raw} for log in logs],
        }
    )


def _pairs(pairs: list[Fields]) -> dict[str, object]:
    return {pair.text("key"): pair.get("value", "v_str", "v_int64", "v_float64", "v_bool") for pair in pairs}


def _microseconds(duration: object) -> float | None:
    """Jaeger's protobuf model, as JSON, has seconds such as `1.5s`."""
    if isinstance(duration, str) and duration.endswith("s"):
        seconds = number(duration[:-1])
        return None if seconds is None else seconds * 1e6
    return number(duration)
