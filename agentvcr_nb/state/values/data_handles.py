"""Live objects of the standard library that only hold data: in-memory files, queues and thread-locals.

Each stays the object that it is, and its data are its parts. The tracker compares parts by identity, so an
unchanged part must be the very object that it was last time.
"""

import asyncio
import contextlib
import io
import queue
import sys
import threading
from collections.abc import Iterator
from types import FrameType
from typing import Any
from weakref import WeakKeyDictionary

from .addresses import identical

MEMORY_FILES = (io.StringIO, io.BytesIO)
_QUEUES = (
    *(queue.Queue, queue.LifoQueue, queue.PriorityQueue),
    *(asyncio.Queue, asyncio.LifoQueue, asyncio.PriorityQueue),
)
TYPES = {*MEMORY_FILES, *_QUEUES, threading.local}
_last: WeakKeyDictionary[object, dict[str, Any]] = WeakKeyDictionary()


def parts(value: Any) -> dict[str, Any]:
    last = _last.setdefault(value, {})
    if type(value) is threading.local:
        # Another thread's values end with that thread.
        if threading.current_thread() is threading.main_thread():
            last["values"] = vars(value)
    elif type(value) in _QUEUES:
        items = list(_storage(value))
        if "items" not in last or not identical(items, list(last["items"])):
            last["items"] = tuple(items)
    elif not value.closed:
        now = {"content": value.getvalue(), "position": value.tell()}
        last.update({name: held for name, held in now.items() if last.get(name) != held})
    return dict(last)


def set_part(value: Any, name: str, new: Any) -> None:
    if name == "items":
        _refill(value, new)
    elif name == "values":
        wanted = dict(new)
        vars(value).clear()
        vars(value).update(wanted)
    elif not value.closed:
        position = new if name == "position" else value.tell()
        if name == "content" and value.getvalue() != new:
            # Writing would translate the line ends once more.
            _, second, third, *rest = value.__getstate__()
            value.__setstate__((new, second, third, *rest))
        value.seek(position)
        _last.setdefault(value, {})[name] = new


def _storage(jobs: Any) -> Any:
    return jobs.queue if isinstance(jobs, queue.Queue) else jobs._queue


def _refill(jobs: Any, items: tuple[object, ...]) -> None:
    """A queue that a live worker takes from is left alone. Its jobs would be done a second time."""
    if identical(list(items), list(_storage(jobs))) or any(_names(frame, jobs) for frame in _other_frames()):
        return
    more = len(items) - len(_storage(jobs))
    _storage(jobs).clear()
    _storage(jobs).extend(items)
    if isinstance(jobs, queue.Queue):
        jobs.unfinished_tasks = max(len(items), jobs.unfinished_tasks + more)
        return
    jobs._unfinished_tasks = max(len(items), jobs._unfinished_tasks + more)
    if jobs._unfinished_tasks:
        jobs._finished.clear()
    else:
        jobs._finished.set()


def _other_frames() -> Iterator[FrameType]:
    """Those of the other threads, and of the tasks that wait."""
    for thread, top in sys._current_frames().items():
        frame: FrameType | None = top
        while frame is not None and thread != threading.get_ident():
            yield frame
            frame = frame.f_back
    with contextlib.suppress(RuntimeError):  # no loop is running
        for task in asyncio.all_tasks() - {asyncio.current_task()}:
            waiting: Any = task.get_coro()
            while (inner := getattr(waiting, "cr_frame", None)) is not None:
                yield inner
                waiting = waiting.cr_await


def _names(frame: FrameType, jobs: object) -> bool:
    """Whether the frame's code has the queue in a variable, or in an attribute of one."""
    names = frame.f_code.co_names
    own = [] if frame.f_locals is frame.f_globals else list(frame.f_locals.values())
    for value in [*own, *(frame.f_globals.get(name) for name in names)]:
        has_attributes = type(value).__dictoffset__ != 0 and not isinstance(value, type)
        attributes = object.__getattribute__(value, "__dict__") if has_attributes else {}
        if value is jobs or any(attributes.get(name) is jobs for name in names):
            return True
    return False
