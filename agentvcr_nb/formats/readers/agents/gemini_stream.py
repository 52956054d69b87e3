"""What Gemini CLI prints with `--output-format stream-json`. It counts tokens only for the whole run."""

from ....data.chat import Usage
from ....providers import shapes
from ...steps.draft import Facts, Reading
from ...steps.pieces import Piece, by_id
from ...values.doubts import doubt
from ...values.fields import Fields, error_text
from ...values.times import moment
from .talk import Talk, add_the_rest

NAME = "Gemini CLI's stream-json"


def matches(record: Fields) -> bool:
    if record.word("type") == "init":
        return record.raw.keys() == {"type", "timestamp", "session_id", "model"}
    return record.word("type") == "tool_use" and {"tool_name", "tool_id", "parameters"} <= record.raw.keys()


def read(records: list[Fields]) -> Reading:
    reading = Reading([], Facts(records[0].text("session_id")), in_order=True)
    talk, model = Talk(reading.drafts), None
    for event in records:
        kind, at = event.word("type"), moment(event.get("timestamp"))
        if kind == "init":
            talk, model = Talk(reading.drafts), event.text("model") or None
        elif kind == "message" and event.word("role") == "assistant":
            talk.speak(event.text("content"), at=at, model=model)
        elif kind == "message":
            talk.say(event.word("role"), event.get("content"), at)
        elif kind == "tool_use":
            call = shapes.tool_call(event.text("tool_id"), event.text("tool_name"), event.get("parameters"))
            talk.speak(calls=[call], at=at, model=model)
        elif kind == "tool_result":
            talk.result(event.text("tool_id"), event.get("output"), at).error = error_text(event.get("error"))
        elif kind == "error":
            talk.step("error", event.word("severity") or kind, at, error=event.text("message") or "Error")
        elif kind == "result":
            reading.facts.error = error_text(event.get("error"))
            stats = event.sub("stats")
            for name, counts in (stats.sub("models").raw or {model or "": stats.raw}).items():
                if rest := add_the_rest([], _usage(Fields(counts)), name or None):
                    reading.drafts.insert(0, rest)
        else:
            doubt("events of an unknown type, which were left out", kind or event.raw)
    return reading


def split(records: list[Fields]) -> list[Piece]:
    return by_id(records, lambda event: event.text("session_id"))


def _usage(counts: Fields) -> Usage:
    """Only the total includes the thoughts."""
    sent, received = counts.count("input_tokens"), counts.count("output_tokens")
    if sent is not None and received is not None:
        received = max(received, (counts.count("total_tokens") or 0) - sent)
    return Usage(sent, received, counts.count("cached"))
