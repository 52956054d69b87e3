"""Writes our own JSONL: one step a line. The first line also describes the run."""

import json
import math
from collections.abc import Iterator

from ...analysis.columns import TOKENS, columns
from ...data.step import Step
from ...traces.base import ReadableRun
from ..readers.jsonl import FORMAT


def write(run: ReadableRun) -> Iterator[str]:
    head: dict[str, object] = {"run": run_record(run)}
    for step, cost in with_costs(run):
        record = {"format": FORMAT, "run_id": run.id, **step_record(step, cost), **head}
        yield json.dumps(record, ensure_ascii=False) + "\n"
        head = {}
    if head:
        yield json.dumps({"format": FORMAT, **head}, ensure_ascii=False) + "\n"


def with_costs(run: ReadableRun) -> Iterator[tuple[Step, float | None]]:
    costs = columns(run)["cost_usd"].tolist()
    return ((run[index], None if math.isnan(cost) else cost) for index, cost in enumerate(costs))


def run_record(run: ReadableRun) -> dict[str, object]:
    names = ("id", "name", "status", "result", "error", "parent", "forked_at")
    return {name: getattr(run, name) for name in names}


def step_record(step: Step, cost: float | None) -> dict[str, object]:
    names = ("duration_s", "parent", "agent", "turn", "lane", "origin", "effect", "error", "model")
    record = {"index": step.index, "kind": step.kind, "name": step.name}
    record |= {"timestamp": step.timestamp and step.timestamp.isoformat(timespec="microseconds")}
    record |= {name: getattr(step, name) for name in (*names, "first_token_s")} | {
        name: getattr(step.usage, name) for name in TOKENS
    }
    record |= {"cost_usd": cost, "input": step.input, "output": step.output, "data": step.data}
    if (messages := step.messages) or step.text is not None:
        record |= {"messages": messages, "text": step.text, "tool_calls": step.tool_calls}
    return record
