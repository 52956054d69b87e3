"""An in-memory run, for shapes that are hard to record on demand: exact times, prices, odd logs."""

import copy
import itertools
import json
from datetime import UTC, datetime, timedelta

from agentvcr_nb.data.chat import Usage
from agentvcr_nb.data.state import State
from agentvcr_nb.data.step import Payloads, Step
from agentvcr_nb.state.paths import follow, in_mapping, parse
from agentvcr_nb.state.previews import brief
from agentvcr_nb.traces.base import ReadableRun

START = datetime(2025, 3, 1, 12, tzinfo=UTC)
_ids = itertools.count()


class Run(ReadableRun, Payloads):
    id = name = result = error = parent = forked_at = blocked = divergence = None
    started = duration_s = edits = warnings = None
    status, version = "ok", 0

    def __init__(self, started=START, **fields):
        self.id = f"{next(_ids):04x}c0de"
        self.started, self.duration_s = started, 0.0
        self.edits, self.warnings, self.steps, self.payloads, self.loaded = [], [], [], [], []
        self.states, self.variables, self.relatives = [], {}, [self]
        vars(self).update(fields)

    def add(self, kind, name, input=None, output=None, *, at=None, took=1.0, origin="live", **fields):
        parts = {"data": {}, "messages": [], "text": None, "tool_calls": [], "role": None}
        parts = {part: fields.pop(part, default) for part, default in parts.items()}
        parts.setdefault("preview", (brief(input), brief(output)))
        self.payloads.append(copy.deepcopy({"input": input, "output": output, **parts}))
        self.states.append(copy.deepcopy(self.variables))
        at = self.duration_s if at is None else at
        self.duration_s = max(self.duration_s, at + (took or 0))
        when = self.started and self.started + timedelta(seconds=at)
        self.steps.append(Step(len(self.steps), kind, name, when, took, origin, self, **fields))
        return len(self.steps) - 1

    def tool(self, name, output=None, input=None, **fields):
        return self.add("tool_call", name, input or {}, output, **fields)

    def model(self, messages, text="", calls=(), tokens=(100, 10), model="gpt-4o", params=(), **fields):
        if isinstance(messages, str):
            messages = [{"role": "user", "content": messages}]
        request = {"model": model, "messages": messages, **dict(params)}
        reply = {"id": f"chatcmpl-{next(_ids)}", "text": text, "calls": list(calls)}
        fields |= {"messages": messages, "text": text, "tool_calls": list(calls), "usage": Usage(*tokens)}
        return self.add("llm_call", "openai.chat", request, reply, model=model, **fields)

    def branch(self, at, **fields):
        branch = Run(parent=self.id, forked_at=at, relatives=self.relatives, **fields)
        self.relatives.append(branch)
        return branch

    def payload(self, index, part):
        self.loaded.append(part)
        return copy.deepcopy(self.payloads[index][part])

    def role(self, index):
        return self.payloads[index]["role"]

    def __len__(self):
        return len(self.steps)

    def _step(self, index):
        return self.steps[index]

    def _state(self, at):
        return State([*self.states, self.variables][at], [], {})

    def all_changes(self):
        return ((at + 1, change) for at in range(len(self)) for change in self.changes(at, at + 1))

    def history(self, path):
        values = (follow(dict(self.state_at(at)), in_mapping(parse(path))) for at in range(len(self) + 1))
        return [next(group) for _, group in itertools.groupby(enumerate(values), lambda pair: pair[1])]

    def tree(self):
        return self.relatives


class ColumnRun(Run):
    """A run that has columns and refuses to make steps."""

    searches_itself = True

    def __init__(self, data=(), **columns):
        super().__init__(duration_s=None)
        self.table, self.data = columns, dict(data)

    def __len__(self):
        return len(self.table["kind"])

    def __iter__(self):
        raise AssertionError("walked every step")

    def columns(self):
        return self.table

    def data_column(self, key):
        return self.data.get(key, [None] * len(self))


def refund(run=None, limit=500, served=0):
    """The five steps of a refund. The first `served` of them come from the tape."""
    run = Run() if run is None else run
    origins = itertools.chain(["replayed"] * served, itertools.repeat("live"))
    amount = min(limit, 120)
    messages = [{"role": "system", "content": ""}, {"role": "user", "content": "Refund order 992"}]
    run.variables.update(policy={"limit": 500}, messages=messages)
    calls = [
        ("lookup_order", {"order_id": "992"}, {"order_id": "992", "amount": 120}),
        ("issue_refund", {"order_id": "992", "amount": amount}, {"refunded": amount}),
    ]
    for name, arguments, result in calls:
        if len(run) >= served:
            run.variables["policy"]["limit"] = limit
        messages[0]["content"] = f"You give refunds. The limit is {run.variables['policy']['limit']} dollars."
        call = {"id": f"call_{next(_ids)}", "name": name, "arguments": arguments}
        run.model(messages, calls=[call], origin=next(origins))
        messages.append({"role": "assistant", "content": "", "tool_calls": [call]})
        origin = next(origins)
        run.tool(name, result, arguments, took=0.2, origin=origin, effect=origin == "live")
        messages.append({"role": "tool", "content": json.dumps(result), "tool_call_id": call["id"]})
    run.result = f"Refunded {amount}"
    run.model(messages, run.result, origin=next(origins))
    return run
