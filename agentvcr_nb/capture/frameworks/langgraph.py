"""LangGraph: each run of a node is an `agent` step, and the node's state is the variable `state`."""

from __future__ import annotations

import dataclasses
from collections.abc import Awaitable, Callable, Iterator
from types import ModuleType
from typing import TYPE_CHECKING

from ...data.step_kinds import AGENT
from ...engine import (
    Call,
    Patches,
    Scope,
    ShownVariables,
    current,
    describing,
    land_edits,
    tape_also,
    unrecorded,
)
from ...state import paths
from ...state.compare import same
from ...state.values import kinds
from ...state.values.contents import MISSING

if TYPE_CHECKING:
    from langgraph.types import PregelExecutableTask

kinds.register_state("langgraph.pregel.main:Pregel", "checkpointer", "store", "cache")
kinds.register_state("langgraph.cache.memory:InMemoryCache", "_cache")
tape_also("langgraph.graph.message", "langgraph.pregel._messages")

_HOLDER = "graph node"
_READ, _SAVER, _RETURN = "__pregel_read", "__pregel_checkpointer", "__return__"


def _places(path: tuple[object, ...]) -> Iterator[int]:
    """The numbers in a task's path, which tell the tasks of one `Send` apart. Its other parts may vary."""
    for part in path:
        if isinstance(part, tuple):
            yield from _places(part)
        elif type(part) is int:
            yield part


class _Node:
    """One run of a node. It shows the node's state as a variable, and carries edits of that to the graph."""

    def __init__(self, scope: Scope, task: PregelExecutableTask) -> None:
        self._task, self._edits = task, scope.state_edits
        self._variables = ShownVariables("LangGraph", _HOLDER, state=task.input)
        self._landed = {id(edit) for edit in self._edits() if edit.landed}
        self._edited: dict[str, object] = {}
        self.scope = scope.showing(self._variables)
        # The nodes of a named agent, or of a graph inside another's node, work for that agent.
        agent = task.config.get("metadata", {}).get("lc_agent_name") or scope.agent
        self.call = Call(AGENT, task.name, {}, target=" ".join(map(str, _places(task.path))), agent=agent)
        self.ran = False

    def task(self) -> PregelExecutableTask:
        """The task to run, with the state as it was edited."""
        self.ran = True
        if not self._edits():
            return self._task
        land_edits()
        self._keep_edits()
        config, read = self._task.config, self._task.config["configurable"][_READ]

        def read_edited(*args: object, **kwargs: object) -> object:
            self._keep_edits()
            return read(*args, **kwargs)

        config = {**config, "configurable": {**config["configurable"], _READ: read_edited}}
        return dataclasses.replace(self._task, input=self._variables["state"], config=config)

    def _keep_edits(self) -> None:
        """A node has a copy of the state. An edit goes into the graph's channels too, for later nodes."""
        if self._task.path[0] != "__pregel_pull":  # `Send` started the node, with a state of its own.
            return
        state, channels = self._variables["state"], self._task.config["configurable"][_READ].args[1]
        for edit in self._edits():
            if not edit.landed or id(edit) in self._landed:
                continue
            name, *rest = paths.parse(edit.path)
            if name != paths.Attr("state"):
                continue
            for key, value in paths.children(state):
                channel = key.name if isinstance(key, paths.Attr) else key.key
                is_edited = not rest or rest[0] == key
                if channel in channels and is_edited and self._holds(edit.after, rest):
                    channels[channel] = channels[channel].from_checkpoint(value)
                    self._edited[channel] = value

    def _holds(self, edited: object, rest: list[paths.Key]) -> bool:
        """Whether the edit landed here, and not in another node that runs meanwhile."""
        now = paths.follow(self._variables["state"], tuple(rest))
        return now is not MISSING and same(now, edited)

    def update(self) -> object:
        """What the node wrote, which is its step's output."""
        writes = self._task.writes
        wrote = {name: value for name, value in writes if not name.startswith(("__", "branch:", "join:"))}
        if self._edits():
            self._keep_edits()
            self._save_edits(wrote)
        return next((value for name, value in writes if name == _RETURN), wrote)

    def _save_edits(self, wrote: dict[str, object]) -> None:
        """Adds the edits to the node's writes, since a checkpointer saves only what was written."""
        from langgraph.types import Overwrite

        configurable = self._task.config["configurable"]
        if not configurable.get(_SAVER):
            return
        for name, value in self._edited.items():
            if name not in wrote:
                reduces = hasattr(configurable[_READ].args[1][name], "operator")
                self._task.writes.append((name, Overwrite(value) if reduces else value))

    def standing_in(self, output: object) -> PregelExecutableTask:
        """The task with `output` in the place of the node's function. Its edges are followed as usual."""
        from langgraph._internal._runnable import RunnableCallable, RunnableSeq

        given = RunnableCallable(lambda state: output, name=self._task.name, trace=False)
        return dataclasses.replace(self._task, proc=RunnableSeq(given, *self._task.proc.steps[1:]))


def _node(task: PregelExecutableTask) -> _Node | None:
    scope = current()
    if scope and task.name != "__start__":
        with describing(scope, task.name):
            return _Node(scope, task)
    return None


def _run(original: Callable[..., object]) -> Callable[..., object]:
    def run(task: PregelExecutableTask, *args: object, **kwargs: object) -> object:
        node = _node(task)
        if node is None:
            return original(task, *args, **kwargs)
        result = None

        def make(_: object) -> object:
            nonlocal result
            result = original(node.task(), *args, **kwargs)
            return node.update()

        output = node.scope.call(node.call, make)
        if node.ran:
            return result
        return original(node.standing_in(output), *args, **kwargs)

    return run


def _arun(original: Callable[..., Awaitable[object]]) -> Callable[..., object]:
    async def arun(task: PregelExecutableTask, *args: object, **kwargs: object) -> object:
        node = _node(task)
        if node is None:
            return await original(task, *args, **kwargs)
        result = None

        async def make(_: object) -> object:
            nonlocal result
            result = await original(node.task(), *args, **kwargs)
            return node.update()

        output = await node.scope.acall(node.call, make)
        if node.ran:
            return result
        return await original(node.standing_in(output), *args, **kwargs)

    return arun


def _atick(original: Callable[..., object]) -> Callable[..., object]:
    """Keeps the tasks that wait for a streamed graph's next chunk out of the run.

    How many there are depends on timing. Lanes are numbered in the order in which they start, so in a replay
    one run of a node could get the lane of a later run of it, and be taken for that one.
    """

    def atick(*args: object, **kwargs: object) -> object:
        get_waiter = kwargs.get("get_waiter")
        if not callable(get_waiter):
            return original(*args, **kwargs)

        def get_unrecorded_waiter() -> object:
            with unrecorded():
                return get_waiter()

        return original(*args, **{**kwargs, "get_waiter": get_unrecorded_waiter})

    return atick


def install(module: ModuleType, patches: Patches) -> None:
    patches.wrap(module, "run_with_retry", _run)
    patches.wrap(module, "arun_with_retry", _arun)
    patches.wrap(module.PregelRunner, "atick", _atick)
