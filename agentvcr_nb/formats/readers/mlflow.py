"""MLflow traces, schema versions 2 and 3."""

from ..files.documents import embedded
from ..steps.draft import Draft, Facts, Reading
from ..values.fields import Fields
from ..values.tokens import first_known, usage_of
from . import spans
from .openinference import take_tool_message

NAME = "MLflow"
_KINDS = {
    **dict.fromkeys(("llm", "chat_model", "embedding"), "llm_call"),
    **dict.fromkeys(("retriever", "memory"), "memory_call"),
    "tool": "tool_call",
}


def matches(record: Fields) -> bool:
    return any(
        span.sub("attributes").has("mlflow.spanType", "mlflow.traceRequestId") for span in _spans(record)
    )


def read(records: list[Fields]) -> Reading:
    info = records[0].sub("info") or records[0]
    facts = Facts(info.text("trace_id", "request_id"), info.sub("tags").text("mlflow.traceName") or None)
    return Reading([_draft(span) for record in records for span in _spans(record)], facts)


def _spans(record: Fields) -> list[Fields]:
    listed = record.sub("data").each("spans") or record.each("spans")
    if not listed and record.has("attributes"):
        return [record]
    return listed


def _draft(record: Fields) -> Draft:
    span = spans.read_span(record)
    draft = span.draft
    # Every value is JSON in a string, the span's type too.
    draft.data = {key: embedded(value, scalars=True) for key, value in draft.data.items()}
    attributes = Fields(draft.data)
    spans.describe(draft, attributes, span.events)
    kind = attributes.word("mlflow.spanType")
    draft.kind = _KINDS.get(kind, draft.kind)
    draft.input, draft.output = attributes.get("mlflow.spanInputs"), attributes.get("mlflow.spanOutputs")
    draft.data = attributes.without("mlflow.spanInputs", "mlflow.spanOutputs")
    draft.model = attributes.text("mlflow.llm.model", "model") or draft.model
    draft.usage = first_known(
        usage_of(attributes.sub("mlflow.chat.tokenUsage"), includes_cache=True), draft.usage
    )
    draft.cost_usd = attributes.sub("mlflow.llm.cost").number("total_cost")
    if kind == "agent":
        draft.agent = draft.name
    elif draft.kind == "tool_call":
        draft.call_id = attributes.text("tool_call_id")
        take_tool_message(draft)
    elif draft.kind == "llm_call":
        draft.read_bodies()
        draft.model = draft.model or Fields(draft.input).text("model") or None
    return draft
