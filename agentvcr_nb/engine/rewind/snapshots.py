"""Keeps a tracker's root up to date: the user's frames, their code, and the modules that they import."""

import linecache
import sys
from types import CodeType, FrameType, FunctionType
from typing import Any, NamedTuple

from ...data.state import Handle
from ...secrets.vault import vault
from ...settings import settings
from ...state.codec.encode import Shadow, handle_type, keyed_document
from ...state.codec.fingerprint import digest, of_document
from ...state.codec.table_contents import Rule
from ...state.compare import same
from ...state.tracking import lru
from ...state.tracking.bytecode import code_hash
from ...state.tracking.dependencies import Dependencies
from ...state.tracking.digests import Digests
from ...state.tracking.trees import ReusingTracker
from ...state.values import kinds
from ...state.values.contents import MISSING, Globals, pairs, parts
from ...state.values.opaque import TOO_LARGE
from ...state.values.usercode import is_user_class, is_user_module
from ...tape.events import MATCHING
from ..frames import is_module_level

_OWN_DEPTH = {"frames": 3, "calls": 2, "cached": 2, "named late": 2, "first values": 2}
"""How deep our own containers go in each section of the root, where that is more than one level."""


def _named(path: list[Any]) -> str:
    keys = path[{"spaces": 2, "frames": 3}.get(path[0], len(path)) :] or ["A tool's argument"]
    return f"{keys[0]}{''.join(f'[{key!r}]' for key in keys[1:])}"


class _Reach(NamedTuple):
    """What is kept of a call's `Dependencies`."""

    hashes: dict[str, str]
    environment: list[str]
    """The names of environment variables in its code."""
    variables: dict[tuple[str, str], Globals]
    decided_by: list[object]
    """It is found by their ids, which must not pass to other objects."""


def _code_or_class(argument: object) -> object:
    if type(argument) is FunctionType:
        return argument.__code__
    return argument if issubclass(type(argument), type) else type(argument)


