"""tau-bench's airline environment and recorded trajectories, read from a checkout.

The tools, the database and each task's right actions are tau-bench's. Its `Env` is not used, because that
loads 5 MB for each run and hashes it for each reward. Here a run copies only the records that it touches.
"""

import importlib
import json
import sys
import types
from copy import deepcopy
from dataclasses import dataclass
from functools import cache
from pathlib import Path

WRITES = ("book_", "cancel_", "update_", "send_")


@dataclass(frozen=True)
class Reply:
    """One reply of the agent or of the customer: a text, or else a call of a tool."""

    role: str
    text: str = ""
    tool: str = ""
    arguments: str = ""
    """As JSON."""

    @property
    def is_a_write(self) -> bool:
        return self.tool.startswith(WRITES)


@dataclass(frozen=True)
class Trajectory:
    task: int
    passed: bool
    replies: tuple[Reply, ...]


class _Table(dict):
    """Copies a record when it is first asked for."""

    def __init__(self, records: dict) -> None:
        super().__init__(records)
        self._own: set[str] = set()

    def __getitem__(self, key: str) -> dict:
        if key not in self._own:
            self[key] = deepcopy(super().__getitem__(key))
        return super().__getitem__(key)

    def __setitem__(self, key: str, record: dict) -> None:
        self._own.add(key)
        super().__setitem__(key, record)

    def changed(self, records: dict) -> dict:
        return {key: self[key] for key in self._own if self[key] != records.get(key)}


class Airline:
    def __init__(self, checkout: Path) -> None:
        # The packages' own `__init__` files import a model client, which the tools do not need.
        for package in ("tau_bench", "tau_bench.envs", "tau_bench.envs.airline"):
            sys.modules[package] = types.ModuleType(package)
            sys.modules[package].__path__ = [str(checkout / package.replace(".", "/"))]
        sys.dont_write_bytecode = True
        tools = importlib.import_module("tau_bench.envs.airline.tools").ALL_TOOLS
        self._tools = {tool.get_info()["function"]["name"]: tool for tool in tools}
        self._data = importlib.import_module("tau_bench.envs.airline.data").load_data()
        rows = json.loads((checkout / "historical_trajectories/gpt-4o-airline.json").read_text())
        self._tasks = {row["task_id"]: row["info"]["task"] for row in rows if "task" in row["info"]}
        self.trajectories = [_trajectory(row) for row in rows]
        self.result, self._changes = cache(self._result), cache(self._changes_by)

    def _after(self, writes: tuple[Reply, ...]) -> dict[str, _Table]:
        data = {name: _Table(records) for name, records in self._data.items()}
        for write in writes:
            self._invoke(data, write)
        return data

    def _invoke(self, data: dict[str, _Table], call: Reply) -> str:
        try:
            return self._tools[call.tool].invoke(data=data, **json.loads(call.arguments))
        except Exception as error:
            return f"Error: {error}"

    def _result(self, writes: tuple[Reply, ...], call: Reply) -> str:
        return self._invoke(self._after(writes), call)

    def _changes_by(self, writes: tuple[Reply, ...]) -> dict[str, dict]:
        return {name: table.changed(self._data[name]) for name, table in self._after(writes).items()}

    def passes(self, task: int, replies: tuple[Reply, ...] | list[Reply]) -> bool:
        """tau-bench's reward: the database ends as after the right actions, and the answers were said."""
        actions = self._tasks[task]["actions"]
        right = [Reply("agent", "", each["name"], json.dumps(each["kwargs"])) for each in actions]
        ours, theirs = (self._changes(tuple(r for r in run if r.is_a_write)) for run in (replies, right))
        said = [reply.text.lower().replace(",", "") for reply in replies if reply.role == "agent"]
        answers = self._tasks[task]["outputs"]
        return ours == theirs and all(any(answer.lower() in text for text in said) for answer in answers)


def _trajectory(row: dict) -> Trajectory:
    replies = []
    for message in row["traj"]:
        if message.get("tool_calls"):
            call = message["tool_calls"][0]["function"]
            replies.append(Reply("agent", "", call["name"], json.dumps(json.loads(call["arguments"]))))
        elif message["role"] in ("user", "assistant"):
            replies.append(Reply("user" if message["role"] == "user" else "agent", message["content"] or ""))
    return Trajectory(row["task_id"], row["reward"] == 1, tuple(replies))
