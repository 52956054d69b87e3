"""Keeps a tracker's root up to date: variables, the user's frames, the environment."""

import linecache
import os
import sys
from types import CodeType, FrameType, FunctionType
from typing import Any

from ...data.state import Handle
from ...secrets.vault import vault
from ...settings import settings
from ...state.codec.encode import Shadow, document, handle_type
from ...state.codec.fingerprint import of_document
from ...state.compare import same
from ...state.tracking.bytecode import code_hash
from ...state.tracking.tracker import Delta, Tracker
from ...state.values import kinds
from ...state.values.contents import MISSING, pairs, parts
from ...state.values.opaque import TOO_LARGE
from ...state.values.usercode import is_user_class, is_user_module
from ..frames import is_module_level


def _named(path: list[Any]) -> str:
    keys = path[{"spaces": 2, "frames": 3}.get(path[0], len(path)) :] or ["A tool's argument"]
    return f"{keys[0]}{''.join(f'[{key!r}]' for key in keys[1:])}"


class Snapshots:
    def __init__(self) -> None:
        self.tracker = tracker = Tracker()
        self.watchers: list[Any] = []
        """Called with each function of the user's that is met."""
        self.handles: list[Shadow] = []
        """Those that the run started with."""
        self.edited: list[tuple[str, Any, Any]] = []
        """The name, new value and old value of each edited field. An edit does not make another object."""
        self.too_large: set[str] = set()
        self._frames: dict[int, tuple[CodeType, dict[str, Any]]] = {}
        self._stand_ins: dict[str, Handle] = {}
        self._environment: dict[Any, Any] = {}
        self._identities: dict[int, str] = {}
        self._modules = set(sys.modules)
        self._module_count = len(self._modules)
        self._started = False
        tracker.root.update(frames=[], env={}, unset={}, imported={}, code={}, tools=[], calls={})
        tracker.roots.on_function = self._function
        tracker.on_met = self._met

    def _function(self, function: FunctionType) -> None:
        if "<lambda>" not in function.__qualname__:
            self.tracker.root["code"][kinds.type_name(function)] = code_hash(function)
            self.tracker.roots.grew = True
        for watcher in self.watchers:
            watcher(function)

    def _met(self, shadow: Shadow) -> None:
        cls = type(shadow.value)
        if shadow.note == TOO_LARGE and len(self.too_large) < 10:
            self.too_large.add(_named(shadow.path))
        if cls is dict or cls is list:
            return
        if shadow.kind == kinds.HANDLE and not self._started:
            self.handles.append(shadow)
        own = is_user_class(cls) or (cls is FunctionType and shadow.attrs)
        live = shadow.kind == kinds.HANDLE and not issubclass(cls, kinds.CODE)
        if (own or live) and not self._started and (path := shadow.path)[0] == "spaces":
            self._identities[shadow.nid] = ".".join(map(str, path[2:]))
        elif own:
            # Floats are left out: they are mostly times, which differ in each run.
            fields = [
                (name, next((old for key, new, old in self.edited if key == name and same(new, held)), held))
                for name, held in pairs(shadow.attrs)
                if kinds.kind_of(type(held)) in (kinds.ATOM, kinds.SCALAR)
            ]
            named = [field for field in fields if type(field[1]) is not float and field[1] is not MISSING]
            self._identities[shadow.nid] = of_document(document(named), mask=str)

    def identity(self, value: Any) -> str:
        """Tells `alice.pay` from `bob.pay`: by its path at the start, or else by its first fields."""
        shadow = self.tracker.shadows.get(id(value))
        return self._identities.get(shadow.nid, "") if shadow else ""

    def start(self) -> Delta:
        delta = self.take([])
        root = self.tracker.root
        for module, space in self.tracker.roots.spaces.items():
            root["unset"].update({f"{module}:{name}": 1 for name in space.names if name not in space.values})
        self._started = True
        return delta + self.tracker.scan()

    def take(self, frames: list[FrameType] | None) -> Delta:
        """With None, the frames stay as they were."""
        root = self.tracker.root
        if frames is not None:
            self._frames = {id(frame): self._frame(frame) for frame in frames}
            root["frames"][:] = [described for _, described in self._frames.values()]
        environment = getattr(os.environ, "_data", os.environ)
        if environment != self._environment:
            self._environment = dict(environment)
            root["env"].clear()
            root["env"].update(vault.learn_environment(os.environ))
        if len(sys.modules) != self._module_count:
            fresh = set(sys.modules) - self._modules
            self._modules |= fresh
            self._module_count = len(sys.modules)
            root["imported"].update(
                {name: 1 for name in sorted(fresh) if is_user_module(sys.modules.get(name))}
            )
        return self.tracker.scan()

    def _frame(self, frame: FrameType) -> tuple[CodeType, dict[str, Any]]:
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

    def _light(self, value: Any) -> Any:
        """Holding a local file or generator would keep it from closing when its function returns."""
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
        """Whether this is the bookkeeping above, and nothing of the agent's."""
        path = shadow.path
        return len(path) <= (3 if path and path[0] == "frames" else 2 if path and path[0] == "calls" else 1)
