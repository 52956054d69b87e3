"""The Agent Trajectory Interchange Format of Harbor, version 1."""

from dataclasses import replace

from ...data.chat import Usage
from ...providers import shapes
from ..steps.draft import Draft, Facts, Reading
from ..steps.pieces import Piece
from ..values import chat
from ..values.doubts import doubt
from ..values.fields import Fields
from ..values.times import moment
from ..values.tokens import known, usage_of
from .agents.talk import Talk, beyond

NAME = "ATIF"


def matches(record: Fields) -> bool:
    return record.word("schema_version").startswith("atif") and record.has("steps")


def read(records: list[Fields]) -> Reading:
    drafts: list[Draft] = []
    refs = [ref for record in records for ref in _refs(record)]
    # In a directory, a subagent's file is a record of its own.
    apart = [record for record in records if any(_names(ref, record) for ref in refs)]
    apart = [record for record in apart if not any(_names(ref, record) for ref in _refs(record))]
    outermost = [record for record in records if record not in apart]
    # A continuation's file is listed before the one that it continues.
    outermost.sort(key=lambda record: any(step.flag("is_copied_context") for step in record.each("steps")))
    for record in outermost:
        _trajectory(record, drafts, "", apart)
    while apart:
        _trajectory(apart.pop(0), drafts, "", apart)
    if len(records) == 1 and (later := records[0].text("continued_trajectory_ref")):
        doubt("a continuation in another file, which only loading their folder reads", later)
    return Reading(
        drafts, Facts((outermost or records)[0].text("trajectory_id", "session_id")), in_order=True
    )


def split(records: list[Fields]) -> list[Piece]:
    """A trajectory is tied to its subagents and its continuation, by their ids or their files' names."""
    return [Piece([record], _ties(record), record.text("trajectory_id", "session_id")) for record in records]


def facts_of(records: list[Fields]) -> Facts:
    record = max(records, key=lambda record: (record.has("continued_trajectory_ref"), len(_refs(record))))
    agent = record.sub("agent")
    about = {"agent": agent.get("name"), "agent_version": agent.get("version"), "extra": record.get("extra")}
    return Facts(about=about)


def _ties(record: Fields) -> list[str]:
    refs = _refs(record)
    files = [record.text("continued_trajectory_ref"), *(ref.text("trajectory_path") for ref in refs)]
    named = [ref.text("trajectory_id", "session_id") for ref in refs]
    if record.has("continued_trajectory_ref"):
        named.append(record.text("session_id"))
    return [*named, *(file.rpartition("/")[2] for file in files)]


def _refs(record: Fields) -> list[Fields]:
    results = (result for step in record.each("steps") for result in step.sub("observation").each("results"))
    return [ref for result in results for ref in result.each("subagent_trajectory_ref")]


def _names(ref: Fields, trajectory: Fields) -> bool:
    """Before version 1.7 a trajectory had only the id of its session."""
    name = "trajectory_id" if ref.has("trajectory_id") else "session_id"
    return ref.has(name) and ref.text(name) == trajectory.text(name)


def _trajectory(record: Fields, drafts: list[Draft], parent_id: str, apart: list[Fields]) -> None:
    agent, first = record.sub("agent"), len(drafts)
    talk = Talk(drafts, agent.text("name") or None, parent_id)
    inner = record.each("subagent_trajectories")
    steps = sorted(record.each("steps"), key=lambda step: step.count("step_id") or 0)
    for step in steps:
        # Copied context was counted where it first happened. The model still saw it.
        talk.drafts = [] if step.flag("is_copied_context") else drafts
        draft = _step(talk, step, step.text("model_name") or agent.text("model_name") or None)
        results = step.sub("observation").each("results")
        # Results that name no call answer the calls in order, if there are as many.
        in_order = draft.tool_calls if len(draft.tool_calls) == len(results) else []
        for at, result in enumerate(results):
            answers = result.text("source_call_id") or (in_order[at]["id"] or "" if in_order else None)
            ended = _result(talk, result, answers) or draft
            for ref in result.each("subagent_trajectory_ref"):
                if sub := _taken(ref, inner) or _taken(ref, apart):
                    ended.id = f"atif/{id(ended)}"
                    _trajectory(sub, drafts, ended.id, apart)
                elif talk.drafts is drafts and ref.has("trajectory_path"):
                    doubt(
                        "subagents in other files, which only loading their folder reads",
                        ref.get("trajectory_path"),
                    )
    for sub in inner:
        _trajectory(sub, drafts, parent_id, apart)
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
    elif not continued and (rest := beyond(usage, (draft.usage for draft in drafts[first:]))) != Usage():
        model = agent.text("model_name") or None
        left = Draft("usage", "other tokens", parent_id=parent_id, agent=talk.agent, usage=rest, model=model)
        drafts.insert(first, left)


def _taken(ref: Fields, trajectories: list[Fields]) -> Fields | None:
    at = next((at for at, trajectory in enumerate(trajectories) if _names(ref, trajectory)), None)
    return None if at is None else trajectories.pop(at)


def _step(talk: Talk, step: Fields, model: str | None) -> Draft:
    role = {"agent": "assistant", "system": "system"}.get(step.word("source"), "user")
    if step.word("source") not in ("agent", "system", "user"):
        doubt("steps of an unknown source, which were read as the user's", step.get("source"))
    calls = [chat.call_of(call) for call in step.each("tool_calls")]
    message = shapes.message(role, chat.text_of(step.get("message")), calls)
    draft = talk.add(message, moment(step.get("timestamp")), model)
    draft.data = step.without("message", "tool_calls", "observation", "timestamp", "source")
    metrics = step.sub("metrics")
    draft.usage, draft.cost_usd = usage_of(metrics, includes_cache=True), metrics.number("cost_usd")
    if written := metrics.sub("extra").count("cache_creation_input_tokens"):
        draft.usage = replace(draft.usage, cache_write_tokens=written)
    if role == "assistant" and step.count("llm_call_count") == 0:
        draft.kind, draft.name = "message", "assistant"
    return draft


def _result(talk: Talk, result: Fields, answers: str | None) -> Draft | None:
    """With no call to answer, an observation reaches the model as a message."""
    text = chat.text_of(result.get("content"))
    if answers is not None:
        return talk.result(answers, text, failed=result.sub("extra").flag("is_error", "tool_result_is_error"))
    if not result.has("content"):
        return None
    draft = talk.say("user", text)
    draft.name = "observation"
    return draft
