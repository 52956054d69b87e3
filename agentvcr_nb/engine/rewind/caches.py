"""The user's `functools.lru_cache` and `cache` functions as a rewindable resource.

A cache that the recording filled would keep a replay from making its calls, and one that a fork filled would
keep a made-up result for good. Such a cache can only be emptied, and not be written to. So it is filled by
calling it, while the function inside is swapped for one that gives the wanted result.
"""

import functools
from collections.abc import Iterator
from types import FrameType, FunctionType
from typing import Any

from ...data.undo_stack import UndoStack
from ...state.codec.encode import find_named
from ...state.tracking.lru import CACHE, CachedCall, calls_in
from ...state.values import kinds
from ...tape.log import Log
from ..hooks.patches import Patches
from ..hooks.swap import style_of, swap
from .resource import Rewindable
from .variables import Variables

_MOST_KEYS = 1000
"""A cache that starts with more is rolled back after a fork, but is not rewound before one."""


def _call(cache: Any, calls: list[CachedCall], results: list[object]) -> list[object]:
    """Makes the calls. One that the cache has no entry for gives its place in `results`, and runs nothing."""
    patches, found = Patches(), list[object]()
    swap(cache.__wrapped__, lambda real, args, kwargs: results[len(found)], patches)
    try:
        for call in calls:
            found.append(cache(*call.args, **call.kwargs))
    finally:
        patches.roll_back()
    return found


def _fill(cache: Any, calls: list[CachedCall], results: list[object]) -> None:
    cache.cache_clear()
    _call(cache, calls, results)


class Caches(Rewindable):
    """Keeps the section `caches` of the state: for each cache, hashes of the calls that it started with."""

    def __init__(self, variables: Variables) -> None:
        self._variables = variables
        self._recorded: dict[str, str] | None = None
        self._keys: dict[str, str] = {}
        self._seen: set[int] = set()
        self._searched = 0
        self._undo = UndoStack()

    def restore(self, tape: Log) -> list[str]:
        """The caches are found by way of the variables, so each is rewound in the snapshot that meets it."""
        with tape.lock:
            self._recorded = tape.texts(tape.last_nodes(), "caches")
        return []

    def snapshot(self, root: dict[str, object], frames: list[FrameType] | None) -> None:
        functions = self._variables.snapshots.tracker.roots.functions
        if len(functions) == self._searched:
            return
        new, self._searched = list(functions)[self._searched :], len(functions)
        for cache in self._around(new):
            if id(cache) not in self._seen:
                self._seen.add(id(cache))
                self._take(cache)
                root["caches"] = self._keys

    def _around(self, functions: list[FunctionType]) -> Iterator[Any]:
        named = [find_named(kinds.type_name(function)) for function in functions]
        for value in [*named, *(shadow.value for shadow in self._variables.snapshots.handles)]:
            while type(value) in (CACHE, FunctionType, staticmethod, classmethod, property):
                inner = value.fget if type(value) is property else getattr(value, "__wrapped__", None)
                if type(value) is CACHE and type(inner) is FunctionType and style_of(inner) == "plain":
                    yield value
                value = inner

    def _take(self, cache: Any) -> None:
        name, calls = kinds.type_name(cache), calls_in(cache)
        if self._recorded is not None:
            results = _call(cache, calls, [None] * len(calls))
            self._undo.later(functools.partial(_fill, cache, calls, results))
            if name in self._recorded:
                wanted = set(self._recorded[name].split())
                kept = [at for at, call in enumerate(calls) if wanted and call.hashed() in wanted]
                calls = [calls[at] for at in kept]
                _fill(cache, calls, [results[at] for at in kept])
        if len(calls) <= _MOST_KEYS:
            self._keys[name] = " ".join(call.hashed() for call in calls)

    def roll_back(self) -> None:
        self._undo.roll_back()
