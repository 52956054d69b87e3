"""Our own JSONL: one step a line. The first line also describes the run."""

from typing import cast, get_args

from ...analysis.columns import TOKENS
from ...data.chat import Usage
from ...data.run import Status
from ..steps.draft import Draft, Facts, Reading
from ..steps.pieces import Piece, by_id
from ..values import chat
from ..values.fields import Fields
from ..values.times import moment

NAME = "agentvcr JSONL"
FORMAT = "agentvcr/1"


def matches(record: Fields) -> bool:
    return record.word("format") == FORMAT


def read(records: list[Fields]) -> Reading:
    facts = Facts()
    for record in records:
        if run := record.sub("run"):
            read_run(run, facts)
    return Reading([read_step(record) for record in records if record.has("kind")], facts, exact=True)


def split(records: list[Fields]) -> list[Piece]:
    return by_id(records, lambda record: record.text("run_id") or record.sub("run").text("id"))


def read_run(run: Fields, facts: Facts) -> None:
    status = run.word("status").replace("running", "interrupted").replace("paused", "interrupted")
    facts.status = cast(Status, status) if status in get_args(Status) else None
    facts.id, facts.result, facts.forked_at = run.text("id"), run.get("result"), run.count("forked_at")
    facts.name, facts.error, facts.parent = (run.text(name) or None for name in ("name", "error", "parent"))


def read_step(record: Fields) -> Draft:
    run = record.text("run_id")
    draft = Draft(record.text("kind"), record.text("name"), moment(record.get("timestamp")))
    draft.position, parent = record.count("index"), record.count("parent")
    draft.id = "" if draft.position is None else f"{run}/{draft.position}"
    draft.parent_id = "" if parent is None else f"{run}/{parent}"
    draft.duration_s, draft.first_token_s = record.number("duration_s"), record.number("first_token_s")
    draft.agent, draft.error, draft.model = (
        record.text(name) or None for name in ("agent", "error", "model")
    )
    draft.turn, draft.lane = record.count("turn"), record.text("lane") or "main"
    draft.usage = Usage(**{name: record.count(name) for name in TOKENS})
    draft.cost_usd = record.number("cost_usd")
    draft.input, draft.output, draft.data = record.get("input"), record.get("output"), record.sub("data").raw
    draft.messages = [
        message for item in record.each("messages") for message in chat.read_message(item, "user")
    ]
    draft.exact = record.word("origin") not in ("", "imported")
    draft.text = record.text("text") if record.has("text") else None
    draft.tool_calls = [chat.call_of(call) for call in record.each("tool_calls")]
    return draft
