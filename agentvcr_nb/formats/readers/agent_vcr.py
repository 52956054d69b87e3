"""The `.vcr` files of ai-agent-vcr: a session line, then a line for each frame."""

from ...data.chat import Usage
from ..steps.draft import Draft, Facts, Reading
from ..steps.pieces import Piece, by_id
from ..values.doubts import doubt
from ..values.fields import Fields
from ..values.times import moment

NAME = "ai-agent-vcr"
_KINDS = {"llm": "llm_call", "tool": "tool_call"}


def matches(record: Fields) -> bool:
    data, kind = record.sub("data"), record.word("type")
    return (kind == "frame" and data.has("node_name")) or (kind == "session" and data.has("frame_count"))


def read(records: list[Fields]) -> Reading:
    session = next((r.sub("data") for r in records if r.word("type") == "session"), Fields(None))
    facts = Facts(session.text("session_id"), parent=session.text("parent_session_id") or None)
    facts.forked_at = session.count("forked_from_frame")
    for record in records:
        if record.word("type") not in ("session", "frame"):
            doubt("lines that are neither a session nor a frame and were left out", record.get("type"))
    frames = [record.sub("data") for record in records if record.word("type") == "frame"]
    drafts: list[Draft] = []
    previous: dict[str, object] = {}
    for frame in sorted(frames, key=lambda frame: moment(frame.get("timestamp")) or 0):
        draft = _draft(frame, previous)
        if drafts and draft.start and drafts[-1].start:
            draft.start = max(draft.start, drafts[-1].start)
        drafts.append(draft)
        previous = previous if draft.state_after is None else draft.state_after
    return Reading(drafts, facts, in_order=True)


def split(records: list[Fields]) -> list[Piece]:
    return by_id(records, lambda record: record.sub("data").text("session_id"))


def facts_of(records: list[Fields]) -> Facts:
    sessions = (record.sub("data") for record in records if record.word("type") == "session")
    return Facts(about=next(sessions, Fields(None)).sub("metadata").raw)


def _draft(frame: Fields, previous: dict[str, object]) -> Draft:
    kind, about = frame.word("frame_type"), frame.sub("metadata")
    draft = Draft(_KINDS.get(kind, "agent"), frame.text("node_name").removeprefix(f"{kind}:"))
    draft.id, draft.parent_id = frame.text("frame_id"), frame.text("parent_frame_id")
    # A frame is stamped when its call has ended.
    end, latency = moment(frame.get("timestamp")), about.number("latency_ms")
    draft.start = None if end is None else max(0, end - round((latency or 0) * 1000))
    draft.duration_s = latency / 1000 if latency else None
    draft.model, draft.cost_usd = about.text("model") or None, about.number("cost_usd")
    draft.usage = Usage(about.count("tokens_input"), about.count("tokens_output"))
    draft.error = ": ".join(filter(None, (about.text("error_type"), about.text("error_message")))) or None
    draft.data = frame.without("input_state", "output_state", "timestamp", "node_name")
    given, output = frame.sub("input_state"), frame.sub("output_state")
    draft.input, draft.output = given.raw, output.raw
    # In diff mode a frame's input is left out. For a node it is the last node's output.
    left_out = frame.has("state_diff") and not given
    if kind == "llm":
        draft.output = output.get("response") or output.raw
        draft.read_bodies()
    elif kind == "tool":
        draft.input = None if left_out else given.raw
        draft.output = output.get("result") if set(output.raw) <= {"result", "error"} else output.raw
    else:
        draft.input = previous if left_out else given.raw
        draft.state_before, draft.state_after = draft.input, None if draft.error else output.raw
    return draft
