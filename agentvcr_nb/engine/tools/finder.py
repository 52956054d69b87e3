"""Finds and hooks the functions behind the tool names that a request or `--tools` gives."""

import functools
import inspect
import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from types import FunctionType, MethodType
from typing import Any

from ...data.step_kinds import TOOL
from ...state.values import kinds
from ...state.values.contents import pairs
from ...state.values.usercode import is_user_function
from ..call import Call
from ..context import current
from ..hooks.patches import Patches
from ..hooks.swap import swap
from ..run import Run, run_of
from .functions import MARK, Callee, marked

_swapped: dict[FunctionType, Patches] = {}
_users: Counter[FunctionType] = Counter()
_lock = threading.Lock()


class _OfTheRun:
    finder: "ToolFinder"


def finder_of(run: Run) -> "ToolFinder":
    return run.local(_OfTheRun).finder


def _schema_name(value: Any) -> str | None:
    """The name in a tool schema of any of the usual shapes."""
    if type(value) is not dict:
        return None
    if value.get("type") == "function" and type(value.get("function")) is dict:
        value = {**value["function"], "parameters": {}}
    described = any(type(value.get(key)) is dict for key in ("parameters", "input_schema", "inputSchema"))
    return value["name"] if described and type(value.get("name")) is str else None


def _layers(value: Any) -> Iterator[object]:
    """A callable, and what it wraps, outermost first."""
    for _ in range(16):
        yield value
        if type(value) in (MethodType, staticmethod, classmethod):
            value = value.__func__
        elif type(value) is functools.partial:
            value = value.func
        elif (value := inspect.getattr_static(value, "__wrapped__", None)) is None:
            return


class ToolFinder:
    """After each snapshot it looks among the user's functions for the tools that are still missing."""

    def __init__(self, run: Run, patches: Patches) -> None:
        self._run, self._patches = run, patches
        self._tracker = run.recorder.variables.snapshots.tracker
        self.hooked: dict[FunctionType, Callee] = {}
        self._wanted: dict[str, None] = {}
        self._found: set[str] = set()
        self._asked: set[str] = set()
        self._searched: tuple[int, ...] = ()
        run.local(_OfTheRun).finder = self
        run.recorder.after_look.append(self._search)
        run.control.on_finish[self] = self._report
        self.offered(run.plan.tools)
        # Schemas in the variables name the tools before any request does.
        self.offered(filter(None, (_schema_name(shadow.value) for shadow in self._tracker.shadows.values())))
        self._search()

    def offered(self, names: Iterable[str]) -> None:
        """A request offers these tools to the model."""
        self._wanted.update(dict.fromkeys(names))

    def covered(self, *names: str) -> None:
        """An adapter records these tools itself, or they are no calls at all."""
        self._found.update(names)

    def asked(self, names: Iterable[str]) -> None:
        """A reply asks for these tools."""
        self._asked.update(names)

    def check_asked(self) -> None:
        """Called before a model call.

        It warns of the tools that the last reply asked for, and that made no step.
        """
        missing, self._asked = self._asked.intersection(self._wanted) - self._found, set()
        if not missing:
            return
        for name in sorted(missing - {entry.name for entry in self._run.log.entries}):
            self._run.recorder.note(
                f"The model called the tool {name}, and no function of that name was found, "
                "so the call is no step. Name the function with --tools, or mark it with @vcr.tool."
            )
            self._run.recorder.problem(
                "tool",
                f"The model called the tool {name}, which made no step. A replay runs its code again.",
                f'Mark the function behind it with @vcr.tool(name="{name}").',
                len(self._run.log.entries),
            )
        self._found |= missing

    def _report(self) -> None:
        if self._run.player:
            return
        for name in set(self._run.plan.tools) - self._found:
            self._run.recorder.note(f"--tools {name}: no Python function of that name was found.")

    def _search(self) -> None:
        roots = self._tracker.roots
        stamp = (len(self._wanted), len(roots.functions))
        if stamp == self._searched or not self._wanted:
            return
        self._searched = stamp
        wanted = list(self._wanted)
        for name in wanted:
            first, *rest = name.split(".")
            for space in list(roots.spaces.values()):
                value = space.values.get(first)
                for part in rest:
                    value = inspect.getattr_static(value, part, None)
                if name in self._run.plan.tools or any(map(is_user_function, _layers(value))):
                    self._hook(value, name)
        for function in list(roots.functions):
            for name in (function.__name__, ".".join(function.__qualname__.split(".")[-2:])):
                if name in self._wanted:
                    self._hook(function, name)
        if unfound := set(wanted) - self._found:
            for shadow in list(self._tracker.shadows.values()):
                if shadow.kind != kinds.DICT:
                    continue
                for key, value in pairs(shadow.items):
                    if type(key) is str and key in unfound and issubclass(type(value), kinds.CODE):
                        self._hook(value, key)

    def _hook(self, value: object, name: str) -> None:
        for layer in _layers(value):
            if type(layer) is not FunctionType:
                continue
            self._found.add(name)
            if layer in self.hooked or layer in marked or MARK in vars(layer):
                return
            callee = Callee(layer, Call, kind=TOOL, name=name)
            if not callee.defers:
                self.hooked[layer] = callee
                _acquire(layer, self._patches)


def _acquire(function: FunctionType, patches: Patches) -> None:
    """Recordings that overlap share one swap."""

    def handle(real: FunctionType, args: tuple[object, ...], kwargs: dict[str, object]) -> object:
        context = current()
        callee = context and finder_of(run_of(context)).hooked.get(function)
        return callee.drive(context, real, args, kwargs) if context and callee else real(*args, **kwargs)

    def release() -> None:
        with _lock:
            _users[function] -= 1
            if not _users[function]:
                del _users[function]
                _swapped.pop(function).roll_back()

    with _lock:
        if function not in _swapped:
            own = Patches()
            swap(function, handle, own)
            _swapped[function] = own
        _users[function] += 1
    patches.later(release)
