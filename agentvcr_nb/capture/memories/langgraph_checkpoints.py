"""LangGraph's checkpointers.

The one in memory is state. One in a database cannot be rewound, and is written after every node with fresh
ids, so no write would ever match the recording. Its reads are steps, and a replay or a fork writes to a
scratch copy of the threads that it has read.
"""

from __future__ import annotations

import inspect
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import TYPE_CHECKING, Any

from ...data.step_kinds import MEMORY
from ...engine import Call, Patches, Scope, current, unrecorded, wrap_everywhere
from ...errors import VCRError
from ...state.values import kinds
from ...state.values.contents import MISSING
from .stores import Methods

if TYPE_CHECKING:
    from langchain_core.runnables import RunnableConfig
    from langgraph.checkpoint.base import BaseCheckpointSaver, Checkpoint, CheckpointMetadata, CheckpointTuple
    from langgraph.checkpoint.memory import InMemorySaver

kinds.register_state(
    "langgraph.checkpoint.memory:InMemorySaver",
    *("storage", "writes", "blobs", "transcripts", "transcript_entries"),
)

_TASK_ID = re.compile(r":[0-9a-f-]{36}")
_REMOVALS = ("delete_thread", "delete_for_runs", "copy_thread", "prune")


def _scope(saver: object) -> Scope | None:
    """The current scope, or None for a checkpointer that is rewound as state and so needs no steps."""
    if kinds.parts_of(type(saver)):
        return None
    return current()


def _identity(saver: object) -> int:
    """A checkpointer is known by its connection, since a graph may use a shallow copy of the object."""
    return id(getattr(saver, "conn", saver))


class _Checkpoints:
    """One run's notes on its checkpointers. The dicts are keyed by `_identity`."""

    def __init__(self) -> None:
        self.scratch: dict[int, InMemorySaver] = {}
        self.threads_read: dict[int, set[tuple[object, str]]] = defaultdict(set)
        self.unsaved: set[str] = set()
        """The ids of the checkpoints that went only to a scratch copy."""


class _Scratch:
    """The copy in memory that a replay or a fork writes to in the place of the database."""

    def __init__(self, scope: Scope, saver: BaseCheckpointSaver) -> None:
        from langgraph.checkpoint.memory import InMemorySaver

        self._scope, self._name = scope, f"{type(saver).__name__}.put"
        self._saver = scope.local(_Checkpoints).scratch.setdefault(
            _identity(saver), InMemorySaver(serde=saver.serde)
        )

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: object = None,
    ) -> RunnableConfig:
        return self._saver.put(config, checkpoint, metadata, checkpoint["channel_versions"])

    def put_writes(self, *args: Any, **kwargs: Any) -> None:
        self._saver.put_writes(*args, **kwargs)

    def delete_thread(self, thread_id: str) -> None:
        self._saver.delete_thread(thread_id)

    def latest(self, config: RunnableConfig, read: CheckpointTuple | None) -> CheckpointTuple | None:
        """The checkpoint that this run has written. If there is none, `read` is copied here and given."""
        own = self._saver.get_tuple(config)
        if own or read is None:
            return own
        parent = read.parent_config
        if not parent:
            parent = {"configurable": {**read.config["configurable"], "checkpoint_id": None}}
        self.put(parent, read.checkpoint, read.metadata)
        writes = defaultdict(list)
        for task, channel, value in read.pending_writes or ():
            writes[task].append((channel, value))
        for task, made in writes.items():
            self.put_writes(read.config, made, task)
        return read

    def may_write(self) -> bool:
        allowed = self._scope.permits(self._name)
        if self._scope.keeps_state and not allowed:
            self._scope.warn(
                f"This run's checkpoints were not saved. To save them, pass allow=[{self._name!r}]."
            )
        return allowed


def _reading(saver: object, config: RunnableConfig) -> Call:
    given, name = config["configurable"], type(saver).__name__
    place = {
        "thread_id": given.get("thread_id"),
        "checkpoint_ns": _TASK_ID.sub("", given.get("checkpoint_ns", "")),
    }
    return Call(MEMORY, f"{name}.get_tuple", place, safe=True, opaque=True, data={"store": name})


def _is_new(scope: Scope, saver: object, config: RunnableConfig) -> bool:
    """Only a thread's first read is a step. Later ones give what the run itself has written."""
    given = config["configurable"]
    if scope.in_call or given.get("checkpoint_id"):
        return True
    read = scope.local(_Checkpoints).threads_read[_identity(saver)]
    thread = (given.get("thread_id"), given.get("checkpoint_ns", ""))
    new = thread not in read
    read.add(thread)
    return new


def _newest(
    scope: Scope, saver: BaseCheckpointSaver, config: RunnableConfig, read: CheckpointTuple | None
) -> CheckpointTuple | None:
    if not scope.has_tape:
        return read
    with unrecorded():
        return _Scratch(scope, saver).latest(config, read)