class Snapshots:
    """Owns the tracker of one run, and tells the agent's objects apart."""

    def __init__(self, matching: int = MATCHING) -> None:
        self.tracker = tracker = ReusingTracker(opens_libraries=matching >= 2)
        self.digests = Digests(tracker, Rule.EXACT if matching >= 2 else Rule.FORMAT_1)
        self.handles: list[Shadow] = []
        """The handles that the run started with."""
        self.edited: list[tuple[str, object, object]] = []
        """The name, new value and old value of each edited field.

        An edit does not change who an object is.
        """
        self.too_large: set[str] = set()
        self._frames: dict[int, tuple[CodeType, dict[str, Any]]] = {}
        self._stand_ins: dict[str, Handle] = {}
        self._identities: dict[int, str] = {}
        self._known_by_fields: set[int] = set()
        """The user's objects inside a library's. Their fields are read when they are first asked about."""
        self._modules: set[str] = set()
        self._module_count = 0
        self._started = False
        self._count_at_the_start = 0
        self._dependencies: dict[tuple[object, ...], _Reach] = {}
        """By a function and its arguments' types."""
        tracker.root.update(frames=[], env={}, unset={}, imported={}, code={}, tools=[], calls={}, cached={})
        tracker.roots.on_function = self._function
        tracker.on_met = self._met

    def _function(self, function: FunctionType) -> None:
        if function.__code__.co_name != "<lambda>" and "<locals>" not in function.__qualname__:
            self._dependencies.clear()  # it may have replaced a helper
        if "<lambda>" not in function.__qualname__:
            self.tracker.root["code"][kinds.type_name(function)] = code_hash(function)
            self.tracker.roots.grew = True

    def _met(self, shadow: Shadow) -> None:
        cls = type(shadow.value)
        if shadow.note == TOO_LARGE and len(self.too_large) < 10 and not self.tracker.is_a_librarys(shadow):
            self.too_large.add(_named(shadow.path))
        if cls is dict or cls is list:
            return
        if shadow.kind == kinds.HANDLE and not self._started:
            self.handles.append(shadow)
            if cached := lru.small_objects_in(shadow.value):
                self.tracker.root["cached"][kinds.type_name(shadow.value)] = cached
                self.tracker.roots.grew = True
        own = is_user_class(cls) or (cls is FunctionType and shadow.attrs)
        live = shadow.kind == kinds.HANDLE and not issubclass(cls, kinds.CODE)
        if not (own or live):
            return
        if self.tracker.is_a_librarys(shadow):
            # A path through a library's private attributes would change with its next release.
            if own:
                self._known_by_fields.add(shadow.nid)
        elif not self._started and (path := shadow.path)[0] == "spaces":
            self._identities[shadow.nid] = ".".join(map(str, path[2:]))
        elif own:
            self._identities[shadow.nid] = self._by_fields(shadow)

    def _by_fields(self, shadow: Shadow) -> str:
        fields = []
        for name, held in pairs(shadow.attrs):
            if kinds.kind_of(type(held)) in (kinds.ATOM, kinds.SCALAR):
                unedited = next(
                    (old for key, new, old in self.edited if key == name and same(new, held)), held
                )
                # Floats are left out: they are mostly times, which differ in each run.
                if type(unedited) is not float and unedited is not MISSING:
                    fields.append((name, unedited))
        return of_document(keyed_document(fields), mask=str)

    def identity(self, value: object) -> str:
        """Tells `alice.pay` from `bob.pay`: by its path at the start, or else by its first fields."""
        shadow = self.tracker.shadows.get(id(value))
        if shadow is None:
            return ""
        if shadow.nid in self._known_by_fields and shadow.nid not in self._identities:
            self._identities[shadow.nid] = self._by_fields(shadow)
        return self._identities.get(shadow.nid, "")

    def partly_followed(self) -> list[str]:
        """The variables that lead to more of a library's objects than are followed."""
        return sorted({_named(shadow.path[:3]) for shadow in self.tracker.partly_followed[:10]})

    def path_at_the_start(self, value: object) -> str:
        """It is empty for a value that the run has made."""
        shadow = self.tracker.shadows.get(id(value))
        is_old = shadow and shadow.nid <= self._count_at_the_start
        return ".".join(map(str, shadow.path)) if shadow and is_old else ""

    def _reach(self, function: FunctionType, given: list[object]) -> _Reach:
        decisive = [_code_or_class(value) for value in given]
        key = (function, *map(id, decisive))
        if key not in self._dependencies:
            found = Dependencies(function, given)
            names = sorted(found.texts & self.tracker.root["env"].keys())
            self._dependencies[key] = _Reach(found.hashes(), names, found.variables, decisive)
        return self._dependencies[key]

    def variables_of(self, function: FunctionType, given: list[object]) -> dict[str, object]:
        """The globals that a call can reach, as they are now."""
        return {name: table.get(name) for (_, name), table in self._reach(function, given).variables.items()}

    def depends_on(self, function: FunctionType, given: list[object]) -> dict[str, str]:
        """What `CallBody.depends_on` stores of its code. `given` are the call's arguments and its `self`."""
        hashes, names, *_ = self._reach(function, given)
        if not names:
            return hashes
        masked = self.tracker.root["env"]
        return hashes | {f"${name}": f"env:{digest(masked.get(name, ''))}" for name in names}

    def iterators(self) -> list[str]:
        """The variables that the run started with, and that are used up by reading."""
        lazy = ("builtins", "itertools")
        held = (each for each in self.handles if type(each.value).__module__ in lazy)
        found = (each.path for each in held if hasattr(type(each.value), "__next__"))
        return [path[2] for path in found if len(path) == 3 and path[0] == "spaces"]

    def private_maps(self) -> list[str]:
        """The arrays that are mapped copy-on-write. Their writes reach no file, so no guard sees them."""
        maps = (each for each in self.handles if kinds.type_name(type(each.value)) == "numpy:memmap")
        return [_named(each.path) for each in maps if each.value.mode == "c"]

    def path_at_start(self, handle: object) -> list[object] | None:
        """The keys that led from the root to a handle when the run started."""
        return next((shadow.path for shadow in self.handles if shadow.value is handle), None)

    def forget_imports(self) -> None:
        """The modules that are loaded now are not the run's doing."""
        self._modules = set(sys.modules)
        self._module_count = len(self._modules)

    def started(self) -> None:
        """Called after the first scan.

        It notes the variables that the code names, and that are not set yet.
        """
        unset = self.tracker.root["unset"]
        for module, space in self.tracker.roots.spaces.items():
            unset.update({f"{module}:{name}": 1 for name in space.names if name not in space.values})
        self._started, self._count_at_the_start = True, self.tracker.count

    def update(self, frames: list[FrameType] | None) -> None:
        """With None, the frames stay as they were."""
        root = self.tracker.root
        if frames is not None:
            self._frames = {id(frame): self._frame(frame) for frame in frames}
            root["frames"][:] = [described for _, described in self._frames.values()]
        if len(sys.modules) != self._module_count:
            fresh = set(sys.modules) - self._modules
            self._modules |= fresh
            self._module_count = len(sys.modules)
            root["imported"].update(
                {name: 1 for name in sorted(fresh) if is_user_module(sys.modules.get(name))}
            )

    def _frame(self, frame: FrameType) -> tuple[CodeType, dict[str, object]]:
        code, line = frame.f_code, frame.f_lineno
        known = self._frames.get(id(frame))
        if known is None or known[0] is not code:
            self.tracker.roots.code(code, frame.f_globals)
            module = frame.f_globals.get("__name__")
            fields = {"function": code.co_qualname, "file": code.co_filename, "module": module, "line": 0}
            known = code, {**fields, "source": "", "locals": None if is_module_level(frame) else {}}
        described = known[1]
        if described["line"] != line:
            source = linecache.getline(code.co_filename, line or 0).strip()
            vault.learn_source(source)
            described.update(line=line, source=source)
        if (variables := described["locals"]) is not None:
            variables.clear()
            for name, value in list(frame.f_locals.items()):
                if name not in settings.exclude and name.isidentifier():
                    variables[name] = self._light(value)
        return known

    def _light(self, value: object) -> object:
        """Swaps a local file or generator for a stand-in.

        Holding it would keep it from closing at the return.
        """
        cls = type(value)
        if (
            kinds.kind_of(cls) != kinds.HANDLE
            or issubclass(cls, kinds.CODE)
            or id(value) in self.tracker.shadows
        ):
            return value
        if parts(value) and not hasattr(cls, "__del__"):
            return value
        name = handle_type(value)
        return self._stand_ins.setdefault(name, Handle(name))

    def is_own(self, shadow: Shadow) -> bool:
        """Whether this is one of the containers in the root, and nothing of the agent's."""
        via = shadow.via
        if via and via[0] and via[0][0] and via[0][0][0]:  # it lies deeper than any of them
            return False
        path = shadow.path
        return not path or len(path) <= _OWN_DEPTH.get(path[0], 1)
