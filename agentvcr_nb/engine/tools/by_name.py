"""Finds and hooks the functions behind the tool names that a request or `--tools` gives."""

import functools
import inspect
from collections.abc import Iterable, Iterator
from types import FunctionType, MethodType
from typing import Any

from ...data.step_kinds import TOOL
from ...state.values import kinds
from ...state.values.contents import pairs
from ...state.values.usercode import is_user_class, is_user_function
from ..call import Call
from ..hooks.patches import Patches
from ..run import Run
from . import hooks
from .found_calls import own_name
from .functions import MARK, Callee, innermost, marked

_Binding = tuple[str, list[object]]
"""A tool's name, and the values that it binds to its function."""
_PLAIN = frozenset({str, int, float, bool, type(None), dict, list})


def _schema_name(value: Any) -> str | None:
    """The name in a tool schema of any of the usual shapes."""
    if type(value) is not dict:
        return None
    if value.get("type") == "function" and type(value.get("function")) is dict:
        value = {**value["function"], "parameters": {}}
    described = any(type(value.get(key)) is dict for key in ("parameters", "input_schema", "inputSchema"))
    return value["name"] if described and type(value.get("name")) is str else None


def _bound_in(value: object) -> list[object]:
    """What a method or a partial adds to each call of its function."""
    bound: list[object] = []
    for layer in hooks.layers(value):
        if type(layer) is MethodType:
            bound.append(layer.__self__)
        elif type(layer) is functools.partial:
            bound += (*layer.args, *layer.keywords.values())
    return bound


def _fitting(tools: Iterable[_Binding], call: Call) -> list[str]:
    """The names whose bound values the call has, the one with the most first."""
    given = [call.receiver, *call.input.values()]
    ids = {*map(id, given), *(id(each) for held in given if type(held) is tuple for each in held)}
    counts = {name: len(bound) for name, bound in tools if ids.issuperset(map(id, bound))}
    return sorted(counts, key=lambda name: -counts[name])


class NamedTools:
    """After each snapshot it looks among the user's functions for the tools that are still missing."""

    def __init__(self, run: Run, patches: Patches) -> None:
        self._run, self._patches = run, patches
        self._tracker = run.recorder.variables.snapshots.tracker
        self._wanted: dict[str, None] = {}
        self._found: set[str] = set()
        self._asked: set[str] = set()
        self._reported: set[str] = set()
        self._searched: tuple[int, ...] = ()
        self._sought_in_dicts: set[str] = set()
        self._keys: dict[object, list[_Binding]] = {}
        """For a function or a class, the keys that lead to it in the agent's dicts."""
        self._behind: dict[object, dict[str, list[object]]] = {}
        """For each function, the tools that it is behind, and what each of them binds to it."""

    def start(self) -> None:
        self._run.recorder.after_look.append(self._search)
        self.offered(self._run.plan.tools)
        # Schemas in the variables name the tools before any request does.
        tables = (shadow.value for shadow in self._tracker.shadows.values() if type(shadow.value) is dict)
        self.offered(
            filter(None, map(_schema_name, (each for each in tables if "name" in each or "function" in each)))
        )
        self._search()

    def offered(self, names: Iterable[str]) -> None:
        """A request offers these tools to the model."""
        self._wanted.update(dict.fromkeys(names))

    def covered(self, *names: str) -> None:
        """An adapter records these tools itself, or they are no calls at all."""
        self._found.update(names)

    def wants(self, name: str) -> bool:
        return name in self._wanted

    def has(self, name: str) -> bool:
        """Whether a function or an adapter is there for the tool."""
        return name in self._found

    def is_a_schema(self, name: str) -> bool:
        """Whether the user has a class of data with that name."""
        classes = self._tracker.roots.classes.values()
        return any(cls.__name__ == name and kinds.is_record(cls) for cls in list(classes))

    def keys_of(self, call: Call) -> list[str]:
        """The texts under which the agent's dicts hold the call's function, bound as it is in this call."""
        held = (
            (key, _bound_in(value))
            for key, value in self._in_dicts(kinds.CODE)
            if call.function in hooks.layers(value)
        )
        return self._keys_for(call.function, held, call)

    def names_of_the_receiver(self, call: Call) -> list[str]:
        """The texts under which the agent's dicts hold a method's object, and that object's `name`."""
        if not is_user_class(cls := type(call.receiver)):
            return []
        keys = self._keys_for(cls, ((key, [value]) for key, value in self._in_dicts((cls,))), call)
        own = inspect.getattr_static(call.receiver, "name", None)
        return [*keys, own] if type(own) is str and own else keys

    def _keys_for(self, code: object, search: Iterator[_Binding], call: Call) -> list[str]:
        """The dicts are searched once, and again if the agent has filled them with other objects."""
        known = self._keys.get(code)
        if known is None or (known and not _fitting(known, call)):
            self._keys[code] = list(search)
        return _fitting(self._keys[code], call)

    def names_for(self, call: Call) -> list[str]:
        """Of several tools that share the call's function, those that it may be, the likeliest first."""
        tools = self._behind.get(call.function, {})
        if len(tools) < 2 or call.name not in tools:
            return []
        return _fitting(tools.items(), call) or [own_name(call.function)]

    def _in_dicts(self, types: tuple[type, ...]) -> Iterator[tuple[str, object]]:
        for shadow in list(self._tracker.shadows.values()):
            if shadow.kind == kinds.DICT and not _PLAIN.issuperset(map(type, shadow.items)):
                for key, value in pairs(shadow.items):
                    if type(key) is str and issubclass(type(value), types):
                        yield key, value

    def answered(self, name: str | None) -> None:
        """A tool step starts. With no name, it may be the one for any tool that was asked for."""
        self._asked = self._asked - {name} if name else set()

    def asked(self, names: Iterable[str]) -> None:
        """A reply asks for these tools."""
        self._asked.update(names)

    def check_asked(self) -> None:
        """Called before a model call.

        It warns of the tools that the last reply asked for, and that made no step.
        """
        missing, self._asked = self._asked.intersection(self._wanted) - self._found - self._reported, set()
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
        self._reported |= missing

    def report(self) -> None:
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
                if name in self._run.plan.tools or any(map(is_user_function, hooks.layers(value))):
                    self._hook(value, name)
        for function in list(roots.functions):
            for name in (function.__name__, ".".join(function.__qualname__.split(".")[-2:])):
                if name in self._wanted:
                    self._hook(function, name)
        # A dict may hold another function than the one of that name. Format 1 did not look.
        done = self._found & self._sought_in_dicts if self._run.plan.matching > 1 else self._found
        if sought := set(wanted) - done - self._reported:
            self._sought_in_dicts |= sought
            for key, value in self._in_dicts(kinds.CODE):
                if key in sought:
                    self._hook(value, key)

    def _hook(self, value: object, name: str) -> None:
        for layer in hooks.layers(value):
            if type(layer) is not FunctionType:
                continue
            self._found.add(name)
            tools = self._behind.setdefault(innermost(layer), {})
            tools[name] = _bound_in(value) or tools.get(name, [])
            if hooks.is_hooked(self._run, layer) or layer in marked or MARK in vars(layer):
                return
            callee = Callee(layer, Call, kind=TOOL, name=name)
            if not callee.defers:
                hooks.hook(self._run, layer, callee.drive, self._patches)