def _edited(config: RunnableConfig, asked: dict[str, object]) -> RunnableConfig:
    return {**config, "configurable": {**config["configurable"], "thread_id": asked["thread_id"]}}


def _read(original: Callable[..., Any]) -> Callable[..., object]:
    def get_tuple(saver: BaseCheckpointSaver, config: RunnableConfig) -> CheckpointTuple | None:
        scope = _scope(saver)
        if scope is None:
            return original(saver, config)
        read = None
        if _is_new(scope, saver, config):
            call = _reading(saver, config)
            read = scope.call(call, lambda asked: original(saver, _edited(config, asked)))
        elif not scope.has_tape:
            with unrecorded():
                read = original(saver, config)
        return _newest(scope, saver, config, read)

    async def aget_tuple(saver: BaseCheckpointSaver, config: RunnableConfig) -> CheckpointTuple | None:
        scope = _scope(saver)
        if scope is None:
            return await original(saver, config)
        read = None
        if _is_new(scope, saver, config):
            call = _reading(saver, config)
            read = await scope.acall(call, lambda asked: original(saver, _edited(config, asked)))
        elif not scope.has_tape:
            with unrecorded():
                read = await original(saver, config)
        return _newest(scope, saver, config, read)

    return aget_tuple if inspect.iscoroutinefunction(original) else get_tuple


def _write(original: Callable[..., Any]) -> Callable[..., object]:
    def write_to_scratch(
        saver: BaseCheckpointSaver, args: tuple[object, ...], kwargs: dict[str, object]
    ) -> object:
        """Gives the write's result, or `MISSING` if the real checkpointer is to be written to."""
        scope = _scope(saver)
        if scope is None or not scope.has_tape:
            return MISSING
        with unrecorded():
            scratch = _Scratch(scope, saver)
            result = getattr(scratch, original.__name__.removeprefix("a"))(*args, **kwargs)
            if scratch.may_write():
                return MISSING
            if result:
                scope.local(_Checkpoints).unsaved.add(result["configurable"]["checkpoint_id"])
            return result

    def write(saver: BaseCheckpointSaver, /, *args: object, **kwargs: object) -> object:
        result = write_to_scratch(saver, args, kwargs)
        if result is not MISSING:
            return result
        with unrecorded():
            return original(saver, *args, **kwargs)

    async def awrite(saver: BaseCheckpointSaver, /, *args: object, **kwargs: object) -> object:
        result = write_to_scratch(saver, args, kwargs)
        if result is not MISSING:
            return result
        with unrecorded():
            return await original(saver, *args, **kwargs)

    return awrite if inspect.iscoroutinefunction(original) else write


def _remove(original: Callable[..., object]) -> Callable[..., object]:
    """A removal is an unsafe step. A deleted thread also leaves the scratch copy."""
    step = Methods(lambda name, _: False).wrap(original)

    def chosen(
        saver: BaseCheckpointSaver, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Callable[..., Any]:
        scope = _scope(saver)
        if scope is None:
            return original
        if scope.has_tape and original.__name__.endswith("delete_thread"):
            with unrecorded():
                _Scratch(scope, saver).delete_thread(*args, **kwargs)
        return step

    def remove(saver: BaseCheckpointSaver, /, *args: object, **kwargs: object) -> object:
        return chosen(saver, args, kwargs)(saver, *args, **kwargs)

    async def aremove(saver: BaseCheckpointSaver, /, *args: object, **kwargs: object) -> object:
        return await chosen(saver, args, kwargs)(saver, *args, **kwargs)

    return aremove if inspect.iscoroutinefunction(original) else remove


def _history(original: Callable[..., Any]) -> Callable[..., object]:
    """A `DeltaChannel` is rebuilt from a checkpoint's ancestors. The database lacks those of a fork."""

    def check(saver: object, config: RunnableConfig, channels: Sequence[str]) -> None:
        scope = _scope(saver)
        if scope is None or not channels:
            return
        if config["configurable"].get("checkpoint_id") in scope.local(_Checkpoints).unsaved:
            error = "A DeltaChannel cannot be read back from checkpoints that were not saved. "
            scope.fail(VCRError(f"{error}Pass allow=['{type(saver).__name__}.put']."))

    def history(saver: object, *, config: RunnableConfig, channels: Sequence[str]) -> object:
        check(saver, config, channels)
        with unrecorded():
            return original(saver, config=config, channels=channels)

    async def ahistory(saver: object, *, config: RunnableConfig, channels: Sequence[str]) -> object:
        check(saver, config, channels)
        with unrecorded():
            return await original(saver, config=config, channels=channels)

    return ahistory if inspect.iscoroutinefunction(original) else history


def install(module: ModuleType, patches: Patches) -> None:
    for names, make in (
        (["get_tuple"], _read),
        (["put", "put_writes"], _write),
        (_REMOVALS, _remove),
        (["get_delta_channel_history"], _history),
    ):
        wrap_everywhere(module.BaseCheckpointSaver, [*names, *(f"a{name}" for name in names)], make, patches)
