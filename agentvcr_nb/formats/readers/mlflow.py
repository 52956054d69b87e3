"""MLflow traces, schema versions 2 and 3."""

from ...data.chat import Reply
from ..files.documents import embedded
from ..steps.draft import Draft, Facts, Reading
from ..steps.pieces import Piece, each_apart
from ..values import chat
from ..values.fields import Fields
from ..values.tokens import first_known, usage_of
from . import span_fields, spans
from .openinference import take_tool_message

NAME = "MLflow"
_SAMPLE = 20
_KINDS = {
    **dict.fromkeys(("llm", "chat_model", "embedding"), "llm_call"),
    **dict.fromkeys(("retriever", "memory"), "memory_call"),
    "tool": "tool_call",
}


def matches(record: Fields) -> bool:
    held = (Fields(spans.attributes_of(span)) for span in _spans(record)[:_SAMPLE])
    return any(attributes.has("mlflow.spanType", "mlflow.traceRequestId") for attributes in held)


def read(records: list[Fields]) -> Reading:
    info = records[0].sub("info") or records[0]
    facts = Facts(info.text("trace_id", "request_id"), info.sub("tags").text("mlflow.traceName") or None)
    return Reading([_draft(span) for record in records for span in _spans(record)], facts, guesses_kinds=True)


def split(records: list[Fields]) -> list[Piece]:
    traces = [record for record in records if _is_trace(record)]
    return each_apart(traces) + spans.split([record for record in records if not _is_trace(record)])


def facts_of(records: list[Fields]) -> Facts:
    listed = [span for record in records for span in _spans(record)]
    facts = spans.facts_of(listed) if listed else Facts()
    facts.about = {key: embedded(value, scalars=True) for key, value in facts.about.items()}
    info = records[0].sub("info") or records[0]
    said = Fields(info.sub("trace_metadata", "request_metadata").raw | info.sub("tags").raw)
    facts.about |= span_fields.about(Fields(None), said, [])
    for assessment in info.each("assessments"):
        if assessment.has("feedback") and assessment.get("valid") is not False:
            facts.about[assessment.text("assessment_name", "name")] = assessment.sub("feedback").get("value")
    return facts.overruled_by(
        Facts(info.text("trace_id", "request_id"), said.text("mlflow.traceName") or None, about=facts.about)
    )


def _is_trace(record: Fields) -> bool:
    return record.has("info", "spans") or record.sub("data").has("spans")


def _spans(record: Fields) -> list[Fields]:
    if record.has("resource_spans"):
        return [span for _, span in spans.spans_in([record])]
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
    if attributes.has("mlflow.spanInputs"):
        draft.input = attributes.get("mlflow.spanInputs")
    if attributes.has("mlflow.spanOutputs"):
        draft.output = attributes.get("mlflow.spanOutputs")
    draft.data = attributes.without("mlflow.spanInputs", "mlflow.spanOutputs")
    draft.model = attributes.text("mlflow.llm.model", "model") or draft.model
    draft.usage = first_known(
        usage_of(attributes.sub("mlflow.chat.tokenUsage"), includes_cache=True), draft.usage
    )
    if cost := attributes.sub("mlflow.llm.cost"):
        draft.cost_usd = cost.number("total_cost")
    if kind == "agent":
        draft.agent = draft.name
    elif draft.kind == "tool_call":
        draft.call_id = attributes.text("tool_call_id") or draft.call_id
        take_tool_message(draft)
    elif draft.kind == "llm_call":
        # Version 2 also has the conversation in OpenAI's shape, with the reply at its end.
        talk = chat.messages_of(attributes.items("mlflow.chat.messages"))
        if talk and talk[-1]["role"] == "assistant" and not draft.error:
            said = talk.pop()
            draft.take(Reply(said["content"], said.get("tool_calls", [])))
        draft.messages = talk or draft.messages
        draft.read_bodies()
        draft.model = draft.model or Fields(draft.input).text("model") or None
    return draft
