"""LangGraph's checkpointers.

The one in memory is state. One in a database cannot be rewound, and is written after every node with fresh
ids, so no write would ever match the recording. Its reads are steps, and a replay or a fork writes to a
scratch copy of the threads that it has read.
"""

import inspect
import re
from collections import defaultdict
from types import ModuleType
from typing import Any

from ...data.step_kinds import MEMORY
from ...engine import (
    Call,
    Patches,
    Scope,
    current,
    unrecorded,
    wrap_everywhere,
)
from ...errors import VCRError
from ...state.values import kinds
from .stores import Methods

kinds.register_state(
    "langgraph.checkpoint.memory:InMemorySaver",
    *("storage", "writes", "blobs", "transcripts", "transcript_entries"),
)

_TASK_ID = re.compile(r":[0-9a-f-]{36}")
_REMOVALS = ("delete_thread", "delete_for_runs", "copy_thread", "prune")


def _scope(saver: Any) -> Scope | None:
    return None if kinds.parts_of(type(saver)) else current()


def _identity(saver: Any) -> int:
    """A graph may use a shallow copy of its checkpointer, with another serializer."""
    return id(getattr(saver, "conn", saver))


class _Checkpoints:
    """What one run keeps, each by the identity of a checkpointer."""

    def __init__(self) -> None:
        self.scratch: dict[int, Any] = {}
        self.threads_read: dict[int, set[tuple[object, str]]] = defaultdict(set)
        self.unsaved: set[str] = set()
        """The ids of the checkpoints that went only to a scratch copy."""


class _Scratch:
    """The copy in memory that a replay or a fork writes to in the place of the database."""

    def __init__(self, scope: Scope, saver: Any) -> None:
        from langgraph.checkpoint.memory import InMemorySaver

        self._scope, self._name = scope, f"{type(saver).__name__}.put"
        self._saver = scope.local(_Checkpoints).scratch.setdefault(
            _identity(saver), InMemorySaver(serde=saver.serde)
        )

    def put(self, config: Any, checkpoint: Any, metadata: Any, new_versions: Any = None) -> Any:
        return self._saver.put(config, checkpoint, metadata, checkpoint["channel_versions"])

    def put_writes(self, *args: Any, **kwargs: Any) -> None:
        self._saver.put_writes(*args, **kwargs)

    def delete_thread(self, thread_id: str) -> None:
        self._saver.delete_thread(thread_id)

    def get(self, config: Any) -> Any:
        return self._saver.get_tuple(config)

    def latest(self, config: Any, read: Any) -> Any:
        """What this run has written, or else what was read, which the run's writes then add to."""
        if (own := self.get(config)) or read is None:
            return own
        parent = read.parent_config or {
            "configurable": {**read.config["configurable"], "checkpoint_id": None}
        }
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


def _reading(saver: Any, config: Any) -> Call:
    given, name = config["configurable"], type(saver).__name__
    place = {
        "thread_id": given.get("thread_id"),
        "checkpoint_ns": _TASK_ID.sub("", given.get("checkpoint_ns", "")),
    }
    return Call(MEMORY, f"{name}.get_tuple", place, safe=True, opaque=True, data={"store": name})


def _is_new(scope: Scope, saver: Any, config: Any) -> bool:
    """Only a thread's first read is a step. Later ones give what the run itself has written."""
    given = config["configurable"]
    if scope.in_call or given.get("checkpoint_id"):
        return True
    read = scope.local(_Checkpoints).threads_read[_identity(saver)]
    thread = (given.get("thread_id"), given.get("checkpoint_ns", ""))
    new = thread not in read
    read.add(thread)
    return new


def _newest(scope: Scope, saver: Any, config: Any, read: Any) -> Any:
    with unrecorded():
        return _Scratch(scope, saver).latest(config, read) if scope.has_tape else read


def _read(original: Any) -> Any:
    def place(config: Any, asked: dict[str, Any]) -> Any:
        return {**config, "configurable": {**config["configurable"], "thread_id": asked["thread_id"]}}

    def get_tuple(saver: Any, config: Any) -> Any:
        if (scope := _scope(saver)) is None:
            return original(saver, config)
        if _is_new(scope, saver, config):
            call = _reading(saver, config)
            read = scope.call(call, lambda asked: original(saver, place(config, asked)))
        else:
            with unrecorded():
                read = None if scope.has_tape else original(saver, config)
        return _newest(scope, saver, config, read)

    async def aget_tuple(saver: Any, config: Any) -> Any:
        if (scope := _scope(saver)) is None:
            return await original(saver, config)
        if _is_new(scope, saver, config):
            call = _reading(saver, config)
            read = await scope.acall(call, lambda asked: original(saver, place(config, asked)))
        else:
            with unrecorded():
                read = None if scope.has_tape else await original(saver, config)
        return _newest(scope, saver, config, read)

    return aget_tuple if inspect.iscoroutinefunction(original) else get_tuple


def _write(original: Any) -> Any:
    def diverted(saver: Any, args: Any, kwargs: Any) -> list[Any]:
        """The result, if the real checkpointer is to be left alone."""
        scope = _scope(saver)
        if scope is None or not scope.has_tape:
            return []
        with unrecorded():
            scratch = _Scratch(scope, saver)
            result = getattr(scratch, original.__name__.removeprefix("a"))(*args, **kwargs)
            if scratch.may_write():
                return []
            if result:
                scope.local(_Checkpoints).unsaved.add(result["configurable"]["checkpoint_id"])
            return [result]

    def write(saver: Any, /, *args: Any, **kwargs: Any) -> Any:
        if results := diverted(saver, args, kwargs):
            return results[0]
        with unrecorded():
            return original(saver, *args, **kwargs)

    async def awrite(saver: Any, /, *args: Any, **kwargs: Any) -> Any:
        if results := diverted(saver, args, kwargs):
            return results[0]
        with unrecorded():
            return await original(saver, *args, **kwargs)

    return awrite if inspect.iscoroutinefunction(original) else write


def _remove(original: Any) -> Any:
    step = Methods(lambda name, _: False).wrap(original)

    def chosen(saver: Any, args: Any, kwargs: Any) -> Any:
        scope = _scope(saver)
        if scope and scope.has_tape and original.__name__.endswith("delete_thread"):
            with unrecorded():
                _Scratch(scope, saver).delete_thread(*args, **kwargs)
        return step if scope else original

    def remove(saver: Any, /, *args: Any, **kwargs: Any) -> Any:
        return chosen(saver, args, kwargs)(saver, *args, **kwargs)

    async def aremove(saver: Any, /, *args: Any, **kwargs: Any) -> Any:
        return await chosen(saver, args, kwargs)(saver, *args, **kwargs)

    return aremove if inspect.iscoroutinefunction(original) else remove


def _history(original: Any) -> Any:
    """A `DeltaChannel` is rebuilt from a checkpoint's ancestors. The database lacks those of a fork."""

    def check(saver: Any, config: Any, channels: Any) -> None:
        scope = _scope(saver)
        if (
            scope
            and channels
            and config["configurable"].get("checkpoint_id") in scope.local(_Checkpoints).unsaved
        ):
            error = "A DeltaChannel cannot be read back from checkpoints that were not saved. "
            scope.fail(VCRError(f"{error}Pass allow=['{type(saver).__name__}.put']."))

    def history(saver: Any, *, config: Any, channels: Any) -> Any:
        check(saver, config, channels)
        with unrecorded():
            return original(saver, config=config, channels=channels)

    async def ahistory(saver: Any, *, config: Any, channels: Any) -> Any:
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
