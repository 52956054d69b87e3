"""The Agent Trajectory Interchange Format of Harbor, version 1."""

from ...data.chat import Usage
from ...providers import shapes
from ..steps.conversation import Conversation
from ..steps.draft import Draft, Facts, Reading
from ..values import chat
from ..values.doubts import doubt
from ..values.fields import Fields
from ..values.times import moment
from ..values.tokens import known, usage_of

NAME = "ATIF"


def matches(record: Fields) -> bool:
    return record.word("schema_version").startswith("atif") and record.has("steps")


def read(records: list[Fields]) -> Reading:
    drafts: list[Draft] = []
    for record in records:
        _trajectory(record, drafts, "")
    return Reading(drafts, Facts(records[0].text("trajectory_id", "session_id")), in_order=True)


def _trajectory(record: Fields, drafts: list[Draft], parent_id: str) -> None:
    agent, first = record.sub("agent"), len(drafts)
    talk = Conversation(drafts, agent.text("name") or None, parent_id)
    inner = {
        sub.text("trajectory_id") or f"#{n}": sub
        for n, sub in enumerate(record.each("subagent_trajectories"))
    }
    steps = sorted(record.each("steps"), key=lambda step: step.count("step_id") or 0)
    for step in steps:
        # Copied context was counted where it first happened. The model still saw it.
        talk.drafts = [] if step.flag("is_copied_context") else drafts
        draft = _step(talk, step, step.text("model_name") or agent.text("model_name") or None)
        for result in step.sub("observation").each("results"):
            ended = _result(talk, result, draft)
            for ref in result.each("subagent_trajectory_ref"):
                if sub := inner.pop(ref.text("trajectory_id"), None):
                    ended.id = f"atif/{id(ended)}"
                    _trajectory(sub, drafts, ended.id)
    for sub in inner.values():
        _trajectory(sub, drafts, parent_id)
    totals = record.sub("final_metrics")
    usage = Usage(*(totals.count(f"total_{name}_tokens") for name in ("prompt", "completion", "cached")))
    # The totals of a continuation include the files before it.
    continued = any(step.flag("is_copied_context") for step in steps)
    if known(usage) and not continued and not any(known(draft.usage) for draft in drafts[first:]):
        whole = Draft("agent", talk.agent or "agent", parent_id=parent_id, agent=talk.agent, usage=usage)
        whole.id, whole.cost_usd = f"atif/{id(whole)}", totals.number("total_cost_usd")
        for draft in drafts[first:]:
            draft.parent_id = whole.id if draft.parent_id == parent_id else draft.parent_id
        drafts.insert(first, whole)


def _step(talk: Conversation, step: Fields, model: str | None) -> Draft:
    role = {"agent": "assistant", "system": "system"}.get(step.word("source"), "user")
    if step.word("source") not in ("agent", "system", "user"):
        doubt("steps of an unknown source, which were read as the user's", step.get("source"))
    calls = [chat.call_of(call) for call in step.each("tool_calls")]
    message = shapes.message(role, chat.text_of(step.get("message")), calls)
    draft = talk.add(message, moment(step.get("timestamp")), model)
    draft.data = step.without("message", "tool_calls", "observation", "timestamp", "source")
    metrics = step.sub("metrics")
    draft.usage, draft.cost_usd = usage_of(metrics, includes_cache=True), metrics.number("cost_usd")
    if role == "assistant" and step.count("llm_call_count") == 0:
        draft.kind, draft.name = "message", "assistant"
    return draft


def _result(talk: Conversation, result: Fields, asked: Draft) -> Draft:
    """With no call to answer, an observation reaches the model as a message."""
    text, answers = chat.text_of(result.get("content")), result.text("source_call_id")
    if not answers and len(asked.tool_calls) == 1 and talk.history[-1]["role"] == "assistant":
        return talk.add(shapes.message("tool", text, answers=asked.tool_calls[0]["id"]))
    draft = talk.add(shapes.message("tool" if answers else "user", text, answers=answers))
    if not answers:
        draft.name = "observation"
    return draft
